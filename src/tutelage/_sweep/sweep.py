"""The public `sweep`."""

import json
import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import xarray as xr
from pydantic import Field

from tutelage._core.description import Description, description
from tutelage._core.errors import InputError, SweepWarning
from tutelage._core.fields import Count
from tutelage._core.identity import has_code
from tutelage._core.locks import sole_writer
from tutelage._core.result import attributes
from tutelage._core.workers import available_cores, progress_bar
from tutelage._jobs import simulate
from tutelage._sweep.audit import first_change
from tutelage._sweep.collection import Collection
from tutelage._sweep.dispatch import blocks
from tutelage._sweep.executors import workers_of
from tutelage._sweep.folder import RESULT, Folder
from tutelage._sweep.plan import Plan, plan_of


@description
class _Pool(Description):
    workers: Annotated[Count, Field(le=4096)] | None = None


def _is_better_on_threads(plan: Plan, given: dict[str, Any]) -> bool:
    """A few simulations, as over N, differ so much in length that processes would stand idle."""
    runs, cores = plan.arguments.get("runs"), available_cores()
    has_runs = isinstance(runs, int) and runs >= 2 * cores and "threads" not in {*given, *plan.grid}
    return plan.job is simulate and has_runs and math.prod(plan.shape) <= 8 * cores


def sweep(
    job: Callable[..., Any],
    problem: Any,
    grid: Mapping[str, Any],
    *,
    out: str | os.PathLike[str] | None = None,
    executor: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    **arguments: Any,
) -> xr.Dataset:
    """Run a job on every cell of a grid.

    The result is the same for any workers, and after any interruption. If the job takes `rng`, all
    cells get one seed, which is recorded; for different seeds, put "rng" in the grid.

    Args:
        job: A function of a problem that returns a number, a dict or a Dataset, such as `solve`.
        problem: What the cells are changed copies of.
        grid: The values for each name. A dotted name is a parameter of the problem. Any other is
            an argument of the job, or else a parameter such as "horizon".
        out: A folder that keeps each finished cell, and at last `sweep.nc`. The same call then
            does only what is missing. A folder that holds a different sweep is refused. To see
            that your own code still gives the same, up to three finished cells are recomputed.
        executor: A `concurrent.futures.Executor`, a Dask client or a Dask scheduler's address.
        workers: The number of local processes, by default one for each core. With 1, the cells run
            in this process.
        progress: Whether to show a bar, as in `solve`.
        arguments: Further arguments of the job.

    Returns:
        The job's variables, with a dimension for each name first, and NaN where a cell has none. A
        number is called `value`. Each cell has a `status` and, unless that is "ok", a `reason`.
    """
    where = executor, _Pool(workers).workers, progress
    if out is None:
        return _with_warning(_run(job, problem, grid, arguments, None, *where))
    path = Path(out).expanduser()
    is_finished = (path / RESULT).exists() or path.is_file()  # Then nothing will be written.
    with nullcontext() if is_finished else sole_writer(path):
        result = _run(job, problem, grid, arguments, Folder(path), *where)
    return _with_warning(result)


def _run(
    job: Callable[..., Any],
    problem: Any,
    grid: Mapping[str, Any],
    arguments: dict[str, Any],
    folder: Folder | None,
    executor: Any,
    count: int | None,
    progress: bool | None,
) -> xr.Dataset:
    plan = plan_of(job, problem, grid, arguments, folder.seed if folder else None)
    attrs = attributes("sweep", problem, plan.record(), "sweep")
    record, collection, is_final = json.loads(attrs["provenance"]), Collection(plan), True
    if folder:
        folder.require_same(record)
        finished = folder.result()
        if has_code(record) and (change := first_change(plan, folder, finished, attrs)):
            raise folder.refusal(change)
        if finished is not None:
            return finished
    if executor is None and count is None and _is_better_on_threads(plan, arguments):
        plan, count = replace(plan, arguments=plan.arguments | {"threads": None}), 1
    with workers_of(executor, count) as pool:
        for block in folder.blocks() if folder else ():
            collection.add(block)
        with (
            progress_bar(math.prod(plan.shape), "cells", progress) as bar,
            closing(blocks(plan, collection.is_done, pool)) as stream,
        ):
            bar.update(int(collection.is_done.sum()))
            for block in stream:
                collection.add(block)  # first, so that a result which is refused is not kept
                if folder and block.is_final:
                    folder.write(block, record)
                is_final &= block.is_final
                bar.update(len(block.cells))
    result = collection.dataset(attrs)
    if (result.status == "invalid").all():
        if folder:
            folder.drop_blocks()
        raise InputError(f"No cell is valid. The first: {result.reason.values.flat[0]}")
    if folder and is_final:
        folder.finish(result)
    return result


def troubles_text(result: xr.Dataset) -> str:
    """How many of a sweep's cells are not ok, and why the first is not."""
    is_lacking = result.status.values != "ok"
    counts = ", ".join(
        f"{n} {status}" for status, n in Counter(result.status.values[is_lacking]).items()
    )
    if not counts:
        return ""
    return (
        f"Of {is_lacking.size} cells: {counts}. The first reason: "
        f"{result.reason.values[is_lacking][0]}"
    )


def _with_warning(result: xr.Dataset) -> xr.Dataset:
    if text := troubles_text(result):
        warnings.warn(text, SweepWarning, stacklevel=3)
    return result

"""Computing a block of consecutive cells. This is all that a worker does."""

import time
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from tutelage._analysis.fate import fate, fate_table
from tutelage._analysis.fixed_points import fixed_points, fixed_points_table
from tutelage._core.errors import DivergenceWarning, FlowError, InputError, Undecided
from tutelage._core.options import Timed
from tutelage._core.table import Table, Variables
from tutelage._dynamics.flow import Flow
from tutelage._families import family_of, flow_of
from tutelage._jobs import solve
from tutelage._numerics.arrays import Integers
from tutelage._sweep.parcel import unpacked
from tutelage._sweep.plan import RESERVED, Plan

_BATCH_BYTES = 2**22  # of one variable, so that a batch stays in the cache


class Block(NamedTuple):
    """What some cells gave.

    Attributes:
        tables: The results, each with the numbers of its cells.
        troubles: For each cell that is not "ok", its status and the reason.
        is_final: False if a cell failed for want of memory or disk, so that a rerun may succeed.
    """

    cells: range
    tables: list[tuple[Integers, Table]]
    troubles: dict[int, tuple[str, str]]
    seconds: float = 0.0
    is_final: bool = True


def _solve_table(flow: Flow, until: Any = None, times: Any = None, rng: Any = None) -> Table:
    variables, labels = flow.solutions(Timed(until, times).recorded_times())
    is_lost = [
        np.isnan(array).reshape(flow.cells, -1).any(axis=1) for _, array in variables.values()
    ]
    return Table(variables, labels, np.any(is_lost, axis=0))


# For jobs that can do many cells at once: the function of their flow, and the arguments it takes.
_BATCHED: dict[Any, tuple[Callable[..., Table], set[str]]] = {
    solve: (_solve_table, {"until", "times", "rng"}),
    fate: (fate_table, {"below"}),
    fixed_points: (fixed_points_table, {"effort"}),
}


def _table_of(result: Any) -> Table:
    """A job's result as a table of one cell."""
    if isinstance(result, xr.DataArray):
        result = result.to_dataset(name=result.name or "value")
    variables: Variables = {}
    labels: dict[str, np.ndarray] = {}
    if isinstance(result, xr.Dataset):
        for name, variable in result.variables.items():
            if variable.dims == (name,):
                labels[str(name)] = variable.values
            else:
                variables[str(name)] = tuple(map(str, variable.dims)), variable.values[None]
    else:
        for name, value in result.items() if isinstance(result, Mapping) else [("value", result)]:
            if isinstance(value, xr.DataArray) and value.ndim:
                own = _table_of(value.reset_coords(drop=True).rename(name))
                variables, labels = variables | own.variables, labels | own.labels
                continue
            array = np.asarray(
                float(value) if isinstance(value, Real) and not isinstance(value, bool) else value
            )
            variables[str(name)] = tuple(f"{name}_axis_{i}" for i in range(array.ndim)), array[None]
    for name, (dimensions, array) in list(variables.items()):
        if array.dtype.kind == "O" and all(isinstance(x, str) for x in array.flat):
            variables[name] = dimensions, array.astype(str)
        elif array.dtype.kind not in "biufcU":
            kind = type(array.flat[0]).__name__
            raise InputError(
                f"The job returned a {kind}; return a number, a dict of numbers or a Dataset."
            )
        if name in RESERVED or any(name in own for own, _ in variables.values()):
            variables[f"{'run' if 'run' in dimensions else 'job'}_{name}"] = variables.pop(name)
    return Table(
        variables, {k: v.astype(str) if v.dtype.kind == "O" else v for k, v in labels.items()}
    )


def _batches(plan: Plan, cells: dict[int, Any]) -> Iterator[tuple[Integers, Table]]:
    """The tables of those cells that a compiled flow can do together."""
    function, known = _BATCHED.get(plan.job, (None, set()))
    arguments = {key: value for key, value in plan.arguments.items() if key != "progress"}
    if function is None or not known >= arguments.keys() | plan.of_job:
        return
    groups: dict[Hashable, list[int]] = {}
    for number, (problem, own) in cells.items():
        # A committee's fixed points are sought from guesses of its own.
        if (key := family_of(problem).batch_key(problem)) and not (
            plan.job is fixed_points and hasattr(problem, "rule")
        ):
            groups.setdefault((key, repr(own)), []).append(number)
    size = max(1, _BATCH_BYTES // (8 * max(512, np.size(arguments.get("times", 0)))))
    for group in groups.values():
        for first in range(0, len(group), size):
            numbers = np.array(group[first : first + size])
            problem, *others = (cells[number][0] for number in numbers)
            try:
                table = function(flow_of(problem, *others), **arguments, **cells[numbers[0]][1])
            except InputError:  # Each cell will raise it by itself.
                continue
            if np.any(table.undone):
                numbers, table = numbers[~table.undone], table.rows(~table.undone)
            if len(numbers):
                yield numbers, table


def compute(plan: Plan, numbers: range) -> Block:
    """Run the job on each cell. No error in a cell gets past it."""
    began, cells, troubles, is_final = time.perf_counter(), {}, {}, True
    for number in numbers:
        try:
            cells[number] = plan.cell(number)
        except InputError as error:
            troubles[number] = "invalid", str(error)
    tables = list(_batches(plan, cells))
    for number in sorted(cells.keys() - {n for done, _ in tables for n in done.tolist()}):
        problem, own = cells[number]
        try:
            try:
                result = plan.job(problem, **plan.arguments, **own)
            except FlowError as error:
                troubles[number] = "stopped", str(error)
                # What a user's job would have made of the partial theory is unknown.
                if plan.job is not solve or (result := error.partial) is None:
                    continue
            tables.append((np.array([number]), _table_of(result)))
        except Undecided as error:
            troubles[number] = "undecided", str(error)
        except InputError as error:
            troubles[number] = "invalid", str(error)
        except Exception as error:
            troubles[number] = "failed", f"{type(error).__name__}: {error}"
            is_final &= not isinstance(error, OSError | MemoryError)
    return Block(numbers, _joined(tables), troubles, time.perf_counter() - began, is_final)


def _joined(tables: list[tuple[Integers, Table]]) -> list[tuple[Integers, Table]]:
    """One table for all that have the same layout."""
    groups: dict[Hashable, list[tuple[Integers, Table]]] = {}
    for numbers, table in tables:
        shapes = [
            (name, dims, a.shape[1:], a.dtype.kind) for name, (dims, a) in table.variables.items()
        ]
        labels = [
            (name, values.dtype.str, values.tobytes()) for name, values in table.labels.items()
        ]
        groups.setdefault((*shapes, *labels), []).append((numbers, table))
    joined = []
    for group in groups.values():
        first = group[0][1]
        variables = {
            name: (
                dims,
                np.concatenate([table.variables[name][1] for _, table in group])
                if len(group) > 1
                else array,
            )
            for name, (dims, array) in first.variables.items()
        }
        joined.append(
            (np.concatenate([numbers for numbers, _ in group]), Table(variables, first.labels))
        )
    return joined


def compute_packed(plan: Plan | bytes, first: int, stop: int) -> Block:
    """`compute` as a task. A worker keeps a pickled plan for the next block."""
    if isinstance(plan, Plan):
        return compute(plan, range(first, stop))
    with warnings.catch_warnings(action="ignore", category=DivergenceWarning):  # The result has it.
        return compute(unpacked(plan), range(first, stop))

"""An experiment file's `[sweep]`."""

import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from tutelage._core.description import Description, InputErrors, description
from tutelage._core.fields import Count, Real, choose, one_of
from tutelage._core.names import spelling
from tutelage._experiment.scripts import named_in_script
from tutelage._rerun import JOBS
from tutelage._sweep.plan import MOST_CELLS, dotted_names, plan_of, takes


class SweepTable(NamedTuple):
    """The arguments of `sweep`, and the variable to draw."""

    job: Callable[..., Any]
    grid: dict[str, Any]
    arguments: dict[str, Any]
    plot: str | None


@description
class _Range(Description):
    start: Real
    stop: Real
    count: Annotated[Count, Field(le=MOST_CELLS)]
    spacing: Annotated[str, one_of("linear", "log")] = "linear"

    def __post_init__(self) -> None:
        if self.spacing == "log" and not self.start * self.stop > 0:
            raise InputErrors(
                [("spacing", "= 'log' needs a start and a stop of one sign, and not 0")]
            )

    def values(self) -> np.ndarray:
        spaced = (np.geomspace if self.spacing == "log" else np.linspace)(
            self.start, self.stop, self.count
        )
        return np.array([float(f"{value:.14g}") for value in spaced])


def _axes(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads rule.hebb_rate without quotes as a table within a table."""
    for key, value in table.items():
        name = prefix + key
        if not isinstance(value, dict):
            yield name, value
        elif any(isinstance(inner, list | dict) for inner in value.values()):
            yield from _axes(value, f"{name}.")
        else:
            try:
                yield name, _Range(**{inner.lower(): x for inner, x in value.items()}).values()
            except InputErrors as faults:
                raise faults.under(f"grid.{name}") from None


def _job(name: Any, folder: Path) -> Callable[..., Any]:
    if ".py:" in str(name):
        return named_in_script(
            folder, "job", name, inspect.isfunction, "define it there as a function"
        )
    try:
        return JOBS[choose(name, JOBS)]
    except ValueError as error:
        raise InputErrors(
            [("job", f"= {name!r} {error}, or name your own as file.py:function")]
        ) from None


def read_sweep(
    table: Any, problem: Any, jobs: dict[str, dict[str, Any]], folder: Path
) -> SweepTable:
    """Validate the table. A swept `solve` or `simulate` takes the rest from its own table."""
    if not isinstance(table, dict):
        raise InputErrors([("", "should be a table; put its keys under [sweep]")])
    table = {
        key.lower() if key.lower() in ("job", "grid", "plot") else key: x
        for key, x in table.items()
    }
    job = _job(table.pop("job", "solve"), folder)
    plot = table.pop("plot", None)
    grid = table.pop("grid", {})
    # Parameters of the problem may also stand directly under [sweep].
    own = {key: table.pop(key) for key in list(table) if "." in key or isinstance(table[key], dict)}
    if not isinstance(grid, dict) or not (grid or own):
        raise InputErrors(
            [("grid", "is missing; under [sweep.grid], write rule.hebb_rate = [0.01, 0.02]")]
        )
    known = [*dotted_names(problem), *list(inspect.signature(job).parameters)[1:]]
    proper = {spelling(name): name for name in known} | dict(zip(known, known, strict=True))
    grid, arguments = (
        {proper.get(key) or proper.get(spelling(key), key): value for key, value in pairs}
        for pairs in (_axes(grid | own), table.items())
    )
    given = {*grid, *arguments}
    given |= {"until", "times"} if given & {"until", "times"} else set()
    inherited = {
        key: x
        for key, x in jobs.get(job.__name__, {}).items()
        if key not in given and takes(job, key)
    }
    plan_of(job, problem, grid, inherited | arguments, 0)
    return SweepTable(job, grid, inherited | arguments, plot if plot is None else str(plot))

"""Solving a piece of a recorded theory again, to see between its recorded times."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from tutelage._core.errors import FlowError, InputError
from tutelage._core.result import attributes, provenance, recent_problem
from tutelage._families import family_of, family_of_data
from tutelage._numerics.arrays import Floats

_SAME = 1e-3  # of a variable's change over the piece. A larger misfit shows another problem.


def is_theory(result: xr.Dataset | xr.DataArray) -> bool:
    """Whether this is a result of `solve`, or of a sweep of it, in continuous time."""
    if not isinstance(result, xr.Dataset) or "provenance" not in result.attrs:
        return False
    job, arguments = (record := provenance(result))["job"], record["arguments"]
    return "solve" in (job, arguments.get("job")) and not arguments.get("step")


def solved_again(
    result: xr.Dataset, place: Mapping[Any, Any], variable: str, times: Floats
) -> Floats | None:
    """One curve of a theory at more times, of which the first was recorded.

    It is None if the problem cannot be rebuilt, as when it has a user's code and came from a file.
    """
    cell = result.isel({name: at for name, at in place.items() if "unit" not in name})
    within = {name: at for name, at in place.items() if name in cell.dims}
    try:
        problem, arguments = _job_of(cell)
        if hasattr(problem, "continue_from"):
            start = cell.sel(time=times[0]).drop_vars(["run", "stopped_at"], errors="ignore")
            start.attrs = attributes("solve", problem, {}, "")
            problem = problem.continue_from(start)
        options, solve = family_of(problem).jobs["solve"]
        curve = solve(problem, options(times=times, **arguments), False)[variable].isel(within)
    except InputError, FlowError:
        return None
    recorded = cell.isel(within).reindex(time=times[[0, -1]])
    ends = recorded[variable].fillna(recorded.get(f"final_{variable}", np.nan)).values  # at a stop
    slack = np.nanmax([0, *np.ravel(recorded.get(f"{variable}_uncertainty", 0))])
    is_same = np.abs(curve.values[[0, -1]] - ends) <= _SAME * np.ptp(ends) + slack
    return curve.values if is_same.all() else None


def _job_of(cell: xr.Dataset) -> tuple[Any, dict[str, Any]]:
    """A curve's problem, and those arguments of `solve` that choose its method."""
    record = provenance(cell)
    stored, arguments, changes = record["problem"], record["arguments"], {}
    problem = recent_problem(cell) or family_of_data(stored).problem.from_dict(stored)
    for name, values in arguments.get("grid", ()):
        label = cell[name].item() if name in cell.coords else values[0]
        if "." in name or name in problem.arguments():
            changes[name] = label
        arguments[name] = label
    chosen = {name: arguments[name] for name in ("method", "effort") if name in arguments}
    return problem.replace(changes), chosen

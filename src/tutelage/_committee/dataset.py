"""The labelled shape of a committee's results."""

from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from tutelage._committee.problem import Problem
from tutelage._core.limits import require_memory

OWN_DIMENSIONS = {
    "Q": ("unit", "other_unit"),
    "R": ("unit", "teacher_unit"),
    "output_weights": ("unit",),
}


def require_room(problem: Problem, runs: int, times: int, copies: int = 1) -> None:
    """Raise unless a result of this size fits in memory."""
    K, M = problem.student.units, problem.teacher.units
    needed = 8.0 * copies * runs * times * (K * (K + M + 1) + 1)
    require_memory(
        needed, f"A result with {runs} runs and {times} times", "ask for fewer of either"
    )


def labelled(
    problem: Problem,
    leading: dict[str, Any],
    values: dict[str, Any],
    attributes: dict[str, Any],
    **others: Any,
) -> xr.Dataset:
    """A Dataset of `values` over the `leading` coordinates, with T and any `others` as they are."""
    variables: dict[str, Any] = {}
    for name, array in values.items():
        quantity = name.removeprefix("d").removeprefix("_")
        variables[name] = ((*leading, *OWN_DIMENSIONS.get(quantity, ())), array)
    T = problem.start.teacher_overlaps(problem.teacher)
    variables["T"] = (("teacher_unit", "other_teacher_unit"), T)
    own, units = xr.Coordinates(leading), _units(problem.student.units, problem.teacher.units)
    coordinates = xr.Coordinates(
        {**own.variables, **units.variables}, {**own.xindexes, **units.xindexes}
    )
    return xr.Dataset({**variables, **others}, coordinates, attributes)


@lru_cache(maxsize=64)
def _units(K: int, M: int) -> xr.Coordinates:
    """Kept, because building these four indexes takes a tenth of a small solve."""
    sizes = {"unit": K, "other_unit": K, "teacher_unit": M, "other_teacher_unit": M}
    return xr.Coordinates({name: np.arange(size) for name, size in sizes.items()})

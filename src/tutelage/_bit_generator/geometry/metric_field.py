"""The Fisher metric over the plane of a generator with two weights."""

from typing import Annotated

import numpy as np
import xarray as xr
from pydantic import Field

from tutelage._bit_generator.geometry.result import geometry
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._core.description import Description, description
from tutelage._core.errors import InputError
from tutelage._core.fields import Count
from tutelage._core.result import attributes


@description
class _Grid(Description):
    resolution: Annotated[Count, Field(le=200)] = 11


def metric_field(problem: SequenceProblem, resolution: int = 11) -> xr.Dataset:
    """The `inverse_metric` in the student's (x⁺, x⁻), in which it is diagonal, for `plot` to draw.

    It is given at the centres of `resolution` cells along each axis (Wagenaar's figure 2.1).
    """
    options = _Grid(resolution)
    if (
        not isinstance(problem, SequenceProblem)
        or problem.student.order != 2
        or problem.student.bias
    ):
        raise InputError(
            "metric_field takes a tl.SequenceProblem whose student has two weights and no bias; "
            "tl.geometry gives any other's metric."
        )
    x = (2 * np.arange(options.resolution) + 1) / options.resolution - 1
    spins, inverse = np.array([[1, 1], [1, -1]]), np.empty((len(x), len(x), 2))
    for row, column in np.ndindex(inverse.shape[:2]):
        own = problem.replace(
            {"student.x_plus": x[column], "student.x_minus": x[row], "spherical": False}
        )
        in_fields = (spins @ geometry(own).metric @ spins).diagonal() / (2 * own.student.beta) ** 2
        with np.errstate(divide="ignore"):  # A sample may lack one of the windows.
            inverse[row, column] = (1 - x[[column, row]] ** 2) ** 2 / in_fields
    return xr.Dataset(
        {"inverse_metric": (("x_minus", "x_plus", "axis"), inverse)},
        {"x_plus": x, "x_minus": x, "axis": ["x_plus", "x_minus"]},
        attributes("metric_field", problem, options.to_dict(), "exact"),
    )

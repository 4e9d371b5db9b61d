"""The labelled shape of a committee's results."""

import math
import re
from functools import lru_cache
from typing import Any

import numpy as np
import xarray as xr

from tutelage._committee.model.inputs import FEW
from tutelage._committee.problem import Problem
from tutelage._core.limits import require_memory
from tutelage._numerics.arrays import Floats

Shapes = dict[str, tuple[int, ...]]
_PAIRS, _MIXED = ("unit", "other_unit"), ("unit", "teacher_unit")
_TEACHERS = "teacher_unit", "other_teacher_unit"
OWN_DIMENSIONS = {
    "Q": _PAIRS,
    "R": _MIXED,
    "T": _TEACHERS,
    "teacher_centres": ("teacher_unit", "axis"),
    "output_weights": ("unit",),
    "biases": ("unit",),
    "student_centres": ("unit", "axis"),
    "gram": ("eigenspace", "vector", "other_vector"),
    "weights": ("vector", "component"),
}


def shapes(problem: Problem, eigenspaces: int) -> Shapes:
    """Those of the variables that describe one student, with the Gram matrices of some blocks."""
    (A, _, K), rows = problem.setting.counts, sum(problem.setting.counts)
    optional: Shapes = {
        "biases": (K * problem.has_biases,),
        "student_centres": (K, A),
        "gram": (eigenspaces if problem.inputs else 0, rows, rows),
    }
    always = {"Q": (K, K), "R": (K, problem.labeller.units), "output_weights": (K,)}
    return always | {name: shape for name, shape in optional.items() if all(shape)}


def require_room(own: Shapes, runs: int, times: int, copies: int = 1) -> None:
    """Raise unless a result with these `shapes` fits in memory."""
    each = sum(math.prod(shape) * (1 + (name == "gram")) for name, shape in own.items())
    needed = 8.0 * copies * runs * times * (each + 1)
    require_memory(
        needed, f"A result with {runs} runs and {times} times", "ask for fewer of either"
    )


def from_gram(
    problem: Problem, eigenvalues: Floats, gram: Floats, v: Floats, biases: Floats
) -> dict[str, Floats]:
    """The variables of `shapes`, over any leading axes."""
    axes, teachers, students = problem.setting.rows
    fields = (eigenvalues[:, None, None] * gram[..., students, :]).sum(axis=-3)
    values = {
        "Q": fields[..., students],
        "R": fields[..., teachers] if problem.teacher else 0 * v[..., None],
        "output_weights": v,
        "biases": biases + 0 * v,
        "student_centres": gram[..., students, axes].sum(axis=-3),
        "gram": gram,
    }
    return {name: values[name] for name in shapes(problem, len(eigenvalues))}


def dimensions_of(name: str) -> tuple[str, ...]:
    """A variable's own. Its rate of change and its final value have the same."""
    return OWN_DIMENSIONS.get(re.sub("^(d_?|final_|last_)", "", name), ())


def labelled(
    problem: Problem,
    leading: dict[str, Any],
    values: dict[str, Any],
    attributes: dict[str, Any],
    eigenvalues: Floats | None = None,
    **others: Any,
) -> xr.Dataset:
    """A Dataset of `values` over the `leading` coordinates, with T and any `others` as they are."""
    setting, (A, M, K) = problem.setting, problem.setting.counts
    variables = {name: ((*leading, *dimensions_of(name)), array) for name, array in values.items()}
    variables["T"] = _TEACHERS, problem.start.teacher_overlaps(setting)
    if A and M:
        variables["teacher_centres"] = OWN_DIMENSIONS["teacher_centres"], problem.teacher_centres
    if "gram" in values and eigenvalues is not None and 1 < len(setting.inputs.blocks[0]) <= FEW:
        (_, teachers, students), parts = setting.rows, eigenvalues[:, None, None] * values["gram"]
        each = (*leading, "eigenspace")
        variables["Q_by_eigenspace"] = (*each, *_PAIRS), parts[..., students, students]
        variables["R_by_eigenspace"] = (*each, *_MIXED), parts[..., students, teachers]
        fixed = eigenvalues[:, None, None] * problem.typical.gram[:, teachers, teachers]
        variables["T_by_eigenspace"] = ("eigenspace", *_TEACHERS), fixed
    variables = {
        name: variable
        for name, variable in (variables | others).items()
        if M or ("teacher_unit" not in variable[0] and not name.endswith("R_uncertainty"))
    }
    own, units = xr.Coordinates(leading), _units(A, M, K)
    labels = {**own.variables, **units.variables}
    if problem.inputs and eigenvalues is not None:
        labels["eigenvalue"] = xr.Variable("eigenspace", eigenvalues)
    coordinates = xr.Coordinates(labels, {**own.xindexes, **units.xindexes})
    return xr.Dataset(variables, coordinates, attributes)


@lru_cache(maxsize=64)
def _units(A: int, M: int, K: int) -> xr.Coordinates:
    """Kept, because building these indexes takes a tenth of a small solve."""
    sizes = {"unit": K, "other_unit": K, "teacher_unit": M, "other_teacher_unit": M, "axis": A}
    return xr.Coordinates({name: np.arange(size) for name, size in sizes.items() if size})

"""`error`: a result's overlaps, scored against another teacher with the same hidden units."""

import json
from typing import Any

import xarray as xr

from tutelage._committee.averages.error import error_of_variables
from tutelage._committee.dataset import OWN_DIMENSIONS
from tutelage._committee.model.inputs import Mixture
from tutelage._committee.model.network import Committee
from tutelage._committee.model.starts import RandomStart
from tutelage._committee.problem import Problem
from tutelage._committee.rules.built_in.hebb import Hebb
from tutelage._core.description import InputErrors
from tutelage._core.errors import InputError
from tutelage._core.result import provenance
from tutelage._numerics.arrays import Floats

_NEEDED = "Q", "R", "T", "output_weights"
_OF_MEANS = "biases", "student_centres", "teacher_centres"
# A sweep over these would give each cell its own meaning of the error.
_DECISIVE = (
    "units",
    "activation",
    "output",
    "error_scale",
    "student",
    "teacher",
    "inputs",
    "centres",
    "probabilities",
)


def error(result: xr.Dataset, teacher: Any = None) -> xr.DataArray:
    """The error of a result's students against a teacher with other output weights.

    Args:
        result: Of `solve` or `simulate`, or a sweep of them.
        teacher: The output weights, or a whole `Committee` with as many units as the result's
            teacher. Its hidden weights are those of the result. The default is that teacher itself.

    Returns:
        The error over the result's runs, times and cells.
    """
    record = provenance(result)
    if not {*_NEEDED} <= result.keys():
        raise InputError("error takes a committee's result with Q, R, T and output_weights.")
    stored, swept = record["problem"], [name for name, _ in record["arguments"].get("grid", [])]
    if teacher is None and "teacher.output_weights" in swept:
        raise InputError("This sweep varies the teacher's output weights; give one set as teacher.")
    for name in swept:
        if name.split(".")[:2][-1] in _DECISIVE or name == "teacher.biases":
            raise InputError(f"This sweep varies {name}; call tl.error inside its job instead.")
    if "weights" in result or isinstance(record["arguments"].get("inputs"), dict):
        raise InputError(
            "These runs were scored on their own inputs, which the overlaps do not tell; "
            "simulate with the other teacher."
        )
    student = Committee.from_dict(stored["student"])
    if not isinstance(teacher, Committee):
        changes = {} if teacher is None else {"output_weights": teacher}
        try:
            teacher = Committee.from_dict(stored["teacher"] | changes)
        except InputErrors as faults:
            raise faults.under("teacher") from None
    if teacher.units != (units := result.sizes["teacher_unit"]):
        raise InputError(
            f"teacher has {teacher.units} units, and the result's has {units}; keep them."
        )
    # Only the networks, the clusters and the scale matter here.
    inputs = stored.get("inputs", {})
    clusters = Mixture(inputs["centres"], inputs["probabilities"]) if "centres" in inputs else None
    student = student.replace({"biases": 1.0 * ("biases" in result)})
    problem = Problem(
        teacher, student, Hebb(), RandomStart(), error_scale=stored["error_scale"], inputs=clusters
    )
    names = [name for name in _NEEDED + _OF_MEANS if name in result]

    def score(*arrays: Floats) -> Floats:
        return error_of_variables(problem, dict(zip(names, arrays, strict=True)))

    dimensions = [OWN_DIMENSIONS[name] for name in names]
    errors = xr.apply_ufunc(score, *(result[name] for name in names), input_core_dims=dimensions)
    # With this record, `plot` draws it as the learning curves of that teacher.
    record["problem"]["teacher"] = teacher.to_dict()
    return errors.rename("error").drop_attrs().assign_attrs(provenance=json.dumps(record))

"""Repeating the job that made a result."""

import json
from collections.abc import Callable
from typing import Any

import xarray as xr

from tutelage._analysis.bifurcations import bifurcations
from tutelage._analysis.fate import fate
from tutelage._analysis.fixed_points import fixed_points
from tutelage._analysis.portrait import basins, portrait
from tutelage._analysis.threshold import threshold
from tutelage._bit_generator.geometry.metric_field import metric_field
from tutelage._committee.problem import Problem
from tutelage._core.agreement import disagreement
from tutelage._core.errors import InputError
from tutelage._core.identity import has_code
from tutelage._core.result import provenance
from tutelage._families import family_of_data
from tutelage._jobs import drift, simulate, solve
from tutelage._sweep.sweep import sweep

_ALL: list[Callable[..., xr.Dataset]] = [
    solve,
    simulate,
    drift,
    fate,
    fixed_points,
    threshold,
    bifurcations,
    portrait,
    basins,
    metric_field,
]
JOBS = {job.__name__: job for job in _ALL}


def rerun(result: xr.Dataset, rule: Any = None) -> xr.Dataset:
    """Repeat the job that made a result. Stored code never runs, so pass a user's `rule` again."""
    record = provenance(result)
    if record["job"] not in (*JOBS, "sweep"):
        raise InputError(f"A result of {record['job']} cannot be rerun; rerun its inputs instead.")
    again = _repeated(record, rule)
    # A record cannot show all that a user's code reads, so the numbers have the last word.
    if has_code(record) and (difference := disagreement(result, again)):
        raise InputError(
            f"Your rule, schedule or activation no longer gives this result ({difference}). "
            "Restore what it read then, or call the job itself for the new numbers."
        )
    return again


def _repeated(record: dict[str, Any], rule: Any) -> xr.Dataset:
    kind, stored = family_of_data(record["problem"]).problem, json.dumps(record["problem"])
    problem = kind.from_json(stored, rule) if kind is Problem else kind.from_json(stored)
    arguments = dict(record["arguments"])
    if record["job"] != "sweep":
        return JOBS[record["job"]](problem, **arguments)
    if not isinstance(job := arguments.pop("job"), str):
        raise InputError(
            f"This sweep's job was {job['name']}, whose code is not stored; call sweep again."
        )
    return sweep(JOBS[job], problem, dict(arguments.pop("grid")), **arguments)

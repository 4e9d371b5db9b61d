"""Theory beside simulation, in numbers."""

import json

import numpy as np
import xarray as xr

from tutelage._analysis.curves import variable_of
from tutelage._core.errors import InputError
from tutelage._core.result import FORMAT_VERSION, provenance


def compare(theory: xr.Dataset, runs: xr.Dataset, variable: str = "error") -> xr.Dataset:
    """The runs' `mean`, its `standard_error`, the `theory` and the `z_score`, at each shared time.

    z = (mean − theory)/standard_error. It is NaN where the runs do not differ. It grows with the
    number of runs wherever finite N has an effect, which is of order 1/N but large on a plateau.
    An inexact theory adds its `theory_uncertainty`, which z does not count.

    `diverged` counts the runs lost by each time. Once one is lost or stopped, the mean is NaN,
    because the others' would mislead. To have it anyway, pass `runs.sel(run=runs.status == "ok")`.

    If the theory starts from the runs' own random draws, each run is set against its own theory,
    and the standard error is that of the differences.
    """
    records = provenance(theory), provenance(runs)
    jobs = [record["job"] for record in records]
    if jobs != ["solve", "simulate"]:
        raise InputError(f"compare takes results of solve and simulate, in that order, not {jobs}.")
    if any(record["problem"].get("learning_rate", 1) is None for record in records):
        raise InputError(
            "Without a learning_rate, the flow and online learning use different ones, so their "
            "times do not match; give the problem a learning_rate."
        )
    expected, measured = variable_of(theory, variable), variable_of(runs, variable)
    if "run" not in measured.dims:
        measured = measured.expand_dims("run")
    sizes = [
        {k: n for k, n in x.sizes.items() if k not in ("run", "time")} for x in (expected, measured)
    ]
    if sizes[0] != sizes[1]:
        raise InputError(
            f"{variable} has the sizes {sizes[0]} in the theory and {sizes[1]} in the runs."
        )
    expected, measured = xr.align(expected, measured, join="inner", exclude={"run"})
    if not (measured.time > 0).any() and (runs.time > 0).any():
        raise InputError("The results share no time after 0; give both the same until or times.")

    draws = [[record["arguments"].get(key) for key in ("size", "rng")] for record in records]
    starts = [record["problem"].get("start", {}) for record in records]
    # A continuation draws nothing, and keeps each run's number.
    is_shared = draws[0] == draws[1] or all("time" in start for start in starts)
    paired = "run" in expected.dims and is_shared and measured.run.isin(expected.run).all()
    if paired:
        expected = expected.sel(run=measured.run)
    count, scatter = measured.sizes["run"], measured - expected if paired else measured
    deviations = scatter - scatter.mean("run", skipna=False)
    variance = (deviations**2).sum("run", skipna=False) / (count - 1 if count > 1 else np.nan)
    mean, standard_error = measured.mean("run", skipna=False), (variance / count) ** 0.5
    expected = expected.mean("run") if "run" in expected.dims else expected
    is_resolved = standard_error > 1e-13 * np.maximum(abs(mean), 1)  # above rounding
    is_lost = (
        measured.isnull().any(list(sizes[1])) & runs.get("diverged_at", xr.DataArray(0)).notnull()
    )
    record = {"job": "compare", "problem": records[1]["problem"], "inputs": records}
    bounds = {}
    if (name := f"{variable}_uncertainty") in theory:
        bound = theory[name].sel(time=mean.time) if "time" in mean.dims else theory[name]
        bounds["theory_uncertainty"] = bound.mean("run") if "run" in bound.dims else bound
    return xr.Dataset(
        {
            **bounds,
            "mean": mean,
            "standard_error": standard_error,
            "theory": expected,
            "z_score": (mean - expected) / standard_error.where(is_resolved),
            "diverged": is_lost.sum("run"),
        },
        attrs={"format_version": FORMAT_VERSION, "provenance": json.dumps(record)},
    )

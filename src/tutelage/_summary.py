"""A few lines of text about results."""

import numpy as np
import xarray as xr

from tutelage._core.result import provenance
from tutelage._families import family_of_data


def summary(*results: xr.Dataset) -> str:
    """The problem with its conventions, and each result's method and last error."""
    rows, described = [], None
    for result in results:
        record = provenance(result)
        if (problem := record["problem"]) != described:
            described = problem
            rows += family_of_data(problem).captions.overview(problem)
        if record["job"] == "simulate":
            size, seed = record["arguments"].get("size"), record["arguments"]["rng"]
            count = result.run.size
            heading = (
                f"{count} run{'s' * (count > 1)}{f' at N = {size}' if size else ''}, seed {seed}"
            )
            rows += [("Simulation", f"{heading}, {result.method}"), ("", _last_error(result))]
        elif "error" in result:
            rows += [("Theory", result.method), ("", _last_error(result))]
            rows += [("", result.stopped)] if "stopped" in result.attrs else []
    return "\n".join(f"{key:<11} {text}" for key, text in rows)


def _last_error(result: xr.Dataset) -> str:
    if not result.error.size:
        return "no time was reached"
    last = result.isel(time=-1) if "time" in result.dims else result
    errors = np.atleast_1d(last.error.values)
    when = f"at time {float(last.time) if 'time' in last.coords else 0:g}"
    kept = errors[~np.isnan(errors)]
    if len(kept) < len(errors):
        kinds = " or ".join(sorted(set(np.atleast_1d(last.status.values)) - {"ok"}))
        lost = f"{len(errors) - len(kept)} of {len(errors)} runs {kinds.upper()}"
        others = (
            f"; the others have errors from {kept.min():.4g} to {kept.max():.4g}"
            if len(kept)
            else ""
        )
        return f"{lost}, the first at time {float(last.diverged_at.min()):.4g}{others}"
    if len(errors) > 1:
        spread = f"{errors.std(ddof=1) / np.sqrt(len(errors)):.2g}"
        return f"error {errors.mean():.4g} ± {spread} {when} (mean and standard error over runs)"
    if "error_uncertainty" in last:
        return f"error {errors[0]:.4g} ± {last.error_uncertainty.item():.2g} {when}"
    excess = f", excess {last.excess.item():.4g}" if "excess" in last else ""
    return f"error {errors[0]:.6g}{excess} {when}"

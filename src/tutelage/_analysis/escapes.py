"""When each run first gets below a level."""

import numpy as np
import xarray as xr

from tutelage._analysis.curves import curves_of, per_curve
from tutelage._core.description import Description, description
from tutelage._core.errors import InputError
from tutelage._core.fields import Real
from tutelage._core.result import provenance
from tutelage._numerics.arrays import Floats


@description
class _Level(Description):
    below: Real


def _crossing(early: Floats, high: Floats, late: Floats, low: Floats, level: float) -> Floats:
    """When a curve that falls from high to low passes a level."""
    with np.errstate(all="ignore"):  # An escape is exponential, so the logarithm is straighter.
        shares = np.where(
            low > 0, np.log(high / level) / np.log(high / low), (high - level) / (high - low)
        )
    return early + np.nan_to_num(shares, nan=1, posinf=1, neginf=1) * (late - early)


def escape_times(
    result: xr.Dataset | xr.DataArray, below: float, variable: str = "error"
) -> xr.Dataset:
    """When each run first falls below a level, interpolated between the recorded times.

    Returns:
        `escape_time`, whether the run `escaped`, and its `status`: "escaped", "never" within the
        recorded times, or "lost" if it diverged before. The last two have the time NaN. For the
        level at which `simulate` stopped the runs, the times are exact.
    """
    below, curves = _Level(below).below, curves_of(result, variable)
    times = curves.time.values.astype(float)
    values = curves.values.reshape(-1, len(times))
    is_below, rows = values < below, np.arange(len(values))
    after, escaped = is_below.argmax(axis=1), is_below.any(axis=1)
    # A sweep whose cells have different times leaves gaps, which are not divergences.
    known = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(times))), axis=1)
    before = known[rows, np.maximum(after - 1, 0)]
    moments = _crossing(
        times[before], values[rows, before], times[after], values[rows, after], below
    )
    is_lost = np.isnan(values[:, -1])

    def for_each_curve(name: str) -> Floats:
        own = result[name].broadcast_like(curves.isel(time=0, drop=True))
        return own.transpose(*curves.dims[:-1]).values.ravel()

    if isinstance(result, xr.Dataset) and "stopped_at" in result and variable == "error":
        stops, finals = for_each_curve("stopped_at"), for_each_curve("final_error")
        level = provenance(result)["arguments"].get("stop_below")
        if (finals[has_stopped := stops <= times[-1]] >= below).any() or below < (level or below):
            raise InputError(
                f"The runs were stopped before their error reached {below:g}; ask for their "
                "stop_below or a higher level."
            )
        # A run that stopped before a record showed its escape has its stop as a further record.
        late, last = has_stopped & (~escaped | (below == level)), known[:, -1]
        ends = _crossing(times[last], values[rows, last], stops, finals, below)
        moments = np.where(late, stops if below == level else ends, moments)
        escaped = escaped | late
    if isinstance(result, xr.Dataset) and "diverged_at" in result:
        is_lost = ~np.isnan(for_each_curve("diverged_at")) | np.isnan(values).all(axis=1)
    return per_curve(
        "escape_times",
        result,
        curves,
        {"variable": variable, "below": below},
        escape_time=np.where(escaped, moments, np.nan),
        escaped=escaped,
        status=np.where(escaped, "escaped", np.where(is_lost, "lost", "never")),
    )

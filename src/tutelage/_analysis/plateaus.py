"""Where a curve rests for a while, and when each run gets away."""

from typing import Annotated

import numpy as np
import xarray as xr
from pydantic import Field

from tutelage._analysis.curves import curves_of, per_curve
from tutelage._core.description import Description, Positive, Real, description
from tutelage._core.errors import InputError
from tutelage._core.result import provenance
from tutelage._core.table import blank
from tutelage._numerics.arrays import Floats


@description
class _Flatness(Description):
    tolerance: Annotated[Positive, Field(lt=0.5)] = 0.05
    span: Annotated[Real, Field(gt=1)] = 2.0


@description
class _Level(Description):
    below: Real


def _plateaus(times: Floats, curve: Floats, options: _Flatness) -> list[tuple[float, float, float]]:
    """The longest flat stretch first, and then the same among what is left."""
    is_kept = (times > 0) & ~np.isnan(curve)
    if is_kept.sum() < 4:
        return []
    rows = np.flatnonzero(is_kept)
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, min(len(rows), 1000)).astype(int))]
    times, curve = times[rows], curve[rows]
    # Flat means beside the way that is still to go, which must itself be more than noise.
    heights, places = np.abs(curve - curve[-1]), np.arange(len(curve))
    noise = np.median(np.abs(np.diff(curve[-12:], 3))) * 10 + 1e-8 * np.abs(curve).max()
    is_far = np.abs(curve - curve[:, None]) > options.tolerance * heights[:, None]
    firsts = np.where(is_far & (places < places[:, None]), places, -1).max(axis=1) + 1
    lasts = np.where(is_far & (places > places[:, None]), places, len(curve)).min(axis=1) - 1
    ratios = times[lasts] / times[firsts] * (heights > noise)
    # Every curve is flat at first on a logarithmic axis, and so is a slow power law throughout.
    slopes = np.abs(np.gradient(curve, np.log(times)))
    before, after = np.maximum.accumulate(slopes), np.maximum.accumulate(slopes[::-1])[::-1]
    pace = np.abs(curve[lasts] - curve[firsts]) / np.log(times[lasts] / times[firsts] + 1e-9)
    ratios *= (firsts > 0) & (np.minimum(before[firsts], after[lasts]) > 3 * pace)
    found = []
    while ratios[best := ratios.argmax()] >= options.span:
        first, last = firsts[best], lasts[best]
        ratios[(firsts <= last) & (lasts >= first)] = 0
        calmest = first + slopes[first : last + 1].argmin()
        found.append((times[first], times[last], curve[calmest]))
    return sorted(found)


def plateaus(
    result: xr.Dataset | xr.DataArray,
    variable: str = "error",
    *,
    tolerance: float = 0.05,
    span: float = 2.0,
) -> xr.Dataset:
    """The stretches in which a curve has come to rest, and from which it later moves on.

    Args:
        result: A result over time, or one of its variables. Each run is looked at by itself.
        variable: Which variable.
        tolerance: How much it may vary on a plateau, as a share of its distance from its last
            value.
        span: The least ratio of a plateau's last time to its first.

    Returns:
        Each `plateau`'s `start`, `end` and `level`, in the order of time.
    """
    options, curves = _Flatness(tolerance, span), curves_of(result, variable)
    times = curves.time.values.astype(float)
    found = [_plateaus(times, curve, options) for curve in curves.values.reshape(-1, len(times))]
    table = blank((len(found), max(map(len, found), default=0), 3), float)
    for row, own in zip(table, found, strict=True):
        row[: len(own)] = np.reshape(own, (-1, 3))
    start, end, level = np.moveaxis(table, 2, 0)
    arguments = {"variable": variable, **options.to_dict()}
    return per_curve("plateaus", result, curves, arguments, start=start, end=end, level=level)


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

"""When each curve first gets below a level."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from tutelage._analysis.curves import bounds_of, curves_of, per_curve
from tutelage._analysis.resolving import is_theory, solved_again
from tutelage._core.description import Description, description
from tutelage._core.errors import InputError
from tutelage._core.fields import Real
from tutelage._core.result import provenance
from tutelage._numerics.arrays import Floats, Integers

_WANTED = 1e-5  # the relative error of a theory's time above which its crossing is solved again
_FINER_TIMES, _MOST_ROUNDS = 65, 3


@description
class _Level(Description):
    below: Real


class _Crossings(NamedTuple):
    """For each curve the time, which is NaN if it has none, and the records on either side."""

    times: Floats
    before: Integers
    after: Integers


def _between(early: Floats, high: Floats, late: Floats, low: Floats, level: float) -> Floats:
    """When a curve that falls from high to low passes a level."""
    with np.errstate(all="ignore"):  # An escape is exponential, so the logarithm is straighter.
        shares = np.where(
            low > 0, np.log(high / level) / np.log(high / low), (high - level) / (high - low)
        )
    return early + np.nan_to_num(shares, nan=1, posinf=1, neginf=1) * (late - early)


def _crossings(times: Floats, values: Floats, level: float) -> _Crossings:
    """A curve that never crosses has its last record `before`."""
    is_below, rows = values < level, np.arange(len(values))
    after, has_crossed = is_below.argmax(axis=1), is_below.any(axis=1)
    # A sweep whose cells have different times leaves gaps.
    known = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(times))), axis=1)
    before = known[rows, np.where(has_crossed, np.maximum(after - 1, 0), -1)]
    moments = _between(
        times[before], values[rows, before], times[after], values[rows, after], level
    )
    return _Crossings(np.where(has_crossed, moments, np.nan), before, after)


def _smooth_crossings(times: Floats, values: Floats, level: float) -> tuple[Floats, Floats]:
    """The times by interpolating through six records, and how far four would put them."""
    rough, before, after = _crossings(times, values, level)
    widths = np.where(np.isnan(rough), np.nan, times[after] - times[before])
    if len(times) < 6:
        return rough, widths
    estimates = []
    for count in (6, 4):  # Lagrange's polynomial for the time as a function of the value
        columns = np.clip(after - count // 2, 0, len(times) - count)[:, None] + np.arange(count)
        own, is_other = np.take_along_axis(values, columns, 1), ~np.eye(count, dtype=bool)
        with np.errstate(all="ignore"):
            own = np.log(own / level) if level > 0 else own - level
            factors = own[:, None] / (own[:, None] - own[:, :, None])
            estimates.append((factors.prod(axis=2, where=is_other) * times[columns]).sum(axis=1))
    errors = np.abs(estimates[0] - estimates[1])
    is_better = errors + np.abs(estimates[0] - rough) < widths / 2
    return np.where(is_better, estimates[0], rough), np.where(is_better, errors, widths)


def _refined(
    result: xr.Dataset, curves: xr.DataArray, row: Any, early: float, late: float, level: float
) -> tuple[float, float] | None:
    """A crossing and its error from a theory at finer times, if that can be had."""
    place = dict(zip(curves.dims, np.unravel_index(row, curves.shape[:-1]), strict=False))
    solve = partial(solved_again, result, place, str(curves.name))
    times, found = np.linspace(early, late, _FINER_TIMES), None
    for _ in range(_MOST_ROUNDS):
        if (values := solve(times)) is None or not values[0] >= level > values.min():
            break
        (moment,), (error,) = _smooth_crossings(times, values[None], level)
        if (found := (moment, error))[1] <= _WANTED * moment:
            break
        after = np.searchsorted(times, moment)
        times = np.union1d(times, np.linspace(times[after - 1], times[after], _FINER_TIMES))
    return found


def _of_theory(result: xr.Dataset, curves: xr.DataArray, level: float) -> tuple[Floats, Floats]:
    """The times of a theory's curves, and their uncertainties."""
    times = curves.time.values.astype(float)
    values = curves.values.reshape(-1, len(times))
    rough, before, after = _crossings(times, values, level)
    moments, errors = _smooth_crossings(times, values, level)
    spreads = np.zeros(len(values))
    if (bounds := bounds_of(result, curves)) is not None:
        shifted = [_crossings(times, values + sign * bounds, level).times for sign in (1, -1)]
        spreads = np.nan_to_num(np.abs(shifted - rough).max(axis=0), nan=np.inf)
    for row in np.flatnonzero(errors > np.maximum(_WANTED * moments, spreads)):
        if found := _refined(result, curves, row, times[before[row]], times[after[row]], level):
            moments[row], errors[row] = found
    return moments, errors + spreads


def escape_times(
    result: xr.Dataset | xr.DataArray, below: float, variable: str = "error"
) -> xr.Dataset:
    """When each curve first falls below a level.

    Runs are interpolated between the recorded times. A theory is solved again between them, where
    they are too far apart. For the level at which a job stopped its curves, the times are exact.

    Returns:
        `escape_time`, whether the run `escaped`, and its `status`: "escaped", "never" within the
        recorded times, or "lost" if it diverged before. The last two have the time NaN. A theory
        has `escape_time_uncertainty` too.
    """
    below, curves = _Level(below).below, curves_of(result, variable)
    times = curves.time.values.astype(float)
    values = curves.values.reshape(-1, len(times))
    (moments, last, _), is_lost = _crossings(times, values, below), np.isnan(values[:, -1])
    errors = np.zeros(len(values))
    if is_smooth := is_theory(result):
        assert isinstance(result, xr.Dataset)
        moments, errors = _of_theory(result, curves, below)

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
        is_late = has_stopped & (np.isnan(moments) | (below == level))
        ends = _between(times[last], values[np.arange(len(values)), last], stops, finals, below)
        moments = np.where(is_late, stops if below == level else ends, moments)
        errors = np.where(is_late, 0 if below == level else stops - times[last], errors)
        for row in np.flatnonzero(is_late & is_smooth & (below != level)):
            found = _refined(result, curves, row, times[last[row]], stops[row], below)
            moments[row], errors[row] = found or (moments[row], errors[row])
        if "stopped_at_uncertainty" in result:
            errors += np.where(is_late, for_each_curve("stopped_at_uncertainty"), 0)
    if isinstance(result, xr.Dataset) and "diverged_at" in result:
        is_lost = ~np.isnan(for_each_curve("diverged_at")) | np.isnan(values).all(axis=1)
    escaped = ~np.isnan(moments)
    return per_curve(
        "escape_times",
        result,
        curves,
        {"variable": variable, "below": below},
        escape_time=moments,
        escaped=escaped,
        status=np.where(escaped, "escaped", np.where(is_lost, "lost", "never")),
        **({"escape_time_uncertainty": np.where(escaped, errors, np.nan)} if is_smooth else {}),
    )

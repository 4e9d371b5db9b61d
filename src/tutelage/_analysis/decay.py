"""How a curve approaches its limit: exponentially, as a power of the time, or neither."""

import math
from typing import Annotated

import numpy as np
import xarray as xr

from tutelage._analysis.curves import curves_of, per_curve
from tutelage._analysis.threshold import Interval
from tutelage._core.description import Description, Real, description, one_of
from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import kernel, routine

_FEWEST_POINTS = 6
_MOST_POINTS = 64
_GOLDEN = (math.sqrt(5) - 1) / 2
_LAWS = ("exponential", "power")
_SPANS = (3.0, 10.0)  # for each law, the ratio of the window's ends
_DEEPEST_FALL = 1e3  # of an exponential within its window
_LEAST_QUALITY, _LEAST_NOISY_QUALITY = 0.9, 0.7
_QUALITY, _LIMIT, _RATE, _AMPLITUDE, _START, _END = range(6)


@description
class _Options(Description):
    limit: Real | None = None
    window: Interval | None = None
    law: Annotated[str, one_of(*_LAWS)] | None = None


@routine
def _line(x: Floats, y: Floats, weights: Floats) -> tuple[float, float, float]:
    """The slope, the intercept, and the share of the variance that the line leaves."""
    total = sx = sy = xx = xy = yy = 0.0
    for i in range(len(x)):
        total, sx, sy = total + weights[i], sx + weights[i] * x[i], sy + weights[i] * y[i]
    for i in range(len(x)):
        dx, dy = x[i] - sx / total, y[i] - sy / total
        xx, xy, yy = xx + weights[i] * dx * dx, xy + weights[i] * dx * dy, yy + weights[i] * dy * dy
    left = 0.0
    for i in range(len(x)):
        left += weights[i] * (y[i] - sy / total - xy / xx * (x[i] - sx / total)) ** 2
    return xy / xx, (sy - xy / xx * sx) / total, left / yy


@routine
def _misfit(x: Floats, heights: Floats, gap: float, noise: float, room: Floats) -> float:
    """What a line through ln(height + gap) leaves. The room keeps those logarithms and weights."""
    for i in range(len(x)):
        distance = max(heights[i] + gap, 1e-300)
        room[0, i], room[1, i] = math.log(distance), 1 / (1 + (30 * noise / distance) ** 2)
    return _line(x, room[0], room[1])[2]


@routine
def _best_gap(x: Floats, heights: Floats, noise: float, room: Floats) -> float:
    """Golden sections of its logarithm, around the best of a coarse scan."""
    best, low, width = np.inf, 0.0, 4.0
    for trial in range(-36, 4, 2):
        misfit = _misfit(x, heights, heights[0] * math.exp(trial), noise, room)
        if misfit < best:
            best, low = misfit, trial - 2.0
    best = _misfit(x, heights, heights[0] * math.exp(low + _GOLDEN * width), noise, room)
    for _ in range(24):
        misfit = _misfit(
            x, heights, heights[0] * math.exp(low + (1 - _GOLDEN) * width), noise, room
        )
        if misfit < best:
            width, best = _GOLDEN * width, misfit
        else:
            low, width = low + width, -_GOLDEN * width
    return heights[0] * math.exp(low + _GOLDEN * width)


@routine
def _fit(x: Floats, y: Floats, limit: float, noise: float, room: Floats, out: Floats) -> None:
    """Fit ln|y − limit| by a line in x. A limit of NaN is chosen to make it straightest."""
    sign, least, heights = 1.0 if y[0] > y[-1] else -1.0, np.inf, room[2, : len(x)]
    for value in y:
        least = min(least, sign * value)
    for i in range(len(x)):
        heights[i] = sign * y[i] - least
    gap = _best_gap(x, heights, noise, room) if math.isnan(limit) else least - sign * limit
    if math.isnan(limit) and gap > 10 * heights[0]:  # The curve has hardly begun to bend.
        return
    if not gap > 0:
        return
    _misfit(x, heights, gap, noise, room)
    logs, weights = room[0], room[1]
    slope, intercept, left = _line(x, logs, weights)
    slowest, fastest, size = np.inf, 0.0, max(len(x) // 3, 2)
    for third in range(3):
        last = size + third * (len(x) - size) // 2
        rate = -_line(x[last - size : last], logs[last - size : last], weights[last - size : last])[
            0
        ]
        slowest, fastest = min(slowest, rate), max(fastest, rate)
    out[_QUALITY] = min(max(slowest, 0) / (fastest + 1e-300), 1 - math.sqrt(left))
    out[_LIMIT] = sign * (least - gap)
    out[_RATE] = -slope
    out[_AMPLITUDE] = sign * math.exp(intercept)


@kernel
def _fit_all(
    times: Floats,
    curves: Floats,
    floors: Floats,
    limits: Floats,
    spans: Floats,
    is_exact: bool,
    room: Floats,
    fits: Floats,
) -> None:
    """Fill in the fits over (curve, law, limit). A change below a curve's floor is noise."""
    end = len(times) - 1
    for row in range(len(curves)):
        y, floor, moving = curves[row], floors[row], end
        while moving and abs(y[moving] - y[end]) <= floor:
            moving -= 1
        # An exponential that is over shows its limit better than any fit could.
        is_over = (
            is_exact and moving + 2 < end and abs(y[(moving + end) // 2] - y[end]) < floor / 30
        )
        for law in range(2):
            # A curve has not ended merely because noise hides its last few steps.
            has_ended = times[moving] < times[end] / (1.2, 3.0)[law] or (is_over and not law)
            stop = moving if has_ended else end
            start = stop
            # An exponential that follows a plateau has its whole fall in a short time.
            most = _DEEPEST_FALL * floor if stop < end and not law and spans[0] < np.inf else np.inf
            while start and (
                (times[start - 1] >= times[stop] / spans[law] and abs(y[start] - y[end]) < most)
                or stop - start < _FEWEST_POINTS - 1
            ):
                start -= 1
            if stop - start < _FEWEST_POINTS - 1 or not abs(y[start] - y[stop]) > 3 * floor:
                continue
            count = min(stop - start + 1, _MOST_POINTS)
            x, own = room[3, :count], room[4, :count]
            for i in range(count):
                place = start + i * (stop - start) // (count - 1)
                x[i], own[i] = math.log(times[place]) if law else times[place], y[place]
            for number in range(len(limits)):
                out = fits[row, law, number]
                is_known = is_over and not law and math.isnan(limits[number])
                _fit(x, own, y[end] if is_known else limits[number], floor / 4, room, out)
                out[_START], out[_END] = times[start], times[stop]
                # Any gentle bend is a piece of some exponential.
                if not law and math.isnan(limits[number]) and out[_RATE] * (x[-1] - x[0]) < 2:
                    out[_QUALITY] = 0


def fit_decay(
    result: xr.Dataset | xr.DataArray,
    variable: str = "error",
    *,
    limit: float | None = None,
    window: tuple[float, float] | None = None,
    law: str | None = None,
) -> xr.Dataset:
    """Fit the end of a curve by limit + A exp(−t/τ), or by limit + A t^−a = limit + (t/T)^−a.

    Runs are averaged first. Any other dimension, such as a sweep's, is kept.

    Args:
        result: A result over time, or one of its variables.
        variable: Which variable.
        limit: The limit, if it is known. A limit of 0 is taken wherever it fits.
        window: The times to fit. The default ends where the curve is lost in rounding or noise, and
            starts at a tenth of that time for a power. For an exponential it starts at a third, or
            at a thousandfold distance from the limit if that is later.
        law: "exponential" or "power", to try only that one.

    Returns:
        `law`, `limit`, `amplitude` (A), `exponent` (a), `time_constant` (τ or T), `window_start`,
        `window_end` and `quality`, which is the ratio of the least to the greatest rate of decay in
        the window's thirds. Below 0.9 the law is "none" and its numbers are NaN. For runs with a
        limit that is 0 or given, 0.7 is enough.
    """
    options, curves = _Options(limit, window, law), curves_of(result, variable)
    low, high = options.window or (0, np.inf)
    if "stopped_at" in getattr(result, "variables", ()):  # The runs have a mean until one stops.
        high = min(high, float(result.stopped_at.fillna(np.inf).min()))
    if not (is_inside := (curves.time > 0) & (curves.time >= low) & (curves.time <= high)).any():
        raise InputError(f"The result has no time between {low:g} and {high:g}; widen the window.")
    curves, noise = curves.isel(time=is_inside.values), np.zeros(1)
    is_noisy = curves.sizes.get("run", 1) > 1 or "examples" in getattr(result, "variables", ())
    if curves.sizes.get("run", 1) > 1:
        noise = curves[..., -1].std("run", ddof=1).values / math.sqrt(curves.sizes["run"])
    elif is_noisy and (options.law is None or options.limit is None):
        raise InputError(
            "One run wanders too slowly for its law to be told from chance; simulate several runs, "
            "or give both law= and limit=."
        )
    elif is_noisy and curves.sizes["time"] > 3:  # One run shows its noise only by its roughness.
        noise = np.diff(curves.values[..., -12:], 2).std(axis=-1)
    curves = curves.mean("run", skipna=False) if "run" in curves.dims else curves
    times = curves.time.values.astype(float)
    rows = np.array(curves.values, order="C").reshape(-1, len(times))
    rounding = np.maximum(1e-8 * np.abs(rows[:, -1]), 1e-12 * np.abs(rows).max(axis=1))
    limits = np.array([0, np.nan] if options.limit is None else [options.limit], float)
    spans = np.array(_SPANS) ** (np.inf if options.window else 1.5 if is_noisy else 1)
    fits, room = np.full((len(rows), 2, len(limits), 6), np.nan), np.empty((5, _MOST_POINTS))
    floors = np.maximum(4 * np.ravel(noise), rounding)
    _fit_all(times, rows, floors, limits, spans, not is_noisy, room, fits)

    qualities = np.nan_to_num(fits[..., _QUALITY])
    least = _LEAST_NOISY_QUALITY if is_noisy else _LEAST_QUALITY
    qualities[:, [options.law not in (None, name) for name in _LAWS]] = -1
    if curves.name == "error":  # which cannot end below 0
        qualities[fits[..., _LIMIT] < -4 * floors[:, None, None]] = 0
    if options.limit is None:  # Noise alone can make any bend look like a limit.
        qualities[..., 1] *= (qualities[..., 1] >= _LEAST_QUALITY) | (not is_noisy)
    # A free limit has one number more with which to look straight, so it must be far better than 0.
    is_fair = 1 - qualities <= (
        1 - least if is_noisy else np.minimum(0.03, 300 * (1 - qualities[..., -1:]) + 1e-5)
    )
    scores = qualities + (limits == 0) * is_fair
    best = scores.reshape(len(fits), 2 * len(limits)).argmax(axis=1)
    chosen = fits.reshape(len(fits), 2 * len(limits), 6)[np.arange(len(fits)), best]
    is_power = best >= len(limits)
    quality = np.maximum(
        qualities.reshape(len(fits), 2 * len(limits))[np.arange(len(fits)), best], 0
    )
    chosen[quality < least, _LIMIT:_START] = np.nan
    rate, amplitude = chosen[:, _RATE], chosen[:, _AMPLITUDE]
    with np.errstate(over="ignore"):
        time_constant = np.where(is_power, np.abs(amplitude) ** (1 / rate), 1 / rate)
    return per_curve(
        "fit_decay",
        result,
        curves,
        {"variable": variable, **options.to_dict()},
        law=np.where(quality < least, "none", np.where(is_power, "power", "exponential")),
        limit=chosen[:, _LIMIT] + 0.0,
        amplitude=amplitude,
        exponent=np.where(is_power, rate, np.nan),
        time_constant=time_constant,
        quality=quality,
        window_start=chosen[:, _START],
        window_end=chosen[:, _END],
    )

"""The compiled fits of `fit_decay`: a straight line through ln(distance from the limit)."""

import math

import numpy as np

from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import kernel, routine

_FEWEST_POINTS = 6
MOST_POINTS = 64
_GOLDEN = (math.sqrt(5) - 1) / 2
_DEEPEST_FALL = 1e3  # of an exponential within its window
QUALITY, LIMIT, RATE, AMPLITUDE, START, END = range(6)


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
def _misfit(x: Floats, heights: Floats, gap: float, noise: float, workspace: Floats) -> float:
    """What a line through ln(height + gap) leaves. The workspace keeps those and the weights."""
    for i in range(len(x)):
        distance = max(heights[i] + gap, 1e-300)
        workspace[0, i], workspace[1, i] = (
            math.log(distance),
            1 / (1 + (30 * noise / distance) ** 2),
        )
    return _line(x, workspace[0], workspace[1])[2]


@routine
def _best_gap(x: Floats, heights: Floats, noise: float, workspace: Floats) -> float:
    """Golden sections of its logarithm, around the best of a coarse scan."""
    best, low, width = np.inf, 0.0, 4.0
    for trial in range(-36, 4, 2):
        misfit = _misfit(x, heights, heights[0] * math.exp(trial), noise, workspace)
        if misfit < best:
            best, low = misfit, trial - 2.0
    best = _misfit(x, heights, heights[0] * math.exp(low + _GOLDEN * width), noise, workspace)
    for _ in range(24):
        misfit = _misfit(
            x, heights, heights[0] * math.exp(low + (1 - _GOLDEN) * width), noise, workspace
        )
        if misfit < best:
            width, best = _GOLDEN * width, misfit
        else:
            low, width = low + width, -_GOLDEN * width
    return heights[0] * math.exp(low + _GOLDEN * width)


@routine
def _fit(x: Floats, y: Floats, limit: float, noise: float, workspace: Floats, out: Floats) -> None:
    """Fit ln|y − limit| by a line in x. A limit of NaN is chosen to make it straightest."""
    sign, least, heights = 1.0 if y[0] > y[-1] else -1.0, np.inf, workspace[2, : len(x)]
    for value in y:
        least = min(least, sign * value)
    for i in range(len(x)):
        heights[i] = sign * y[i] - least
    gap = _best_gap(x, heights, noise, workspace) if math.isnan(limit) else least - sign * limit
    if math.isnan(limit) and gap > 10 * heights[0]:  # The curve has hardly begun to bend.
        return
    if not gap > 0:
        return
    _misfit(x, heights, gap, noise, workspace)
    logs, weights = workspace[0], workspace[1]
    slope, intercept, left = _line(x, logs, weights)
    slowest, fastest, size = np.inf, 0.0, max(len(x) // 3, 2)
    for third in range(3):
        last = size + third * (len(x) - size) // 2
        own = slice(last - size, last)
        rate = -_line(x[own], logs[own], weights[own])[0]
        slowest, fastest = min(slowest, rate), max(fastest, rate)
    out[QUALITY] = min(max(slowest, 0) / (fastest + 1e-300), 1 - math.sqrt(left))
    out[LIMIT] = sign * (least - gap)
    out[RATE] = -slope
    out[AMPLITUDE] = sign * math.exp(intercept)


@kernel
def fit_all(
    times: Floats,
    curves: Floats,
    floors: Floats,
    limits: Floats,
    spans: Floats,
    workspace: Floats,
    fits: Floats,
) -> None:
    """Fill in the fits over (curve, law, limit). A change below a curve's floor is noise."""
    end = len(times) - 1
    for row in range(len(curves)):
        y, floor, moving = curves[row], floors[row], end
        while moving and abs(y[moving] - y[end]) <= floor:
            moving -= 1
        # An exponential that is over shows its limit better than any fit could.
        is_over = moving + 2 < end and abs(y[(moving + end) // 2] - y[end]) < floor / 30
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
            count = min(stop - start + 1, MOST_POINTS)
            x, own = workspace[3, :count], workspace[4, :count]
            for i in range(count):
                place = start + i * (stop - start) // (count - 1)
                x[i], own[i] = math.log(times[place]) if law else times[place], y[place]
            for number in range(len(limits)):
                out = fits[row, law, number]
                is_known = is_over and not law and math.isnan(limits[number])
                _fit(x, own, y[end] if is_known else limits[number], floor / 4, workspace, out)
                out[START], out[END] = times[start], times[stop]
                # Any gentle bend is a piece of some exponential.
                if not law and math.isnan(limits[number]) and out[RATE] * (x[-1] - x[0]) < 2:
                    out[QUALITY] = 0

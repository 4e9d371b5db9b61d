"""Where a curve rests for a while."""

from typing import Annotated

import numpy as np
import xarray as xr
from pydantic import Field
from scipy.ndimage import median_filter, uniform_filter1d

from tutelage._analysis.curves import bounds_of, curves_of, per_curve
from tutelage._analysis.resolving import is_theory
from tutelage._core.description import Description, description
from tutelage._core.fields import Positive, Real
from tutelage._core.table import blank
from tutelage._numerics.arrays import Floats

_FEWEST_POINTS, _MOST_POINTS = 5, 1000  # All pairs of points are compared.
_FOURTH_DIFFERENCE = 20**0.5  # its standard deviation for a random walk with steps of variance 1
_MEDIAN_SIZE = 0.6745  # of a standard normal number
_NOISE_WINDOW = 21  # points
# In standard deviations: the scatter that a plateau may have, and a change that is not by chance.
_ALLOWED, _SIGNIFICANT = 2.5, 4.0
_STEEPER = 2.5  # the factor by which the slope before and after a plateau exceeds its own
_NARROWEST = 0.4  # in ln t. A slope is taken over this at least, so one jump of a run makes none.
_ROUNDING = 1e-8  # of the curve's largest value


@description
class _Flatness(Description):
    tolerance: Annotated[Positive, Field(lt=0.5)] = 0.05
    span: Annotated[Real, Field(gt=1)] = 2.0


def _noise(curve: Floats, is_run: bool) -> tuple[Floats, Floats]:
    """The typical scatter of the points near each one, and the size of its random steps.

    Fourth differences leave almost none of a smooth curve. A run's rare jumps are chance too, so
    its steps are a root mean square.
    """
    roughness = np.pad(np.abs(np.diff(curve, 4)), 2, "edge") / _FOURTH_DIFFERENCE
    typical = median_filter(roughness, _NOISE_WINDOW, mode="mirror") / _MEDIAN_SIZE
    squares = uniform_filter1d(roughness**2, _NOISE_WINDOW, mode="mirror")
    return typical, np.sqrt(np.abs(squares)) if is_run else typical


def _plateaus(
    times: Floats, curve: Floats, bounds: Floats, is_run: bool, options: _Flatness
) -> list[Floats]:
    """The start, end and level of each plateau, and then their uncertainties."""
    rows = np.flatnonzero((times > 0) & np.isfinite(curve))
    if len(rows) < _FEWEST_POINTS:
        return []
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_POINTS)).astype(int)]
    times, curve, bounds, places = times[rows], curve[rows], bounds[rows], np.arange(len(rows))
    logs, (typical, steps) = np.log(times), _noise(curve, is_run)
    noise = _ALLOWED * typical
    heights, changes = np.abs(curve - curve[-1]), np.abs(curve - curve[:, None])
    is_earlier, is_later = places < places[:, None], places > places[:, None]

    # Around each point, the stretch in which the curve stays within the tolerance and the noise.
    is_far = changes > (options.tolerance * heights + noise)[:, None]
    firsts = np.where(is_far & is_earlier, places, -1).max(axis=1) + 1
    lasts = np.where(is_far & is_later, places, len(curve)).min(axis=1) - 1
    spans = times[lasts] / times[firsts]

    # Every curve is flat at first on a logarithmic axis, and a slow power law is flat throughout.
    # So the curve must be much steeper before and after. Its noise may add up like a random walk.
    walked = np.cumsum(steps**2)
    chance = _SIGNIFICANT * np.sqrt(np.abs(walked - walked[:, None]) + steps**2)
    widths = np.maximum(logs - logs[:, None], _NARROWEST)
    chords = np.where(is_later & (changes > chance), (changes - chance / 2) / widths, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        needed = _STEEPER * (changes[firsts, lasts] + noise) / np.log(spans)

    def is_steep_before(since: int) -> np.ndarray:
        return np.maximum.accumulate(chords[since:].max(axis=0))[firsts] > needed

    def is_steep_after(until: int) -> np.ndarray:
        return np.maximum.accumulate(chords[::-1, : until + 1].max(axis=1))[::-1][lasts] > needed

    has_way_left = heights > _ROUNDING * np.abs(curve).max() + bounds[-1] + noise[-1]
    spans[~(has_way_left & is_steep_before(0) & is_steep_after(len(curve)))] = 0
    slopes, found = np.abs(np.gradient(curve, logs)), []
    while spans[longest := spans.argmax()] >= options.span:
        first, last = ends = [firsts[longest], lasts[longest]]
        spans[~(is_steep_before(last) | is_steep_after(first))] = 0  # the same plateau
        own = places[first : last + 1]
        calmest = own[slopes[own] <= slopes[own].min() + noise[own] / np.gradient(logs)[own]]
        shifts = times[ends] * np.minimum(bounds[ends] / (slopes[ends] + 1e-300), 1)
        level, bound = np.median(curve[calmest]), bounds[calmest].max()
        found.append(np.array([*times[ends], level, *shifts, bound]))
    return sorted(found, key=lambda plateau: plateau[0])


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
            value. A run's own noise is allowed on top of that.
        span: The least ratio of a plateau's last time to its first.

    Returns:
        Each `plateau`'s `start`, `end` and `level`, in the order of time. For an inexact theory,
        each has a bound such as `level_uncertainty`.
    """
    options, curves = _Flatness(tolerance, span), curves_of(result, variable)
    times, bounds = curves.time.values.astype(float), bounds_of(result, curves)
    is_run = "run" in curves.coords and not is_theory(result)
    rows = curves.values.reshape(-1, len(times))
    pairs = zip(rows, np.zeros(rows.shape) if bounds is None else bounds, strict=True)
    found = [_plateaus(times, curve, own, is_run, options) for curve, own in pairs]
    table = blank((len(found), max(map(len, found), default=0), 6), float)
    for row, own in zip(table, found, strict=True):
        row[: len(own)] = np.reshape(own, (-1, 6))
    names = ["start", "end", "level"]
    names += [] if bounds is None else [f"{name}_uncertainty" for name in names]
    variables = dict(zip(names, np.moveaxis(table, 2, 0), strict=False))
    arguments = {"variable": variable, **options.to_dict()}
    return per_curve("plateaus", result, curves, arguments, **variables)

"""Where a curve rests for a while."""

from typing import Annotated

import numpy as np
import xarray as xr
from pydantic import Field

from tutelage._analysis.curves import curves_of, per_curve
from tutelage._core.description import Description, description
from tutelage._core.fields import Positive, Real
from tutelage._core.table import blank
from tutelage._numerics.arrays import Floats


@description
class _Flatness(Description):
    tolerance: Annotated[Positive, Field(lt=0.5)] = 0.05
    span: Annotated[Real, Field(gt=1)] = 2.0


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

"""How a curve approaches its limit: exponentially, as a power of the time, or neither."""

import math
from typing import Annotated

import numpy as np
import xarray as xr

from tutelage._analysis.curves import curves_of, per_curve
from tutelage._analysis.decay_fits import (
    AMPLITUDE,
    END,
    LIMIT,
    MOST_POINTS,
    QUALITY,
    RATE,
    START,
    fit_all,
)
from tutelage._core.description import Description, description
from tutelage._core.errors import InputError
from tutelage._core.fields import Interval, Real, one_of

_LAWS = ("exponential", "power")
_SPANS = (3.0, 10.0)  # for each law, the ratio of the window's ends
_LEAST_QUALITY, _LEAST_NOISY_QUALITY = 0.9, 0.7


@description
class _Options(Description):
    limit: Real | None = None
    window: Interval | None = None
    law: Annotated[str, one_of(*_LAWS)] | None = None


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
    fits, room = np.full((len(rows), 2, len(limits), 6), np.nan), np.empty((5, MOST_POINTS))
    floors = np.maximum(4 * np.ravel(noise), rounding)
    fit_all(times, rows, floors, limits, spans, not is_noisy, room, fits)

    qualities = np.nan_to_num(fits[..., QUALITY])
    least = _LEAST_NOISY_QUALITY if is_noisy else _LEAST_QUALITY
    qualities[:, [options.law not in (None, name) for name in _LAWS]] = -1
    if curves.name == "error":  # which cannot end below 0
        qualities[fits[..., LIMIT] < -4 * floors[:, None, None]] = 0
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
    chosen[quality < least, LIMIT:START] = np.nan
    rate, amplitude = chosen[:, RATE], chosen[:, AMPLITUDE]
    with np.errstate(over="ignore"):
        time_constant = np.where(is_power, np.abs(amplitude) ** (1 / rate), 1 / rate)
    return per_curve(
        "fit_decay",
        result,
        curves,
        {"variable": variable, **options.to_dict()},
        law=np.where(quality < least, "none", np.where(is_power, "power", "exponential")),
        limit=chosen[:, LIMIT] + 0.0,
        amplitude=amplitude,
        exponent=np.where(is_power, rate, np.nan),
        time_constant=time_constant,
        quality=quality,
        window_start=chosen[:, START],
        window_end=chosen[:, END],
    )

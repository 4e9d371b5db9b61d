"""How a curve approaches its limit: exponentially, as a power of the time, or neither."""

import math
from typing import Annotated, Any

import numpy as np
import xarray as xr

from tutelage._analysis.curves import bounds_of, curves_of, per_curve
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
from tutelage._analysis.decay_modes import slowest_mode
from tutelage._core.description import Description, description
from tutelage._core.errors import InputError
from tutelage._core.fields import Interval, Real, one_of
from tutelage._numerics.arrays import Floats

_LAWS = ("exponential", "power")
_SPANS = (3.0, 10.0)  # for each law, the ratio of the window's ends
_LEAST_QUALITY, _LEAST_NOISY_QUALITY = 0.9, 0.7
_EXACT_RESOLUTION, _INEXACT_RESOLUTION = 1e-8, 1e-5  # the integrator's error, relative to a limit
_ROUNDING = 1e-12  # of a curve's largest value
_SIGNIFICANT = 4.0  # standard errors
_RESTING_SPAN = (
    3.0  # Runs are at rest if their mean stays level while the time grows by this twice.
)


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

    Runs are averaged first. Any other dimension, such as a sweep's, is kept. If a smooth
    curve comes to rest by two rates or in a spiral, the law is that of the slowest mode.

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
        limit that is 0, given or reached, 0.7 is enough. An inexact theory adds bounds such as
        `time_constant_uncertainty`.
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
    bounds = None if is_noisy else bounds_of(result, curves)
    resolution = _EXACT_RESOLUTION if bounds is None else _INEXACT_RESOLUTION
    rounding = np.maximum(resolution * np.abs(rows[:, -1]), _ROUNDING * np.abs(rows).max(axis=1))
    floors = np.maximum(_SIGNIFICANT * np.ravel(noise), rounding)
    found = _fits(times, rows, floors, options, is_noisy, is_error=curves.name == "error")
    if bounds is not None:
        found |= _uncertainties(times, rows, bounds, found)
    arguments = {"variable": variable, **options.to_dict()}
    return per_curve("fit_decay", result, curves, arguments, **found)


def _uncertainties(
    times: Floats, rows: Floats, bounds: Floats, found: dict[str, Any]
) -> dict[str, Floats]:
    """What a theory's bounds at the window's ends allow, with the rate's drift within it."""
    window = np.nan_to_num([found["window_start"], found["window_end"]])
    ends = np.arange(len(rows)), np.searchsorted(times, window)
    with np.errstate(all="ignore"):
        distances, shares = np.abs(rows[ends] - found["limit"]), bounds[ends] / np.abs(rows[ends])
        of_rate = shares.sum(axis=0) / np.log(distances[0] / distances[1]) + 1 - found["quality"]
        lever = np.abs(np.log(window[1] / found["time_constant"]))
        of_power = of_rate * lever + shares[1] / found["exponent"]
    of_time = np.where(found["law"] == "power", of_power, of_rate)
    return {
        "limit_uncertainty": bounds[ends][1] * np.sign(np.abs(found["limit"])),
        "exponent_uncertainty": of_rate * found["exponent"],
        "time_constant_uncertainty": of_time * found["time_constant"],
    }


def _settled(times: Floats, rows: Floats, floors: Floats) -> Floats:
    """Means of runs, with the noise taken out of each one's last stretch if it is at rest there."""
    rests = rows[:, times >= times[-1] / _RESTING_SPAN].mean(axis=1, keepdims=True)
    is_away = ~(np.abs(rows - rests) <= floors[:, None])
    is_resting = ~np.logical_or.accumulate(is_away[:, ::-1], axis=1)[:, ::-1]
    is_resting &= is_resting[:, [np.searchsorted(times, times[-1] / _RESTING_SPAN**2)]]
    return np.where(is_resting, rests, rows)


def _fits(
    times: Floats, rows: Floats, floors: Floats, options: _Options, is_noisy: bool, is_error: bool
) -> dict[str, Any]:
    """The variables of `fit_decay` for each row. A change below its floor is noise or rounding."""
    limits = np.array([0, np.nan] if options.limit is None else [options.limit], float)
    spans = np.array(_SPANS) ** (np.inf if options.window else 1.5 if is_noisy else 1)
    rows = _settled(times, rows, floors) if is_noisy and options.limit is None else rows
    fits = np.full((len(rows), len(_LAWS), len(limits), 6), np.nan)
    fit_all(times, rows, floors, limits, spans, np.empty((5, MOST_POINTS)), fits)

    qualities = np.nan_to_num(fits[..., QUALITY])
    least = _LEAST_NOISY_QUALITY if is_noisy else _LEAST_QUALITY
    qualities[:, [options.law not in (None, name) for name in _LAWS]] = -1
    if is_error:  # which cannot end below 0
        qualities[fits[..., LIMIT] < -_SIGNIFICANT * floors[:, None, None]] = 0
    if options.limit is None and is_noisy:  # Noise alone can make any bend look like a limit.
        is_reached = fits[..., 1, LIMIT] == rows[:, -1:]
        qualities[..., 1] *= (qualities[..., 1] >= _LEAST_QUALITY) | is_reached
    # A free limit has one number more with which to look straight, so it must be far better than 0.
    allowed = 1 - least if is_noisy else np.minimum(0.03, 300 * (1 - qualities[..., -1:]) + 1e-5)
    fits[..., QUALITY], count = np.maximum(qualities, 0), len(_LAWS) * len(limits)
    best = (
        (qualities + (limits == 0) * (1 - qualities <= allowed)).reshape(-1, count).argmax(axis=1)
    )
    chosen = fits.reshape(-1, count, 6)[np.arange(len(fits)), best]
    is_power = best >= len(limits)

    may_rest = not is_noisy and options.law != "power" and options.limit is None
    for row in np.flatnonzero(chosen[:, QUALITY] < least) if may_rest else ():
        if modes := slowest_mode(times, rows[row], floors[row]):
            chosen[row], is_power[row] = modes, False
    has_law = chosen[:, QUALITY] >= least
    chosen[~has_law, LIMIT:START] = np.nan
    rate, amplitude = chosen[:, RATE], chosen[:, AMPLITUDE]
    with np.errstate(over="ignore"):
        time_constant = np.where(is_power, np.abs(amplitude) ** (1 / rate), 1 / rate)
    return {
        "law": np.where(has_law, np.where(is_power, "power", "exponential"), "none"),
        "limit": chosen[:, LIMIT] + 0.0,
        "amplitude": amplitude,
        "exponent": np.where(is_power, rate, np.nan),
        "time_constant": time_constant,
        "quality": chosen[:, QUALITY],
        "window_start": chosen[:, START],
        "window_end": chosen[:, END],
    }

"""The decay of a curve that has come to rest, where one exponential does not describe it.

Near a stable fixed point the distance from the limit is a sum of modes. The two slowest solve
d″ + 2σ d′ + (σ² − κ²) d = 0: two rates σ ± κ if κ² > 0, and otherwise a spiral at the rate σ.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from tutelage._numerics.arrays import Floats

_FEWEST_POINTS = 8  # twice the number of unknowns
_FALLS = 1e5, 1e4, 1e3, 2e2  # of the windows to try. In a wide one, faster modes may still show.
_LEAST_QUALITY = 0.98  # Two modes fit more curves than one does, so they must fit better.
_NOISY = 30.0  # floors, below which a point's weight stops growing
_VISIBLE = 0.05  # A mode with a smaller share of the window's last distance is not measured.


class Modes(NamedTuple):
    """The slowest mode, and 1 less the largest misfit relative to the distance."""

    quality: float
    limit: float
    rate: float
    amplitude: float
    start: float
    end: float


def slowest_mode(times: Floats, curve: Floats, floor: float) -> Modes | None:
    """The fit, if the curve ends within the floor of its last value after a resolved fall."""
    envelope = np.maximum.accumulate(np.abs(curve - curve[-1])[::-1])[::-1]
    if len(curve) <= _FEWEST_POINTS or not envelope[-4] < floor / 3:
        return None
    for fall in _FALLS:
        rows = np.flatnonzero((envelope > floor) & (envelope < fall * floor))
        if len(rows) < _FEWEST_POINTS or envelope[rows[0]] < _NOISY * envelope[rows[-1]]:
            break
        modes = _fit(times[rows], curve[rows] - curve[-1], envelope[rows], floor)
        if modes.quality >= _LEAST_QUALITY and modes.rate > 0:
            return modes._replace(limit=curve[-1])
    return None


def _fit(times: Floats, distances: Floats, envelope: Floats, floor: float) -> Modes:
    first, last = times[[0, -1]]
    x, weights = (times - first) / (last - first), 1 / (envelope + _NOISY * floor)
    wanted, fall = distances * weights, math.log(envelope[0] / envelope[-1])

    def fit(unknowns: Floats) -> tuple[np.ndarray, np.ndarray, Floats]:
        """The rates, their amplitudes and the misfits, for σ and κ²."""
        rates = unknowns[0] + np.sqrt(complex(unknowns[1] or 1e-12)) * np.array([-1, 1])
        modes = np.exp(-x[:, None] * rates) * weights[:, None]
        amplitudes = np.linalg.lstsq(modes, wanted)[0]
        return rates, amplitudes, (modes @ amplitudes).real - wanted

    guesses = [(fall, -((math.pi * turns) ** 2)) for turns in (0.5, 1.5, 3)]
    guesses += [(fall * (1 + gap), (fall * gap) ** 2) for gap in (0.2, 1.5)]
    bounds = (0, -((2 * len(x)) ** 2)), (10 * fall, (10 * fall) ** 2)
    trials = [least_squares(lambda own: fit(own)[2], guess, bounds=bounds) for guess in guesses]
    rates, amplitudes, misfits = fit(min(trials, key=lambda trial: trial.cost).x)
    shares = np.abs(amplitudes * np.exp(-rates)) / envelope[-1]
    slow = int(np.argmax(shares > _VISIBLE))
    rate = rates[slow].real / (last - first)
    size = 2 * abs(amplitudes[0]) if rates[0].imag else amplitudes[slow].real
    with np.errstate(over="ignore"):
        size *= np.exp(rate * first)
    return Modes(1 - np.abs(misfits).max(), 0.0, rate, size, first, last)

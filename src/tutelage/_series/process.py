"""What a fitted generator does by itself: its forecasts, and its statistics in the long run."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import entr

from tutelage._bit_generator.model import windows
from tutelage._bit_generator.model.generation import Bits, burn_in
from tutelage._bit_generator.model.generator import BitGenerator
from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats
from tutelage._series.likelihood import mean_log_likelihood
from tutelage._series.samples import Samples
from tutelage._series.statistics import Statistics, statistics_of
from tutelage._series.timeline import MOST_ORDER

MOST_EXACT_ORDER = 20  # Above it the stationary distribution takes many seconds.
_STRETCHES, _STRETCH = 16, 2**19
_MOST_FORECAST_WORK = 10**10


def _chances(coefficients: Floats) -> Floats:
    """The chances of +1 and of −1 in each state, in which a set bit is the spin −1."""
    chances = np.empty((2, 1 << len(coefficients) - 1))
    windows.chances(coefficients, *chances)
    return chances


def _branched(masses: Floats, chances: Floats) -> Floats:
    """The masses one step later, over states with one bit more."""
    return (masses * chances).T.ravel()


def _moved(masses: Floats, chances: Floats) -> Floats:
    """The masses one step later, over whole windows."""
    chain = windows.Windows(len(masses).bit_length() - 1, is_halved=False)
    out = np.empty_like(masses)
    windows.push(chances[0], chances[1], masses, *chain.moves, out)
    return out


def forecast(generator: BitGenerator, window: Bits, steps: int) -> Floats:
    """The chance of +1 at each of the next steps, summed over all paths between.

    Only the bits that are still to come are uncertain, so a few steps are cheap at any order.
    """
    weights, order = np.array(generator.weights), generator.order
    if (open_bits := min(steps - 1, order)) > windows.MOST_EXACT_ORDER or (
        steps << open_bits
    ) > _MOST_FORECAST_WORK:
        raise InputError(
            f"{steps} steps at order {order} have too many paths to sum; ask for fewer, or average "
            "runs of generator_.generate(steps, window=...)."
        )
    masses, result = np.ones(1), np.empty(steps)
    for step in range(steps):
        if step <= order:
            bias = generator.bias + weights[step:] @ window[: order - step]
            chances = _chances(np.append(bias, weights[:step]))
        result[step] = masses @ chances[0]
        if step + 1 < steps:
            masses = (_branched if step < order else _moved)(masses, chances)
    return result


def settled_bits(generator: BitGenerator, length: int, rng: object) -> Bits:
    """Bits from after the generator has forgotten its random start."""
    warm_up = burn_in(generator.order)
    return generator.generate(warm_up + length, rng)[warm_up:]


def drift_from(spins: Bits, generator: BitGenerator) -> str | None:
    """A remark if the generator, left to itself, is nothing like the data.

    Jeffreys' prior puts a window that was seldom seen near ½. After rare events that can make a
    model in which they feed on each other.
    """
    own, seen = (
        np.count_nonzero(x > 0) / np.count_nonzero(x)
        for x in (settled_bits(generator, 2**20, 0), spins)
    )
    if abs(own - seen) < 0.05 + min(seen, 1 - seen):
        return None
    return (
        f"Left to itself, this model has +1 at {own:.1%} of the steps, and the data at {seen:.1%}. "
        "Some windows are too rare for this order, so lower it before you trust surrogates or "
        "long forecasts."
    )


def _stretches(generator: BitGenerator) -> Iterator[Bits]:
    for seed in range(_STRETCHES):
        yield np.append(np.zeros(MOST_ORDER, np.int8), settled_bits(generator, _STRETCH, seed))


def _require_agreement(estimates: list[float]) -> None:
    if np.std(estimates) > 0.02:
        raise InputError(
            "This model stays in one regime for so long that its long-run statistics cannot be "
            f"sampled; an order up to {MOST_EXACT_ORDER} has exact ones."
        )


def entropy_rate(generator: BitGenerator) -> float:
    """In bits per step."""
    weights = np.append(generator.bias, generator.weights)
    if generator.order <= MOST_EXACT_ORDER:
        return float(
            generator.stationary()[::-1] @ entr(_chances(weights)).sum(axis=0) / math.log(2)
        )
    parts = (Samples.of(spins, generator.order) for spins in _stretches(generator))
    rates = [-mean_log_likelihood(own, weights) / math.log(2) for own in parts]
    _require_agreement(rates)
    return float(np.mean(rates))


def statistics(generator: BitGenerator, lags: int, longest: int) -> Statistics:
    """What `statistics_of` would give for an endless series."""
    if generator.order > MOST_EXACT_ORDER:
        parts = [statistics_of(spins, lags, longest) for spins in _stretches(generator)]
        for column in np.transpose([(own.share, own.autocorrelation[0]) for own in parts]):
            _require_agreement(column)
        return Statistics._make(np.mean(own, axis=0) for own in zip(*parts, strict=True))
    shares = generator.stationary()[::-1]
    chances = _chances(np.append(generator.bias, generator.weights))
    newest = np.resize([1.0, -1.0], len(shares))
    deviations = newest - shares @ newest

    masses, covariances = shares * deviations, []
    for _ in range(lags):
        masses = _moved(masses, chances)
        covariances.append(masses @ deviations)

    lengths = np.empty((2, longest))
    for row, spin in zip(lengths, (-1, 1), strict=True):
        is_own = newest == spin
        masses = _moved(shares * ~is_own, chances) * is_own
        masses /= masses.sum()
        for length in range(longest):
            masses = _moved(masses, chances)
            row[length] = masses[~is_own].sum()
            masses *= is_own
    return Statistics(shares[::2].sum(), np.array(covariances) / (shares @ deviations**2), lengths)

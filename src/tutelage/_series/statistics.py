"""The autocorrelation and the run lengths of observed spins, which may have gaps."""

from typing import NamedTuple

import numpy as np

from tutelage._bit_generator.model.generation import Bits
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import kernel


class Statistics(NamedTuple):
    """The chance of +1, the autocorrelation from lag 1, and run lengths over (−1 or +1, length)."""

    share: float
    autocorrelation: Floats
    run_lengths: Floats


@kernel
def _pair_sums(early: Bits, late: Bits) -> tuple[np.int64, np.int64, np.int64]:
    """Over the pairs with both spins known: their number, their products, and both spins."""
    pairs = products = spins = np.int64(0)
    for t in range(len(late)):
        product = np.int8(early[t] * late[t])
        known = np.int8(product & 1)
        pairs = pairs + known
        products = products + product
        spins = spins + np.int8(known * (early[t] + late[t]))
    return pairs, products, spins


@kernel
def _tally_runs(spins: Bits, tallies: Integers) -> None:
    """Count over (spin, length, whether it ends) the runs whose start and next bit are known."""
    length, last = 0, tallies.shape[1] - 1  # 0 while the start is unknown
    for t in range(1, len(spins)):
        product = spins[t - 1] * spins[t]
        tallies[
            (spins[t - 1] + 1) >> 1, min(length, last) * (product & 1), np.int64(product < 0)
        ] += 1
        length = (product < 0) + (product > 0) * (length + (length > 0))


def statistics_of(spins: Bits, lags: int, longest: int) -> Statistics:
    """What the data show. An entry is NaN where they show nothing.

    A run that a gap cuts short counts for as long as it was seen (Kaplan and Meier's estimate).
    """
    mean = spins.sum(dtype=np.int64) / np.count_nonzero(spins)
    sums = [_pair_sums(spins[:-lag], spins[lag:]) for lag in range(1, lags + 1)]
    pairs, products, both = np.array(sums, float).T
    _tally_runs(spins, tallies := np.zeros((2, longest + 2, 2), np.int64))
    went_on, ended = tallies[:, 1:-1].transpose(2, 0, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlations = ((products - mean * both) / pairs + mean**2) / (1 - mean**2)
        hazards = ended / (ended + went_on)
    survivors = np.hstack([np.ones((2, 1)), np.nancumprod(1 - hazards, axis=1)[:, :-1]])
    return Statistics((1 + mean) / 2, correlations, np.where(survivors, hazards * survivors, 0))

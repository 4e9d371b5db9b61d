"""The choice of an order, by the Bayesian information criterion."""

import math

import pandas as pd

from tutelage._bit_generator.model.generation import Bits
from tutelage._series.likelihood import most_likely
from tutelage._series.samples import Samples

MOST_TRIED_ORDER = 32
_ALWAYS_TRIED_ORDER = 16  # Up to here the windows are counted, and a fit costs next to nothing.
_SAMPLES_PER_WEIGHT = 10


def highest_order(spins: Bits) -> int:
    """The highest order to try by default.

    Gaps must leave it half of the samples of order 1, and each weight needs some of them.
    """
    least, low, high = len(Samples.of(spins, 1)) / 2, 1, MOST_TRIED_ORDER
    middle = high
    while low < high:
        count = len(Samples.of(spins, middle))
        is_enough = count >= max(least, _SAMPLES_PER_WEIGHT * (middle + 1))
        low, high = (middle, high) if is_enough else (low, middle - 1)
        middle = (low + high + 1) // 2
    return low


def compare_orders(samples: Samples) -> pd.DataFrame:
    """The `log_likelihood` and the `bic` of each order up to the samples', on those same samples.

    A high order is left out if even the likelihood of a higher one would not make it the best.
    """
    price, likelihoods = math.log(len(samples)), dict[int, float]()

    def criterion(order: int, likelihood: float) -> float:
        return (order + 1) * price - 2 * likelihood

    low = min(samples.order, _ALWAYS_TRIED_ORDER)
    counted = samples.condensed(low)
    for order in range(low + 1):
        likelihoods[order] = most_likely(counted, order, 1e-6).log_likelihood
    bound, counted = 0.0, samples.condensed(samples.order) if samples.order > low else samples
    for order in range(samples.order, low, -1):
        if criterion(order, bound) < min(
            map(criterion, likelihoods, likelihoods.values(), strict=False)
        ):
            likelihoods[order] = bound = most_likely(counted, order, 1e-6).log_likelihood
    rows = [(order, own, criterion(order, own)) for order, own in sorted(likelihoods.items())]
    return pd.DataFrame(rows, columns=["order", "log_likelihood", "bic"]).set_index("order")

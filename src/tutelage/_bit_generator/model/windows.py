"""The last N bits as the states of a Markov chain, and passes over all of them.

Bit j of a state is set where a spin is −1. Without a bias, reversing all spins is a symmetry, so
the newest spin is fixed at +1 and the state holds only the N − 1 others. Either way a state u has
two successors: (2u) mod M for the next spin +1, and that number XOR `twist` for −1. In the halved
chain the second move reverses all spins, so odd functions change sign with it: its `parity` is −1.

A field is linear in the *features* of a state: the constant 1, then the spin of each of its bits.
"""

import math
from typing import NamedTuple

import numpy as np

from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import compiled, kernel

MOST_EXACT_ORDER = 24
TIE = 1e-14  # A field this small beside the sum of the weights' sizes is 0 but for rounding.


class Windows(NamedTuple):
    """The chain of windows of `order` spins, which is at least 2."""

    order: int
    is_halved: bool

    @property
    def size(self) -> int:
        """The number of states."""
        return 1 << self.order - self.is_halved

    @property
    def moves(self) -> tuple[int, float]:
        """The twist and the parity."""
        return (self.size - 1, -1.0) if self.is_halved else (1, 1.0)

    def lags(self, count: int) -> slice:
        """The features that are the newest `count` spins."""
        return slice(1 - self.is_halved, 1 - self.is_halved + count)

    def coefficients(self, weights: Floats, bias: float) -> Floats:
        """The field's coefficient of each feature."""
        coefficients = np.zeros(self.order + 1 - self.is_halved)
        coefficients[0] = bias
        coefficients[self.lags(len(weights))] = weights
        return coefficients

    def spins(self, states: Integers, count: int) -> Floats:
        """The newest `count` spins of some states."""
        features = 1.0 - 2 * (2 * states[:, None] >> np.arange(self.order + 1) & 1)
        return np.ascontiguousarray(features[:, self.lags(count)])

    def from_public(self, probabilities: Floats) -> Floats:
        """From the order of `BitGenerator.stationary`, in which a set bit is +1."""
        return 2 * probabilities[::-2] if self.is_halved else probabilities[::-1].copy()

    def to_public(self, probabilities: Floats) -> Floats:
        """The inverse of `from_public`."""
        if not self.is_halved:
            return probabilities[::-1].copy()
        return np.column_stack([probabilities, probabilities[::-1]]).ravel() / 2


@compiled
def fields(coefficients: Floats) -> Floats:
    """The field of each state."""
    values, tie = np.empty(1 << len(coefficients) - 1), 0.0
    values[0] = coefficients[0]
    for j in range(len(coefficients) - 1):
        for u in range(1 << j):
            values[u + (1 << j)] = values[u] - coefficients[j + 1]
            values[u] += coefficients[j + 1]
    for coefficient in coefficients:
        tie += TIE * abs(coefficient)
    for u in range(len(values)):
        values[u] = values[u] if abs(values[u]) > tie else 0.0
    return values


@kernel
def chances_of_fields(h: Floats, p: Floats, q: Floats) -> None:
    """The chances of +1 and of −1 for the fields βh, each to full relative accuracy."""
    for u in range(len(h)):
        odds = math.exp(-2 * abs(h[u]))
        likely = 1 / (1 + odds)
        p[u], q[u] = (likely, odds * likely) if h[u] >= 0 else (odds * likely, likely)


def chances(coefficients: Floats, p: Floats, q: Floats) -> None:
    """The same from the coefficients of βh."""
    if np.abs(coefficients).sum() < 300:
        _chances_by_products(np.exp(-2 * coefficients), p, q)
    else:
        chances_of_fields(fields(coefficients), p, q)


@kernel
def _chances_by_products(factors: Floats, p: Floats, q: Floats) -> None:
    """exp(−2βh) is a product over the features, so no state needs an exponential of its own."""
    q[0] = factors[0]
    for j in range(len(factors) - 1):
        low, high, up = q[: 1 << j], q[1 << j : 2 << j], factors[j + 1]
        down = 1 / up
        for u in range(len(low)):
            high[u] = low[u] * down
        for u in range(len(low)):
            low[u] *= up
    for u in range(len(p)):
        p[u] = 1 / (1 + q[u])
        q[u] *= p[u]


@kernel
def expect(
    p: Floats, q: Floats, plus: Floats, minus: Floats, twist: int, parity: float, out: Floats
) -> None:
    """The mean after one move, of `plus` if the next spin is +1 and of parity · `minus` if not."""
    half = np.uint64(len(p) // 2)
    for u in range(half):  # States u and u + half differ in the oldest spin, which is dropped.
        up, down = plus[u + u], parity * minus[(u + u) ^ np.uint64(twist)]
        out[u] = p[u] * up + q[u] * down
        out[u + half] = p[u + half] * up + q[u + half] * down


@kernel
def push(p: Floats, q: Floats, x: Floats, twist: int, parity: float, out: Floats) -> None:
    """Move masses x by one step. It is the transpose of `expect`."""
    half = np.uint64(len(p) // 2)
    for u in range(half):
        out[u + u] = p[u] * x[u] + p[u + half] * x[u + half]
        out[(u + u) ^ np.uint64(twist)] = parity * (q[u] * x[u] + q[u + half] * x[u + half])


@kernel
def first_moments(amounts: Floats, out: Floats) -> None:
    """Σ_u amounts[u] · features(u), by summing out one bit after another. Uses up `amounts`."""
    for j in range(len(out) - 2, -1, -1):
        low, high, total = amounts[: 1 << j], amounts[1 << j : 2 << j], 0.0
        for u in range(len(low)):
            total += low[u] - high[u]
        for u in range(len(low)):
            low[u] += high[u]
        out[j + 1] = total
    out[0] = amounts[0]


@kernel
def second_moments(amounts: Floats, out: Floats) -> None:
    """Σ_u amounts[u] · features(u) features(u)ᵀ: a Walsh transform pruned to degree 2."""
    for j in range(len(out) - 2, -1, -1):
        low, high = amounts[: 1 << j], amounts[1 << j : 2 << j]
        for u in range(len(low)):
            low[u], high[u] = low[u] + high[u], low[u] - high[u]
        first_moments(high, out[j + 1, : j + 1])
    for i in range(len(out)):
        out[i, i] = amounts[0]
        for j in range(i):
            out[j, i] = out[i, j]

"""The natural gradient, without ever inverting the metric.

As the weights diverge, the windows' weights in the metric spread over hundreds of decades. But the
natural gradient is a weighted least-squares fit of σ·v to a target for each window. In the basis of
the heaviest independent windows, each window depends only on basis windows at least as heavy as
itself. So each normal equation can be divided by its own window's weight, and all is of order 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tutelage._bit_generator.model.windows import Windows
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import compiled
from tutelage._numerics.vectors import dot, normalise

MOST_NATURAL_ORDER = 20
# A coordinate of a ±1 vector in a basis of such is 0, or else above 1e-8 at these orders.
ROUNDING = 1e-9
_NEGLIGIBLE = 45.0  # in the logarithm of a weight


class Fit(NamedTuple):
    """The fit, as its values on some basis windows.

    Attributes:
        basis: The spins of the basis windows, as rows. There are fewer than N if a sample's windows
            span no more.
    """

    basis: Floats
    inverse: Floats
    values: Floats

    @property
    def vector(self) -> Floats:
        """v, which is the shortest one if the windows leave it open."""
        return self.inverse @ self.values


def snapped(coordinates: Floats) -> Floats:
    """Coordinates of windows, with exact zeros, so that huge fields do not leak into small ones."""
    return np.where(np.abs(coordinates) < ROUNDING, 0, coordinates)


def heaviest_windows(chain: Windows, count: int, ranking: Integers) -> Integers:
    """The first states of a ranking whose newest `count` spins are linearly independent."""
    return _independent(ranking, 1 - chain.is_halved, count)


@compiled
def _independent(ranking: Integers, first: int, count: int) -> Integers:
    frame, chosen, found = np.empty((count, count)), np.empty(count, np.int64), 0
    for state in ranking:
        rest = frame[found]
        for i in range(count):
            rest[i] = 1 - 2 * (2 * state >> first + i & 1)
        for known in range(2 * found):  # twice, which removes the first round's rounding
            along = dot(frame[known % found], rest)
            for i in range(count):
                rest[i] -= along * frame[known % found, i]
        if normalise(rest) > ROUNDING:
            chosen[found] = state
            found += 1
            if found == count:
                break
    return chosen[:found]


def fit(
    chain: Windows, count: int, logs: Floats, targets: Floats, normal: Floats | None = None
) -> Fit:
    """The v that minimises Σ_u exp(logs[u]) (σ_u·v − targets[u])², with v·`normal` = 0."""
    ranking = np.argsort(-logs)[: np.count_nonzero(logs > -np.inf)]
    states = heaviest_windows(chain, count, ranking)
    basis = chain.spins(states, count)
    inverse: Any = np.linalg.inv(basis) if len(basis) == count else np.linalg.pinv(basis)
    matrix, vector = _normal_equations(logs, targets, logs[states], inverse, 1 - chain.is_halved)
    values: Any = np.linalg.solve(matrix, vector)
    if normal is not None:  # Lagrange's multiplier, for a push along the metric's own normal
        across = normal @ inverse
        sizes = np.log(np.abs(across) + 1e-300) - logs[states]
        push = np.linalg.solve(matrix, np.sign(across) * np.exp(sizes - sizes.max()))
        values -= push * (across @ values) / (across @ push or 1)
    return Fit(basis, inverse, values)


@compiled
def _normal_equations(
    logs: Floats, targets: Floats, basis_logs: Floats, inverse: Floats, first: int
) -> tuple[Floats, Floats]:
    count, rank = inverse.shape
    # A window's coordinates are a sum over its spins, so two small tables hold them all.
    split = (first + count) // 2
    tables = np.zeros((2, 1 << first + count - split, rank))
    for code in range(tables.shape[1]):
        for i in range(count):
            side = 1 if first + i >= split else 0
            spin = 1 - 2 * (code >> first + i - side * split & 1)
            for j in range(rank):
                tables[side, code, j] += spin * inverse[i, j]
    # Sums by a window's last nonzero coordinate, whose weight is the unit for them.
    sums, c = np.zeros((rank, rank + 1, rank)), np.empty(rank + 1)
    for u in range(len(logs)):
        if not logs[u] > basis_logs[-1] - _NEGLIGIBLE - 1e-15 * abs(basis_logs[-1]):
            continue
        low, high, last = 2 * u & (1 << split) - 1, 2 * u >> split & tables.shape[1] - 1, 0
        for j in range(rank):
            c[j] = tables[0, low, j] + tables[1, high, j]
            c[j], last = (c[j], j) if abs(c[j]) > ROUNDING else (0.0, last)
        c[rank], weight = targets[u], math.exp(logs[u] - basis_logs[last])
        for i in range(rank + 1):
            row, amount = sums[last, i], weight * c[i]
            for j in range(rank):
                row[j] += amount * c[j]
    matrix, vector = np.zeros((rank, rank)), np.zeros(rank)
    for j in range(rank):
        for last in range(j, rank):
            ratio = math.exp(basis_logs[last] - basis_logs[j])
            vector[j] += ratio * sums[last, rank, j]
            for i in range(rank):
                matrix[j, i] += ratio * sums[last, i, j]
    return matrix, vector

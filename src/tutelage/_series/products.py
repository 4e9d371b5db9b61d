"""Products with the lag matrix X, whose row is a 1 and then a window's spins, a byte at a time."""

import itertools

import numpy as np

from tutelage._bit_generator.model.generation import Bytes
from tutelage._numerics.arrays import Floats
from tutelage._numerics.intrinsics import aligned_zeros, broadcast, lane_sum, load, store
from tutelage._numerics.jit import kernel

SPINS = aligned_zeros(256, 8)
SPINS[:] = 2 * (np.arange(256)[:, None] >> np.arange(8) & 1) - 1


@kernel
def _add_entries(table: Floats, places: Bytes, out: Floats) -> None:
    for t in range(len(out)):
        out[t] += table[places[t]]


@kernel
def _tally(amounts: Floats, places: Bytes, table: Floats) -> None:
    for t in range(len(amounts)):
        table[places[t]] += amounts[t]


@kernel
def _tally_spins(
    amounts: Floats, places: Bytes, other: Bytes, spins: Floats, table: Floats
) -> None:
    """Add the spins of one byte, times an amount, to the table's row for another byte."""
    for t in range(len(amounts)):
        amount, row, own = broadcast(amounts[t]), 2 * np.int64(places[t]), 2 * np.int64(other[t])
        store(table, row, load(table, row) + amount * load(spins, own))
        store(table, row + 1, load(table, row + 1) + amount * load(spins, own + 1))


@kernel
def _add_dots(table: Floats, places: Bytes, other: Bytes, spins: Floats, out: Floats) -> None:
    for t in range(len(out)):
        row, own = 2 * np.int64(places[t]), 2 * np.int64(other[t])
        out[t] += lane_sum(
            load(table, row) * load(spins, own) + load(table, row + 1) * load(spins, own + 1)
        )


def _groups(order: int) -> list[slice]:
    """Each byte's columns of X, had it been filled up to whole bytes."""
    return [slice(1 + first, 9 + first) for first in range(0, order, 8)]


class Linear:
    """X w."""

    def __init__(self, weights: Floats) -> None:
        self.bias = weights[0]
        self.tables = (
            np.append(weights[1:], np.zeros((1 - len(weights)) % 8)).reshape(-1, 8) @ SPINS.T
        )

    def __call__(self, windows: Bytes) -> Floats:
        out = np.full(windows.shape[1], self.bias)
        for table, places in zip(self.tables, windows, strict=True):
            _add_entries(table, places, out)
        return out


class Quadratic:
    """The diagonal of X A Xᵀ, for a symmetric A."""

    def __init__(self, matrix: Floats) -> None:
        groups, A = _groups(len(matrix) - 1), np.pad(matrix, (0, (1 - len(matrix)) % 8))
        self.constant = A[0, 0]
        self.singles = [((SPINS @ A[g, g] + 2 * A[0, g]) * SPINS).sum(axis=1) for g in groups]
        self.pairs = [2 * SPINS @ A[g, h] for g, h in itertools.combinations(groups, 2)]

    def __call__(self, windows: Bytes) -> Floats:
        out = np.full(windows.shape[1], self.constant)
        for table, places in zip(self.singles, windows, strict=True):
            _add_entries(table, places, out)
        for table, pair in zip(self.pairs, itertools.combinations(windows, 2), strict=True):
            _add_dots(table, *pair, SPINS, out)
        return out


class Moments:
    """Xᵀ a and, if asked for, Xᵀ diag(a) X, summed over blocks."""

    def __init__(self, order: int, has_second: bool = False) -> None:
        self.order, self.groups, self.total = order, _groups(order), 0.0
        count = len(self.groups)
        self.singles = np.zeros((count, 256))
        self.pairs = aligned_zeros(count * (count - 1) // 2 * has_second, 256, 8)

    def add(self, windows: Bytes, amounts: Floats) -> None:
        """Take in one block."""
        self.total += amounts.sum()
        for table, places in zip(self.singles, windows, strict=True):
            _tally(amounts, places, table)
        for table, pair in zip(self.pairs, itertools.combinations(windows, 2), strict=False):
            _tally_spins(amounts, *pair, SPINS, table)

    def first(self) -> Floats:
        """Xᵀ a."""
        return np.append(self.total, self.singles @ SPINS)[: self.order + 1]

    def second(self) -> Floats:
        """Xᵀ diag(a) X."""
        out = np.zeros((1 + 8 * len(self.groups),) * 2)
        for g, table in zip(self.groups, self.singles, strict=True):
            out[g, g] = SPINS.T * table @ SPINS
        for (g, h), table in zip(itertools.combinations(self.groups, 2), self.pairs, strict=True):
            out[g, h] = SPINS.T @ table
            out[h, g] = out[g, h].T
        out = out[: self.order + 1, : self.order + 1]
        out[0] = out[:, 0] = self.first()
        return out

"""The windows of a series with what followed them, in blocks and without a lag matrix.

A window is a column of bytes. Bit j of byte g is set where the spin at lag 8g + j + 1 is +1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tutelage._bit_generator.model.generation import Bits, Bytes
from tutelage._numerics.arrays import Floats, Integers, Words
from tutelage._numerics.jit import kernel

BLOCK = 2**14  # so that a block's arrays stay in the cache
_ALWAYS_COUNTED_ORDER = 16
_MOST_COUNTED = 2**19
_u = np.uint64


class Block(NamedTuple):
    """Windows over (byte, sample), how often each occurs, and the sum of the spins after it."""

    windows: Bytes
    counts: Floats
    sums: Floats


@kernel
def _scan(spins: Bits, order: int, recent: Bytes, outcomes: Bits) -> None:
    """The eight bits before each step, and its spin if it and its whole window are known."""
    byte, known = 0, 0
    for t in range(len(spins)):
        spin = spins[t]
        recent[t], outcomes[t] = byte, spin if known >= order else 0
        byte, known = (2 * byte + (spin > 0)) & 255, known + 1 if spin else 0


@kernel
def _count(recent: Bytes, outcomes: Bits, order: int, keys: Words, tallies: Integers) -> bool:
    """Tally each window's outcomes in a hash table. Gives up when that is half full."""
    window, used, last = _u(0), 0, _u(len(keys) - 1)
    mask = _u(0xFFFFFFFFFFFFFFFF) >> _u(64 - order) if order else _u(0)
    for t in range(len(outcomes)):
        window = (window + window + _u(recent[t] & 1)) & mask
        if outcomes[t]:
            slot = window if mask <= last else window * _u(0x9E3779B97F4A7C15) >> _u(40) & last
            while keys[slot] != window and tallies[slot, 0]:
                slot = (slot + _u(1)) & last
            if not tallies[slot, 0]:
                keys[slot], used = window, used + 1
                if mask > last and 2 * used > len(keys):
                    return False
            tallies[slot, 0] += 1
            tallies[slot, 1] += outcomes[t]
    return True


class Samples:
    """Windows that are read from the series again in each pass.

    Attributes:
        outcomes: Each step's spin, or 0 if it is no sample.
        stride: With n, only every n-th block is read.
    """

    def __init__(self, recent: Bytes, outcomes: Bits, order: int, stride: int = 1) -> None:
        self.recent, self.outcomes, self.order, self.stride = recent, outcomes, order, stride

    @classmethod
    def of(cls, spins: Bits, order: int) -> Samples:
        """Those of a series that begins with at least `order` missing values."""
        recent, outcomes = np.empty(len(spins), np.uint8), np.empty_like(spins)
        _scan(spins, order, recent, outcomes)
        return cls(recent, outcomes, order)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.outcomes))

    def blocks(self, order: int) -> Iterator[Block]:
        """The samples, with the bytes that the newest `order` spins need."""
        for start in range(0, len(self.outcomes), BLOCK * self.stride):
            sums = self.outcomes[start : start + BLOCK].astype(float)
            windows = np.zeros((-(-order // 8), len(sums)), np.uint8)
            for group, row in enumerate(windows):
                own = self.recent[max(start - 8 * group, 0) : max(start + len(sums) - 8 * group, 0)]
                row[len(row) - len(own) :] = own
            yield Block(windows, np.abs(sums), sums)

    def thinned(self) -> Samples | None:
        """A sixteenth of them, if that is still enough for a first guess."""
        is_long = len(self.outcomes) > 32 * BLOCK * self.stride
        return (
            Samples(self.recent, self.outcomes, self.order, 16 * self.stride) if is_long else None
        )

    def condensed(self, order: int) -> Samples:
        """With each window of that order once, if few are distinct. Otherwise as they are."""
        if order > 64:
            return self
        size = 1 << min(
            order,
            max(_ALWAYS_COUNTED_ORDER, min(len(self.outcomes) // 8, _MOST_COUNTED).bit_length()),
        )
        keys, tallies = np.zeros(size, np.uint64), np.zeros((size, 2), np.int64)
        if not _count(self.recent, self.outcomes, order, keys, tallies):
            return self
        used = np.flatnonzero(tallies[:, 0])
        windows = keys[used].astype("<u8").view(np.uint8).reshape(-1, 8).T
        return _Counted(self, Block(windows, *tallies[used].T.astype(float, order="C")))


class _Counted(Samples):
    def __init__(self, source: Samples, table: Block) -> None:
        super().__init__(source.recent, source.outcomes, source.order)
        self.table = table

    def blocks(self, order: int) -> Iterator[Block]:
        windows, counts, sums = self.table
        for own in (slice(start, start + BLOCK) for start in range(0, len(counts), BLOCK)):
            yield Block(np.array(windows[: -(-order // 8), own], order="C"), counts[own], sums[own])

    def thinned(self) -> None:
        return None

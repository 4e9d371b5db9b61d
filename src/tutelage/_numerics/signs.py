"""Products of real vectors with a group of up to sixteen ±1 vectors at once.

Each half of a group is stored as one byte for each coordinate, its *code*: bit b of half h is set
where vector 2b + h is −1. Coordinates with the same code are treated alike, so a pass over the
weights needs one addition for each coordinate and half, however many vectors there are, plus some
work on a table with a row for each code.

Weights are (N, LANES) arrays, so each pass serves LANES real vectors. N is padded with zeros to
whole words of eight codes.
"""

from typing import Any

import numpy as np

from tutelage._numerics.arrays import Floats, Words
from tutelage._numerics.intrinsics import (
    LANES,
    aligned_zeros,
    broadcast,
    count_ones,
    lane_sum,
    load,
    never_inline,
    store,
)
from tutelage._numerics.jit import inline, routine
from tutelage._numerics.streams import resume, suspend, word

GROUP = 16
_CODES = 256
TABLE_ROWS = 2 * _CODES
_u = np.uint64
_EACH_BYTE = _u(0x0101010101010101)


def word_arrays(groups: int, size: int) -> tuple[Words, Words]:
    """Room for the codes of some groups, and for the bit planes of one."""
    length = -(-size // (64 * LANES)) * LANES
    return aligned_zeros(groups, 2, 8 * length).view(_u), aligned_zeros(GROUP, length).view(_u)


@inline
def _code(codes: np.uint64, byte: int) -> np.uint64:
    return (codes >> _u(8 * byte)) & _u(255)


@routine
def draw(words: Words, size: int, bits: int, state: Words) -> None:
    """Fill both halves of a group with `bits` random vectors each. Codes past `size` stay 0."""
    never_inline()
    mask, count, stream = _EACH_BYTE * _u((1 << bits) - 1), (size + 7) // 8, resume(state)
    for half in range(2):
        for i in range(count):
            codes, stream = word(stream)
            words[half, i] = codes & mask
        words[half, count - 1] &= ~_u(0) >> _u(8 * (8 * count - size))
    suspend(stream, state)


@routine
def project(weights: Floats, words: Words, bits: int, table: Floats, products: Floats) -> None:
    """products[e] = Σ_i weights[i] ξ_ei."""
    never_inline()
    zero = broadcast(0.0)
    for half in range(2):
        for code in range(1 << bits):
            store(table, code, zero)
        for i in range(len(weights) // 8):
            codes = words[half, i]
            for byte in range(8):
                row = _code(codes, byte)
                store(table, row, load(table, row) + load(weights, 8 * i + byte))
        for bit in range(bits - 1, 0, -1):  # Read off the top bit, then sum it out.
            top, even, odd = 1 << bit, zero, zero
            for code in range(0, top, 2):
                plus, minus = load(table, code), load(table, top + code)
                even += plus - minus
                store(table, code, plus + minus)
                plus, minus = load(table, code + 1), load(table, top + code + 1)
                odd += plus - minus
                store(table, code + 1, plus + minus)
            store(products, 2 * bit + half, even + odd)
        store(products, half, load(table, 0) - load(table, 1))


@routine
def combine(
    weights: Floats, size: int, scale: Any, words: Words, bits: int, table: Floats, amounts: Floats
) -> None:
    """weights[i] = scale · weights[i] + Σ_e amounts[e] ξ_ei."""
    never_inline()
    for half in range(2):
        first = half * _CODES
        store(table, first, broadcast(0.0))
        for bit in range(bits):
            top, amount = 1 << bit, load(amounts, 2 * bit + half)
            for code in range(first, first + top):
                partial = load(table, code)
                store(table, code, partial + amount)
                store(table, top + code, partial - amount)
    for i in range(len(weights) // 8):
        even, odd = words[0, i], words[1, i]
        for byte in range(8):
            step = load(table, _code(even, byte)) + load(table, _u(_CODES) + _code(odd, byte))
            store(weights, 8 * i + byte, scale * load(weights, 8 * i + byte) + step)
    for i in range(size, len(weights)):
        store(weights, i, broadcast(0.0))


@inline
def _exchange(a: Any, b: Any, shift: int, mask: int) -> tuple[Any, Any]:
    distance = broadcast(_u(shift))
    differing = ((a >> distance) ^ b) & broadcast(_EACH_BYTE * _u(mask))
    return a ^ (differing << distance), b ^ differing


@inline
def _store_pair(planes: Words, at: int, row: int, one: Any, other: Any) -> None:
    one, other = _exchange(one, other, 1, 0x55)
    store(planes, at, one)
    store(planes, at + row, other)


@routine
def separate(words: Words, planes: Words) -> None:
    """Gather the bits of vector e in planes[e], all in one and the same order of coordinates."""
    never_inline()
    length = planes.shape[1] // LANES
    for half in range(2):
        for i in range(length):  # Each 8 × 8 block of bits is transposed in three rounds.
            at = 8 * (half * length + i)
            a, e = _exchange(load(words, at), load(words, at + 4), 4, 0x0F)
            b, f = _exchange(load(words, at + 1), load(words, at + 5), 4, 0x0F)
            c, g = _exchange(load(words, at + 2), load(words, at + 6), 4, 0x0F)
            d, h = _exchange(load(words, at + 3), load(words, at + 7), 4, 0x0F)
            (a, c), (b, d) = _exchange(a, c, 2, 0x33), _exchange(b, d, 2, 0x33)
            (e, g), (f, h) = _exchange(e, g, 2, 0x33), _exchange(f, h, 2, 0x33)
            first, row = half * length + i, 2 * length
            _store_pair(planes, first, row, a, b)
            _store_pair(planes, first + 2 * row, row, c, d)
            _store_pair(planes, first + 4 * row, row, e, f)
            _store_pair(planes, first + 6 * row, row, g, h)


@inline
def overlap(planes: Words, first: int, second: int, size: int) -> float:
    """ξ_first · ξ_second."""
    differing, length = broadcast(_u(0)), planes.shape[1] // LANES
    for i in range(length):
        differing += count_ones(
            load(planes, first * length + i) ^ load(planes, second * length + i)
        )
    return float(size - 2 * np.int64(lane_sum(differing)))

"""Products of real vectors with up to eight ±1 vectors at once.

A group of ±1 vectors is stored as one byte for each coordinate, its *code*: bit b is set where
vector b is −1. All coordinates with the same code are treated alike, so a pass over the weights
needs one addition for each coordinate, however many vectors the group has, plus some work on a
table with a row for each code.

Weights are (N, LANES) arrays, so each pass serves LANES real vectors.
"""

import numpy as np

from tutelage._numerics.arrays import Bytes, Floats, Words
from tutelage._numerics.intrinsics import broadcast, count_ones, load, store
from tutelage._numerics.jit import inline, routine
from tutelage._numerics.streams import Stream, word

GROUP = 8
_u = np.uint64
_EACH_BYTE = _u(0x0101010101010101)


def code_words(size: int) -> int:
    """The words that hold `size` codes, rounded up to whole 8 × 8 blocks of bits."""
    return -(-size // 64) * GROUP


@routine
def draw(words: Words, size: int, width: int, stream: Stream) -> Stream:
    """Fill `words` with the codes of `width` random vectors. Codes past `size` stay 0."""
    mask = _EACH_BYTE * _u((1 << width) - 1)
    count = (size + 7) // 8
    for i in range(count):
        bits, stream = word(stream)
        words[i] = bits & mask
    words[count - 1] &= ~_u(0) >> _u(8 * (8 * count - size))
    return stream


@routine
def project(weights: Floats, codes: Bytes, width: int, table: Floats, products: Floats) -> None:
    """products[b] = Σ_i weights[i] ξ_bi."""
    zero = broadcast(0.0)
    for code in range(1 << width):
        store(table, code, zero)
    for i in range(len(weights)):
        code = codes[i]
        store(table, code, load(table, code) + load(weights, i))
    for bit in range(width - 1, 0, -1):  # Read off the top bit, then sum it out.
        half, even, odd = 1 << bit, zero, zero
        for code in range(0, half, 2):
            plus, minus = load(table, code), load(table, half + code)
            even += plus - minus
            store(table, code, plus + minus)
            plus, minus = load(table, code + 1), load(table, half + code + 1)
            odd += plus - minus
            store(table, code + 1, plus + minus)
        store(products, bit, even + odd)
    store(products, 0, load(table, 0) - load(table, 1))


@routine
def combine(
    weights: Floats, kept: Floats, codes: Bytes, width: int, table: Floats, amounts: Floats
) -> None:
    """weights[i] = kept · weights[i] + Σ_b amounts[b] ξ_bi."""
    store(table, 0, broadcast(0.0))
    for bit in range(width):
        half, amount = 1 << bit, load(amounts, bit)
        for code in range(half):
            partial = load(table, code)
            store(table, code, partial + amount)
            store(table, half + code, partial - amount)
    scale = load(kept, 0)
    for i in range(len(weights)):
        store(weights, i, scale * load(weights, i) + load(table, codes[i]))


@inline
def _exchange(a: np.uint64, b: np.uint64, shift: int, mask: int) -> tuple[np.uint64, np.uint64]:
    differing = ((a >> _u(shift)) ^ b) & (_EACH_BYTE * _u(mask))
    return a ^ (differing << _u(shift)), b ^ differing


@routine
def separate(words: Words, planes: Words) -> None:
    """Gather the bits of vector b in planes[b], all in one and the same order of coordinates."""
    for i in range(planes.shape[1]):
        at = _u(GROUP * i)
        a, e = _exchange(words[at], words[at + _u(4)], 4, 0x0F)
        b, f = _exchange(words[at + _u(1)], words[at + _u(5)], 4, 0x0F)
        c, g = _exchange(words[at + _u(2)], words[at + _u(6)], 4, 0x0F)
        d, h = _exchange(words[at + _u(3)], words[at + _u(7)], 4, 0x0F)
        (a, c), (b, d) = _exchange(a, c, 2, 0x33), _exchange(b, d, 2, 0x33)
        (e, g), (f, h) = _exchange(e, g, 2, 0x33), _exchange(f, h, 2, 0x33)
        planes[0, i], planes[1, i] = _exchange(a, b, 1, 0x55)
        planes[2, i], planes[3, i] = _exchange(c, d, 1, 0x55)
        planes[4, i], planes[5, i] = _exchange(e, f, 1, 0x55)
        planes[6, i], planes[7, i] = _exchange(g, h, 1, 0x55)


@inline
def overlap(planes: Words, first: int, second: int, size: int) -> int:
    """ξ_first · ξ_second."""
    differing = 0
    for i in range(planes.shape[1]):
        differing += count_ones(planes[first, i] ^ planes[second, i])
    return size - 2 * differing

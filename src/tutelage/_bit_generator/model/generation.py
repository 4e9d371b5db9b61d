"""Fast generation of bits.

A bit is +1 if a uniform number u is below its chance p. Eight random bits of u almost always settle
that, and 64 more are drawn when they do not, so even a chance of 1e-20 is honoured.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tutelage._bit_generator.model import windows
from tutelage._numerics.arrays import Floats, Words
from tutelage._numerics.intrinsics import aligned_zeros, broadcast, load, never_inline, store
from tutelage._numerics.jit import kernel, routine
from tutelage._numerics.streams import Stream, resume, suspend, word

Bits = NDArray[np.int8]
Bytes = NDArray[np.uint8]

_TABULATED_ORDER = 16
_CHUNK_WORK = 2**25  # bits times order, between two chances to interrupt
_u = np.uint64
# The field at which the chance of +1 is r/256.
_LEVELS = np.concatenate([[-np.inf], np.arctanh(np.arange(1, 256) / 128 - 1), [np.inf]])


def burn_in(order: int) -> int:
    """The bits after which a generator is taken to have forgotten its start."""
    return 10**4 + 100 * order


def chunks(
    weights: tuple[float, ...], bias: float, beta: float, window: Bits, length: int, state: Words
) -> Iterator[Bits]:
    """`length` bits that follow a window, newest spin first, in pieces."""
    order = len(weights)
    piece = max(1024, _CHUNK_WORK // max(order, 32) // 8 * 8)
    tables = _tables(weights, bias, beta)
    # Four spins to a byte, oldest first, and within a byte the newest in the lowest bit.
    past = np.resize(window > 0, 4 * max(4, -(-order // 4))).reshape(-1, 4)
    history = (past @ np.array([1, 2, 4, 8]))[::-1].astype(np.uint8)
    for done in range(0, length, piece):
        count = min(piece, length - done)
        bits = np.empty(count + -count % 8, np.int8)
        if order <= _TABULATED_ORDER:
            _generate_by_state(*tables, history, state, bits)
        else:
            nibbles = np.resize(history, len(history) + len(bits) // 4)
            _generate_by_sums(*tables, nibbles, state, bits, np.empty(8))
            history = nibbles[-len(history) :]
        yield bits[:count]


@lru_cache(maxsize=8)
def _tables(weights: tuple[float, ...], bias: float, beta: float) -> tuple[Any, Any]:
    w = np.array(weights)
    if math.isinf(beta):  # So cold that only a field within rounding of 0 is left to chance.
        beta = 1 / windows.TIE / (np.abs(w).sum() + abs(bias) or 1)
    if len(w) <= _TABULATED_ORDER:
        chain = windows.Windows(max(len(w), 3), is_halved=False)
        h = windows.fields(beta * chain.coefficients(w, bias))[::-1].copy()
        return (np.searchsorted(_LEVELS, h, "right") - 1).astype(np.uint8).view(_u), h
    # Eight bits are made at a time. `far[j, nibble]` is what the j-th newest four spins add to each
    # of their fields. `near[node]` is what the block's own bits add, with a leading 1 before them.
    groups = -(-len(w) // 4)
    padded = np.zeros(4 * groups + 8)
    signs = 2.0 * (np.arange(256)[:, None] >> np.arange(8) & 1) - 1
    padded[: len(w)] = beta * w
    lags = 4 * np.arange(groups)[:, None, None] + np.arange(4)[:, None] + np.arange(8)
    far = aligned_zeros(groups, 16, 8)
    far[:] = signs[:16, :4] @ padded[lags]
    near = [[0.0], *(signs[: 1 << i, :i] @ padded[:i] + beta * bias for i in range(8))]
    return far, np.concatenate(near)


@routine
def _settle(h: float, first_bits: np.int64, stream: Stream) -> tuple[bool, Stream]:
    """Whether u < p, where the first eight bits of u left it open."""
    never_inline()
    bits, stream = word(stream)
    rest, rare = (bits + 0.5) * 2.0**-64, 256 / (1 + math.exp(2 * abs(h)))
    if h < 0:
        return rest < rare - first_bits, stream
    return not rest < rare - (255 - first_bits), stream


@kernel
def _generate_by_state(levels: Words, h: Floats, history: Bytes, state: Words, out: Bits) -> None:
    """Each state's level is a byte, and a word of them serves all states three bits further on.

    So a word is loaded three steps before it is needed, and nothing waits for memory.
    """
    stream, mask, z = resume(state), _u(len(levels) - 1), _u(0)
    for i in range(4):
        z = z << _u(4) | history[i]
    now = levels[z >> _u(3) & mask]
    soon = levels[z >> _u(2) & mask]
    later = levels[z >> _u(1) & mask]
    for block in range(len(out) // 8):
        randoms, stream = word(stream)
        for i in range(8):
            level, r = now >> (z << _u(3) & _u(56)) & _u(255), randoms >> _u(8 * i) & _u(255)
            now, soon, later = soon, later, levels[z & mask]
            bit = r < level
            if r == level:
                bit, stream = _settle(h[z & _u(len(h) - 1)], np.int64(r), stream)
            z = z + z + _u(bit)
            out[_u(8 * block + i)] = 2 * bit - 1
    for i in range(4):
        history[3 - i] = z >> _u(4 * i) & _u(15)
    suspend(stream, state)


@kernel
def _generate_by_sums(
    far: Floats, near: Floats, nibbles: Bytes, state: Words, out: Bits, sums: Floats
) -> None:
    stream, groups = resume(state), len(far)
    for block in range(len(out) // 8):
        end, early, late = groups + 2 * block, broadcast(0.0), broadcast(0.0)
        for j in range(groups - 1, -1, -1):  # The newest come last, since they are known last.
            row = 2 * (16 * j + nibbles[_u(end - 1 - j)])
            early += load(far, row)
            late += load(far, row + 1)
        store(sums, 0, early)
        store(sums, 1, late)
        randoms, stream = word(stream)
        node = _u(1)
        for i in range(8):
            r, h = randoms >> _u(8 * i) & _u(255), near[node] + sums[i]
            bit = h > _LEVELS[r]
            if bit != (h > _LEVELS[r + _u(1)]):
                bit, stream = _settle(h, np.int64(r), stream)
            node = node + node + _u(bit)
            out[_u(8 * block + i)] = 2 * bit - 1
        nibbles[end], nibbles[end + 1] = node >> _u(4) & _u(15), node & _u(15)
    suspend(stream, state)

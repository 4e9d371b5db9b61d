"""Random numbers drawn inside kernels, from the same words as NumPy's SFC64.

A stream is a tuple of four words. Every draw returns the advanced stream beside its value, which
lets the stream live in registers.
"""

import math
from typing import Any

import numpy as np

from tutelage._numerics.arrays import Floats, Words
from tutelage._numerics.intrinsics import (
    LANES,
    aligned_zeros,
    broadcast,
    lane_sum,
    load,
    never_inline,
    store,
)
from tutelage._numerics.jit import inline, kernel, routine

type Stream = tuple[Any, Any, Any, Any]
_u = np.uint64


def run_generator(seed: int, run: int, examples: int = 0) -> np.random.Generator:
    """The generator of one run: child `run` of `SeedSequence(seed).spawn`.

    A run that goes on after some examples takes a child of that, or it would see them again.
    """
    key = (run, examples) if examples else (run,)
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


def state_of(generator: np.random.Generator) -> Words:
    """The four words from which a kernel continues this generator's stream."""
    return generator.bit_generator.state["state"]["state"]


@inline
def resume(state: Words) -> Stream:
    return state[0], state[1], state[2], state[3]


@inline
def suspend(stream: Stream, state: Words) -> None:
    state[0], state[1], state[2], state[3] = stream


@inline
def word(stream: Stream) -> tuple[Any, Stream]:
    """64 random bits."""
    a, b, c, counter = stream
    bits = a + b + counter
    rotated = (c << _u(24)) | (c >> _u(40))
    return bits, (b ^ (b >> _u(11)), c + (c << _u(3)), rotated + bits, counter + _u(1))


@inline
def uniform(stream: Stream) -> tuple[float, Stream]:
    """A uniform number in [0, 1)."""
    bits, stream = word(stream)
    return float(np.int64(bits >> _u(11))) * 2.0**-53, stream


_LAYERS = 1024
# The one start of the tail from which layers of equal area end exactly at the density's peak.
_TAIL = 4.038849846109505


def ziggurat_edges() -> Floats:
    """Right edges of equal-area layers under exp(−x²/2) (Marsaglia and Tsang 2000)."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [area / height, _TAIL]
    while len(edges) < _LAYERS:
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


_EDGES = ziggurat_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)
# A point's place across its layer is an integer up to 2⁵² in size, and is tested as one.
_SPACING = _EDGES[:-1] / 2**52
_INNER = (_EDGES[1:] / _SPACING).astype(np.int64)


@inline
def _point_in_layer(stream: Stream) -> tuple[Any, Any, Stream]:
    bits, stream = word(stream)
    return np.int64(bits) >> 11, bits & _u(_LAYERS - 1), stream


@routine
def _normal_from_edge(place: Any, layer: Any, stream: Stream) -> tuple[float, Stream]:
    """Finish the 0.4% of draws that fall outside their layer's inner rectangle."""
    never_inline()
    while abs(place) >= _INNER[layer]:
        x = place * _SPACING[layer]
        u, stream = uniform(stream)
        if layer == 0:
            v, stream = uniform(stream)
            excess = -math.log(1 - u) / _TAIL
            if -2 * math.log(1 - v) > excess * excess:
                return math.copysign(_TAIL + excess, x), stream
        else:
            low, high = _HEIGHTS[layer], _HEIGHTS[layer + _u(1)]
            if low + u * (high - low) < math.exp(-x * x / 2):
                break
            place, layer, stream = _point_in_layer(stream)
    return place * _SPACING[layer], stream


@inline
def normal(stream: Stream) -> tuple[float, Stream]:
    """A unit Gaussian number."""
    place, layer, stream = _point_in_layer(stream)
    if abs(place) < _INNER[layer]:
        return place * _SPACING[layer], stream
    return _normal_from_edge(place, layer, stream)


@kernel
def fill_normal(numbers: Floats, places: Words, state: Words) -> None:
    """Put a unit Gaussian number in each of the places."""
    never_inline()
    stream = resume(state)
    for i in range(len(places)):
        numbers[places[i]], stream = normal(stream)
    suspend(stream, state)


BULK = 8  # `fill_many_normal` takes a multiple of this many numbers
_TWO = np.float64(2).view(_u)


@kernel
def fill_many_normal(numbers: Floats, words: Words, state: Words) -> None:
    """Fill an array of 16 or more, in passes that work on several at a time. `words` is as long."""
    never_inline()
    stream = resume(state)
    for i in range(4 * LANES):  # the state of a further SFC64 in each lane
        words[i], stream = word(stream)
    a, b, c, counter = load(words, 0), load(words, 1), load(words, 2), load(words, 3)
    for i in range(len(words) // LANES):
        bits = a + b + counter
        store(words, i, bits)
        rotated = (c << broadcast(_u(24))) ^ (c >> broadcast(_u(40)))
        a, b, c = b ^ (b >> broadcast(_u(11))), c + (c << broadcast(_u(3))), rotated + bits
        counter += broadcast(_u(1))
    for i in range(len(numbers)):
        layer = words[i] & _u(_LAYERS - 1)
        x = (_u(words[i] >> _u(12) | _TWO).view(np.float64) - 3) * _EDGES[layer]
        numbers[i] = x if abs(x) < _EDGES[layer + _u(1)] else np.nan
    for group in range(len(numbers) // BULK):
        if math.isnan(lane_sum(load(numbers, 2 * group) + load(numbers, 2 * group + 1))):
            for i in range(BULK * group, BULK * (group + 1)):
                if math.isnan(numbers[i]):
                    place = 2 * np.int64(words[i] >> _u(12)) - 2**52
                    layer = words[i] & _u(_LAYERS - 1)
                    numbers[i], stream = _normal_from_edge(place, layer, stream)
    suspend(stream, state)


def chi_table(degrees: Floats) -> Floats:
    """What `fill_chi` needs for each of its numbers, which have two or more degrees of freedom."""
    d = degrees / 2 - 1 / 3
    table = aligned_zeros(3, len(d))
    table[:2] = d, 1 / np.sqrt(9 * d)
    return table


@routine
def _is_accepted(x: float, u: float, d: float, cube: float) -> bool:
    never_inline()
    return cube > 0 and math.log(1 - u) < x * x / 2 + d * (1 - cube + math.log(cube))


@kernel
def fill_chi(numbers: Floats, places: Words, table: Floats, state: Words) -> None:
    """Put the length of a unit Gaussian vector in each place, by Marsaglia and Tsang's method."""
    never_inline()
    stream, squares = resume(state), table[2]
    for i in range(len(places)):
        d, c = table[0, i], table[1, i]
        while True:
            x, stream = normal(stream)
            u, stream = uniform(stream)
            w = c * x
            cube = (1 + w) ** 3
            # The chance of rejection is at most ¾ d w⁴ / min(1, 1 + w), which spares logarithms.
            if u * min(1.0, 1 + w) > 0.75 * d * w**4 or _is_accepted(x, u, d, cube):
                break
        squares[i] = 2 * d * cube
    suspend(stream, state)
    for i in range(len(places)):  # apart, so that the roots are taken several at a time
        squares[i] = math.sqrt(squares[i])
    for i in range(len(places)):
        numbers[places[i]] = squares[i]

"""Gaussian averages along parallel lines, each cut wherever the integrand jumps.

Fixed points miss thin regions, and make an average jump whenever an edge passes one of them. Here
only the lines are fixed. Each piece of a line between two cuts gets one point, weighted by the
piece's probability. So a region between two edges is seen on every line however thin it is, and the
average is a continuous function of where the edges are.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import compiled, inline, kernel
from tutelage._numerics.special import exp, log

# Points come from densities wider than the Gaussian, and are reweighted. So the weighted integrand
# vanishes in the tails, where Sobol points converge slowly. Along a line the density is logistic.
_SCALE = 0.62
_WIDEST = 7.0  # a lattice's origin
_BATCH = 128  # lines, whose working arrays stay in the cache
FAR = 12.0  # no probability lies beyond this


class Lines(NamedTuple):
    """Lines along the first axis.

    Attributes:
        origins: Each line's (column's) other coordinates.
        weights: Each line's weight. They sum to 1.
        offsets: Where in each of its pieces a line has its point, from 0 to 1.
        spare: Further uniform coordinates of the same Sobol points.
    """

    origins: Floats
    weights: Floats
    offsets: Floats
    spare: Floats


@lru_cache(maxsize=16)
def sobol_lines(count: int, dimensions: int, spare: int, scrambling: int) -> Lines:
    """`count` lines, a power of 2, through a Gaussian space of the given dimensions."""
    from scipy.stats import qmc  # takes 0.4 s, which the exact methods need not pay

    sobol = qmc.Sobol(dimensions + spare, bits=52, rng=np.random.default_rng(scrambling))
    points = sobol.random(count) + 2.0**-53
    gaussian = ndtri(points[:, 1:dimensions])
    origins = (1 + 0.6 / dimensions) * gaussian  # With many dimensions, uneven weights cost more.
    logs = (gaussian**2 - origins**2).sum(axis=1) / 2
    weights = np.exp(logs - logs.max())
    return Lines(
        origins.T.copy(), weights / weights.sum(), points[:, 0].copy(), points[:, dimensions:]
    )


@lru_cache(maxsize=16)
def lattice_lines(count: int, spare: int, scrambling: int) -> Lines:
    """Lines through a plane from a shifted Fibonacci lattice, with about `count` points.

    It converges fast for a smooth periodic integrand. So its coordinates are bent to crowd, with
    vanishing weights, at the ends of each piece and at the origin, where the edges meet. The spare
    coordinates are only random.
    """
    smaller, larger = 1, 2
    while larger < 0.8 * count:
        smaller, larger = larger, smaller + larger
    generator, places = np.random.default_rng(scrambling), np.arange(larger)[:, None]
    along, across = ((places * [smaller, 1] / larger + generator.random(2)) % 1).T
    across = 2 * across - 1
    origins = _WIDEST * across * np.abs(across)
    weights = np.sin(np.pi * along) ** 4 * np.abs(across) * np.exp(-(origins**2) / 2)
    offsets = along - (8 * np.sin(2 * np.pi * along) - np.sin(4 * np.pi * along)) / (12 * np.pi)
    return Lines(origins[None], weights / weights.sum(), offsets, generator.random((larger, spare)))


@kernel
def transform_origins(origins: Floats, matrices: Floats, out: Floats) -> None:
    """Each matrix times each line's origin. A column of `out` is one copy of one line."""
    count = origins.shape[1]
    for copy in range(len(matrices)):
        for row in range(len(out)):
            values = out[row, copy * count : (copy + 1) * count]
            for line in range(count):
                values[line] = 0.0
            for axis in range(len(origins)):
                entry = matrices[copy, row, axis + 1]
                for line in range(count):
                    values[line] += entry * origins[axis, line]


class Points(NamedTuple):
    """Points on copies of the lines: their weights, their first coordinate, copy and line."""

    weights: Floats
    along: Floats
    copies: Integers
    lines: Integers


@inline
def _sorted_shares(cuts: Floats, ends: Floats) -> None:
    """Each line's (column's) pieces as rising values of the logistic distribution, from 0 to 1."""
    last, size = len(cuts) + 1, cuts.shape[1]
    for i in range(size):
        ends[0, i], ends[last, i] = 0.0, 1.0
    for row in range(1, last):
        own = ends[row]
        for i in range(size):
            own[i] = cuts[row - 1, i]
        for i in range(size):
            share = 1 / (1 + exp(-min(max(own[i], -FAR), FAR) / _SCALE))
            own[i] = 0.0 if own[i] <= -FAR else share if own[i] < FAR else 1.0
        for earlier in ends[1:row]:
            for i in range(size):
                earlier[i], own[i] = min(earlier[i], own[i]), max(earlier[i], own[i])


@compiled
def place_points(
    weights: Floats,
    offsets: Floats,
    cuts: Floats,
    starts: Floats,
    slopes: Floats,
    points: Points,
    values: Floats,
) -> int:
    """Put a point on each piece of each line, and return their number. Weights are not normalised.

    `cuts` (cut, column) and `starts` (function, column) have a column for each copy of each line.
    `values` (point, function) receives the linear functions with those starts and slopes.
    """
    count, pieces, lines = 0, len(cuts) + 1, len(weights)
    ends = np.empty((pieces + 1, _BATCH))
    along = np.empty((pieces, _BATCH))
    masses = np.empty((pieces, _BATCH))
    for copy in range(starts.shape[1] // lines):
        for first in range(0, lines, _BATCH):
            size, column = min(_BATCH, lines - first), copy * lines + first
            _sorted_shares(cuts[:, column : column + size], ends)
            own = offsets[first : first + size]
            for piece in range(pieces):
                below, above, t, mass = ends[piece], ends[piece + 1], along[piece], masses[piece]
                for i in range(size):
                    u = below[i] + (above[i] - below[i]) * own[i]
                    is_inside = (below[i] < u) & (u < above[i])
                    u = u if is_inside else 0.5
                    t[i] = _SCALE * log(u / (1 - u))
                    density = exp(-min(t[i] ** 2 / 2, 600)) / (u * (1 - u))
                    mass[i] = (above[i] - below[i]) * density if is_inside else 0.0
            for i in range(size):
                for piece in range(pieces):
                    if masses[piece, i] > 0:
                        points.weights[count] = weights[first + i] * masses[piece, i]
                        points.along[count] = place = along[piece, i]
                        points.copies[count], points.lines[count] = copy, first + i
                        for row in range(len(slopes)):
                            values[count, row] = starts[row, column + i] + place * slopes[row]
                        count += 1
    return count


@compiled
def first_moments(origins: Floats, points: Points, amounts: Floats, copies: int) -> Floats:
    """For each copy and each column of `amounts`, the sum of amount times coordinates."""
    sums = np.zeros((copies, amounts.shape[1], len(origins) + 1))
    on_line = np.zeros(amounts.shape[1])
    for point in range(len(amounts)):
        copy, line, after = points.copies[point], points.lines[point], point + 1
        for column in range(len(on_line)):
            on_line[column] += amounts[point, column]
            sums[copy, column, 0] += amounts[point, column] * points.along[point]
        if after == len(amounts) or points.lines[after] != line or points.copies[after] != copy:
            for column in range(len(on_line)):
                for axis in range(len(origins)):
                    sums[copy, column, axis + 1] += on_line[column] * origins[axis, line]
                on_line[column] = 0.0
    return sums

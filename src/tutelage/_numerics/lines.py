"""Gaussian averages along parallel lines, each cut wherever the integrand jumps.

Fixed points miss thin regions, and make an average jump whenever an edge passes one of them. Here
only the lines are fixed. Each piece of a line between two cuts gets one point, weighted by the
piece's probability. So a region between two edges is seen on every line however thin it is, and the
average is a continuous function of where the edges are.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import compiled

# Points come from densities wider than the Gaussian, and are reweighted. So the weighted integrand
# vanishes in the tails, where Sobol points converge slowly. Along a line the density is logistic.
_SCALE = 0.62
FAR = 12.0  # no probability lies beyond this


class Lines(NamedTuple):
    """Lines along the first axis.

    Attributes:
        origins: Each line's other coordinates.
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
    return Lines(origins, weights / weights.sum(), points[:, 0].copy(), points[:, dimensions:])


@compiled
def points_on_lines(
    origins: Floats, direction: Floats, cuts: Floats, weights: Floats, offsets: Floats
) -> tuple[Floats, Floats, Integers]:
    """The points origin + t · direction, one for each piece between a line's sorted cuts in t.

    `weights` and `offsets` repeat if there are more lines than they have entries. Returns the points,
    their weights, and the entry that each used.
    """
    most = len(origins) * (cuts.shape[1] + 1)
    points, masses = np.empty((most, len(direction))), np.empty(most)
    entries, count = np.empty(most, np.int64), 0
    for line in range(len(origins)):
        entry, below = line % len(weights), 0.0
        for piece in range(cuts.shape[1] + 1):
            cut = cuts[line, piece] if piece < cuts.shape[1] else FAR
            above = below if cut <= -FAR else 1 / (1 + math.exp(-cut / _SCALE)) if cut < FAR else 1.0
            u = below + (above - below) * offsets[entry]
            if below < u < above:
                t = _SCALE * math.log(u / (1 - u))
                density = math.exp(-t * t / 2) * _SCALE / (math.sqrt(2 * math.pi) * u * (1 - u))
                masses[count], entries[count] = weights[entry] * (above - below) * density, entry
                for i in range(len(direction)):
                    points[count, i] = origins[line, i] + t * direction[i]
                count += 1
            below = above
    return points[:count], masses[:count], entries[:count]

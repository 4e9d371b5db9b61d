"""Two correlated unit Gaussians with the means h and k, whose correlation is cos θ.

SciPy has these functions, but compiled code that calls them cannot be kept on disk.
"""

import math

import numpy as np

from tutelage._numerics.jit import inline, routine

_TINY = 1e-150
CERTAIN = 40.0  # a mean beyond which the other sign has no probability in floating point
_REACH = 8.5  # standard deviations, beyond which a density is lost in rounding
_NODES, _WEIGHTS = (own[24:].copy() for own in np.polynomial.legendre.leggauss(48))


@inline
def density(x: float) -> float:
    """That of a unit Gaussian."""
    return math.exp(-x * x / 2) / math.sqrt(2 * math.pi)


@inline
def below(x: float) -> float:
    """Φ(x)."""
    return math.erfc(-x / math.sqrt(2)) / 2


@routine
def owens_t(h: float, a: float) -> float:
    """The integral of exp(−h² (1 + x²)/2)/2π(1 + x²) from 0 to a (Owen 1956)."""
    h, slope = abs(h), abs(a)
    level, end = (h, slope) if slope <= 1 else (h * slope, 1 / slope)
    end, total = min(end, _REACH / level), 0.0
    for i in range(len(_NODES) if level < CERTAIN else 0):
        square = 1 + (end * _NODES[i]) ** 2
        total += _WEIGHTS[i] * math.exp(-level * level * square / 2) / square
    total *= end / (2 * math.pi)
    if slope > 1:  # A wide wedge is a quadrant without a narrow one.
        one, other = below(-h), below(-level)
        total = (one + other) / 2 - one * other - total
    return math.copysign(total, a)


@inline
def level_given_zero(h: float, k: float, cos: float, sin: float) -> float:
    """The second variable's mean over its standard deviation, where the first is 0."""
    along = -h if cos < 0 else h  # k − h cos θ, with all the digits of a small angle
    return (k - along + along * sin**2 / (1 + abs(cos))) / max(sin, _TINY)


@inline
def clipped(x: float) -> float:
    """A mean that is neither 0 nor beyond certainty."""
    return math.copysign(min(max(abs(x), _TINY), CERTAIN), x)


@routine
def disagreement(h: float, k: float, cos: float, sin: float) -> float:
    """The chance that their signs differ."""
    h, k = clipped(h), clipped(k)
    first = owens_t(h, level_given_zero(h, k, cos, sin) / h)
    return 2 * (first + owens_t(k, level_given_zero(k, h, cos, sin) / k)) + ((h < 0) != (k < 0))

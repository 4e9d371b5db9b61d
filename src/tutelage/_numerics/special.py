"""Special functions for hot loops, where the C library's would take most of the time."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.polynomial.hermite_e import hermevander

from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import inline

_NODES_PER_UNIT = 16
_SATURATION = 8.5  # erf(x/√2) rounds to 1 from here on
_DEGREE = 9
MEAN_SIZE = math.sqrt(2 / math.pi)  # ⟨|z|⟩ for a unit Gaussian z, and the slope of erf(x/√2) at 0


def _taylor_table() -> Floats:
    """Taylor coefficients of erf(x/√2) at each node. Its derivatives are Hermite functions."""
    nodes = np.arange(_SATURATION * _NODES_PER_UNIT + 1) / _NODES_PER_UNIT
    values = [math.erf(node / math.sqrt(2)) for node in nodes]
    slopes = MEAN_SIZE * np.exp(-(nodes**2) / 2)
    factorials = np.cumprod(np.arange(1, _DEGREE + 1))
    higher = slopes[:, None] * hermevander(-nodes, _DEGREE - 1) / factorials
    return np.ascontiguousarray(np.column_stack([values, higher]))


_TAYLOR = _taylor_table()


@inline
def erf_and_slope(x: float) -> tuple[float, float]:
    """erf(x/√2) and its derivative, each to an absolute error below 1e-15."""
    size = abs(x)
    if not size < _SATURATION:
        return math.copysign(1.0, x), MEAN_SIZE * math.exp(-x * x / 2)
    node = np.rint(size * _NODES_PER_UNIT)
    a = _TAYLOR[np.uint32(node)]
    h = size - node / _NODES_PER_UNIT
    value, slope = a[_DEGREE], 0.0
    for power in range(_DEGREE - 1, -1, -1):
        slope = slope * h + value
        value = value * h + a[power]
    return math.copysign(value, x), slope


_EXP = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_LOG = tuple(2 / n for n in range(19, 0, -2))


@inline
def exp(x: float) -> float:
    """eˣ for |x| < 700, to 1e-13. Like all below it has no branch, so loops are vectorised."""
    whole = np.rint(x * (1 / math.log(2)))
    rest, polynomial = x - whole * math.log(2), 0.0
    for coefficient in _EXP:
        polynomial = polynomial * rest + coefficient
    return polynomial * np.int64((np.int64(np.int32(whole)) + 1023) << 52).view(np.float64)


@inline
def log(x: float) -> float:
    """ln x for 1e-300 < x < 1e300, to 1e-15."""
    bits = np.float64(x).view(np.int64)
    whole = np.int32(np.uint64(np.float64(x * math.sqrt(2)).view(np.int64)) >> np.uint64(52)) - 1023
    near_one = np.int64(bits - (np.int64(whole) << 52)).view(np.float64)
    z, polynomial = (near_one - 1) / (near_one + 1), 0.0
    for coefficient in _LOG:
        polynomial = polynomial * z * z + coefficient
    return np.int32(whole) * math.log(2) + z * polynomial


def _arcsin_coefficients() -> tuple[float, ...]:
    """The polynomial p, highest power first, in arcsin x = x + x³ p(x²) for |x| ≤ ½."""
    series = Polynomial([math.comb(2 * n, n) / 4**n / (2 * n + 1) for n in range(1, 30)])
    economised = series.convert(domain=[0, 0.25], kind=Chebyshev).truncate(12)
    return tuple(economised.convert(kind=Polynomial).coef[::-1].tolist())


_ARCSIN = _arcsin_coefficients()


@inline
def arcsin(x: float) -> float:
    """arcsin x, with x clipped to [−1, 1]."""
    size = abs(x)
    is_small = size <= 0.5
    square = size * size if is_small else max(0.0, (1 - size) / 2)
    root = math.sqrt(square)
    root = size if is_small else root
    polynomial = 0.0
    for coefficient in _ARCSIN:
        polynomial = polynomial * square + coefficient
    angle = root + root * square * polynomial
    return math.copysign(angle if is_small else math.pi / 2 - 2 * angle, x)


@inline
def angle(across: float, along: float) -> float:
    """atan2(across, along) for across ≥ 0, accurate also near 0."""
    smaller = arcsin(min(across, abs(along)) / math.sqrt(across * across + along * along + 1e-300))
    acute = smaller if across < abs(along) else math.pi / 2 - smaller
    return acute if along >= 0 else math.pi - acute

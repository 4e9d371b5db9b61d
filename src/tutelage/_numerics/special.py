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
_PEAK_SLOPE = math.sqrt(2 / math.pi)


def _taylor_table() -> Floats:
    """Taylor coefficients of erf(x/√2) at each node. Its derivatives are Hermite functions."""
    nodes = np.arange(_SATURATION * _NODES_PER_UNIT + 1) / _NODES_PER_UNIT
    values = [math.erf(node / math.sqrt(2)) for node in nodes]
    slopes = _PEAK_SLOPE * np.exp(-(nodes**2) / 2)
    factorials = np.cumprod(np.arange(1, _DEGREE + 1))
    higher = slopes[:, None] * hermevander(-nodes, _DEGREE - 1) / factorials
    return np.ascontiguousarray(np.column_stack([values, higher]))


_TAYLOR = _taylor_table()


@inline
def erf_and_slope(x: float) -> tuple[float, float]:
    """erf(x/√2) and its derivative, each to an absolute error below 1e-15."""
    size = abs(x)
    if not size < _SATURATION:
        return math.copysign(1.0, x), _PEAK_SLOPE * math.exp(-x * x / 2)
    node = np.rint(size * _NODES_PER_UNIT)
    a = _TAYLOR[np.uint32(node)]
    h = size - node / _NODES_PER_UNIT
    value, slope = a[_DEGREE], 0.0
    for power in range(_DEGREE - 1, -1, -1):
        slope = slope * h + value
        value = value * h + a[power]
    return math.copysign(value, x), slope


def _arcsin_coefficients() -> tuple[float, ...]:
    """The polynomial p, highest power first, in arcsin x = x + x³ p(x²) for |x| ≤ ½."""
    series = Polynomial([math.comb(2 * n, n) / 4**n / (2 * n + 1) for n in range(1, 30)])
    economised = series.convert(domain=[0, 0.25], kind=Chebyshev).truncate(12)
    return tuple(economised.convert(kind=Polynomial).coef[::-1].tolist())


_ARCSIN = _arcsin_coefficients()


@inline
def arcsin(x: float) -> float:
    """arcsin x, with x clipped to [−1, 1]. It has no branch, so loops over it are vectorised."""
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

"""Any real function with its derivative, compiled, and cut into pieces on which it is smooth."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types
from numpy.polynomial import Chebyshev

from tutelage._numerics.arrays import Floats
from tutelage._numerics.intrinsics import address_of, call
from tutelage._numerics.jit import Namespace, callee, inline, kernel

REACH = 100.0  # Beyond it a function is taken to be smooth.
MOST_PIECES = 400
_DEGREE = 13
_TOLERANCE = 1e-10
_NODES = (1 - np.cos(np.pi * np.arange(_DEGREE + 1) / _DEGREE)) / 2
_BETWEEN = (_NODES[1:] + _NODES[:-1]) / 2
_TO_SERIES = np.linalg.inv(np.polynomial.chebyshev.chebvander(2 * _NODES - 1, _DEGREE))
# Fixed points that every piece must fit as well, so that a long one cannot leap over a bump.
_WITNESSES = np.sinh(np.linspace(-1, 1, 4000) * np.arcsinh(30 * REACH)) / 30
_NUMBERS = types.CPointer(types.float64)
_SIGNATURE = types.int64(_NUMBERS, _NUMBERS, _NUMBERS, types.int64)


def compile_table(evaluate: Any, name: str, cache: bool) -> Any:
    """From a compiled x → (value, slope), the function that `tabulate` calls by its address."""
    own = Namespace(name, evaluate=evaluate)

    def table(x: Any, values: Any, slopes: Any, count: int) -> int:
        x, values, slopes = carray(x, count), carray(values, count), carray(slopes, count)
        for i in range(count):
            values[i], slopes[i] = own.evaluate(x[i])
        return 0

    return callee(table, name, cache, _SIGNATURE)


@inline
def tabulate(address: int, x: Floats, values: Floats, slopes: Floats, count: int) -> None:
    """The values and slopes at the first `count` points, or NaN if the function raises."""
    if call(address, (x, values, slopes, count), 1):
        for i in range(count):
            values[i] = slopes[i] = np.nan


@kernel
def _tabulate_each(address: int, x: Floats, values: Floats, slopes: Floats) -> None:
    for i in range(len(x)):
        tabulate(address, x[i:], values[i:], slopes[i:], 1)


def sampler_of(table: Any) -> Callable[[Floats], tuple[Floats, Floats]]:
    """A compiled table as a function of arrays."""
    address = address_of(table)

    def sample(x: Floats) -> tuple[Floats, Floats]:
        values, slopes = np.empty(len(x)), np.empty(len(x))
        _tabulate_each(address, np.array(x, float), values, slopes)
        return values, slopes

    return sample


class Piecewise(NamedTuple):
    """A function for kernels.

    Attributes:
        address: For `tabulate`.
        knots: Between two of them, a polynomial of low degree fits the function.
        landmarks: The knots at which it jumps or has a kink, and the place where it bends most.
    """

    address: int
    knots: Floats
    landmarks: Floats


class Survey(NamedTuple):
    """What a close look at a function shows.

    Attributes:
        edges: Where it jumps or has a kink.
        fault: Why it cannot be used, in words, or else "".
    """

    piecewise: Piecewise
    edges: tuple[float, ...]
    fault: str = ""


def survey(table: Any) -> Survey:
    """Cut a function into the longest pieces that polynomials fit, and check its slope on each."""
    sample, address = sampler_of(table), address_of(table)
    unusable = Piecewise(address, np.empty(0), np.empty(0))
    values, slopes = sample(_WITNESSES)
    if not (is_finite := np.isfinite(values + slopes)).all():
        x = min(_WITNESSES[~is_finite], key=abs)
        return Survey(
            unusable,
            (),
            f"it or its derivative is not a finite number at {x:.6g}, perhaps by overflow",
        )
    least = np.abs(values[np.abs(_WITNESSES) < 3]).max() + 1e-300

    def fit(left: float, right: float) -> Chebyshev | None:
        nodes = left + (right - left) * _NODES
        inside = slice(*_WITNESSES.searchsorted([left, right]))
        heights = sample(nodes)[0]
        if not np.isfinite(heights).all():
            return None
        polynomial = Chebyshev(_TO_SERIES @ heights, (left, right))
        x = np.concatenate([left + (right - left) * _BETWEEN, _WITNESSES[inside]])
        y = np.concatenate([sample(x[:_DEGREE])[0], values[inside]])
        allowed = _TOLERANCE * (least + np.abs(y)) + 1e-14 * np.abs(heights).max()
        return polynomial if (np.abs(polynomial(x) - y) <= allowed).all() else None

    knots, edges, faults = [-REACH], [], []
    while knots[-1] < REACH:
        if len(knots) > MOST_PIECES:
            return Survey(unusable, (), f"it is too rough near {knots[-1]:.6g} to be integrated")
        left = knots[-1] + 1e-9  # past a jump
        right, is_edge = _farthest(partial(fit, left), left, sample)
        if right - left > 1e-3 and (polynomial := fit(left, right - 1e-9)):
            x = left + (right - left) * _BETWEEN[2:-2]
            given, true = sample(x)[1], polynomial.deriv()(x)
            allowed = 1e-4 * np.abs(true) + 1e-6 * (least + np.abs(polynomial(x))) / (right - left)
            faults += [*zip(x, given, true, np.abs(given - true) > allowed, strict=True)]
        knots.append(right)
        edges += [right] * is_edge
    if wrong := [fault for fault in faults if fault[3]]:
        x, given, true, _ = min(wrong, key=lambda fault: abs(fault[0] - 1))
        text = f"its derivative gives {given:.6g} at {x:.6g}, where its slope is {true:.6g}"
        return Survey(unusable, (), text)
    widths = np.diff(knots)
    sharpest = knots[widths[:-1].argmin()] + widths[:-1].min() / 2 if len(widths) > 1 else 0.0
    landmarks = np.array(edges or [sharpest])
    return Survey(Piecewise(address, np.array(knots[1:-1]), landmarks), tuple(edges))


def _farthest(
    fits: Callable[[float], object], left: float, sample: Callable[[Floats], tuple[Floats, Floats]]
) -> tuple[float, bool]:
    """The end of the longest piece from `left` that fits, and whether an edge ends it."""
    if fits(REACH):
        return REACH, False
    good, bad = left, REACH
    while bad - good > 1e-12:
        middle = (good + bad) / 2
        good, bad = (middle, bad) if fits(middle) else (good, middle)
    values, slopes = sample(good + np.array([-3e-6, -1e-6, 1e-6, 3e-6]))
    # Across an edge, the value or the slope changes far more than just beside it.
    for own in (values, slopes):
        before, across, after = np.abs(np.diff(own))
        if across > 100 * (before + after) + 1e-7:
            return round(good, 6) + 0.0 if abs(round(good, 6) - good) < 1e-8 else good, True
    return good, False

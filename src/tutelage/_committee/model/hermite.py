"""Polynomial activations: `hermite`, and the recognition of a user's polynomial."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Self

import numpy as np
from numpy.polynomial import hermite_e, polynomial
from scipy.special import factorial

from tutelage._committee.model.activations import Activation
from tutelage._core.description import Description, InputErrors, description
from tutelage._core.fields import numbers
from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import glue
from tutelage._numerics.piecewise import REACH

HIGHEST_DEGREE = 12  # Beyond it, the powers of x cancel too many digits in a Gaussian average.
_ROUNDING = 1e-11  # of a fitted coefficient, relative to the largest
_NORMS = np.sqrt(factorial(np.arange(HIGHEST_DEGREE + 1)))


@description
class Hermite(Description):
    """The activation that `hermite` makes. It is plain data."""

    coefficients: Annotated[Any, numbers(1, "a list of numbers, such as [0, 0, 0, 1]")]

    def __post_init__(self) -> None:
        if not (isinstance(self.coefficients, tuple) and any(self.coefficients[1:])):
            text = "give a constant; list those of He_0, He_1, ..., such as [0, 0, 0, 1]"
            raise InputErrors([("coefficients", text)])
        if any(self.coefficients[HIGHEST_DEGREE + 1 :]):
            text = f"go past the highest degree, {HIGHEST_DEGREE}; cut the series there"
            raise InputErrors([("coefficients", text)])

    def to_dict(self) -> dict[str, Any]:
        return {"name": "hermite", **super().to_dict()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(**{key: value for key, value in data.items() if key != "name"})

    def prepared(self) -> Activation:
        """The compiled form."""
        return _activation(_powers(np.array(self.coefficients[: HIGHEST_DEGREE + 1])))


def hermite(coefficients: Sequence[float] | Floats) -> Hermite:
    """The activation g(x) = Σ_n c_n He_n(x)/√n!, for which SGD has an exact theory.

    These polynomials are orthonormal for a unit Gaussian x. The first n ≥ 1 with c_n ≠ 0 is the
    information exponent.

    Args:
        coefficients: c_0, c_1, ..., up to c_12.

    Example:
        >>> import tutelage as tl
        >>> cubic = tl.Committee(2, tl.hermite([0, 0, 0, 1]))  # (x³ − 3x)/√6
    """
    return Hermite(coefficients)


def polynomial_of(function: Callable[[Floats], Floats]) -> tuple[float, ...]:
    """A function's coefficients by rising power, or nothing if it is no polynomial."""
    nodes, weights = hermite_e.hermegauss(HIGHEST_DEGREE + 1)
    basis = hermite_e.hermevander(nodes, HIGHEST_DEGREE) / _NORMS
    series = (weights * function(nodes)) @ basis / weights.sum()
    series[np.abs(series) < _ROUNDING * np.abs(series).max()] = 0
    powers, x = _powers(series), np.linspace(-REACH, REACH, 2001)
    misfit = np.abs(polynomial.polyval(x, powers) - function(x))
    allowed = _ROUNDING * polynomial.polyval(1 + np.abs(x), np.abs(powers))
    return powers if (misfit <= allowed).all() else ()


def _powers(series: Floats) -> tuple[float, ...]:
    return tuple(hermite_e.herme2poly(series / _NORMS[: len(series)]).tolist())


@cache  # Kernels hold its code by address.
def _activation(powers: tuple[float, ...]) -> Activation:
    falling, key = powers[::-1], f"polynomial {powers}"

    def evaluate(x: float) -> tuple[float, float]:
        value = slope = 0.0
        for coefficient in falling:  # Horner's scheme
            value, slope = value * x + coefficient, slope * x + value
        return value, slope

    return Activation(key, glue(evaluate, key), is_flat_at_zero=not powers[1], polynomial=powers)

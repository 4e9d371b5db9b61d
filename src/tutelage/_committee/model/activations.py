"""The hidden units' activation functions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tutelage._numerics.arrays import Floats
from tutelage._numerics.intrinsics import address_of
from tutelage._numerics.jit import glue, inline
from tutelage._numerics.piecewise import Piecewise, compile_table, sampler_of, survey
from tutelage._numerics.special import erf_and_slope


class Form(NamedTuple):
    """An activation's parts, for kernels."""

    widths: Floats
    shares: Floats
    linear: float
    absolute: float
    square: float


@dataclass(frozen=True, eq=False)
class Activation:
    """A function g, with what the theory needs to know of it.

    Any two activations of the form

        g(x) = Σ share · erf(x/(√2 width)) + linear · x + absolute · |x| + square · x²

    have a Gaussian average in closed form. One that gives none of these parts is integrated.

    Attributes:
        key: What identifies its compiled code.
        evaluate: The compiled function x → (g(x), g′(x)).
        edges: The fields at which it jumps or has a kink.
        saturates: Whether it has limits at both infinities.
        is_flat_at_zero: Whether g′(0) = 0, so that gradient descent never moves a unit of norm 0.
        sigmoids: The pairs (width, share). A width of 0 gives sign(x).
        polynomial: If it is one, its coefficients by rising power.
        surveyed: The compiled table and the pieces of a user's function, which is checked at once.
    """

    key: str
    evaluate: Callable[[float], tuple[float, float]]
    edges: tuple[float, ...] = ()
    saturates: bool = False
    is_flat_at_zero: bool = False
    sigmoids: tuple[tuple[float, float], ...] = ()
    linear: float = 0.0
    absolute: float = 0.0
    square: float = 0.0
    polynomial: tuple[float, ...] = ()
    surveyed: tuple[Any, Piecewise] | None = None

    @property
    def has_closed_form(self) -> bool:
        """Whether the parts make up the function."""
        return bool(self.sigmoids or self.linear or self.absolute or self.square)

    @cached_property
    def form(self) -> Form:
        """The parts."""
        widths, shares = np.array(self.sigmoids, float).reshape(-1, 2).T.copy()
        return Form(widths, shares, float(self.linear), float(self.absolute), float(self.square))

    @cached_property
    def _table(self) -> Any:
        return self.surveyed[0] if self.surveyed else compile_table(self.evaluate, self.key, True)

    @property
    def address(self) -> int:
        """Where a kernel that serves all activations finds this one."""
        return address_of(self._table)

    @cached_property
    def piecewise(self) -> Piecewise:
        """The function as a quadrature needs it."""
        return self.surveyed[1] if self.surveyed else survey(self._table).piecewise

    @cached_property
    def is_even(self) -> bool:
        """Whether g(−x) = g(x)."""
        if self.polynomial or self.has_closed_form:
            return not (any(self.polynomial[1::2]) or self.sigmoids or self.linear)
        sample, x = sampler_of(self._table), np.geomspace(1e-3, 30, 1000)
        return bool((sample(x)[0] == sample(-x)[0]).all())

    @cached_property
    def is_continuous(self) -> bool:
        """Whether all its edges are kinks. Across a kink, a narrower gap gives a smaller change."""
        sample, edges = sampler_of(self._table), np.array(self.edges)
        narrow, wide = (sample(edges + gap)[0] - sample(edges - gap)[0] for gap in (1e-7, 1e-4))
        return bool((np.abs(narrow) <= np.abs(wide) / 2 + 1e-6).all())

    @cached_property
    def _derived_tables(self) -> list[Any]:
        evaluate = self.evaluate
        functions = (lambda x: (evaluate(x)[1], 0.0)), (lambda x: (x * evaluate(x)[1], 0.0))
        keys = f"slope of {self.key}", f"moment of {self.key}"
        return [
            compile_table(glue(function, key), key, cache=not self.surveyed)
            for function, key in zip(functions, keys, strict=True)
        ]

    @cached_property
    def derived(self) -> list[Piecewise]:
        """g′(x) and x g′(x), for a quadrature. They are smooth wherever g is."""
        addresses = map(address_of, self._derived_tables)
        return [self.piecewise._replace(address=address) for address in addresses]


@inline
def sign(x: float) -> float:
    """−1, 0 or 1, without a branch that random signs would defeat."""
    return math.copysign(1.0 if x != 0 else 0.0, x)


@inline
def _sign(x: float) -> tuple[float, float]:
    return sign(x), 0.0


@inline
def _tanh(x: float) -> tuple[float, float]:
    # One exponential serves both, and keeps the slope accurate in the tails.
    tail = math.exp(-2 * abs(x))
    size = (1 - tail) / (1 + tail) if abs(x) > 1e-3 else abs(x) * (1 - x * x / 3)
    return math.copysign(size, x), 4 * tail / (1 + tail) ** 2


@inline
def _relu(x: float) -> tuple[float, float]:
    slope = 1.0 if x > 0 else 0.0
    return slope * x, slope


@inline
def _linear(x: float) -> tuple[float, float]:
    return x, 1.0


@inline
def _square(x: float) -> tuple[float, float]:
    return x * x, 2 * x


def _tanh_sigmoids() -> tuple[tuple[float, float], ...]:
    """tanh is the mean of erf(x/(√2 w)) over widths w with Kolmogorov's distribution.

    The trapezoid rule in ln w converges geometrically, and these nodes reach 1e-13.
    """
    widths = np.exp(np.arange(-1.75, 1.5, 0.14))
    n = np.arange(1, 40)[:, None]
    shares = widths**2 * (-((-1.0) ** n) * n**2 * np.exp(-2 * (n * widths) ** 2)).sum(axis=0)
    return tuple(zip(widths.tolist(), (shares / shares.sum()).tolist(), strict=True))


ACTIVATIONS = {
    activation.key: activation
    for activation in (
        Activation("sign", _sign, edges=(0.0,), saturates=True, sigmoids=((0.0, 1.0),)),
        Activation("erf", erf_and_slope, saturates=True, sigmoids=((1.0, 1.0),)),
        Activation("tanh", _tanh, saturates=True, sigmoids=_tanh_sigmoids()),
        Activation("relu", _relu, edges=(0.0,), is_flat_at_zero=True, linear=0.5, absolute=0.5),
        Activation("linear", _linear, linear=1.0, polynomial=(0.0, 1.0)),
        Activation("square", _square, is_flat_at_zero=True, square=1.0, polynomial=(0.0, 0.0, 1.0)),
    )
}

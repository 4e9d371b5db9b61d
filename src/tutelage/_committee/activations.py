"""The hidden units' activation functions."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tutelage._numerics.jit import inline
from tutelage._numerics.special import erf_and_slope


@dataclass(frozen=True)
class Activation:
    """g(x) = Σ share · erf(x/(√2 width)) + linear · x + absolute · |x|.

    Written in these parts, any two activations have a Gaussian average in closed form.

    Attributes:
        evaluate: The compiled function x → (g(x), g′(x)).
        sigmoids: The pairs (width, share). A width of 0 gives sign(x).
    """

    evaluate: Callable[[float], tuple[float, float]]
    sigmoids: tuple[tuple[float, float], ...] = ()
    linear: float = 0.0
    absolute: float = 0.0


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


def _tanh_sigmoids() -> tuple[tuple[float, float], ...]:
    """tanh is the mean of erf(x/(√2 w)) over widths w with Kolmogorov's distribution.

    The trapezoid rule in ln w converges geometrically, and these nodes reach 1e-13.
    """
    widths = np.exp(np.arange(-1.75, 1.5, 0.14))
    n = np.arange(1, 40)[:, None]
    shares = widths**2 * (-((-1.0) ** n) * n**2 * np.exp(-2 * (n * widths) ** 2)).sum(axis=0)
    return tuple(zip(widths.tolist(), (shares / shares.sum()).tolist(), strict=True))


ACTIVATIONS = {
    "sign": Activation(_sign, sigmoids=((0.0, 1.0),)),
    "erf": Activation(erf_and_slope, sigmoids=((1.0, 1.0),)),
    "tanh": Activation(_tanh, sigmoids=_tanh_sigmoids()),
    "relu": Activation(_relu, linear=0.5, absolute=0.5),
    "linear": Activation(_linear, linear=1.0),
}

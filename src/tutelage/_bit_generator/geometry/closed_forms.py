"""The closed forms for N = 1 and 2. `tutelage.closed_forms` explains the coordinates."""

import numpy as np
from numpy.typing import ArrayLike

from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats


def _coordinates(**named: ArrayLike) -> list[Floats]:
    arrays = [np.atleast_1d(np.asarray(value, float)) for value in named.values()]
    for name, x in zip(named, arrays, strict=True):
        if x.shape not in [(1,), (2,)] or x.shape != arrays[0].shape or not (np.abs(x) < 1).all():
            raise InputError(
                f"{name} = {x.tolist()} should be a number (N = 1) or a pair (N = 2) strictly "
                "between −1 and 1, and the same kind for student and teacher."
            )
    return arrays


def _halves(x: Floats) -> tuple[float, float]:
    """y± = (x⁺ ± x⁻)/2. Order 1 is the case x⁺ = x⁻."""
    return (x[0] + x[-1]) / 2, (x[0] - x[-1]) / 2


def input_distribution(teacher: ArrayLike) -> Floats:
    """The chances that a window's two spins are equal and unequal: (1 ± y⁺/(1 − y⁻))/2 (2.3).

    They weigh the coordinates x⁺ and x⁻. For N = 1 the one coordinate has the weight 1.
    """
    (X,) = _coordinates(teacher=teacher)
    return np.array([1 + X[1], 1 - X[0]]) / (2 - X[0] + X[1]) if len(X) == 2 else np.ones(1)


def mean_spins(x: ArrayLike, window: ArrayLike, steps: int) -> Floats:
    """The mean of each of the next spins after a window, newest spin first.

    It follows m_k = y⁺ m_{k−1} + y⁻ m_{k−2}, which (2.14) solves except at y⁺ = 0.
    """
    plus, minus = _halves(*_coordinates(x=x))
    means = np.resize(window, 2)[::-1].tolist()
    for _ in range(steps):
        means.append(plus * means[-1] + minus * means[-2])
    return np.array(means[2:])


def mean_products(x: ArrayLike, window: ArrayLike, steps: int) -> Floats:
    """The mean of each next spin times the one before it (appendix 2.A.2)."""
    plus, minus = _halves(*_coordinates(x=x))
    limit = plus / (1 - minus)
    return limit + minus ** np.arange(1, steps + 1) * (np.resize(window, 2).prod() - limit)


def error(x: ArrayLike, teacher: ArrayLike) -> float:
    """½ − ½ Σ_± P± X± x±, with the `input_distribution` P (1.10 and 2.5)."""
    x, X = _coordinates(x=x, teacher=teacher)
    return float(1 - input_distribution(X) @ (X * x)) / 2


def optimal_error(teacher: ArrayLike) -> float:
    """E∞, the error at the corner x = sign X. Under (2.7) its denominator is 2 − (X⁺ − X⁻)."""
    return float(1 - input_distribution(teacher) @ np.abs(*_coordinates(teacher=teacher))) / 2


def metric(x: ArrayLike, teacher: ArrayLike, horizon: int = 1) -> Floats:
    """The Fisher metric in x, which is diagonal (section 1.4, 2.4 and 3.3)."""
    x, X = _coordinates(x=x, teacher=teacher)
    minus, own = _halves(x)[1], input_distribution(x)
    # The student's windows relax from the teacher's distribution to its own.
    visits = horizon * own + (input_distribution(X) - own) * (1 - minus**horizon) / (1 - minus)
    return np.diag(visits / (1 - x**2))


def weight_metric(x: ArrayLike, teacher: ArrayLike, beta: float = 1.0, horizon: int = 1) -> Floats:
    """The same metric in the weights, as `geometry` gives it."""
    (x,) = _coordinates(x=x)
    jacobian = beta * (1 - x**2)[:, None] * np.array([[1, 1], [1, -1]])[: len(x), : len(x)]
    return jacobian.T @ metric(x, teacher, horizon) @ jacobian


def natural_path(times: ArrayLike, x: ArrayLike, teacher: ArrayLike, rate: float = 1.0) -> Floats:
    """x(t) = tanh(αXt/2 + artanh x(0)), with a column for each coordinate (2.6).

    It solves dx/dt = ½ α X (1 − x²), which is what (1.11) should say.
    """
    x, X = _coordinates(x=x, teacher=teacher)
    return np.tanh(np.multiply.outer(times, rate * X / 2) + np.arctanh(x))


def natural_excess(times: ArrayLike, x: ArrayLike, teacher: ArrayLike, rate: float = 1.0) -> Floats:
    """E − E∞ late in natural descent from x: `Σ P± |X±| exp(−α |X±| (t − t₀±))` (1.12, 2.7)."""
    x, X = _coordinates(x=x, teacher=teacher)
    exponents = np.multiply.outer(times, rate * np.abs(X)) + 2 * np.sign(X) * np.arctanh(x)
    return np.exp(-exponents) @ (input_distribution(X) * np.abs(X))


def ordinary_time(
    end: ArrayLike, x: ArrayLike, teacher: ArrayLike, beta: float = 1.0, rate: float = 1.0
) -> Floats:
    """When ordinary descent takes each coordinate from x to `end` (1.13 and section 2.4).

    The function x/(1 − x²) + artanh x grows at the constant pace N α β² P± X±.
    """
    end, x, X = _coordinates(end=end, x=x, teacher=teacher)
    way = end / (1 - end**2) + np.arctanh(end) - x / (1 - x**2) - np.arctanh(x)
    return way / (len(X) * rate * beta**2 * input_distribution(X) * X)


def ordinary_excess(
    times: ArrayLike, teacher: ArrayLike, beta: float = 1.0, rate: float = 1.0
) -> Floats:
    """E − E∞ late in ordinary descent: 1/(4αβ²t) (1.14 and 2.11), or half that if one X± is 0."""
    (X,) = _coordinates(teacher=teacher)
    return np.mean(X != 0) / (4 * rate * beta**2 * np.asarray(times))

"""The one vector field of a committee.

Every update has the form ΔJ = F ξ/√N + C J/N. As N → ∞ it moves the state of `layout.py` by

    dU/dα = ⟨F yᵀ⟩ T⁻¹ + C U
    dP/dα = H + Hᵀ,   H = ⟨F x⊥ᵀ⟩ + ⟨F Fᵀ⟩/2 + C P

A rule supplies F. Weight decay is −γ on the diagonal of C. The sphere is the entry C_kk that takes
out unit k's growth, and so is a log scale ℓ_k that absorbs that growth.

Where ℓ ≠ 0 the clock follows the smallest unit, dτ = exp(−min ℓ) dα. A unit whose steps stay of one
size turns at a rate of exp(−ℓ_k), so a power law in α becomes an exponential in τ.
"""

import math
from collections.abc import Callable
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from tutelage._committee.averages.error import error_of_overlaps, error_of_weights
from tutelage._committee.averages.method import DECAY, Method, parameter_values
from tutelage._committee.model.layout import State, split
from tutelage._committee.problem import Problem
from tutelage._core.errors import RuleError
from tutelage._dynamics.integration import Obstacle
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import Namespace, compiled, entry
from tutelage._numerics.vectors import dot

LARGEST_OVERLAP = 1e100
SATURATED = 18.0  # Past this ℓ a rule no longer sees the norm, and a unit is as good as frozen.
_LARGEST_LOG = 200.0  # ℓ levels off here, or the units' differences in it would lose their digits.
HELD = -1  # the class of an entry that is no coordinate
# What becomes of a unit's growth: it stays in U and P, the sphere undoes it, or ℓ absorbs it.
FREE, SPHERE, ABSORBED = range(3)


@compiled
def expand(point: Floats, classes: Integers, held: Floats) -> Floats:
    """The state whose entries are the coordinates of their classes."""
    vector = np.empty(len(classes))
    for i in range(len(classes)):
        vector[i] = held[i] if classes[i] == HELD else point[classes[i]]
    return vector


@compiled
def _unscaled(vector: Floats, K: int, M: int) -> tuple[Floats, Floats, Floats]:
    """U, P and v of the true weights, as far as a rule can tell them from infinite ones."""
    U, P, v, logs = split(vector.copy(), K, M)
    for k in range(K):
        size = math.exp(min(logs[k], SATURATED)) if logs[k] else 1.0
        for m in range(M):
            U[k, m] *= size
        for j in range(K):
            P[k, j] *= size
            P[j, k] *= size
    return U, P, v


@compiled
def _rescale(drift: Floats, noise: Floats, logs: Floats, clock: float) -> None:
    """Turn the averages of the true weights into those of U and P, by the clock τ."""
    K, M = len(logs), drift.shape[1] - len(logs)
    for k in range(K):
        if logs[k] or clock:
            pace, size = (
                math.exp(-min(logs[k] - clock, SATURATED)),
                math.exp(min(logs[k], SATURATED)),
            )
            share = math.exp(clock / 2 - logs[k])
            for b in range(M + K):
                drift[k, b] *= pace
            for j in range(K):
                drift[j, M + k] /= size
                noise[k, j] *= share
                noise[j, k] *= share


@compiled
def _update(
    vector: Floats,
    averages: tuple[Floats, Floats, Floats],
    T: Floats,
    decay: float,
    is_trained: bool,
    growth: int,
    squares: Floats,
) -> Floats:
    """The rate of change of every entry of a state. `squares` are the Q_kk on the sphere."""
    (drift, noise, output), K, M = averages, len(squares), len(T)
    rates, C, smallest = np.zeros(len(vector)), np.zeros((K, K)), 0
    (U, P, v, logs), (dU, dP, dv, dlogs) = split(vector, K, M), split(rates, K, M)
    for k in range(K):
        smallest = k if logs[k] < logs[smallest] else smallest
    _rescale(drift, noise, logs, 0.0 if is_trained else logs[smallest])  # v never slows down.
    for k in range(K):
        square, outward = P[k, k], drift[k, M + k]
        for m in range(0 if growth == FREE else M):
            R = dot(T[m], U[k])
            square, outward = square + U[k, m] * R, outward + drift[k, m] * R
        if growth == SPHERE:  # A Q_kk that the integrator's error has moved is drawn back.
            stray = (abs(outward) + noise[k, k]) * (square / squares[k] - 1)
            C[k, k] = -(outward + noise[k, k] / 2 + stray) / square
        elif growth == ABSORBED:  # ℓ = ln √(1 + Q_kk), so a small unit keeps ℓ ≈ 0.
            dlogs[k] = (outward + noise[k, k] / 2) / (square + math.exp(-2 * max(logs[k], -1.0)))
            C[k, k] = -dlogs[k]
        else:
            C[k, k] = -decay
    surplus = max(dlogs[smallest], 0.0) * min(logs[smallest] / _LARGEST_LOG, 2.0) ** 16
    for k in range(K):
        dv[k], dlogs[k] = (output[k] - decay * v[k]) * is_trained, dlogs[k] - surplus
        for j in range(K):
            if C[k, j]:
                for m in range(M):
                    drift[k, m] += C[k, j] * U[j, m]
                for i in range(K):
                    drift[k, M + i] += C[k, j] * P[j, i]
        for m in range(M):
            dU[k, m] = drift[k, m]
        for j in range(k + 1):
            dP[k, j] = dP[j, k] = drift[k, M + j] + drift[j, M + k] + noise[k, j]
    return rates


@compiled
def _gather(vector: Floats, rates: Floats, classes: Integers, shares: Floats, out: Floats) -> None:
    """Each class's mean rate, so that sampling errors are symmetric too. NaN if they diverge."""
    size = 0.0
    for i in range(len(rates)):
        size += abs(vector[i]) + abs(rates[i])
        if classes[i] != HELD:
            out[classes[i]] += shares[i] * rates[i]
    for place in range(0 if size < LARGEST_OVERLAP else len(out)):
        out[place] = np.nan


def _bind(method: Any) -> Callable[..., Floats]:
    """The field for a batch of points. It is compiled if the method's averages are."""

    def evaluate(
        time: float,
        points: Floats,
        parameters: Floats,
        classes: Integers,
        shares: Floats,
        held: Floats,
        squares: Floats,
        growth: int,
        T: Floats,
        is_trained: bool,
        constants: Floats,
    ) -> Floats:
        out = np.zeros(points.shape)
        for row in range(len(points)):
            vector, own = expand(points[row], classes, held), parameters[row % len(parameters)]
            U, P, v = _unscaled(vector, len(squares), len(T))
            averages = method.averages(time, U, P, v, T, own, constants)
            rates = _update(vector, averages, T, own[DECAY], is_trained, growth, squares)
            _gather(vector, rates, classes, shares, out[row])
        return out

    return evaluate


@cache
def _compiled_field(kernel: Namespace) -> Callable[..., Floats]:
    return entry(_bind(kernel), kernel.__name__, True)


class VectorField:
    """The velocity of any state of a problem, at any values of its parameters.

    Attributes:
        names, parameters: The parameters' dotted names, and their values at the start.
        readout: The student's first output weights.
    """

    def __init__(self, problem: Problem, method: Method) -> None:
        self.problem, self.method, self.layout = problem, method, problem.layout
        values = parameter_values(problem, problem.start.first_time)
        self.names, self.parameters = list(values), np.array([*values.values()], float)
        self.readout = origin.v if (origin := problem.origin) else problem.student.readout
        self.is_trained = problem.rule.parts().output_step is not None
        self.squares = np.array(problem.squared_norms)

        def averages(time: float, U: Any, P: Any, v: Any, T: Any, own: Floats, _: Any) -> Any:
            return tuple(map(np.ascontiguousarray, method.averages(time, State(U, P, v), own)))

        kernel = method.kernel
        self._evaluate = (
            _compiled_field(kernel) if kernel else _bind(SimpleNamespace(averages=averages))
        )

    def on_classes(
        self, classes: Integers, held: Floats, squares: Floats, is_absorbed: bool = False
    ) -> Callable[[float, Floats, Floats], Floats]:
        """`rhs` for points that have one coordinate for each class of entries.

        Args:
            held: A state that supplies the entries whose class is `HELD`.
            squares: The Q_kk that the sphere keeps.
            is_absorbed: Whether the log scales take up the units' growth.
        """
        growth = SPHERE if self.problem.spherical else ABSORBED if is_absorbed else FREE
        shares = 1 / np.bincount(classes - HELD)[classes - HELD]
        rest = classes, shares, held, squares, growth, self.layout.T, self.is_trained
        evaluate, fixed = self._evaluate, (*rest, self.method.constants)
        return lambda time, points, parameters: evaluate(time, points, parameters, *fixed)

    def rhs(self, time: float, states: Floats, parameters: Floats) -> Floats:
        """The rates of change, with a row for each state. They are NaN where they do not exist.

        `parameters` has a row for each state, or one for all.
        """
        states, size = np.ascontiguousarray(states), states.shape[1]
        evaluate = self.on_classes(np.arange(size), np.empty(size), self.squares)
        if self.method.kernel:
            return evaluate(time, states, parameters)
        rates = np.full(states.shape, np.nan)
        for row, state in enumerate(states):
            try:
                rates[row] = evaluate(time, state[None], parameters[None, row % len(parameters)])
            except Obstacle:
                continue
            except RuleError:  # A rule of the overlaps may be undefined where learning never goes.
                if not self.problem.rule.parts().overlaps:
                    raise
        return rates

    @cached_property
    def error_unit(self) -> float:
        """The natural size of an error, which is that of a silent student."""
        layout, problem = self.layout, self.problem
        if problem.student.is_scale_free or problem.teacher.is_hard:
            return problem.error_scale
        silent = np.zeros((1, layout.M + layout.K, layout.M + layout.K))
        silent[0, : layout.M, : layout.M] = layout.T
        return error_of_overlaps(problem, silent, np.zeros((1, layout.K)))[0] or problem.error_scale

    def errors(self, states: Floats) -> Floats:
        """The error at each state."""
        layout = self.layout
        state = layout.views(states).sized(np.exp(np.minimum(layout.logs(states), 2 * SATURATED)))
        return error_of_weights(
            self.problem, layout.weights(state), state.v, self.method.scrambling
        )

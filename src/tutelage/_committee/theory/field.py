"""The one vector field of a committee.

Every update has the form ΔJ = F ξ/√N + C J/N. As N → ∞ it moves the state of `layout.py` by

    dU/dα = ⟨F yᵀ⟩ T⁻¹ + C U
    dP/dα = H + Hᵀ,   H = ⟨F x⊥ᵀ⟩ + ⟨F Fᵀ⟩/2 + C P

A rule supplies F. Weight decay is −γ on the diagonal of C. The sphere is the entry C_kk that takes
out unit k's growth, and so is a log scale ℓ_k that absorbs that growth. For structured inputs,
`eigenspaces.py` shares the averages out, and each eigenspace then moves like this.

Where ℓ ≠ 0 the clock follows the smallest unit, dτ = exp(−min ℓ) dα. A unit whose steps stay of one
size turns at a rate of exp(−ℓ_k), so a power law in α becomes an exponential in τ.
"""

import math
from collections.abc import Callable
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from tutelage._committee.averages.error import error_of_fields
from tutelage._committee.averages.method import BIAS_RATE, DECAY, Averager, Method, parameter_values
from tutelage._committee.dataset import from_gram
from tutelage._committee.model.fields import Fields
from tutelage._committee.model.layout import Layout, State, split, totals
from tutelage._committee.problem import Problem
from tutelage._committee.theory.eigenspaces import Structure, blurred, means_of, spread
from tutelage._committee.theory.linearised import Linearised
from tutelage._core.errors import RuleError
from tutelage._dynamics.integration import Obstacle
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import Namespace, compiled, entry
from tutelage._numerics.vectors import dot

LARGEST_OVERLAP = 1e100
SATURATED = 18.0  # Past this ℓ a rule no longer sees the norm, and a unit is as good as frozen.
_LARGEST_LOG = 200.0  # ℓ levels off here, or the units' differences in it would lose their digits.
_FEW_BLOCKS = 3  # With more, a Jacobian costs less from averages that are linearised in the fields.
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
def _unscaled(vector: Floats, T: Floats, K: int) -> tuple[Floats, Floats, Floats, Floats]:
    """U, P, v and θ of the true weights, as far as a rule can tell them from infinite ones."""
    U, P, v, biases, logs = split(vector.copy(), T, K)
    for k in range(K):
        if logs[k]:
            size = math.exp(min(logs[k], SATURATED))
            for a in range(len(T)):
                for f in range(T.shape[1]):
                    U[a, k, f] *= size
                for j in range(K):
                    P[a, k, j] *= size
                    P[a, j, k] *= size
            if len(biases):
                biases[k] *= size
    return U, P, v, biases


@compiled
def _rescale(drift: Floats, noise: Floats, steps: Floats, logs: Floats, clock: float) -> None:
    """Turn the averages of the true weights into those of U, P and θ, by the clock τ."""
    K, F = len(logs), drift.shape[2] - len(logs)
    for k in range(K):
        if logs[k] or clock:
            pace = math.exp(-min(logs[k] - clock, SATURATED))
            size, share = math.exp(min(logs[k], SATURATED)), math.exp(clock / 2 - logs[k])
            for own in drift:
                for b in range(F + K):
                    own[k, b] *= pace
                for j in range(K):
                    own[j, F + k] /= size
            for j in range(K):
                noise[k, j] *= share
                noise[j, k] *= share
            if len(steps):
                steps[k] *= pace


@compiled
def _update(
    vector: Floats,
    averages: tuple[Floats, Floats, Floats, Floats],
    T: Floats,
    noise_shares: Floats,
    parameters: Floats,
    is_trained: bool,
    growth: int,
    squares: Floats,
) -> Floats:
    """The rate of change of every entry of a state. `squares` are the J_k·J_k/N on the sphere."""
    (drift, noise, output, steps), K, (B, F, _) = averages, len(squares), T.shape
    rates, C, smallest, decay = np.zeros(len(vector)), np.zeros(K), 0, parameters[DECAY]
    (U, P, v, biases, logs), (dU, dP, dv, dbiases, dlogs) = split(vector, T, K), split(rates, T, K)
    for k in range(K):
        smallest = k if logs[k] < logs[smallest] else smallest
    _rescale(drift, noise, steps, logs, 0.0 if is_trained else logs[smallest])  # v keeps its pace.
    for k in range(K):
        square = outward = heating = 0.0
        for a in range(0 if growth == FREE else B):
            square, outward = square + P[a, k, k], outward + drift[a, k, F + k]
            heating += noise_shares[a] * noise[k, k]
            for f in range(F):
                R = dot(T[a, f], U[a, k])
                square, outward = square + U[a, k, f] * R, outward + drift[a, k, f] * R
        if growth == SPHERE:  # A norm that the integrator's error has moved is drawn back.
            stray = (abs(outward) + heating) * (square / squares[k] - 1)
            C[k] = -(outward + heating / 2 + stray) / square
        elif growth == ABSORBED:  # ℓ = ln √(1 + J_k·J_k/N), so a small unit keeps ℓ ≈ 0.
            dlogs[k] = (outward + heating / 2) / (square + math.exp(-2 * max(logs[k], -1.0)))
            C[k] = -dlogs[k]
        else:
            C[k] = -decay
    for k in range(len(biases)):
        dbiases[k] = parameters[BIAS_RATE] * steps[k] - dlogs[k] * biases[k]
    surplus = max(dlogs[smallest], 0.0) * min(logs[smallest] / _LARGEST_LOG, 2.0) ** 16
    for k in range(K):
        dv[k], dlogs[k] = (output[k] - decay * v[k]) * is_trained, dlogs[k] - surplus
        for a in range(B):
            for f in range(F):
                dU[a, k, f] = drift[a, k, f] + C[k] * U[a, k, f]
            for j in range(k + 1):
                mean = drift[a, k, F + j] + drift[a, j, F + k] + (C[k] + C[j]) * P[a, k, j]
                dP[a, k, j] = dP[a, j, k] = mean + noise_shares[a] * noise[k, j]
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


def _bind(method: Any, is_plain: bool, has_means: bool) -> Callable[..., Floats]:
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
        noise_shares: Floats,
        is_trained: bool,
        structure: Structure,
        constants: Any,
    ) -> Floats:
        out, K = np.zeros(points.shape), len(squares)
        for row in range(len(points)):
            vector, own = expand(points[row], classes, held), parameters[row % len(parameters)]
            U, P, v, biases = _unscaled(vector, T, K)
            if is_plain:
                drift, noise, output = method.averages(
                    time, U[0], P[0], v, None, T[0], own, constants
                )
                by_block, steps = drift.reshape(1, K, drift.shape[1]), biases
            else:
                common, across, along = totals(U, P, T, structure.eigenvalues, structure.inverse)
                means = means_of(along, biases, structure) if has_means else None
                factor, fixed = blurred(across), (structure.T, own, constants)
                drift, noise, output = method.averages(time, common, across, v, means, *fixed)
                by_block, steps = spread(drift, factor, common, U, P, T, structure)
            averages = by_block, noise, output, steps
            rates = _update(vector, averages, T, noise_shares, own, is_trained, growth, squares)
            _gather(vector, rates, classes, shares, out[row])
        return out

    return evaluate


@cache
def _compiled_field(kernel: Namespace, *variant: bool) -> Callable[..., Floats]:
    return entry(_bind(kernel, *variant), f"{kernel.__name__} {variant}", True)


def _python_field(averager: Averager, *variant: bool) -> Callable[..., Floats]:
    def averages(
        time: float, U: Any, P: Any, v: Any, means: Any, T: Any, own: Floats, _: Any
    ) -> Any:
        return tuple(map(np.ascontiguousarray, averager(time, Fields(U, P, v, means), own)))

    return _bind(SimpleNamespace(averages=averages), *variant)


class VectorField:
    """The velocity of any state of a problem, at any values of its parameters.

    Args:
        layout: If it differs from that of the problem's typical start.
        size: An N, for the cruder flow that shows how far runs of that size may differ.

    Attributes:
        names, parameters: The parameters' dotted names, and their values at the start.
        readout, squares: The student's first output weights, and its first J_k·J_k/N.
    """

    def __init__(
        self, problem: Problem, method: Method, layout: Layout | None = None, size: float = math.inf
    ) -> None:
        origin, K = problem.typical, problem.student.units
        self.problem, self.method, self.layout = problem, method, layout or problem.layout(origin)
        values = parameter_values(problem, problem.start.first_time)
        self.names, self.parameters = list(values), np.array([*values.values()], float)
        self.readout = origin.v if problem.origin else problem.student.readout
        self.is_trained = problem.rule.parts().output_step is not None
        self.squares = origin.gram.sum(axis=0).diagonal()[-K:].copy()
        eigenvalues, fractions, _ = self.layout.blocks
        # With few effective dimensions, the noise scatters by a share that is about their inverse.
        scatter = fractions @ eigenvalues**2 / (size * self.layout.blocks.mean**2)
        noise_shares, is_plain = fractions * eigenvalues * (1 + 2 * scatter), self.layout.is_plain
        structure = None if is_plain else Structure.of(self.layout, 1 / size)
        self._variant = variant = is_plain, problem.has_means
        self._fixed = (
            self.layout.T,
            noise_shares,
            self.is_trained,
            structure,
            method.constants,
        )
        kernel = method.kernel
        self._evaluate = (
            _compiled_field(kernel, *variant)
            if kernel
            else _python_field(method.averages, *variant)
        )

    def on_classes(
        self,
        classes: Integers,
        held: Floats,
        squares: Floats,
        is_absorbed: bool = False,
        is_local: bool = False,
    ) -> Callable[[float, Floats, Floats], Floats]:
        """`rhs` for points that have one coordinate for each class of entries.

        Args:
            held: A state that supplies the entries whose class is `HELD`.
            squares: The J_k·J_k/N that the sphere keeps.
            is_absorbed: Whether the log scales take up the units' growth.
            is_local: Whether each batch is a point and its close neighbours, as for a Jacobian.
        """
        growth = SPHERE if self.problem.spherical else ABSORBED if is_absorbed else FREE
        shares = 1 / np.bincount(classes - HELD)[classes - HELD]
        evaluate, fixed = self._evaluate, (classes, shares, held, squares, growth, *self._fixed)
        if is_local:

            def evaluate(*arguments: Any) -> Floats:
                return _python_field(Linearised(self.method, self.layout.space), *self._variant)(
                    *arguments
                )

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

    @property
    def gains_from_local(self) -> bool:
        """Whether a Jacobian is quicker with `is_local`."""
        return self.layout.B > _FEW_BLOCKS and not self.method.kernel

    @cached_property
    def error_unit(self) -> float:
        """The natural size of an error, which is that of a silent student."""
        space, problem = self.problem.space, self.problem
        if problem.student.is_scale_free or problem.labeller.is_hard:
            return problem.error_scale
        silent = space.generic(np.zeros(space.K), 0.0, 0.0).stacked()
        return error_of_fields(problem, silent)[0] or problem.error_scale

    def errors(self, states: Floats) -> Floats:
        """The error at each state."""
        layout = self.layout
        state = layout.views(states).scaled(np.exp(np.minimum(layout.logs(states), 2 * SATURATED)))
        return error_of_fields(self.problem, layout.fields(state), self.method.scrambling)

    def variables(self, states: Floats, classes: Integers | None = None) -> dict[str, Floats]:
        """Those of a result, but for the error. Entries of one class are exactly equal."""
        layout, (U, P, v, biases) = self.layout, self.layout.views(states)
        overlaps = layout.join(
            *layout.overlaps(State(U, layout.possible(P), v, biases)), v, biases, 0 * v
        )
        if classes is not None:
            overlaps = overlaps[..., np.unique(classes, return_index=True)[1][classes]]
        mixed, students, v, biases = layout.views(overlaps)
        own = biases if layout.offsets is None else layout.offsets
        return from_gram(
            self.problem, layout.blocks.eigenvalues, layout.bordered(mixed, students), v, own
        )

"""The coordinates in which a trajectory is integrated, and the accuracy that each one needs."""

import math
from functools import partial
from typing import Any, Protocol

import numpy as np

from tutelage._committee.averages.error import error_of_overlaps
from tutelage._committee.model.fields import gram_matrix
from tutelage._committee.model.layout import State, split
from tutelage._committee.model.starts import Origin
from tutelage._committee.theory.clock import Clock
from tutelage._committee.theory.field import HELD, VectorField, expand
from tutelage._committee.theory.symmetry import state_classes, unseen_vectors
from tutelage._dynamics.integration import Divergence, Equation, Obstacle
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import compiled
from tutelage._numerics.vectors import dot

SMALLEST_NORM = 1e-60
LEARNT = 1e-12  # Below this share of the teacher's own size, the error is mostly rounding.
_WIPED_OUT = 1e-7  # Weights that decay has brought below this have no effect beyond rounding.
_ASYMMETRY = 1e-3  # the relative error allowed in the difference between two units
_FINEST_TOLERANCE = 3e-14  # LSODA refuses a finer one.
_FIRST_OVERLAP = 100.0  # A small overlap with the teacher has a scale of this times its size.
_OUTPUT_SCALE = 1e-2  # of the teacher's output weights


class Chart(Protocol):
    """Coordinates for some of the states. Arrays of points have a row for each."""

    equation: Equation

    def states(self, points: Floats) -> Floats:
        """The states at some points."""

    def errors(self, points: Floats) -> Floats:
        """The errors there."""


def start_of(field: VectorField, origin: Origin) -> tuple[Floats, Integers]:
    """The state at an origin, with its symmetry exact to the last digit, and its classes."""
    layout = field.layout
    classes = state_classes(field.problem, layout, origin.symmetry, origin.v, origin.biases)
    first = np.unique(classes, return_index=True)[1]
    return layout.from_gram(origin.gram, origin.v, origin.biases)[first][classes], classes


@compiled
def _scales(
    vector: Floats,
    T: Floats,
    eigenvalues: Floats,
    fields: tuple[Floats, Floats, Floats],
    finest_angle: float,
    floors: Floats,
    reach: Floats,
    of_v: float,
) -> Floats:
    """Each entry's scale, or NaN for the ℓ of a unit that has collapsed.

    They follow each unit's distance from the teacher's span, since small errors consist of that.
    `reach` keeps each unit's largest overlap so far: a tiny one decides when learning sets in.
    `fields` has their P, the fixed vectors' lengths, and each eigenspace's usual share of P.
    """
    K, (B, F, _), scales, (P, lengths, shares) = len(floors), T.shape, np.empty(len(vector)), fields
    U, (of_U, of_P, of_outputs, of_biases, of_logs) = split(vector, T, K)[0], split(scales, T, K)
    across = np.empty(K)
    for k in range(K):
        along = 0.0
        for a in range(B):
            for f in range(F):
                along += eigenvalues[a] * U[a, k, f] * dot(T[a, f], U[a, k])
        square, reach[k] = along + abs(P[k, k]), max(reach[k], math.sqrt(abs(along)))
        least = finest_angle**2 * max(square, floors[k])
        across[k] = math.sqrt(max(abs(P[k, k]), least) + SMALLEST_NORM**2)
        for a in range(B):
            for f in range(F):
                of_U[a, k, f] = min(across[k], _FIRST_OVERLAP * reach[k]) / lengths[f]
            for j in range(k + 1):
                of_P[a, k, j] = of_P[a, j, k] = shares[a] * across[k] * across[j]
        of_outputs[k], of_logs[k] = of_v, np.nan if 0 < square < SMALLEST_NORM**2 else 1.0
        if len(of_biases):
            of_biases[k] = across[k]
    return scales


class SymmetricChart:
    """One coordinate for all entries that the start's symmetry makes equal, and none for those
    that cannot change. So rounding cannot break a symmetry, and a symmetric problem is smaller.

    Args:
        parameters: Their values at the start. The problem's schedules replace theirs.
        classes: Those of `state_classes`, if they are known.
        is_absorbed: Whether the log scales take up the units' growth, and speed up the clock.
        tolerance, patience: For the integrator, if they differ from those of `solve`.

    Attributes:
        start: The first point.
        entries: For each coordinate, the first entry of the state that it stands for.
        is_spread: Which coordinates belong to P.
    """

    def __init__(
        self,
        field: VectorField,
        state: Floats,
        parameters: Floats,
        clock: Clock,
        classes: Integers | None = None,
        is_absorbed: bool = False,
        tolerance: float = 0.0,
        patience: int = Equation.patience,
    ) -> None:
        problem, layout = field.problem, field.layout
        self.field, self.clock, self.parameters = field, clock, np.array([parameters])
        first, logs = layout.views(state), layout.logs(state)
        U, P, v, biases = first
        if classes is None:
            classes = state_classes(problem, layout, layout.bordered(U, P), v, biases, logs)
        self.squares = layout.squares(first)
        if is_absorbed:
            sizes = np.sqrt(self.squares + np.exp(-2 * logs))
            state = layout.join(*first.scaled(1 / sizes), logs + np.log(sizes))
        is_free = np.ones(len(state), bool)
        layout.views(is_free).U[..., unseen_vectors(problem, layout, U)] = False
        layout.views(is_free).v[:], layout.logs(is_free)[:] = field.is_trained, is_absorbed
        _, entries, places = np.unique(classes[is_free], return_index=True, return_inverse=True)
        self.classes, self.entries = np.full(len(state), HELD), np.flatnonzero(is_free)[entries]
        self.classes[is_free], self.held, self.start = places, state, state[self.entries]
        is_spread = np.zeros(len(state), bool)
        layout.views(is_spread).P[:] = True
        self.is_spread = is_spread[self.entries]
        self.rhs = field.on_classes(self.classes, state, self.squares, is_absorbed)
        nearby = None
        if field.gains_from_local:
            local = field.on_classes(self.classes, state, self.squares, is_absorbed, is_local=True)
            nearby = partial(self._velocities, rhs=local)
        self._schedules = [
            (field.names.index(f"rule.{name}"), schedule)
            for name, schedule in problem.rule.schedules().items()
        ]

        # A sign's output depends on a unit's direction however small the unit is, and so does a
        # ReLU's step. Any other unit that dies needs no more accuracy than it started with.
        least = min([1.0, *filter(None, problem.squared_norms)])
        least = least if problem.student.is_smooth_at_zero else 0.0
        self._floors = least + (0 if is_absorbed else field.method.step_square) * v**2
        self._reach = np.where(U.any(axis=(0, 2)) & (not is_absorbed), SMALLEST_NORM, np.inf)
        self._output_scale = _OUTPUT_SCALE * np.abs(problem.labeller.readout).max() + SMALLEST_NORM
        self.tolerance = max(tolerance, field.method.tolerance)
        self._asymmetry = _least_difference(layout.views(state))
        self.equation = Equation(
            self._velocities,
            self._scales,
            self._step_tolerance,
            self._is_final,
            clock.breaks,
            patience,
            nearby,
        )

    def states(self, points: Floats) -> Floats:
        return np.where(self.classes == HELD, self.held, points[:, self.classes])

    def errors(self, points: Floats) -> Floats:
        return self.field.errors(self.states(points))

    def rough_error(self, point: Floats) -> float:
        """The error at one finite point, quickly, but only to the rounding of the overlaps."""
        layout = self.field.layout
        U, P, v, means = layout.fields(layout.views(expand(point, self.classes, self.held)[None]))
        return error_of_overlaps(
            self.field.problem, gram_matrix(U[0], P[0], layout.space.T)[None], v, means
        )[0]

    def parameters_at(self, time: float) -> Floats:
        """The one row of parameters, which lasts until the next call."""
        for place, schedule in self._schedules:
            self.parameters[0, place] = schedule(time)
        return self.parameters

    def _velocities(self, time: float, points: Floats, rhs: Any = None) -> Floats:
        parameters = self.parameters_at(time) if self._schedules else self.parameters
        rates = (rhs or self.rhs)(time, points, parameters)
        if rates[0, 0] != rates[0, 0]:
            raise Divergence
        return rates

    def _scales(self, point: Floats) -> Floats:
        field, vector = self.field, expand(point, self.classes, self.held)
        accuracy = field.method.finest_angle, self._floors, self._reach, self._output_scale
        layout = field.layout
        fields = layout.across(vector), layout.lengths, layout.shares
        scales = _scales(vector, layout.T, layout.blocks.eigenvalues, fields, *accuracy)
        if field.problem.student.is_scale_free and math.isnan(scales.sum()):
            raise Obstacle(
                f"Q has collapsed below {SMALLEST_NORM**2:g}, "
                "since the rule or the decay keeps shrinking the weights. Solve for a shorter time."
            )
        return scales[self.entries]

    def _step_tolerance(self, point: Floats) -> float:
        """Units that start almost alike leave a plateau when their difference has grown. That time
        is right only if the steps resolve the difference, however small it is beside the overlaps.
        """
        if _ASYMMETRY * self._asymmetry >= self.tolerance:
            return self.tolerance
        now = _least_difference(self.field.layout.views(self.states(point[None])[0]))
        wanted = _ASYMMETRY * max(self._asymmetry, now)
        return min(self.tolerance, max(wanted, _FINEST_TOLERANCE))

    def _is_final(self, time: float, point: Floats) -> bool:
        """Whether the student has learnt perfectly, or decay has wiped out both of its layers."""
        problem = self.field.problem
        if time < self.clock.constant_from or problem.student.is_scale_free:
            return False
        if problem.rule.weight_decay and not problem.spherical:
            U, P, v, _ = self.field.layout.views(self.states(point[None])[0])
            return bool(max(np.abs(U).max(), np.abs(P).max() ** 0.5, np.abs(v).max()) < _WIPED_OUT)
        return (
            not problem.labeller.noise
            and self.errors(point[None])[0] < LEARNT * self.field.error_unit
        )


def _least_difference(state: State) -> float:
    """How far the two most alike student units are from symmetry, unless they have it exactly."""
    U, v, biases = np.hstack([*state.U]), state.v, state.biases.reshape(len(state.v), -1)
    norms = np.sqrt((U * U).sum(axis=1) + np.abs(state.P.sum(axis=0).diagonal())) + SMALLEST_NORM
    traits = np.column_stack(
        [U / norms[:, None], np.log(norms), v / (np.abs(v).max() or 1), biases]
    )
    differences = np.array([np.abs(traits - own).max(axis=1) for own in traits])
    return differences[differences > 0].min(initial=1.0)

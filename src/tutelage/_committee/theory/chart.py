"""The coordinates in which a trajectory is integrated, and the accuracy that each one needs."""

import math
from typing import Protocol

import numpy as np

from tutelage._committee.averages.error import error_of_overlaps
from tutelage._committee.model.layout import State, gram_matrix, split
from tutelage._committee.model.starts import Origin
from tutelage._committee.theory.clock import Clock
from tutelage._committee.theory.field import HELD, VectorField, expand
from tutelage._committee.theory.symmetry import state_classes, unseen_teachers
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
    classes = state_classes(field.problem, origin.Q, origin.R, origin.v)
    first = np.unique(classes, return_index=True)[1]
    return field.layout.from_overlaps(origin.Q, origin.R, origin.v)[first][classes], classes


@compiled
def _scales(
    vector: Floats, T: Floats, finest_angle: float, floors: Floats, reach: Floats, of_v: float
) -> Floats:
    """Each entry's scale, or NaN for the ℓ of a unit that has collapsed.

    They follow each unit's distance from the teacher's span, since small errors consist of that.
    `reach` keeps each unit's largest overlap so far: a tiny one decides when learning sets in.
    """
    K, M, scales = len(floors), len(T), np.empty(len(vector))
    (U, P, _, _), (of_U, of_P, of_outputs, of_logs) = split(vector, K, M), split(scales, K, M)
    for k in range(K):
        along = 0.0
        for m in range(M):
            along += U[k, m] * dot(T[m], U[k])
        square, reach[k] = along + abs(P[k, k]), max(reach[k], math.sqrt(abs(along)))
        of_P[k, k] = max(abs(P[k, k]), finest_angle**2 * max(square, floors[k])) + SMALLEST_NORM**2
        for m in range(M):
            of_U[k, m] = min(math.sqrt(of_P[k, k]), _FIRST_OVERLAP * reach[k]) / math.sqrt(T[m, m])
        for j in range(k):
            of_P[k, j] = of_P[j, k] = math.sqrt(of_P[k, k] * of_P[j, j])
        of_outputs[k], of_logs[k] = of_v, np.nan if 0 < square < SMALLEST_NORM**2 else 1.0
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
        (U, P, v), logs = layout.views(state), layout.logs(state)
        if classes is None:
            classes = state_classes(problem, P, U, v, logs)
        self.squares = layout.squares(State(U, P, v))
        if is_absorbed:
            sizes = np.sqrt(self.squares + np.exp(-2 * logs))
            state = layout.join(*State(U, P, v).sized(1 / sizes), logs + np.log(sizes))
        is_free = np.ones(len(state), bool)
        layout.views(is_free).U[:, unseen_teachers(problem, U)] = False
        layout.views(is_free).v[:], layout.logs(is_free)[:] = field.is_trained, is_absorbed
        _, first, places = np.unique(classes[is_free], return_index=True, return_inverse=True)
        self.classes, self.entries = np.full(len(state), HELD), np.flatnonzero(is_free)[first]
        self.classes[is_free], self.held, self.start = places, state, state[self.entries]
        is_spread = np.zeros(len(state), bool)
        layout.views(is_spread).P[:] = True
        self.is_spread = is_spread[self.entries]
        self.rhs = field.on_classes(self.classes, state, self.squares, is_absorbed)
        self._schedules = [
            (field.names.index(f"rule.{name}"), schedule)
            for name, schedule in problem.rule.schedules().items()
        ]

        # A sign's output depends on a unit's direction however small the unit is, and so does a
        # ReLU's step. Any other unit that dies needs no more accuracy than it started with.
        least = min([1.0, *filter(None, problem.squared_norms)])
        least = least if problem.student.is_smooth_at_zero else 0.0
        self._floors = least + (0 if is_absorbed else field.method.step_square) * v**2
        self._reach = np.where(U.any(axis=1) & (not is_absorbed), SMALLEST_NORM, np.inf)
        self._output_scale = _OUTPUT_SCALE * np.abs(problem.teacher.readout).max() + SMALLEST_NORM
        self.tolerance = max(tolerance, field.method.tolerance)
        self._asymmetry = _least_difference(layout.views(state))
        self.equation = Equation(
            self._velocities,
            self._scales,
            self._step_tolerance,
            self._is_final,
            clock.breaks,
            patience,
        )

    def states(self, points: Floats) -> Floats:
        return np.where(self.classes == HELD, self.held, points[:, self.classes])

    def errors(self, points: Floats) -> Floats:
        return self.field.errors(self.states(points))

    def rough_error(self, point: Floats) -> float:
        """The error at one finite point, quickly, but only to the rounding of the overlaps."""
        layout = self.field.layout
        U, P, v = layout.views(expand(point, self.classes, self.held))
        return error_of_overlaps(self.field.problem, gram_matrix(U, P, layout.T)[None], v[None])[0]

    def parameters_at(self, time: float) -> Floats:
        """The one row of parameters, which lasts until the next call."""
        for place, schedule in self._schedules:
            self.parameters[0, place] = schedule(time)
        return self.parameters

    def _velocities(self, time: float, points: Floats) -> Floats:
        parameters = self.parameters_at(time) if self._schedules else self.parameters
        rates = self.rhs(time, points, parameters)
        if rates[0, 0] != rates[0, 0]:
            raise Divergence
        return rates

    def _scales(self, point: Floats) -> Floats:
        field, vector = self.field, expand(point, self.classes, self.held)
        accuracy = field.method.finest_angle, self._floors, self._reach, self._output_scale
        scales = _scales(vector, field.layout.T, *accuracy)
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
            U, P, v = self.field.layout.views(self.states(point[None])[0])
            return bool(max(np.abs(U).max(), np.abs(P).max() ** 0.5, np.abs(v).max()) < _WIPED_OUT)
        return (
            not problem.teacher.noise
            and self.errors(point[None])[0] < LEARNT * self.field.error_unit
        )


def _least_difference(state: State) -> float:
    """How far the two most alike student units are from symmetry, unless they have it exactly."""
    U, P, v = state
    norms = np.sqrt((U * U).sum(axis=1) + np.abs(P.diagonal())) + SMALLEST_NORM
    traits = np.column_stack([U / norms[:, None], np.log(norms), v / (np.abs(v).max() or 1)])
    differences = np.array([np.abs(traits - own).max(axis=1) for own in traits])
    return differences[differences > 0].min(initial=1.0)

"""The flow of any committee, as the analysis sees it."""

import copy
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from tutelage._committee.averages.choice import method_of
from tutelage._committee.averages.method import Method
from tutelage._committee.model.layout import Layout
from tutelage._committee.problem import Problem
from tutelage._committee.theory import searches
from tutelage._committee.theory.chart import SMALLEST_NORM, SymmetricChart, start_of
from tutelage._committee.theory.clock import STEADY, clock_of
from tutelage._committee.theory.field import SATURATED, VectorField
from tutelage._committee.theory.growth import Growth
from tutelage._committee.theory.regions import CommitteeRegion, Key
from tutelage._committee.theory.trajectory import LostDip, Visit, trajectory
from tutelage._core.errors import InputError
from tutelage._core.table import Variables
from tutelage._dynamics.accuracy import efforts
from tutelage._dynamics.ends import approach
from tutelage._dynamics.flow import Flow, Plane
from tutelage._dynamics.integration import Divergence, Obstacle
from tutelage._numerics.arrays import Floats, Integers

MOST_SEARCHED_UNITS = 16
TOLERANCE = 1e-9  # of a step. An end needs less than a curve.
CRUDE_TOLERANCE = 3e-8  # for the replica of an exact flow
# `Flow.resolution`, relative to the error's natural size. The error of a jumping output grows with
# the angle, and any other with its square. Nothing holds freely growing weights at a tiny
# angle, so they need not be followed as far.
_SMOOTH_RESOLUTION, _ANGLE_RESOLUTION, _FREE_ANGLE_RESOLUTION = 1e-10, 1e-7, 1e-5
_PATIENCE = 2  # stalls. Just past a loss of stability, rounding stalls a state that is at rest.
_EXPLODED = 1e6  # the growth of an error that defeats the integrator long before it overflows
_PUSH = 1e-6  # in P, off a perfect state that is unstable
# Below these, a real unit's direction and an overlap's sign are the integrator's error.
_ZERO_NORM, _ZERO_COSINE = 1e-8, 1e-7
_LARGEST_LOG = 100.0  # of a norm that is reported, so that its square does not overflow
_NEW_STATE = 1e-2  # the change of signature after which a visited state is a new guess


class CommitteeFlow(Flow):
    """The flow of one problem. Its clock counts from the start's time."""

    goal_is_zero, horizon, finest_angle = True, 1e15, 0.1

    def __init__(
        self, problem: Problem, method: Method, effort: int = 1, tolerance: float = TOLERANCE
    ) -> None:
        self.problem, self.field, self.layout = (
            problem,
            VectorField(problem, method),
            problem.layout,
        )
        self.method, self.effort, self.tolerance = method.name, effort, tolerance
        self.parameters, self.has_start = self.field.parameters[None], problem.origin is not None
        self.first_time = problem.start.first_time
        self.clock = clock_of(problem, self.first_time + self.horizon)
        self.constant_from = self.clock.constant_from - self.first_time
        self.growth = Growth(self.field, self.parameters[0], self.clock.is_constant)
        # Noise or decay keeps real outputs off the teacher's, unless the rule can slow down.
        is_disturbed = problem.teacher.noise or (
            problem.rule.weight_decay and not problem.spherical
        )
        can_anneal = not self.clock.is_constant or problem.rule.parts().overlaps
        self.can_reach_zero = bool(problem.student.is_scale_free or can_anneal or not is_disturbed)

    @cached_property
    def resolution(self) -> float:  # type: ignore[override]
        if not self.problem.student.is_scale_free:
            return _SMOOTH_RESOLUTION * self.field.error_unit
        own = _FREE_ANGLE_RESOLUTION if self.growth.is_unbounded else _ANGLE_RESOLUTION
        return own * self.field.error_unit

    def _with_method(self, method: Method, tolerance: float) -> Self:
        other = copy.copy(self)
        other.field, other.tolerance = VectorField(self.problem, method), tolerance
        return other

    def replicas(self) -> list[Flow]:
        methods = self.field.method.replicas or [self.field.method]
        return [self._with_method(method, CRUDE_TOLERANCE) for method in methods]

    def refined(self) -> Flow | None:
        if self.is_exact or not (later := [own for own in efforts(1) if own > self.effort]):
            return None
        other = self._with_method(method_of(self.problem, later[0]), self.tolerance)
        other.effort = later[0]
        return other

    def with_value(self, name: str, value: float) -> Flow | None:
        names, parameters = self.field.names, self.parameters.copy()
        if name not in names or name == "rule.episode_length" or self.clock is not STEADY:
            return None
        if not (value and parameters[0, names.index(name)]):
            return None  # A value of 0 switches a feature off, and so may change the method.
        parameters[0, names.index(name)] = value
        other = copy.copy(self)
        other.parameters, other.growth = (
            parameters,
            Growth(self.field, parameters[0], self.clock.is_constant),
        )
        return other

    def start(self) -> Floats:
        if (origin := self.problem.origin) is None:
            raise InputError(
                "Where this start leads differs from run to run; give the problem a start such as "
                "tl.Overlaps(Q=1, R=0.01), with R about 1/√N, or continue a single run."
            )
        return start_of(self.field, origin)[0][None]

    def trajectory(self, start: Floats, times: Floats, backward: bool = False) -> Iterator[Visit]:
        first, origin, is_absorbed = self.first_time, self.problem.origin, self.growth.is_unbounded
        settings = is_absorbed, self.tolerance, _PATIENCE
        chart = SymmetricChart(self.field, start, self.parameters[0], self.clock, None, *settings)
        if backward:
            yield from _backward(chart, times)
            return
        times, mean_square = first + times, origin.mean_square if origin else None
        done = 0
        try:
            for visit in trajectory(chart, first, np.unique(times), mean_square, is_precise=False):
                while done < len(times) and times[done] == visit.time:
                    done += 1
                    yield visit
        except LostDip:
            if not self.clock.is_constant:
                raise
            # When the error returns is unknown, but where it goes then does not depend on that.
            pushed = start.copy()
            self.layout.views(pushed).P[:] += _PUSH * np.eye(self.layout.K)
            chart = SymmetricChart(
                self.field, pushed, self.parameters[0], self.clock, None, *settings
            )
            yield from Visit(first, chart, chart.start).onward(times[done:])
        except Obstacle as obstacle:
            raise self._explained(obstacle, chart) from None

    def _explained(self, obstacle: Obstacle, chart: SymmetricChart) -> Obstacle:
        """A `Divergence` if the error explodes for good, or else another obstacle."""
        if obstacle.state.shape == chart.start.shape and not isinstance(obstacle, Divergence):
            first, last = chart.errors(np.array([chart.start, obstacle.state]))
            if not last > _EXPLODED * max(first, self.field.error_unit):
                return obstacle
        if self.clock.is_constant:
            return Divergence()
        # If the steps are going to shrink, the student might yet return from beyond overflow.
        state, averages = self.layout.views(chart.held), self.field.method.averages
        later = [obstacle.time, *self.clock.breaks[self.clock.breaks > obstacle.time]]
        now, *others = (averages(t, state, chart.parameters_at(t)[0]).noise.trace() for t in later)
        return Divergence() if min(others, default=now) >= now else Obstacle(str(obstacle))

    def errors(self, states: Floats, cells: Integers) -> Floats:
        return self.field.errors(states)

    def _shape(self, states: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Each unit's ln √Q_kk, its cosines with the teacher's units and the student's, and v."""
        state, logs, T = self.layout.views(states), self.layout.logs(states), self.layout.T
        norms = np.sqrt(np.maximum(self.layout.squares(state), 0)) + 1e-300
        least = SMALLEST_NORM if self.problem.student.is_scale_free else _ZERO_NORM
        Q, R = self.layout.overlaps(state.sized(np.where(norms > least, 1 / norms, 0)))
        return logs + np.log(norms), R / np.sqrt(T.diagonal()), Q, state.v

    @property
    def coordinates(self) -> np.ndarray:
        students, teachers = range(1, self.layout.K + 1), range(1, self.layout.M + 1)
        names = [f"norm_{k}" for k in students]
        names += [f"rho_{k}_{m}" for k in students for m in teachers]
        names += [f"cosine_{k}_{j}" for k in students for j in students if k < j]
        return np.array(names + [f"v_{k}" for k in students if self.field.is_trained])

    def describe(self, states: Floats) -> tuple[Variables, dict[str, np.ndarray]]:
        (logs, along, among, v), K, M = self._shape(states), self.layout.K, self.layout.M
        norms = np.where(logs > 2 * SATURATED, np.inf, np.exp(np.minimum(logs, _LARGEST_LOG)))[
            :, :, None
        ]
        pairs, trained = np.triu_indices(K, 1), range(K * self.field.is_trained)
        columns = [norms[:, :, 0], along.reshape(-1, K * M), among[:, *pairs], v[:, trained]]

        def overlaps(cosines: Floats, sizes: Floats) -> Floats:
            return cosines * np.where(np.isinf(sizes) & (np.abs(cosines) < _ZERO_COSINE), 0, sizes)

        lengths = np.sqrt(self.layout.T.diagonal())
        variables: Variables = {
            "state": (("coordinate",), np.hstack(columns)),
            "Q": (("unit", "other_unit"), overlaps(among, norms * norms.swapaxes(1, 2))),
            "R": (("unit", "teacher_unit"), overlaps(along, norms * lengths)),
            "output_weights": (("unit",), v),
        }
        units = {"unit": np.arange(K), "other_unit": np.arange(K), "teacher_unit": np.arange(M)}
        return variables, {"coordinate": self.coordinates, **units}

    def signature(self, states: Floats) -> Floats:
        logs, along, among, v = self._shape(states)
        sizes = np.logaddexp(np.minimum(logs, 2 * SATURATED), -4) / 3
        parts = sizes, along, along.sum(axis=1), along.sum(axis=2), among, v
        return np.hstack([np.sort(part.reshape(len(states), part[:1].size)) for part in parts])

    def region(self, key: Hashable) -> CommitteeRegion:
        assert isinstance(key, Key)
        return CommitteeRegion(self.field, self.parameters, self.growth, key, self.finest_angle)

    def _require_constant(self) -> None:
        if not self.clock.is_constant:
            raise InputError(
                f"The rule {self.problem.rule.name} depends on the time, so it has no fixed "
                "points; analyse it at a constant rate, or use fate, threshold or solve."
            )

    def searches(self, effort: int) -> Iterator[tuple[Hashable, Floats]]:
        self._require_constant()
        if self.layout.K + self.layout.M > MOST_SEARCHED_UNITS:
            raise InputError(
                f"Fixed points are sought for up to {MOST_SEARCHED_UNITS} units in all; for more, "
                "tl.fate gives the one that a start leads to."
            )
        yield from searches.random_guesses(self.field, self.growth, self.region, effort)
        if self.has_start:  # so that no plateau and no end of the start is missed
            yield from searches.visited_guesses(self.growth, self.region, self._visited())

    def _visited(self) -> Floats:
        start = self.start()
        if self.is_compiled:
            path = self.trajectories(start, np.zeros(1, int), np.geomspace(1, 1e12, 25))[0]
        else:
            path = approach(self, start[0]).states[::-2][::-1]
        path = path[np.isfinite(path).all(axis=1)]
        moves = np.abs(np.diff(self.signature(path), axis=0, prepend=np.inf)).max(axis=1)
        return path[moves > _NEW_STATE]

    def plane(self) -> Plane | None:
        self._require_constant()
        layout = self.layout
        if layout.K * layout.M > 1 or self.field.is_trained or self.problem.spherical:
            return None
        length = np.sqrt(layout.T[0, 0])

        def to_region(points: Floats) -> Floats:
            angles, norms = np.pi * points[:, :1], points[:, 1:]
            v = np.full(norms.shape, self.field.readout[0])
            return layout.join(norms * np.cos(angles) / length, (norms * np.sin(angles)) ** 2, v)

        def from_states(states: Floats) -> Floats:
            along, across, logs = polar_parts(layout, states)
            norms = np.hypot(along, across) * np.exp(np.minimum(logs, _LARGEST_LOG))
            return np.column_stack([np.arctan2(across, along) / np.pi, norms])

        region = self.region(Key((False,)))
        return Plane(("angle", "norm"), ((0, 1), None), region, to_region, from_states)


def polar_parts(layout: Layout, states: Floats) -> tuple[Floats, Floats, Floats]:
    """One unit's lengths along one teacher unit and across it, and its log scale."""
    U, P, _ = layout.views(states)
    along, across = U[:, 0, 0] * np.sqrt(layout.T[0, 0]), np.sqrt(np.maximum(P[:, 0, 0], 0))
    return along, across, layout.logs(states)[:, 0]


def _backward(chart: SymmetricChart, times: Floats) -> Iterator[Visit]:
    """The visits back in time, until they reach overlaps that no weights have."""
    forward = chart.equation.velocities
    chart.equation = replace(chart.equation, velocities=lambda time, points: -forward(time, points))
    for visit in Visit(0.0, chart, chart.start).onward(times):
        yield visit
        if chart.field.layout.views(visit.state()).P.diagonal().min() < 0:
            raise Obstacle("the overlaps are no longer possible.")

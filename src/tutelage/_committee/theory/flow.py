"""The flow of any committee, as the analysis sees it."""

import copy
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from tutelage._committee.averages.choice import method_of
from tutelage._committee.averages.method import Method
from tutelage._committee.model.inputs import FEW
from tutelage._committee.model.layout import Layout
from tutelage._committee.problem import Problem
from tutelage._committee.theory import searches
from tutelage._committee.theory.chart import SymmetricChart, start_of
from tutelage._committee.theory.clock import STEADY, clock_of
from tutelage._committee.theory.field import VectorField
from tutelage._committee.theory.growth import Growth
from tutelage._committee.theory.regions import CommitteeRegion, Key
from tutelage._committee.theory.shapes import LARGEST_LOG, Shapes, coordinate_names
from tutelage._committee.theory.trajectory import LostDip, Visit, trajectory
from tutelage._core.errors import InputError
from tutelage._core.table import Variables
from tutelage._dynamics.accuracy import efforts
from tutelage._dynamics.ends import approach
from tutelage._dynamics.flow import Flow, Plane
from tutelage._dynamics.integration import Divergence, Obstacle
from tutelage._numerics.arrays import Floats, Integers

MOST_SEARCHED_UNITS, MOST_SEARCHED_EIGENSPACES = 16, 8
TOLERANCE = 1e-9  # of a step. An end needs less than a curve.
CRUDE_TOLERANCE = 3e-8  # for the replica of an exact flow
# `Flow.resolution`, relative to the error's natural size. The error of a jumping output grows with
# the angle, and any other with its square. Nothing holds freely growing weights at a tiny
# angle, so they need not be followed as far.
_SMOOTH_RESOLUTION, _ANGLE_RESOLUTION, _FREE_ANGLE_RESOLUTION = 1e-10, 1e-7, 1e-5
_PATIENCE = 2  # stalls. Just past a loss of stability, rounding stalls a state that is at rest.
_EXPLODED = 1e6  # the growth of an error that defeats the integrator long before it overflows
_PUSH = 1e-6  # in P, off a perfect state that is unstable
_NEW_STATE = 1e-2  # the change of signature after which a visited state is a new guess


class CommitteeFlow(Flow):
    """The flow of one problem. Its clock counts from the start's time."""

    goal_is_zero, horizon, finest_angle = True, 1e15, 0.1

    def __init__(
        self, problem: Problem, method: Method, effort: int = 1, tolerance: float = TOLERANCE
    ) -> None:
        if (count := len(problem.setting.inputs.blocks.fractions)) > FEW:
            raise InputError(
                f"The analysis takes up to {FEW} eigenspaces, and these inputs have "
                f"{count}; merge some, or use solve."
            )
        self.problem, self.field = problem, VectorField(problem, method)
        self.layout = self.field.layout
        self.method, self.effort, self.tolerance = method.name, effort, tolerance
        self.parameters, self.has_start = self.field.parameters[None], problem.origin is not None
        self.first_time = problem.start.first_time
        self.clock = clock_of(problem, self.first_time + self.horizon)
        self.constant_from = self.clock.constant_from - self.first_time
        self.growth = Growth(self.field, self.parameters[0], self.clock.is_constant)
        # Noise or decay keeps real outputs off the teacher's, unless the rule can slow down.
        is_disturbed = problem.labeller.noise or (
            problem.rule.weight_decay and not problem.spherical
        )
        can_anneal = not self.clock.is_constant or problem.rule.parts().overlaps
        self.can_reach_zero = bool(problem.student.is_scale_free or can_anneal or not is_disturbed)
        self.can_reach_zero &= problem.teacher is not None  # Gaussian clusters overlap.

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
        other.parameters = parameters
        other.growth = Growth(self.field, parameters[0], self.clock.is_constant)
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
            self.layout.views(pushed).P[:] += (
                _PUSH * self.layout.shares[:, None, None] * np.eye(self.layout.K)
            )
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
        stack = self.layout.fields(self.layout.views(chart.held[None]))
        averages = self.field.method.averages
        state = stack.first()
        later = [obstacle.time, *self.clock.breaks[self.clock.breaks > obstacle.time]]
        now, *others = (averages(t, state, chart.parameters_at(t)[0]).noise.trace() for t in later)
        return Divergence() if min(others, default=now) >= now else Obstacle(str(obstacle))

    def errors(self, states: Floats, cells: Integers) -> Floats:
        return self.field.errors(states)

    @property
    def coordinates(self) -> np.ndarray:
        return coordinate_names(self.field)

    def describe(self, states: Floats) -> tuple[Variables, dict[str, np.ndarray]]:
        return Shapes(self.field, states).described()

    def signature(self, states: Floats) -> Floats:
        return Shapes(self.field, states).signature()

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
        if (
            self.layout.K + self.layout.F > MOST_SEARCHED_UNITS
            or self.layout.B > MOST_SEARCHED_EIGENSPACES
        ):
            raise InputError(
                f"Fixed points are sought for up to {MOST_SEARCHED_UNITS} units and axes in all, "
                f"and {MOST_SEARCHED_EIGENSPACES} eigenspaces; for more, tl.fate gives the one "
                "that a start leads to."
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
        if (
            layout.K * layout.F > 1
            or not layout.is_plain
            or self.field.is_trained
            or self.problem.spherical
        ):
            return None
        length = layout.lengths[0]

        def to_region(points: Floats) -> Floats:
            angles, norms = np.pi * points[:, :1], points[:, 1:]
            v = np.full(norms.shape, self.field.readout[0])
            parts = norms * np.cos(angles) / length, (norms * np.sin(angles)) ** 2
            return layout.join(*(own[:, None, None] for own in parts), v, 0)

        def from_states(states: Floats) -> Floats:
            along, across, logs = polar_parts(layout, states)
            norms = np.hypot(along, across) * np.exp(np.minimum(logs, LARGEST_LOG))
            return np.column_stack([np.arctan2(across, along) / np.pi, norms])

        region = self.region(Key((False,)))
        return Plane(("angle", "norm"), ((0, 1), None), region, to_region, from_states)


def polar_parts(layout: Layout, states: Floats) -> tuple[Floats, Floats, Floats]:
    """One unit's lengths along one teacher unit and across it, and its log scale."""
    U, P, *_ = layout.views(states)
    along, across = U[:, 0, 0, 0] * layout.lengths[0], np.sqrt(np.maximum(P[:, 0, 0, 0], 0))
    return along, across, layout.logs(states)[:, 0]


def _backward(chart: SymmetricChart, times: Floats) -> Iterator[Visit]:
    """The visits back in time, until they reach overlaps that no weights have."""
    forward = chart.equation.velocities
    chart.equation = replace(
        chart.equation, velocities=lambda time, points: -forward(time, points), nearby=None
    )
    for visit in Visit(0.0, chart, chart.start).onward(times):
        yield visit
        if chart.field.layout.views(visit.state()).P.diagonal(0, 1, 2).min() < 0:
            raise Obstacle("the overlaps are no longer possible.")

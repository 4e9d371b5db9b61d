"""One start's learning curve at the recorded times, with its replicas and whether they agree."""

import itertools
from collections.abc import Callable

import numpy as np

from tutelage._committee.averages.error import require_errors
from tutelage._committee.dataset import shapes
from tutelage._committee.model.starts import Origin
from tutelage._committee.theory.chart import SymmetricChart, start_of
from tutelage._committee.theory.clock import Clock
from tutelage._committee.theory.field import VectorField
from tutelage._committee.theory.trajectory import Visit, first_below, trajectory, with_looks
from tutelage._dynamics.accuracy import RESOLVED, typical, uncertainty
from tutelage._dynamics.integration import Obstacle
from tutelage._numerics.arrays import Floats

_STOP_PRECISION = 100.0  # how far the error may pass `stop_below`, in tolerances of a step
_NEGLIGIBLE = 1e-8  # of the error's natural size. Below it, a replica need not agree in digits.


class Curve:
    """The visits of one vector field, until the last time, an obstacle or the level."""

    def __init__(
        self, field: VectorField, origin: Origin, clock: Clock, tolerance: float = 0.0
    ) -> None:
        state, self.classes = start_of(field, origin)
        self.chart = SymmetricChart(
            field, state, field.parameters, clock, self.classes, tolerance=tolerance
        )
        self.field, self.origin = field, origin
        self.is_replica = bool(tolerance or field.method.scrambling)
        self.visits: dict[float, Visit] = {}
        self.stop: Visit | None = None
        self.obstacle: Obstacle | None = None

    def follow(
        self, times: Floats, level: float | None, until: float, report: Callable[[float], object]
    ) -> None:
        """Go on to the time `until` at least, and from there until the error is below the level."""
        first, before = self.origin.time, None
        times = np.union1d(first, with_looks(times, first, is_close=True)) if level else times
        overshoot = 1 + _STOP_PRECISION * self.field.method.tolerance
        is_precise = bool(level) or not self.is_replica
        try:
            for visit in trajectory(self.chart, first, times, self.origin.mean_square, is_precise):
                if level and not self.stop and visit.error() < level:
                    self.stop = first_below(before, visit, level, overshoot) if before else visit
                self.visits[visit.time] = before = visit
                report(visit.time)
                if self.stop and visit.time >= until:
                    return
        except Obstacle as obstacle:
            self.obstacle = obstacle

    def errors(self, times: Floats) -> Floats:
        """The errors at visited times."""
        visits = [self.visits[time] for time in times.tolist()]
        return self._stacked(visits, "errors") if visits else np.empty(0)

    @staticmethod
    def _stacked(visits: list[Visit], quantity: str) -> Floats:
        groups = itertools.groupby(visits, lambda visit: visit.chart)
        parts = [
            getattr(chart, quantity)(np.array([own.point for own in group]))
            for chart, group in groups
        ]
        return np.concatenate(parts)

    def values(self, visits: list[Visit | None]) -> dict[str, Floats]:
        """The variables of a result. They are NaN where there is no visit."""
        field, known = self.field, [visit for visit in visits if visit]
        own = {"error": (), **shapes(field.problem, field.layout.B)}
        values = {name: np.full((len(visits), *shape), np.nan) for name, shape in own.items()}
        if known:
            states = self._stacked(known, "states")
            errors = self._stacked(known, "errors")
            layout = field.layout
            require_errors(errors)
            if field.problem.spherical:  # The integrator's error need not show in the norms.
                state = layout.views(states)
                states = layout.join(
                    *state.sized(np.sqrt(self.chart.squares / layout.squares(state)))
                )
            is_known = np.array([visit is not None for visit in visits])
            for name, array in {"error": errors, **field.variables(states, self.classes)}.items():
                values[name][is_known] = array
        return values


class Curves:
    """The curve of a method and those of its replicas.

    Attributes:
        times: Those of the requested times that were reached and resolved.
        obstacle: Why they are not all.
        is_resolved: False if more effort may help.
        versions: The variables over `times`, for the method and then for each replica.
        stop: With a level, `stopped_at` and the final variables.
    """

    def __init__(
        self,
        fields: list[VectorField],
        origin: Origin,
        clock: Clock,
        times: Floats,
        level: float | None,
        report: Callable[[], object],
    ) -> None:
        self.curves = main, *replicas = [Curve(field, origin, clock) for field in fields]
        self.first, self.obstacle, recorded = origin.time, None, set(times.tolist())
        end = times[-1] if len(times) else -np.inf
        for curve in self.curves if len(times) else ():
            wanted = np.union1d(times, self._earlier(times)) if replicas else times
            until = main.stop.time if main.stop else -np.inf if curve is main else np.inf
            curve.follow(wanted, level, until, lambda time: time in recorded and report())
            end = min(end, main.stop.time) if main.stop else end
            last = next(reversed(curve.visits), np.nextafter(self.first, -np.inf))
            if curve.obstacle and last < end:
                times, self.obstacle = times[times <= last], curve.obstacle
                if not len(times):
                    break
        self.times = times
        self.is_resolved = self.obstacle is None or self.obstacle is main.obstacle
        kept = [time if self.first <= time <= end else np.nan for time in times.tolist()]
        self.versions = [
            curve.values([curve.visits.get(time) for time in kept]) for curve in self.curves
        ]
        if level:
            self.stop = self._stop()
        if replicas and (unresolved := self._first_unresolved(level)) is not None:
            self.times, self.is_resolved = times[times < unresolved], False
            self.obstacle = Obstacle(
                "the general method's points do not resolve the curve from here on, even after "
                "refinement. Raise effort, or use simulate."
            )
            self.obstacle.time = unresolved

    def _earlier(self, times: Floats) -> Floats:
        return self.first + (1 - RESOLVED) * (times - self.first)

    def _stop(self) -> dict[str, Floats]:
        main, *replicas = self.curves
        last = main.stop or (main.visits.get(self.times[-1]) if len(self.times) else None)
        values = {f"final_{name}": array[0] for name, array in main.values([last]).items()}
        own, *others = (
            np.float64(curve.stop.time if curve.stop else np.nan) for curve in self.curves
        )
        if replicas:  # One that has not stopped by the last time does so later.
            later = np.nan_to_num(others, nan=self.times[-1] if len(self.times) else np.nan)
            values["stopped_at_uncertainty"] = uncertainty(later - own)
        return {"stopped_at": own, **values}

    def _first_unresolved(self, level: float | None) -> float | None:
        """The first time at which the replicas differ too much, in the error and in its timing."""
        floor = _NEGLIGIBLE * self.curves[0].field.error_unit
        logs = np.log([version["error"] + floor for version in self.versions])
        doubtful = typical(logs[1:] - logs[0]) > RESOLVED
        # Where a curve is steep, a replica counts as close if it has the same error a little later.
        times, now = self.times[doubtful], logs[:, doubtful]
        before = np.log([curve.errors(self._earlier(times)) + floor for curve in self.curves])
        low, high = np.minimum(before, now), np.maximum(before, now)
        gaps = np.maximum(np.maximum(low[1:] - high[0], low[0] - high[1:]), 0)
        unresolved = times[typical(gaps) > RESOLVED].tolist()
        if level:
            stopped_at, doubt = self.stop["stopped_at"], self.stop["stopped_at_uncertainty"]
            unresolved += [stopped_at] * bool(doubt > 2 * RESOLVED * (stopped_at - self.first))
        return min(unresolved, default=None)

"""A committee's trajectory, which changes its chart as it nears perfect learning or leaves it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tutelage._committee.model.continuation import LOST_IN_OVERLAPS
from tutelage._committee.problem import Problem
from tutelage._committee.theory.chart import Chart, SymmetricChart
from tutelage._committee.theory.deviation import DeviationChart, chart_around
from tutelage._dynamics.integration import Obstacle, follow, leading_rate
from tutelage._numerics.arrays import Floats

# Errors relative to their natural size: the deviation's chart takes over below the first, and
# without that chart the error has only four digits left at the second.
_SMALL_ERROR, _LAST_DIGITS = 1e-7, 1e-9
_OVERSHOOT = 30.0  # the factor by which the error may have passed such a level
_SMALL_SPREAD = 1e-4  # P/T. No isolated perfect state is near while P is larger.
_LARGEST_AMPLITUDE = 0.1  # at which the deviation's chart is left
_LOOKS_PER_DECADE, _CLOSE_LOOKS_PER_DECADE = 4, 40
_SUBDIVISIONS, _MOST_ROUNDS = 32, 12


class Visit(NamedTuple):
    """A point of a trajectory, in the chart that holds from there on."""

    time: float
    chart: Chart
    point: Floats

    def state(self) -> Floats:
        """The state of `layout.py`."""
        return self.chart.states(self.point[None])[0]

    def error(self) -> float:
        """The error."""
        return self.chart.errors(self.point[None])[0]

    def leading_rate(self) -> tuple[float, float]:
        """The growth rate of the least stable mode, and the least rate that differs from 0."""
        return leading_rate(self.chart.equation, self.time, self.point)

    def growth(self) -> float:
        """The growth rate of the deviation from a perfect state, in the chart around one."""
        chart = self.chart
        return chart.growth(self.time, self.point) if isinstance(chart, DeviationChart) else 0.0

    def onward(self, times: Floats) -> Iterator[Visit]:
        """The later visits in the same chart."""
        points = follow(self.chart.equation, self.time, self.point, times)
        for time, point in zip(times.tolist(), points, strict=True):
            yield Visit(time, self.chart, point)


def first_below(before: Visit, after: Visit, level: float, overshoot: float) -> Visit:
    """The first visit at which the error is below a level, by at most a factor of `overshoot`."""
    for _ in range(_MOST_ROUNDS):
        if after.error() * overshoot > level:
            break
        for visit in before.onward(np.linspace(before.time, after.time, _SUBDIVISIONS + 1)[1:-1]):
            if visit.error() < level:
                after = visit
                break
            before = visit
    return after


def with_looks(times: Floats, first: float, is_close: bool) -> Floats:
    """The times from `first` on, with more wherever they are sparse on a logarithmic axis."""
    density = _CLOSE_LOOKS_PER_DECADE if is_close else _LOOKS_PER_DECADE
    span = max(times[-1] - first, 1e-300)
    looks = first + 10 ** np.arange(-1, np.log10(span), 1 / density)
    later = np.minimum(np.searchsorted(times, looks), len(times) - 1)
    is_needed = times[later] - first > (looks - first) * 10 ** (1 / density)
    return np.union1d(times[times >= first], looks[is_needed])


def can_rest_on_teacher(problem: Problem) -> bool:
    """Whether a student with real outputs could equal its teacher, and then take no steps."""
    teacher, decay = problem.teacher, problem.rule.weight_decay and not problem.spherical
    if not teacher:
        return False
    return not (problem.student.is_scale_free or teacher.is_scale_free or teacher.noise or decay)


def trajectory(
    chart: SymmetricChart, first: float, times: Floats, mean_square: float | None, is_precise: bool
) -> Iterator[Visit]:
    """The visits at the given times from `first` on, and at some others between them.

    Args:
        mean_square: That of `Origin`.
        is_precise: Whether a tiny error needs its digits even if it is never going to return.
    """
    field, visit = chart.field, Visit(first, chart, chart.start)
    may_return = not chart.clock.is_constant or mean_square is not None
    level = _SMALL_ERROR * field.error_unit if can_rest_on_teacher(field.problem) else 0.0
    largest_spread = (
        np.inf if may_return else _SMALL_SPREAD * field.layout.T.sum(axis=0).diagonal().max()
    )

    def is_small(own: Visit) -> bool:
        is_near = level and own.point[chart.is_spread].max() < largest_spread
        return bool(is_near) and chart.rough_error(own.point) < level

    def changes_chart(own: Visit) -> bool:
        return is_small(own) if own.chart is chart else own.point[-1] > np.log(_LARGEST_AMPLITUDE)

    if not ((is_changing := is_small(visit)) or (level and (is_precise or may_return))):
        yield from visit.onward(times[times >= first])
        return
    times = with_looks(times, first, not chart.clock.is_constant)
    while len(times):
        if is_changing and isinstance(visit.chart, DeviationChart):
            visit = Visit(visit.time, chart, visit.chart.to_outer(visit.point[None])[0])
        elif is_changing and (
            inner := _inside(chart, visit, mean_square if visit.time == first else None)
        ):
            visit = inner
        elif is_changing and may_return and level > _LAST_DIGITS * field.error_unit:
            level = _LAST_DIGITS * field.error_unit
        elif is_changing:
            level = 0.0
            if may_return:
                _require_stability(chart, visit)
        if is_changing := visit.chart is chart and is_small(visit):
            continue
        if visit.time < times[0]:
            yield visit
        for after in visit.onward(times):
            if is_changing := after.time > visit.time and changes_chart(after):
                visit = (
                    first_below(visit, after, level, _OVERSHOOT) if after.chart is chart else after
                )
                break
            yield (visit := after)
        times = times[times >= visit.time] if is_changing else times[:0]


def _inside(chart: SymmetricChart, visit: Visit, mean_square: float | None) -> Visit | None:
    """The visit in the deviation's chart, if that exists and the state is not exactly perfect."""
    if not (inner := chart_around(chart, visit.time, visit.point)):
        return None
    scale, error = chart.field.problem.error_scale, visit.error()
    if mean_square is not None and error < LOST_IN_OVERLAPS * scale:
        point = inner.at_error(visit.point, min(mean_square, LOST_IN_OVERLAPS) * scale)
        return Visit(visit.time, inner, point)
    if not visit.point[chart.is_spread].any() and error < 1e-15 * chart.field.error_unit:
        return None
    return Visit(visit.time, inner, inner.from_outer(visit.point))


def _require_stability(chart: SymmetricChart, visit: Visit) -> None:
    """Raise if an error that is about to be lost in rounding would have to grow again."""
    breaks = chart.clock.breaks
    for time in [visit.time, *breaks[breaks > visit.time].tolist()]:
        rate, least = leading_rate(chart.equation, time, visit.point)
        if rate > 10 * least:
            raise LostDip(visit, time)


class LostDip(Obstacle):
    """The error sinks into rounding and would grow again, and nothing tells when it is back."""

    def __init__(self, visit: Visit, unstable_at: float) -> None:
        super().__init__(
            f"the error sinks into rounding here, and perfect learning is unstable at time "
            f"{unstable_at:g}. Many students are perfect for this teacher, so the theory cannot "
            "tell when the error returns. Change the parameters earlier, or add label noise."
        )
        self.time, self.state = visit.time, visit.point

"""The flow of a rule that depends on the time. It has an end, but no fixed points."""

from collections.abc import Hashable, Iterator
from functools import cached_property

from tutelage._committee.averages.method import Method
from tutelage._committee.problem import Problem
from tutelage._committee.theory.flow import CommitteeFlow
from tutelage._core.errors import InputError
from tutelage._dynamics.flow import Plane
from tutelage._dynamics.integration import Path
from tutelage._numerics.arrays import Floats, Integers


class ScheduledFlow(CommitteeFlow):
    """Its clock is α, counted from the start's time."""

    def __init__(self, problem: Problem, method: Method, *tolerance: float) -> None:
        super().__init__(problem, method, *tolerance)
        first, self.unshifted = problem.start.first_time, method
        self.scaled.method = method._replace(
            averages=lambda time, state: method.averages(first + time, state)
        )

    @cached_property
    def turns(self) -> Floats:  # type: ignore[override]
        first = self.problem.start.first_time
        return self.unshifted.turns(first + self.horizon) - first

    def replicas(self) -> list[CommitteeFlow]:  # type: ignore[override]
        methods = self.unshifted.replicas or [self.unshifted]
        turns = self.unshifted.turns
        return [ScheduledFlow(self.problem, own._replace(turns=turns), 3e-8) for own in methods]

    def _diverges(self, start: Floats, path: Path, places: Integers) -> bool:
        """If the steps are going to shrink, the student might yet return from beyond overflow."""
        state, averages = self._split(start)[0], self.scaled.method.averages
        now, late = (averages(time, state).noise.trace() for time in (path.time, self.horizon))
        return bool(late >= 0.99 * now) and super()._diverges(start, path, places)

    def _refusal(self) -> InputError:
        return InputError(
            f"The rule {self.problem.rule.name} depends on the time, so it has no fixed points; "
            "analyse it at a constant rate, or use fate, threshold or solve."
        )

    def searches(self, effort: int) -> Iterator[tuple[Hashable, Floats]]:
        raise self._refusal()

    def plane(self) -> Plane:
        raise self._refusal()

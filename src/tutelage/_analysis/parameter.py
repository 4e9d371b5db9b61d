"""A problem with one number that varies."""

from functools import lru_cache

from tutelage._core.description import setting
from tutelage._core.errors import InputError, RuleError
from tutelage._dynamics.flow import Flow
from tutelage._families import AnyProblem, family_of, flow_of


class Parameter:
    """One number of a problem, by its dotted name.

    Attributes:
        own: Its value in the problem, or None where a default stands in.
        flow: value → the problem's flow at that value.
    """

    def __init__(self, problem: AnyProblem, name: str) -> None:
        family_of(problem)
        if not isinstance(name, str):
            raise InputError(f"parameter = {name!r} should be a name such as 'rule.hebb_rate'.")
        self.problem, self.name, self.own = problem, name, problem.value_of(name)
        if isinstance(self.own, bool) or not isinstance(self.own, int | float | None):
            raise InputError(
                f"{setting(name, self.own)} is not a single number, so it cannot be varied "
                "smoothly; name one that is, or use tl.sweep with a list of values."
            )
        self.is_whole, self.flow = isinstance(self.own, int), lru_cache(128)(self._flow)
        self._latest: Flow | None = None

    def _flow(self, value: float) -> Flow:
        """The value must be allowed. Most parameters only change an array of the latest flow."""
        if not (flow := self._latest and self._latest.with_value(self.name, value)):
            flow = self._latest = flow_of(self.problem.replace({self.name: value}))
        return flow

    def require(self, value: float) -> None:
        """Raise unless the problem can take this value."""
        self.problem.replace({self.name: value})

    def allows(self, value: float) -> bool:
        """Whether the problem can take this value."""
        try:
            self.require(value)
        except RuleError:
            raise
        except InputError:
            return False
        return True

"""What the analysis asks of a problem."""

from collections.abc import Mapping
from typing import Any, Protocol, Self, runtime_checkable

from tutelage._core.description import setting
from tutelage._core.errors import InputError
from tutelage._dynamics.flow import Flow


@runtime_checkable
class Subject(Protocol):
    """A problem of any family."""

    def replace(self, changes: Mapping[str, Any]) -> Self: ...
    def value_of(self, name: str) -> Any: ...
    def to_dict(self) -> dict[str, Any]: ...
    def flow(self, *alike: Self) -> Flow: ...


def flow_of(problem: object) -> Flow:
    """The flow of what a user passed as the problem."""
    return require_problem(problem).flow()


def require_problem(problem: object) -> Subject:
    """Raise unless this is a problem."""
    if not isinstance(problem, Subject):
        kind = type(problem).__name__
        raise InputError(f"The problem should be a tl.Problem or tl.SequenceProblem, not {kind}.")
    return problem


def number_of(problem: object, parameter: str) -> float | int | None:
    """The value of a parameter that is to be varied. It is None where a default stands in."""
    if not isinstance(parameter, str):
        raise InputError(f"parameter = {parameter!r} should be a name such as 'rule.hebb_rate'.")
    value = require_problem(problem).value_of(parameter)
    if isinstance(value, bool) or not isinstance(value, int | float | None):
        raise InputError(
            f"{setting(parameter, value)} is not a single number, so it cannot be varied "
            "smoothly; name one that is, or use tl.sweep with a list of values."
        )
    return value

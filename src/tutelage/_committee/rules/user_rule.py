"""The decorator that turns a user's functions into a rule."""

import dataclasses
import inspect
import numbers
from collections.abc import Callable
from types import FunctionType
from typing import Any, ClassVar, overload

from tutelage._committee.rules.base import (
    EpisodeLength,
    Parts,
    PartsWithOverlaps,
    Rule,
    parameters_of,
)
from tutelage._core.description import description
from tutelage._core.errors import RuleError
from tutelage._core.fields import NonNegative, Real
from tutelage._core.identity import record_of
from tutelage._core.user_code import fingerprint, plain, reads, refuse_randomness, source_of
from tutelage._numerics.jit import digest

Function = Callable[..., float]

_ENGINE_FIELDS = {
    "episode_length": (EpisodeLength, 1),
    "weight_decay": (NonNegative, 0.0),
    "bias_rate": (NonNegative, 0.0),
}
_NO_DEFAULT = inspect.Parameter.empty


class UserRule(Rule):
    """A rule made by `rule`. Its plain data hold its source and hash, for the record only."""

    _parts: ClassVar[Parts]
    _source: ClassVar[str]

    def parts(self) -> Parts:
        return self._parts

    def to_dict(self) -> dict[str, Any]:
        code = {"source": self._source, **record_of(self._parts.functions(), self._parts.overlaps)}
        return {**super().to_dict(), "code": code}


def hash_of(parts: Parts) -> str:
    """The key of a rule's compiled form."""
    return digest(str({role: fingerprint(part) for role, part in parts.functions().items()}))


def _check(role: str, function: Any, has_feedback: bool) -> None:
    form = "(outputs, labels, ...)" if role == "feedback" else "(unit, ...)"
    if not isinstance(function, FunctionType):
        raise RuleError(f"A rule's {role} should be a plain function {form}, not {function!r}.")
    arguments = inspect.signature(function).parameters.values()
    if len(arguments) < (2 if role == "feedback" else 1) or any(
        argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD) for argument in arguments
    ):
        raise RuleError(f"{function.__name__} should take {form}, with each parameter by name.")
    if (role == "immediate" or not has_feedback) and reads(function, "feedback"):
        raise RuleError(
            f"{function.__name__} reads unit.feedback, which exists only when an episode ends, "
            "in a rule made with @tl.rule(feedback=...)."
        )
    refuse_randomness(function)


def _defaults(parts: Parts) -> dict[str, Any]:
    """The parameters that any part names, each with its default."""
    defaults: dict[str, Any] = {}
    for role, function in parts.functions().items():
        for parameter in parameters_of(role, function):
            name, default = parameter.name, parameter.default
            if name in ("name", "title", "code") or name[0] == "_" or hasattr(UserRule, name):
                raise RuleError(f"{function.__name__} cannot call a parameter {name!r}; rename it.")
            if default is not _NO_DEFAULT and not isinstance(default, numbers.Real):
                raise RuleError(
                    f"The parameter {name} = {default!r} is not a number; let the function read a "
                    "tuple or an array from outside instead."
                )
            if defaults.get(name, _NO_DEFAULT) is _NO_DEFAULT:
                defaults[name] = default
            elif default is not _NO_DEFAULT and default != defaults[name]:
                raise RuleError(
                    f"The parameter {name} has two defaults, {defaults[name]} and {default}; "
                    "give it one in one function only."
                )
    return defaults


def _rule_class(parts: Parts) -> Any:
    for role, function in parts.functions().items():
        _check(role, function, parts.feedback is not None)
    defaults = _defaults(parts)
    fields: list[tuple[str, Any, Any]] = []
    only_by_name = False
    for name in {**defaults, **_ENGINE_FIELDS}:
        kind, default = _ENGINE_FIELDS.get(name, (Real, dataclasses.MISSING))
        if name == "episode_length" and parts.feedback:
            default = dataclasses.MISSING  # forgetting it would quietly give episodes of 1
        if defaults.get(name, _NO_DEFAULT) is not _NO_DEFAULT:
            default = defaults[name]
        only_by_name |= parts.step.__code__.co_varnames[len(fields) + 1 :][:1] != (name,)
        fields.append((name, kind, dataclasses.field(default=default, kw_only=only_by_name)))
    step = parts.step
    namespace = {
        "__annotations__": {name: kind for name, kind, _ in fields},
        **{name: field for name, _, field in fields},
        # The function's own address, so that pickle finds the class where the function was.
        "__module__": step.__module__,
        "__qualname__": step.__qualname__,
        "__doc__": step.__doc__,
        "name": step.__name__,
        "title": step.__name__,
        "_parts": parts,
        "_functions": tuple(parts.functions().values()),  # for the record of a job that holds it
        "_source": source_of(*parts.functions().values()),
    }
    return description(type(step.__name__, (UserRule,), namespace))


@overload
def rule(step: Function, /, **others: Any) -> Callable[..., Rule]: ...
@overload
def rule(**others: Any) -> Callable[[Function], Callable[..., Rule]]: ...
def rule(  # type: ignore[misc]
    step: Function | None = None,
    /,
    *,
    feedback: Function | None = None,
    immediate: Function | None = None,
    output_step: Function | None = None,
    overlaps: bool = False,
) -> Any:
    """Make a learning rule from a function that gives F_k in J_k += F_k ξ/√N.

    The function takes a `Unit`, then any numeric parameters. Calling the rule sets those, and also
    `episode_length`, `weight_decay` and `bias_rate`. Numba compiles the function and its helpers.

    Args:
        step: unit → F_k. It is applied when the episode ends, so at once for episodes of 1.
        feedback: (outputs, labels) → one number for an episode, which becomes `unit.feedback`.
        immediate: unit → a further step, applied inside the episode.
        output_step: unit → G_k, in v_k += G_k/N.
        overlaps: Whether a unit also has the current matrices `Q` and `R`.

    Example:
        >>> import tutelage as tl
        >>> @tl.rule
        ... def margin(unit, learning_rate=1.0, kappa=0.5):
        ...     return learning_rate * unit.label if unit.label * unit.field < kappa else 0.0
        >>> margin(kappa=1.0).kappa
        1.0
    """

    def decorate(step: Function) -> Any:
        kind = PartsWithOverlaps if overlaps else Parts
        return _rule_class(kind(*map(plain, (step, immediate, output_step, feedback))))

    return decorate if step is None else decorate(step)

"""A rule, compiled into the operations that simulators and theory share."""

import math
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from tutelage._committee.model.compiled_networks import Examples
from tutelage._committee.model.schedule import Schedule
from tutelage._committee.rules.base import Rule, Unit, UnitWithOverlaps, parameters_of
from tutelage._committee.rules.user_rule import UserRule, hash_of
from tutelage._core.user_compiler import compile_with_helpers, explained_compilation
from tutelage._numerics.arrays import Floats
from tutelage._numerics.intrinsics import aligned_zeros, take, take_matrix
from tutelage._numerics.jit import Namespace, glue

_compiled: dict[str, Namespace] = {}


class Numbers(NamedTuple):
    """All that the compiled parts read at run time.

    Attributes:
        values: The examples before the run's start, then Q and R, then each part's parameters in
            turn. A schedule's own parameters stand in the place of its rate.
        Q, R: Views of the values, which are empty unless the rule looks at the overlaps.
    """

    values: Floats
    Q: Floats
    R: Floats

    @classmethod
    def of(cls, rule: Rule, K: int, M: int, *runs: int) -> Numbers:
        """Those for K student and M teacher units, with room for the overlaps, for any runs."""
        parts, parameters = rule.parts(), list[float]()
        for part in parts.functions().items():
            for value in (getattr(rule, parameter.name) for parameter in parameters_of(*part)):
                parameters += value.numbers if isinstance(value, Schedule) else [value]
        K = K if parts.overlaps else 0
        values = aligned_zeros(*runs, 1 + K * (K + M) + len(parameters))
        _, Q, R, rest = np.split(values, np.cumsum([1, K * K, K * M]), -1)
        rest[:] = parameters
        return cls(values, Q.reshape(*runs, K, K), R.reshape(*runs, K, M))


def compiled_rule(rule: Rule, K: int, M: int) -> Namespace:
    """A rule's operations. Numbers are not part of them, so most problems share them.

    feedback(outputs, labels, parameters)
        The feedback on an episode.
    step, immediate, output_step(examples, row, k, feedback, position, time, parameters)
        The part's value for unit k, or 0 if the rule has no such part.
    """
    schedules, parts = rule.schedules(), rule.parts()
    key = str((K, M, hash_of(parts), parts.overlaps, {k: s.hash for k, s in schedules.items()}))
    if key not in _compiled:
        bound = {"immediate": _no_step, "output_step": _no_step, "feedback": _no_feedback}
        start = 1 + K * (K + M) * parts.overlaps
        for role, function in parts.functions().items():
            compiled, names = compile_with_helpers(function), parameters_of(role, function)
            place = 0
            for parameter in names:
                if schedule := schedules.get(parameter.name):
                    compiled = glue(
                        _bind_schedule(compiled, place, schedule), f"{key}{role}{place}"
                    )
                place += len(schedule.numbers) if schedule else 1
            if role == "feedback":
                bound[role] = glue(_bind_feedback(compiled, start, place), key + role)
            else:
                step = _bind_step(compiled, start, place, K, M, parts.overlaps)
                bound[role] = glue(step, key + role)
            start += place
        _compiled[key] = Namespace(
            key,
            student_units=K,
            teacher_units=M,
            trains_outputs=parts.output_step is not None,
            # The hash might miss something that a user's code reads, so that never goes to disk.
            cacheable=not (isinstance(rule, UserRule) or schedules),
            **bound,
        )
    return _compiled[key]


_no_step = glue(lambda examples, row, k, feedback, position, time, values: 0.0, "step")
_no_feedback = glue(lambda outputs, labels, values: math.nan, "feedback")


def _bind_feedback(function: Any, start: int, count: int) -> Any:
    def feedback(outputs: Floats, labels: Floats, parameters: Floats) -> float:
        return 1.0 * function(outputs, labels, *take(parameters, start, count))

    return feedback


def _bind_schedule(function: Any, place: int, schedule: Schedule) -> Any:
    """The function with the schedule's parameters in the place of its rate."""
    rate_at, end = compile_with_helpers(schedule.functions[0]), place + len(schedule.numbers)

    def scheduled(unit: Unit, *values: float) -> float:
        rate = 1.0 * rate_at(unit.time, *values[place:end])
        if not rate >= 0:
            raise ValueError("a schedule gave a negative rate, or NaN")
        return function(unit, *values[:place], rate, *values[end:])

    return scheduled


def _bind_step(function: Any, start: int, count: int, K: int, M: int, has_overlaps: bool) -> Any:
    start_of_R = 1 + K * K

    def step(
        examples: Examples,
        row: int,
        k: int,
        feedback: float,
        position: int,
        time: float,
        parameters: Floats,
    ) -> float:
        fields, responses, outputs, labels = examples
        field, activity, slope = fields[row, M + k], responses[row, k], responses[row, K + k]
        known = (field, activity, slope, outputs[row], labels[row], feedback, k, position, time)
        if has_overlaps:
            Q, R = take_matrix(parameters, 1, K, K), take_matrix(parameters, start_of_R, K, M)
            unit = UnitWithOverlaps(*known, Q, R)  # type: ignore[call-arg]
            return 1.0 * function(unit, *take(parameters, start, count))
        return 1.0 * function(Unit(*known), *take(parameters, start, count))

    return step


def explained_rule(rule: Rule) -> AbstractContextManager[None]:
    """A context in which a failure to compile the rule becomes a short `RuleError`."""
    return explained_compilation(
        f"The rule {rule.name}",
        "A rule may use numbers, math, NumPy and plain helper functions, and returns one number. "
        f"A unit has {', '.join(Unit._fields)}. With @tl.rule(overlaps=True) it also has the "
        "matrices Q and R, as in unit.R[0, 0].",
    )

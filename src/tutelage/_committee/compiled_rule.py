"""A rule and two networks, compiled into the operations that simulators and theory share."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tutelage._committee.activations import sign
from tutelage._committee.network import Committee
from tutelage._committee.problem import Problem
from tutelage._committee.rule import Rule, Unit, UnitWithOverlaps, parameters_of
from tutelage._committee.schedule import Schedule
from tutelage._committee.user_compiler import compile_with_helpers, explained_compilation
from tutelage._committee.user_rule import UserRule, hash_of
from tutelage._numerics.arrays import Floats, Workspace
from tutelage._numerics.intrinsics import aligned_zeros, take, take_matrix
from tutelage._numerics.jit import Namespace, glue

_compiled: dict[str, Namespace] = {}


class Examples(NamedTuple):
    """What the networks make of some examples, which are an episode or a sample.

    Attributes:
        fields: A row for each example: y (M), x (K), the label noise, and −1 for a flip or else 1.
        responses: A row for each example: g(x_k) (K), then ∂s/∂x_k (K).
        outputs: s for each example.
        labels: t for each example.
    """

    fields: Floats
    responses: Floats
    outputs: Floats
    labels: Floats

    @classmethod
    def of(cls, fields: Floats, student_units: int, room: Workspace | None = None) -> "Examples":
        """Room for the responses to these fields."""
        count, room = len(fields), room or Workspace()
        responses = room("responses", count, 2 * student_units)
        return cls(fields, responses, room("outputs", count), room("labels", count))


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
    def of(cls, problem: Problem) -> "Numbers":
        """The numbers of a problem, with room for the overlaps."""
        rule, parts, parameters = problem.rule, problem.rule.parts(), list[float]()
        for part in parts.functions().items():
            for value in (getattr(rule, parameter.name) for parameter in parameters_of(*part)):
                parameters += value.numbers if isinstance(value, Schedule) else [value]
        K, M = problem.student.units * parts.overlaps, problem.teacher.units
        values = aligned_zeros(1 + K * (K + M) + len(parameters))
        _, Q, R, rest = np.split(values, np.cumsum([1, K * K, K * M]))
        rest[:] = parameters
        return cls(values, Q.reshape(K, K), R.reshape(K, M))


def operations(problem: Problem) -> Namespace:
    """The compiled operations of a problem. Numbers are not part of them, so most problems share.

    observe(examples, row, readout)
        Fill in a row from its fields. `readout` has the output weights, the teacher's first.
    feedback(outputs, labels, parameters)
        The feedback on an episode.
    step, immediate, output_step(examples, row, k, feedback, position, time, parameters)
        The part's value for unit k, or 0 if the rule has no such part.
    """
    teacher, student, rule = problem.teacher, problem.student, problem.rule
    shapes = [(net.units, net.g.key, net.output) for net in (teacher, student)]
    schedules, parts = rule.schedules(), rule.parts()
    key = (
        f"{shapes} {hash_of(parts)} {parts.overlaps} {[(k, s.hash) for k, s in schedules.items()]}"
    )
    if key not in _compiled:
        jit, K = partial(_operation, key), student.units * parts.overlaps
        bound, start = {}, 1 + K * (K + teacher.units)
        for role, function in parts.functions().items():
            compiled, names = compile_with_helpers(function), parameters_of(role, function)
            count = len(names)
            for place, parameter in enumerate(names):
                if schedule := schedules.get(parameter.name):
                    compiled = jit(_bind_schedule(compiled, place, schedule), f"{role} {place}")
                    count += len(schedule.numbers) - 1
            bind = _bind_feedback if role == "feedback" else _bind_step
            bound[role] = jit(bind(compiled, start, count, problem), role)
            start += count
        networks = teacher, student
        for role in ("immediate", "output_step", "feedback"):
            bound.setdefault(role, _no_feedback if role == "feedback" else _no_step)
        _compiled[key] = Namespace(
            key,
            observe=jit(_bind_observe(problem, jit), "observe"),
            student_units=student.units,
            teacher_units=teacher.units,
            has_immediate=parts.immediate is not None,
            trains_outputs=parts.output_step is not None,
            # The hash might miss something that a user's code reads, so that never goes to disk.
            cacheable=not (isinstance(rule, UserRule) or schedules)
            and all(isinstance(network.activation, str) for network in networks),
            **bound,
        )
    return _compiled[key]


def _operation(key: str, function: Callable[..., Any], role: str) -> Any:
    return glue(function, key + role)


_no_step = _operation("", lambda examples, row, k, feedback, position, time, values: 0.0, "step")
_no_feedback = _operation("", lambda outputs, labels, values: math.nan, "feedback")


def _bind_feedback(function: Any, start: int, count: int, problem: Problem) -> Any:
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


def _bind_step(function: Any, start: int, count: int, problem: Problem) -> Any:
    K, M = problem.student.units, problem.teacher.units
    has_overlaps, start_of_R = problem.rule.parts().overlaps, 1 + K * K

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


def _bind_votes(network: Committee, first: int, is_student: bool) -> Any:
    """Σ_k v_k g(x_k) over the columns from `first`. A student also keeps its responses."""
    units, evaluate = network.units, network.g.evaluate
    has_slope, is_discrete = not network.is_hard, network.activation == "sign"

    def votes(examples: Examples, row: int, readout: Floats) -> float:
        # Equal weights are factored out of whole votes, so that equal tallies round alike.
        common = readout[first] if is_discrete else 0.0
        tally = rest = 0.0
        for k in range(units):
            activity, slope = evaluate(examples.fields[row, first + k])
            tally += activity
            rest += (readout[first + k] - common) * activity
            if is_student:
                examples.responses[row, k] = activity
                examples.responses[row, units + k] = readout[first + k] * slope if has_slope else 0
        if units == 1:
            return readout[first] * tally
        return common * tally + rest if is_discrete else rest

    return votes


def _bind_observe(problem: Problem, jit: Callable[..., Any]) -> Any:
    teacher, student = problem.teacher, problem.student
    noise = teacher.units + student.units  # the column after the fields
    teacher_votes = jit(_bind_votes(teacher, 0, is_student=False), "teacher")
    student_votes = jit(_bind_votes(student, teacher.units, is_student=True), "student")
    hard_student = student.is_hard
    hard_teacher = teacher.is_hard
    sign_teacher = teacher.is_sign_unit

    def observe(examples: Examples, row: int, readout: Floats) -> None:
        fields = examples.fields
        output = student_votes(examples, row, readout)
        examples.outputs[row] = sign(output) if hard_student else output
        if sign_teacher:
            label = readout[0] * sign(fields[row, 0] + fields[row, noise])
        else:
            label = teacher_votes(examples, row, readout) + fields[row, noise]
        examples.labels[row] = (sign(label) if hard_teacher else label) * fields[row, noise + 1]

    return observe


def explained_rule(rule: Rule) -> AbstractContextManager[None]:
    """A context in which a failure to compile the rule becomes a short `RuleError`."""
    return explained_compilation(
        f"The rule {rule.name}",
        "A rule may use numbers, math, NumPy and plain helper functions, and returns one number. "
        f"A unit has {', '.join(Unit._fields)}. With @tl.rule(overlaps=True) it also has the "
        "matrices Q and R, as in unit.R[0, 0].",
    )

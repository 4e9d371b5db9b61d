"""A rule and two networks, compiled into the operations that simulators and theory share."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np

from tutelage._committee.activations import ACTIVATIONS, sign
from tutelage._committee.network import Committee
from tutelage._committee.problem import Problem
from tutelage._committee.rule import Rule, Unit, parameters_of
from tutelage._committee.user_code import compile_with_helpers
from tutelage._committee.user_rule import UserRule, hash_of
from tutelage._core.errors import RuleError
from tutelage._numerics.arrays import Floats, Workspace
from tutelage._numerics.intrinsics import take
from tutelage._numerics.jit import Namespace, named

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


def parameter_values(rule: Rule) -> Floats:
    """The parameters that each part names, in the order in which the compiled parts read them."""
    named_by_parts = (parameters_of(*part) for part in rule.parts().functions().items())
    return np.array([getattr(rule, p.name) for names in named_by_parts for p in names], float)


def operations(problem: Problem) -> Namespace:
    """The compiled operations of a problem. Numbers are not part of them, so most problems share.

    observe(examples, row, readout)
        Fill in a row from its fields. `readout` has the output weights, the teacher's first.
    feedback(outputs, labels, parameters)
        The feedback on an episode.
    step, immediate, output_step(examples, row, k, feedback, position, time, parameters)
        The part's value for unit k, or 0 if the rule has no such part.
    """
    teacher, student, parts = problem.teacher, problem.student, problem.rule.parts()
    shapes = [(net.units, net.activation, net.output) for net in (teacher, student)]
    key = f"{shapes} {hash_of(parts)}"
    if key not in _compiled:
        jit = partial(_operation, key)
        bound, start = {}, 0
        for role, function in parts.functions().items():
            count = len(parameters_of(role, function))
            bind = _bind_feedback if role == "feedback" else _bind_step
            bound[role] = jit(bind(compile_with_helpers(function), start, count, problem), role)
            start += count
        for role in ("immediate", "output_step", "feedback"):
            bound.setdefault(role, _no_feedback if role == "feedback" else _no_step)
        _compiled[key] = Namespace(
            key,
            observe=jit(_bind_observe(problem, jit), "observe"),
            student_units=student.units,
            teacher_units=teacher.units,
            has_immediate=parts.immediate is not None,
            trains_outputs=parts.output_step is not None,
            # The hash might miss something that a user's rule reads, so that never goes to disk.
            cacheable=not isinstance(problem.rule, UserRule),
            **bound,
        )
    return _compiled[key]


def _operation(key: str, function: Callable[..., Any], role: str) -> Any:
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(named(function, key + role), forceinline=True, **wrappers)


_no_step = _operation("", lambda examples, row, k, feedback, position, time, values: 0.0, "step")
_no_feedback = _operation("", lambda outputs, labels, values: math.nan, "feedback")


def _bind_feedback(function: Any, start: int, count: int, problem: Problem) -> Any:
    def feedback(outputs: Floats, labels: Floats, parameters: Floats) -> float:
        return 1.0 * function(outputs, labels, *take(parameters, start, count))

    return feedback


def _bind_step(function: Any, start: int, count: int, problem: Problem) -> Any:
    K, M = problem.student.units, problem.teacher.units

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
        unit = Unit(field, activity, slope, outputs[row], labels[row], feedback, k, position, time)
        return 1.0 * function(unit, *take(parameters, start, count))

    return step


def _bind_votes(network: Committee, first: int, is_student: bool) -> Any:
    """Σ_k v_k g(x_k) over the columns from `first`. A student also keeps its responses."""
    units, evaluate = network.units, ACTIVATIONS[network.activation].evaluate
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
    hard_student, hard_teacher, sign_teacher = (
        student.is_hard,
        teacher.is_hard,
        teacher.is_sign_unit,
    )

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


@contextmanager
def explained_compilation(rule: Rule) -> Iterator[None]:
    """Turn Numba's long report on a rule that it cannot compile into its cause and place."""
    try:
        yield
    except (numba.core.errors.NumbaError, numba.core.errors.UnsupportedBytecodeError) as error:
        report = re.sub(r"\x1b\[\d*m", "", str(error))
        lines = [line.strip() for line in report.splitlines()]
        causes = [line for line in lines if line and not line.startswith("Failed in nopython")]
        cause = " ".join(causes[:3] if causes[0].endswith(":") else causes[:1])
        place = re.search(r'File "([^"]+)", line (\d+):', report)
        if place and place[1].endswith("compiled_rule.py"):
            cause, place = f"each function must return one number. Numba says: {cause}", None
        where = f" ({place[1]}, line {place[2]})" if place else ""
        raise RuleError(
            f"The rule {rule.name} cannot be compiled{where}: {cause}\nA rule may use numbers, "
            f"math, NumPy and plain helper functions. A unit has {', '.join(Unit._fields)}."
        ) from error

"""Closed forms for one sign unit that learns from one sign unit."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tutelage._committee.averages.method import Averages, Method, State

if TYPE_CHECKING:
    from tutelage._committee.problem import Problem


class ClosedForm(NamedTuple):
    """A rule's averages for a perceptron.

    Attributes:
        averages: (θ, q, numbers) → ⟨F ŷ⟩, ⟨F ẑ⟩ and ⟨F²⟩, where θ is the angle between student and
            teacher, q = √Q, and x = q (ŷ cos θ + ẑ sin θ) for unit Gaussians ŷ and ẑ. It is a plain
            function that Numba can compile.
        numbers: The rule's parameters.
    """

    averages: Callable[[float, float, Sequence[float]], tuple[float, float, float]]
    numbers: tuple[float, ...]


def with_flips(averages: Callable[..., Any]) -> Callable[..., Any]:
    """A rule's averages if labels are inverted, with the chance of that before its numbers.

    An inverted label comes from the opposite teacher. The steps must depend on one example alone.
    """

    def mixed(angle: float, norm: float, numbers: Sequence[float]) -> tuple[float, float, float]:
        flip, (towards, sideways, noise) = numbers[0], averages(angle, norm, numbers[1:])
        if flip == 0:
            return towards, sideways, noise
        away, other_sideways, other_noise = averages(math.pi - angle, norm, numbers[1:])
        return (
            (1 - flip) * towards - flip * away,
            (1 - flip) * sideways + flip * other_sideways,
            (1 - flip) * noise + flip * other_noise,
        )

    return mixed


def has_closed_form(problem: Problem) -> bool:
    """Whether the rule has a closed form, and both outputs are ±1 from single units."""
    teacher, student, rule = problem.teacher, problem.student, problem.rule
    if not all(
        net.is_sign_unit and net.output_weights in (None, 1, (1,)) for net in (teacher, student)
    ):
        return False
    is_disturbed = teacher.noise or (teacher.flip and rule.parts().feedback)
    own_weights = getattr(problem.start, "output_std", None) or np.any(
        np.not_equal(getattr(problem.start, "output_weights", 1), 1)
    )
    return not (is_disturbed or own_weights) and bool(rule.closed_form(problem.start.first_time))


def perceptron_method(problem: Problem) -> Method | None:
    """The method from the rule's closed form, if it has one and that applies."""
    if not has_closed_form(problem):
        return None
    closed_form: Any = problem.rule.closed_form
    first, flip = closed_form(problem.start.first_time), problem.teacher.flip
    function, is_scheduled = with_flips(first.averages), bool(problem.rule.schedules())
    teacher_norm = math.sqrt(problem.start.teacher_overlaps(problem.teacher)[0, 0])

    def averages(time: float, state: State) -> Averages:
        along, across = state.U[0, 0] * teacher_norm, math.sqrt(max(state.P[0, 0], 0))
        norm = math.hypot(along, across)
        # From Q = 0 the first steps are mostly noise, which is at right angles to the teacher.
        angle = math.atan2(across, along) if norm else math.pi / 2
        numbers = (closed_form(time) if is_scheduled else first).numbers
        towards, sideways, noise = function(angle, norm, (flip, *numbers))
        pull = [[towards / teacher_norm, sideways * across]]
        return Averages(np.array(pull), np.array([[noise]]), np.zeros(1))

    return Method("exact", averages, finest_angle=1e-30)

"""Closed forms for one sign unit that learns from one sign unit."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tutelage._committee.theory.averages import Averages, Method, State

if TYPE_CHECKING:
    from tutelage._committee.problem import Problem

MEAN_SIZE = math.sqrt(2 / math.pi)  # ⟨|z|⟩ for a unit Gaussian z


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


def is_perceptron(problem: Problem) -> bool:
    """Whether both outputs are ±1 from single units, without noise."""
    teacher, student = problem.teacher, problem.student
    plain = all(n.is_sign_unit and n.output_weights in (None, 1, (1,)) for n in (teacher, student))
    return plain and not (teacher.noise or teacher.flip or getattr(problem.start, "output_std", 0))


def perceptron_method(problem: Problem) -> Method | None:
    """The method from the rule's closed form, if it has one and that applies."""
    if not (is_perceptron(problem) and (closed_form := problem.rule.closed_form())):
        return None
    function, numbers = closed_form
    teacher_norm = math.sqrt(problem.start.teacher_overlaps(problem.teacher)[0, 0])

    def averages(time: float, state: State) -> Averages:
        along, across = state.U[0, 0] * teacher_norm, math.sqrt(max(state.P[0, 0], 0))
        norm = math.hypot(along, across)
        # From Q = 0 the first steps are mostly noise, which is at right angles to the teacher.
        angle = math.atan2(across, along) if norm else math.pi / 2
        towards, sideways, noise = function(angle, norm, numbers)
        pull = [[towards / teacher_norm, sideways * across]]
        return Averages(np.array(pull), np.array([[noise]]), np.zeros(1))

    return Method("exact", averages, finest_angle=1e-30)

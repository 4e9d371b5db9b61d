"""Closed forms for one sign unit that learns from one sign unit."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from tutelage._committee.theory.averages import Averages, Method, State

if TYPE_CHECKING:
    from tutelage._committee.problem import Problem

MEAN_SIZE = math.sqrt(2 / math.pi)  # ⟨|z|⟩ for a unit Gaussian z


def perceptron_method(
    problem: Problem, closed_form: Callable[[float, float], tuple[float, float, float]]
) -> Method | None:
    """The method for a noise-free problem with ±1 outputs from single units, or else None.

    `closed_form` takes the angle θ between student and teacher, and the norm q = √Q. With
    x = q (ŷ cos θ + ẑ sin θ) for unit Gaussians ŷ and ẑ, it returns ⟨F ŷ⟩, ⟨F ẑ⟩ and ⟨F²⟩.
    """
    teacher, student = problem.teacher, problem.student
    plain = all(net.is_sign_unit and net.readout[0] == 1 for net in (teacher, student))
    if not plain or teacher.noise or teacher.flip or getattr(problem.start, "output_std", None):
        return None
    teacher_norm = math.sqrt(problem.start.teacher_overlaps(teacher)[0, 0])

    def averages(time: float, state: State) -> Averages:
        along, across = state.U[0, 0] * teacher_norm, math.sqrt(max(state.P[0, 0], 0))
        norm = math.hypot(along, across)
        # From Q = 0 the first steps are mostly noise, which is at right angles to the teacher.
        angle = math.atan2(across, along) if norm else math.pi / 2
        towards, sideways, noise = closed_form(angle, norm)
        pull = [[towards / teacher_norm, sideways * across]]
        return Averages(np.array(pull), np.array([[noise]]), np.zeros(1))

    return Method("exact", averages, finest_angle=1e-30)

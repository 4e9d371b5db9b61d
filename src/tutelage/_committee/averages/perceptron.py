"""Closed forms for one sign unit that learns from one sign unit."""

import math
from functools import cache
from typing import Any

import numpy as np

from tutelage._committee.averages.method import FLIP, RULE, Method, compiled_method
from tutelage._committee.problem import Problem
from tutelage._committee.rules.base import ClosedForm
from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import Namespace, entry, named, routine


def closed_form_of(problem: Problem) -> ClosedForm | None:
    """The rule's closed form, if it has one and both outputs are ±1 from single units."""
    teacher, student, rule = problem.labeller, problem.student, problem.rule
    if problem.has_means or not all(
        net.is_sign_unit and net.output_weights in (None, 1, (1,)) for net in (teacher, student)
    ):
        return None
    is_disturbed = teacher.noise or (teacher.flip and rule.parts().feedback)
    own_weights = getattr(problem.start, "output_std", None) or np.any(
        np.not_equal(getattr(problem.start, "output_weights", 1), 1)
    )
    return None if is_disturbed or own_weights else rule.closed_form()


@cache
def compiled_form(closed_form: ClosedForm) -> Namespace:
    """The operation polar(θ, q, parameters), which is a closed form with flipped labels."""
    name = f"{closed_form.__module__}.{closed_form.__name__}"
    rule: Any = routine(closed_form)

    def polar(angle: float, norm: float, parameters: Floats) -> tuple[float, float, float]:
        flip, (towards, sideways, noise) = parameters[FLIP], rule(angle, norm, parameters[RULE:])
        if flip == 0:
            return towards, sideways, noise
        # An inverted label comes from the opposite teacher.
        away, other_sideways, other_noise = rule(math.pi - angle, norm, parameters[RULE:])
        return (
            (1 - flip) * towards - flip * away,
            (1 - flip) * sideways + flip * other_sideways,
            (1 - flip) * noise + flip * other_noise,
        )

    return Namespace(name, polar=routine(named(polar, name)))


@cache
def _kernel(form: Namespace) -> Namespace:
    def averages(
        time: float,
        U: Floats,
        P: Floats,
        v: Floats,
        means: None,
        T: Floats,
        parameters: Floats,
        _: Floats,
    ) -> tuple[Floats, Floats, Floats]:
        length = math.sqrt(T[0, 0])
        along, across = U[0, 0] * length, math.sqrt(max(P[0, 0], 0.0))
        norm = math.hypot(along, across)
        # From Q = 0 the first steps are mostly noise, which is at right angles to the teacher.
        angle = math.atan2(across, along) if norm else math.pi / 2
        drift, noise, output = np.empty((1, 2)), np.empty((1, 1)), np.empty(1)
        towards, sideways, noise[0, 0] = form.polar(angle, norm, parameters)
        drift[0, 0], drift[0, 1], output[0] = towards / length, sideways * across, 0.0
        return drift, noise, output

    return Namespace(form.__name__, averages=entry(averages, form.__name__, True))


def perceptron_method(problem: Problem) -> Method | None:
    """The method from the rule's closed form, if that applies."""
    if not (closed_form := closed_form_of(problem)):
        return None
    kernel = _kernel(compiled_form(closed_form))
    return compiled_method(kernel, problem.space.T, np.empty(0), finest_angle=1e-30)

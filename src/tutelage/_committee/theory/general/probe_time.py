"""A look at a scheduled rule as a function of time, so that no step leaps over part of it."""

import numpy as np

from tutelage._committee.batches import Batches
from tutelage._committee.problem import Problem
from tutelage._committee.theory.general.probe import uniform_examples
from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats

_STUDENT_FIELDS = np.array([0.03, 0.4, 1.1, 3.0, 20.0])
_EVEN_TIMES, _EARLY_TIMES = 2**18, 2**15
MOST_TURNS = 2000


def turning_points(problem: Problem, batches: Batches, until: float) -> Floats:
    """The times at which the rule's steps on fixed examples turn from rising to falling, or back.

    Between two of them the schedule is monotone, so an integrator cannot miss a change.
    """
    x = np.tile(np.concatenate([_STUDENT_FIELDS, -_STUDENT_FIELDS]), 2)
    y = np.repeat([0.9, -0.9], len(x) // 2)
    examples, feedbacks = uniform_examples(problem, batches, x, y, problem.student.readout)
    early = until * np.geomspace(1e-15, 1, _EARLY_TIMES)
    times = np.union1d(np.linspace(0, until, _EVEN_TIMES), early)
    values = batches.history(examples, feedbacks, problem.rule.episode_length, times)
    with np.errstate(invalid="ignore"):
        changes = np.diff(values)
        moving = np.flatnonzero(np.abs(changes) > 1e-11 * np.abs(values[1:]))
    turns = moving[:-1][np.diff(np.sign(changes[moving])) != 0] + 1
    if len(turns) > MOST_TURNS:
        raise InputError(
            f"The schedule of {problem.rule.name} rises and falls more than {MOST_TURNS} times "
            f"before time {until:g}; solve for a shorter time, or use simulate."
        )
    return times[turns]

"""The times at which a scheduled rule turns from rising to falling, or back.

Between two of them it is monotone, so an integrator that stops at each cannot miss a change.
"""

from collections.abc import Iterable

import numpy as np

from tutelage._committee.averages.batches import Batches
from tutelage._committee.averages.general.probe import uniform_examples
from tutelage._committee.model.schedule import Schedule
from tutelage._committee.problem import Problem
from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats

_STUDENT_FIELDS = np.array([0.03, 0.4, 1.1, 3.0, 20.0])
_EVEN_TIMES, _EARLY_TIMES = 2**18, 2**15
MOST_TURNS = 2000


def turns_of_schedules(problem: Problem, schedules: Iterable[Schedule], until: float) -> Floats:
    """Those of a built-in rule's rates."""
    times = _scanned_times(problem, until)
    turns = [_turns(problem, times, schedule.table(times)) for schedule in schedules]
    return np.unique(np.concatenate(turns))


def turns_of_rule(problem: Problem, batches: Batches, until: float) -> Floats:
    """Those of a rule's steps on fixed examples."""
    x = np.tile(np.concatenate([_STUDENT_FIELDS, -_STUDENT_FIELDS]), 2)
    y = np.repeat([0.9, -0.9], len(x) // 2)
    examples, feedbacks = uniform_examples(problem, batches, x, y, problem.student.readout)
    times = _scanned_times(problem, until)
    return _turns(
        problem, times, batches.history(examples, feedbacks, problem.rule.episode_length, times)
    )


def _scanned_times(problem: Problem, until: float) -> Floats:
    first = problem.start.first_time
    span = max(until - first, 1e-15)
    early = np.geomspace(min(1e-15 * span, 1e-3), span, _EARLY_TIMES)
    return np.minimum(first + np.union1d(np.linspace(0, span, _EVEN_TIMES), early), until)


def _turns(problem: Problem, times: Floats, values: Floats) -> Floats:
    """The last time counts as one, since a schedule need not be defined after it."""
    with np.errstate(invalid="ignore"):
        changes = np.diff(values)
        moving = np.flatnonzero(np.abs(changes) > 1e-11 * np.abs(values[1:]))
    turns = moving[:-1][np.diff(np.sign(changes[moving])) != 0] + 1
    if len(turns) > MOST_TURNS:
        raise InputError(
            f"The schedule of {problem.rule.name} rises and falls more than {MOST_TURNS} times "
            f"before time {times[-1]:g}; solve for a shorter time, or use simulate."
        )
    return times[[*turns, -1]]

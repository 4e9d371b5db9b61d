"""How a problem's parameters change with the time.

Between two turning points a schedule is monotone, so an integrator that stops at each of them
cannot miss a change. They are found by a scan.
"""

from typing import NamedTuple

import numpy as np

from tutelage._committee.averages.batches import Batches
from tutelage._committee.averages.general.probe import repeated_feedback, uniform_examples
from tutelage._committee.problem import Problem
from tutelage._committee.rules.reading import may_read
from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats

_STUDENT_FIELDS = np.array([0.03, 0.4, 1.1, 3.0, 20.0])
_EVEN_TIMES, _EARLY_TIMES = 2**18, 2**15
_LEAST_CHANGE = 1e-11  # relative, from one scanned time to the next. A smaller one may be rounding.
MOST_TURNS = 2000


class Clock(NamedTuple):
    """The changes of the parameters up to some last time.

    Attributes:
        breaks: The turning points, the last change, and the last time, after which a schedule
            need not be defined.
        constant_from: The time of the last change.
    """

    breaks: Floats
    constant_from: float

    @property
    def is_constant(self) -> bool:
        """Whether the parameters never change."""
        return self.constant_from == -np.inf


STEADY = Clock(np.empty(0), -np.inf)


def clock_of(problem: Problem, until: float) -> Clock:
    """Scan a built-in rule's schedules, or the steps of a user's rule that may read the time."""
    schedules = problem.rule.schedules().values()
    if not (schedules or may_read(problem.rule.parts(), "time")):
        return STEADY
    first = problem.start.first_time
    span = max(until - first, 1e-15)
    early = np.geomspace(min(1e-15 * span, 1e-3), span, _EARLY_TIMES)
    times = np.minimum(first + np.union1d(np.linspace(0, span, _EVEN_TIMES), early), until)
    breaks, constant_from = [until], -np.inf
    for values in [schedule.table(times) for schedule in schedules] or [_steps(problem, times)]:
        with np.errstate(invalid="ignore"):
            changes = np.diff(values)
            moving = np.flatnonzero(np.abs(changes) > _LEAST_CHANGE * np.abs(values[1:]))
        breaks += times[moving[:-1][np.diff(np.sign(changes[moving])) != 0] + 1].tolist()
        constant_from = max(constant_from, times[moving + 1].max(initial=-np.inf))
    if len(breaks) > MOST_TURNS:
        raise InputError(
            f"The schedule of {problem.rule.name} rises and falls more than {MOST_TURNS} times "
            f"before time {until:g}; solve for a shorter time, or use simulate."
        )
    return Clock(np.unique([*breaks, constant_from]), constant_from)


def _steps(problem: Problem, times: Floats) -> Floats:
    """At each time, a fixed mixture of the rule's steps on fixed examples."""
    batches, space, readout = Batches(problem), problem.space, problem.student.readout
    batches.use_weights(space.weights(space.generic(readout, 1.0, 1.0)))
    x = np.tile(np.concatenate([_STUDENT_FIELDS, -_STUDENT_FIELDS]), 2)
    examples = uniform_examples(problem, batches, x, np.repeat([0.9, -0.9], len(x) // 2), readout)
    feedbacks = repeated_feedback(problem, batches, examples)
    return batches.history(examples, feedbacks, problem.rule.episode_length, times)

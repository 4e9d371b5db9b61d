"""The arguments of `simulate` for a committee, and their limits."""

from typing import Annotated

from pydantic import Field

from tutelage._committee.dataset import require_room
from tutelage._committee.model.starts import Size, require_size
from tutelage._committee.problem import Problem
from tutelage._committee.simulation.runner import ENGINES
from tutelage._core.description import InputErrors, description
from tutelage._core.fields import Positive, one_of
from tutelage._core.limits import require_memory
from tutelage._core.runs import Simulated

MOST_EXAMPLES = 10**14
LONGEST_EPISODE = 10**4
# An episode cannot be interrupted, and this many weight updates take under a second.
MOST_EPISODE_WORK = 2 * 10**9


@description
class Simulation(Simulated):
    """The arguments of `simulate`."""

    size: Size = Field(kw_only=True)
    inputs: Annotated[str, one_of(*ENGINES)] = "gaussian"
    stop_below: Positive | None = None

    def check(self, problem: Problem) -> None:
        """Raise unless the problem can be simulated like this."""
        rule, size, times = problem.rule, self.size, problem.start.recorded_times(self)
        L, units = rule.episode_length, problem.student.units + problem.teacher.units
        require_size(problem.student, problem.teacher, size)
        require_room(problem, self.runs, len(times))
        require_memory(
            self.workers * ENGINES[self.inputs].memory(problem, size),
            f"size = {size} with {self.inputs} inputs",
            "lower size or threads, or use inputs = 'gaussian', which needs no weights",
        )
        if times[-1] * size * (1 if self.stop_below else self.runs) > MOST_EXAMPLES:
            text = f"= {size} with {self.runs} runs to time {times[-1]:g} takes more than"
            raise InputErrors(
                [("size", f"{text} {MOST_EXAMPLES:.0e} examples; lower one of the three")]
            )
        if rule.weight_decay >= size:
            text = f"= {size} is not above weight_decay = {rule.weight_decay:g}"
            raise InputErrors(
                [("size", f"{text}, so one example would wipe out the weights; raise it")]
            )
        if L > LONGEST_EPISODE:
            text = f"simulate takes episodes of up to {LONGEST_EPISODE} examples, not {L}"
            raise InputErrors([("", f"{text}; lower rule.episode_length, or use solve")])
        if self.inputs == "binary" and size * max(L, 8) * max(units, 4) > MOST_EPISODE_WORK:
            text = f"= {size} is too large for binary inputs with {units} units and episodes of {L}"
            raise InputErrors([("size", f"{text}; lower it, or use inputs = 'gaussian'")])

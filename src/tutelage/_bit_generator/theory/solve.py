"""`solve` for bit generators: the exact flow, or its discrete steps."""

from contextlib import suppress

import numpy as np
import xarray as xr

from tutelage._bit_generator.geometry.natural import MOST_NATURAL_ORDER
from tutelage._bit_generator.model.generator import require_exact
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._bit_generator.theory.descent import Descent
from tutelage._core.description import InputErrors, description
from tutelage._core.errors import FlowError, InputError
from tutelage._core.fields import Positive
from tutelage._core.limits import require_memory
from tutelage._core.options import Timed
from tutelage._core.result import attributes
from tutelage._core.workers import progress_bar
from tutelage._dynamics.integration import Obstacle

MOST_STEPS = 10**7


@description
class Solution(Timed):
    """The arguments of `solve`."""

    step: Positive | None = None

    def check(self, problem: SequenceProblem) -> None:
        """Raise unless the problem can be solved like this."""
        times = self.recorded_times()
        require_exact(problem.order, "use simulate, or tl.geometry(..., samples=10**5)")
        if problem.descent == "natural":
            require_exact(
                problem.order, "use descent = 'ordinary', or simulate", MOST_NATURAL_ORDER
            )
        require_memory(32.0 * len(times) * problem.order, f"{len(times)} times", "ask for fewer")
        if self.step and times[-1] / self.step > MOST_STEPS:
            text = f"= {self.step:g} takes more than {MOST_STEPS:.0e} steps to time {times[-1]:g}"
            raise InputErrors([("step", f"{text}; raise it, or leave it out for the flow")])


def solve(problem: SequenceProblem, options: Solution, progress: bool | None) -> xr.Dataset:
    """Follow the descent, and label it."""
    options.check(problem)
    descent, times = Descent(problem), options.recorded_times()
    points = descent.steps(times, options.step) if options.step else descent.flow(times)
    rows, stop = [], None
    with progress_bar(len(times), "times", progress) as bar:
        try:
            for point in points:
                rows.append([point.error, point.excess, *point.weights])
                bar.update()
        except Obstacle as obstacle:
            stop = str(obstacle), obstacle.time
    table = np.array(rows).reshape(len(rows), 2 + problem.student.order)
    variables = {
        "error": ("time", table[:, 0]),
        "excess": ("time", table[:, 1]),
        "weights": (("time", "lag"), table[:, 2:]),
    }
    if problem.sample is not None:
        with suppress(InputError):  # A teacher without a stationary distribution has no such error.
            tester = Descent(problem.replace({"sample": None}))
            errors = [tester.at(weights).error for weights in table[:, 2:]]
            variables["generalisation_error"] = ("time", np.array(errors))
    result = xr.Dataset(
        variables,
        {"time": times[: len(rows)], "lag": np.arange(1, problem.student.order + 1)},
        attributes("solve", problem, options.to_dict(), "exact steps" if options.step else "exact"),
    )
    if stop:
        raise FlowError.stopping(result, *stop)
    return result

"""`solve` and `drift` for committees: choose the method and the starts, and label the result."""

from typing import Any

import numpy as np
import xarray as xr

from tutelage._committee.dataset import labelled, require_room
from tutelage._committee.problem import Problem
from tutelage._committee.starts import Overlaps, Runs, Size, require_size
from tutelage._committee.theory.averages import Method
from tutelage._committee.theory.coordinates import Coordinates
from tutelage._committee.theory.flow import committee_flow
from tutelage._core.description import Description, Faults, description
from tutelage._core.errors import FlowError, InputError
from tutelage._core.options import Seed, Timed
from tutelage._core.result import attributes
from tutelage._core.workers import progress_bar
from tutelage._numerics.arrays import Floats
from tutelage._numerics.ode import follow
from tutelage._numerics.streams import run_generator


@description
class Theory(Description):
    """The arguments of `drift`."""

    size: Size | None = None
    runs: Runs = 1
    rng: Seed = None

    def check(self, problem: Problem) -> None:
        """Raise unless the problem's start can be drawn like this."""
        if isinstance(problem.start, Overlaps):
            return
        if self.size is None:
            text = "is missing; the overlaps of a RandomStart depend on it, so give the size"
            raise Faults([("size", f"{text}, runs and rng that you give to simulate")])
        require_size(problem.student, problem.teacher, self.size)

    def starts(self, problem: Problem) -> list[Coordinates]:
        """The one start of `Overlaps`, or the starts that `simulate` draws."""
        student, teacher = problem.student, problem.teacher
        if isinstance(problem.start, Overlaps):
            Q, R, _ = problem.start.matrices(student, teacher)
            return [Coordinates(problem, Q, R, student.readout)]
        assert self.size is not None
        draw, M = problem.start.drawer(student, teacher, self.size), teacher.units
        drawn = (draw(run_generator(self.rng, run)) for run in range(self.runs))
        return [Coordinates(problem, A[M:] @ A[M:].T, A[M:] @ A[:M].T, v) for A, v in drawn]


@description
class Solution(Theory, Timed):
    """The arguments of `solve`."""

    def check(self, problem: Problem) -> None:
        super().check(problem)
        runs = 1 if isinstance(problem.start, Overlaps) else self.runs
        require_room(problem, runs, len(self.recorded_times()), copies=12)


def _method(problem: Problem) -> Method:
    if method := problem.rule.exact_method(problem):
        return method
    raise InputError(
        "There is no theory yet for this problem, only for Hebb, Rosenblatt, AdaTron and AR-Hebb "
        "with one noise-free sign unit in each network; use simulate."
    )


def _result(
    job: str,
    problem: Problem,
    options: Theory,
    method: Method,
    runs: list[dict[str, Floats]],
    **leading: Floats,
) -> xr.Dataset:
    """The Dataset, which has a `run` dimension only if the start is random."""
    arguments: dict[str, Any] = options.to_dict()
    if isinstance(problem.start, Overlaps):
        arguments = {key: arguments[key] for key in arguments.keys() - {"size", "runs", "rng"}}
        return labelled(problem, leading, runs[0], attributes(job, problem, arguments, method.name))
    return labelled(
        problem,
        {"run": np.arange(len(runs)), **leading},
        {name: np.stack([run[name] for run in runs]) for name in runs[0]},
        attributes(job, problem, arguments, method.name),
    )


def solve(problem: Problem, options: Solution, progress: bool | None) -> xr.Dataset:
    """Follow a problem's flow from each of its starts."""
    options.check(problem)
    method, times, starts = _method(problem), options.recorded_times(), options.starts(problem)
    with progress_bar(len(starts) * len(times), "times", progress) as bar:
        paths = [follow(committee_flow(start, method), times, bar.update) for start in starts]
    shortest = min(paths, key=lambda path: (len(path.states), path.time))
    reached = len(shortest.states)
    runs = [start.observe(path.states[:reached]) for start, path in zip(starts, paths, strict=True)]
    result = _result("solve", problem, options, method, runs, time=times[:reached])
    if shortest.obstacle:
        error = FlowError(str(shortest.obstacle), shortest.time, result)
        result.attrs["stopped"] = str(error)
        raise error
    return result


def drift(problem: Problem, options: Theory) -> xr.Dataset:
    """The error and the overlaps' rates of change at each of a problem's starts."""
    options.check(problem)
    method, runs = _method(problem), []
    for start in options.starts(problem):
        U, T = start.unpack(start.start).U, start.T
        dU, dP, dv = start.unpack(committee_flow(start, method).velocity(0.0, start.start))
        half = dU @ T @ U.T
        error = start.observe(start.start[None])["error"][0]
        runs.append(
            {"error": error, "dQ": half + half.T + dP, "dR": dU @ T, "d_output_weights": dv}
        )
    return _result("drift", problem, options, method, runs)

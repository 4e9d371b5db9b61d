"""`solve` and `drift` for committees: choose the method and the starts, and label the result."""

import itertools
from functools import partial
from typing import Annotated, Any

import numpy as np
import xarray as xr
from pydantic import Field

from tutelage._committee.averages.general.method import general_method
from tutelage._committee.averages.method import Method
from tutelage._committee.averages.perceptron import perceptron_method
from tutelage._committee.dataset import labelled, require_room
from tutelage._committee.model.starts import RandomStart, Size, require_size
from tutelage._committee.problem import Problem
from tutelage._committee.theory.coordinates import Coordinates
from tutelage._committee.theory.motion import committee_equation
from tutelage._committee.theory.turns import turns_of_schedules
from tutelage._core.description import Description, InputErrors, description
from tutelage._core.errors import FlowError
from tutelage._core.fields import Count, one_of
from tutelage._core.options import Seed, Timed
from tutelage._core.result import attributes
from tutelage._core.runs import Runs
from tutelage._core.workers import progress_bar
from tutelage._dynamics.integration import Obstacle, Path, follow
from tutelage._numerics.arrays import Floats


@description
class Theory(Description):
    """The arguments of `drift`."""

    size: Size | None = None
    runs: Runs = 1
    rng: Seed = None
    method: Annotated[str, one_of("auto", "general")] = "auto"
    effort: Annotated[Count, Field(le=1024)] = 1

    def check(self, problem: Problem) -> None:
        """Raise unless the problem's start can be drawn like this."""
        if not isinstance(problem.start, RandomStart):
            return
        if self.size is None:
            text = "is missing; the overlaps of a RandomStart depend on it, so give the size"
            raise InputErrors([("size", f"{text}, runs and rng that you give to simulate")])
        require_size(problem.student, problem.teacher, self.size)

    def starts(self, problem: Problem) -> list[Coordinates]:
        """The one start of `Overlaps`, or the starts that `simulate` draws."""
        origins = problem.start.origins(problem, self.size or 0, self.runs, self.rng)
        return [Coordinates(problem, origin) for origin in origins]


@description
class Solution(Theory, Timed):
    """The arguments of `solve`."""

    def check(self, problem: Problem) -> None:
        super().check(problem)
        runs = self.runs if problem.start.has_runs else 1
        times = problem.start.recorded_times(self)
        require_room(problem, runs, len(times), copies=12)


def best_method(problem: Problem, effort: int = 1) -> Method:
    """The rule's own method for this problem, or else the general one."""
    own = perceptron_method(problem) or problem.rule.own_method(problem, effort)
    if own and (schedules := problem.rule.schedules().values()):
        return own._replace(turns=partial(turns_of_schedules, problem, schedules))
    return own or general_method(problem, effort)


def _methods(problem: Problem, options: Theory) -> list[Method]:
    """The method to use, and then its replicas."""
    method = (best_method if options.method == "auto" else general_method)(problem, options.effort)
    return [method, *method.replicas]


def _with_uncertainty(versions: list[dict[str, Floats]]) -> dict[str, Floats]:
    """The first version's values, each with a bound on the error of its entries.

    A replica has a quarter of the points, so its error is at least twice as large. The bound is
    therefore some four to eight standard errors.
    """
    values, *replicas = versions
    bounds = {}
    for name, array in values.items() if replicas else ():
        distances = np.abs([replica[name] - array for replica in replicas])
        entries = range(values["error"].ndim + 1, distances.ndim)
        bounds[f"{name}_uncertainty"] = 1.5 * distances.max(axis=(0, *entries))
    return values | bounds


def _result(
    job: str,
    problem: Problem,
    options: Theory,
    method: Method,
    runs: list[dict[str, Floats]],
    **leading: Floats,
) -> xr.Dataset:
    """The Dataset, which has a `run` dimension only if each run has its own start."""
    arguments: dict[str, Any] = options.to_dict()
    if not problem.start.has_runs:
        arguments = {k: v for k, v in arguments.items() if k not in ("size", "runs", "rng")}
        return labelled(problem, leading, runs[0], attributes(job, problem, arguments, method.name))
    return labelled(
        problem,
        {"run": problem.start.run_numbers(len(runs)), **leading},
        {name: np.stack([run[name] for run in runs]) for name in runs[0]},
        attributes(job, problem, arguments, method.name),
    )


def solve(problem: Problem, options: Solution, progress: bool | None) -> xr.Dataset:
    """Follow a problem's flow from each of its starts."""
    options.check(problem)
    methods, times = _methods(problem, options), problem.start.recorded_times(options)
    starts, paths, shortest = options.starts(problem), [], Path(times, None, times[-1], times)
    turns = methods[0].turns(times[-1])
    with progress_bar(len(starts) * len(methods) * len(times), "times", progress) as bar:
        for start, method in itertools.product(starts, methods):
            # Nothing after an obstacle is returned, so nothing after it is computed.
            paths.append(
                follow(
                    committee_equation(start, method),
                    times[: len(shortest.states)],
                    bar.update,
                    turns,
                )
            )
            shortest = paths[-1] if paths[-1].obstacle else shortest
    reached, states = len(shortest.states), (path.states for path in paths)
    runs = [
        _with_uncertainty([start.observe(next(states)[:reached], m.scrambling) for m in methods])
        for start in starts
    ]
    for start, run in zip(starts, runs, strict=True):
        for array in run.values():
            array[times[:reached] < start.time] = np.nan
    result = _result("solve", problem, options, methods[0], runs, time=times[:reached])
    if shortest.obstacle:
        raise FlowError.stopping(result, str(shortest.obstacle), shortest.time)
    return result


def _drift_at(start: Coordinates, method: Method) -> dict[str, Floats]:
    try:
        dU, dP, dv = start.unpack(
            committee_equation(start, method).velocity(start.time, start.start)
        )
    except Obstacle as obstacle:
        raise FlowError(str(obstacle), start.time) from None
    half = dU @ start.T @ start.unpack(start.start).U.T
    error = start.observe(start.start[None], method.scrambling)["error"][0]
    return {"error": error, "dQ": half + half.T + dP, "dR": dU @ start.T, "d_output_weights": dv}


def drift(problem: Problem, options: Theory) -> xr.Dataset:
    """The error and the overlaps' rates of change at each of a problem's starts."""
    options.check(problem)
    methods, starts = _methods(problem, options), options.starts(problem)
    runs = [_with_uncertainty([_drift_at(start, method) for method in methods]) for start in starts]
    return _result("drift", problem, options, methods[0], runs)

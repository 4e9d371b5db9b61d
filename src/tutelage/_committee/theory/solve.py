"""`solve` and `drift` for committees: choose the method and the starts, and label the result."""

from functools import cache, partial
from typing import Annotated, Any

import numpy as np
import xarray as xr
from pydantic import Field

from tutelage._committee.averages.choice import method_of
from tutelage._committee.averages.error import require_errors
from tutelage._committee.dataset import OWN_DIMENSIONS, labelled, require_room
from tutelage._committee.model.starts import Origin, RandomStart, Size, require_size
from tutelage._committee.problem import Problem
from tutelage._committee.theory.chart import SymmetricChart, start_of
from tutelage._committee.theory.clock import STEADY, clock_of
from tutelage._committee.theory.curve import Curves
from tutelage._committee.theory.field import HELD, VectorField
from tutelage._core.description import Description, InputErrors, description
from tutelage._core.errors import FlowError
from tutelage._core.fields import Count, Positive, one_of
from tutelage._core.options import Seed, Timed
from tutelage._core.result import attributes
from tutelage._core.runs import Runs
from tutelage._core.workers import progress_bar
from tutelage._dynamics.accuracy import MOST_EFFORT, efforts, uncertainty
from tutelage._dynamics.integration import Obstacle
from tutelage._numerics.arrays import Floats


@description
class Theory(Description):
    """The arguments of `drift`."""

    size: Size | None = None
    runs: Runs = 1
    rng: Seed = None
    method: Annotated[str, one_of("auto", "general")] = "auto"
    effort: Annotated[Count, Field(le=MOST_EFFORT)] = 1

    def check(self, problem: Problem) -> None:
        """Raise unless the problem's start can be drawn like this."""
        if not isinstance(problem.start, RandomStart):
            return
        if self.size is None:
            text = "is missing; the overlaps of a RandomStart depend on it, so give the size"
            raise InputErrors([("size", f"{text}, runs and rng that you give to simulate")])
        require_size(problem.student, problem.teacher, self.size)

    def origins(self, problem: Problem) -> list[Origin]:
        """The one start of `Overlaps`, or the starts that `simulate` draws."""
        networks = problem.student, problem.teacher, problem.spherical
        return problem.start.origins(*networks, self.size or 0, self.runs, self.rng)

    def fields(self, problem: Problem, effort: int) -> list[VectorField]:
        """The vector field of the method to use, and then those of its replicas."""
        method = method_of(problem, effort, is_general=self.method == "general")
        return [VectorField(problem, own) for own in (method, *method.replicas)]


@description
class Solution(Theory, Timed):
    """The arguments of `solve`."""

    stop_below: Positive | None = None

    def check(self, problem: Problem) -> None:
        super().check(problem)
        runs = self.runs if problem.start.has_runs else 1
        times = problem.start.recorded_times(self)
        require_room(problem, runs, len(times), copies=12)


def _with_uncertainty(versions: list[dict[str, Floats]]) -> dict[str, Floats]:
    """The first version's values, each with a bound on the error of its entries."""
    values, *replicas = versions
    bounds = {}
    for name, array in values.items() if replicas else ():
        own = uncertainty(np.array([replica[name] - array for replica in replicas]))
        bounds[f"{name}_uncertainty"] = own.max(axis=tuple(range(values["error"].ndim, own.ndim)))
    return values | bounds


def _result(
    job: str,
    problem: Problem,
    options: Theory,
    field: VectorField,
    runs: list[dict[str, Floats]],
    stops: list[dict[str, Floats]],
    **leading: Floats,
) -> xr.Dataset:
    """The Dataset, which has a `run` dimension only if each run has its own start."""
    arguments: dict[str, Any] = options.to_dict()
    each = {"run": problem.start.run_numbers(len(runs))} if problem.start.has_runs else {}
    for unused in () if each else ("size", "runs", "rng"):
        del arguments[unused]

    def stacked(rows: list[dict[str, Floats]]) -> dict[str, Floats]:
        return {k: np.stack([row[k] for row in rows]) for k in rows[0]} if each else rows[0]

    others = {
        name: ((*each, *OWN_DIMENSIONS.get(name.removeprefix("final_"), ())), array)
        for name, array in (stacked(stops).items() if stops else ())
    }
    attrs = attributes(job, problem, arguments, field.method.name)
    return labelled(problem, each | leading, stacked(runs), attrs, **others)


def solve(problem: Problem, options: Solution, progress: bool | None) -> xr.Dataset:
    """Follow a problem's flow from each of its starts, with more effort until it is resolved."""
    options.check(problem)
    fields, times = cache(partial(options.fields, problem)), problem.start.recorded_times(options)
    first, origins = fields(options.effort), options.origins(problem)
    clock, obstacle, runs, stops = clock_of(problem, times[-1]), None, [], []
    with progress_bar(len(origins) * len(first) * len(times), "times", progress) as bar:
        for origin in origins:
            for effort in efforts(options.effort):
                bar.total += len(first) * len(times) * (effort > options.effort)
                curves = Curves(
                    fields(effort), origin, clock, times, options.stop_below, bar.update
                )
                if curves.is_resolved:
                    break
            # Nothing after an obstacle is returned, so nothing after it is computed.
            times, obstacle = curves.times, curves.obstacle or obstacle
            runs.append(_with_uncertainty(curves.versions))
            stops += [curves.stop] if options.stop_below else []
    runs = [{name: array[: len(times)] for name, array in run.items()} for run in runs]
    result = _result("solve", problem, options, first[0], runs, stops, time=times)
    if obstacle:
        raise FlowError.stopping(result, str(obstacle), obstacle.time)
    return result


def _drift_at(field: VectorField, origin: Origin) -> dict[str, Floats]:
    state, classes = start_of(field, origin)
    chart, layout = SymmetricChart(field, state, field.parameters, STEADY, classes), field.layout
    try:
        rates = chart.equation.velocities(origin.time, chart.start[None])[0]
    except Obstacle as obstacle:
        raise FlowError(str(obstacle), origin.time) from None
    dU, dP, dv = layout.views(np.where(chart.classes == HELD, 0, rates[chart.classes]))
    half, error = dU @ layout.T @ layout.views(state).U.T, field.errors(state[None])
    require_errors(error)
    return {
        "error": error[0],
        "dQ": half + half.T + dP,
        "dR": dU @ layout.T,
        "d_output_weights": dv,
    }


def drift(problem: Problem, options: Theory) -> xr.Dataset:
    """The error and the overlaps' rates of change at each of a problem's starts."""
    options.check(problem)
    fields, origins = options.fields(problem, options.effort), options.origins(problem)
    runs = [_with_uncertainty([_drift_at(field, origin) for field in fields]) for origin in origins]
    return _result("drift", problem, options, fields[0], runs, [])

"""`solve` and `drift` for committees: choose the method and the starts, and label the result."""

from functools import cache, partial
from typing import Annotated, Any

import numpy as np
import xarray as xr
from pydantic import Field

from tutelage._committee.averages.choice import method_of
from tutelage._committee.averages.error import require_errors
from tutelage._committee.averages.method import Method
from tutelage._committee.dataset import dimensions_of, from_gram, labelled, require_room, shapes
from tutelage._committee.model.starts import Origin, RandomStart, Size
from tutelage._committee.problem import Problem
from tutelage._committee.theory.chart import SymmetricChart, start_of
from tutelage._committee.theory.clock import STEADY, clock_of
from tutelage._committee.theory.curve import Curves
from tutelage._committee.theory.field import HELD, VectorField
from tutelage._committee.theory.finite_size import widened
from tutelage._committee.theory.linear_mean import LinearMeans, has_linear_mean, with_all_modes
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
        if self.size:
            problem.setting.inputs.require_size(self.size)
        if isinstance(problem.start, RandomStart) and not self.size_for(problem):
            text = "is missing; the overlaps of a RandomStart depend on it, so give the size"
            raise InputErrors([("size", f"{text}, runs and rng that you give to simulate")])

    def size_for(self, problem: Problem) -> int | None:
        """N, if it is given or the inputs decide it."""
        return self.size or problem.setting.inputs.dimension

    def origins(self, problem: Problem) -> list[Origin]:
        """The one start of `Overlaps`, or the starts that `simulate` draws."""
        return problem.start.origins(
            problem.setting, self.size_for(problem) or 0, self.runs, self.rng
        )

    def method_for(self, problem: Problem, effort: int) -> Method:
        """The averages to use."""
        return method_of(problem, effort, is_general=self.method == "general")


def fields_of(problem: Problem, method: Method, origin: Origin) -> list[VectorField]:
    """The vector field from an origin, and then those of the method's replicas."""
    layout = problem.layout(origin)
    return [VectorField(problem, own, layout) for own in (method, *method.replicas)]


@description
class Solution(Theory, Timed):
    """The arguments of `solve`."""

    stop_below: Positive | None = None

    def check(self, problem: Problem) -> None:
        super().check(problem)
        runs = self.runs if problem.start.has_runs else 1
        times = problem.start.recorded_times(self)
        require_room(
            shapes(problem, len(problem.setting.inputs.kept_blocks[0])), runs, len(times), copies=12
        )


def _with_uncertainty(versions: list[dict[str, Floats]]) -> dict[str, Floats]:
    """The first version's values, each with a bound on the error of its entries."""
    values, *replicas = versions
    bounds = {}
    for name in [name for name in values if replicas and name != "gram"]:
        own = uncertainty(np.array([replica[name] - values[name] for replica in replicas]))
        bounds[f"{name}_uncertainty"] = own.max(axis=tuple(range(values["error"].ndim, own.ndim)))
    return values | bounds


def _result(
    job: str,
    problem: Problem,
    options: Theory,
    method: str,
    runs: list[dict[str, Floats]],
    stops: list[dict[str, Floats]],
    **leading: Floats,
) -> xr.Dataset:
    """The Dataset, which has a `run` dimension only if each run has its own start."""
    arguments: dict[str, Any] = options.to_dict()
    each = {"run": problem.start.run_numbers(len(runs))} if problem.start.has_runs else {}
    is_sized = options.size and (problem.inputs or has_linear_mean(problem))
    if each and options.size is None:
        arguments["size"] = options.size_for(problem)
    for unused in () if each else ("runs", "rng", *["size"] * (not is_sized)):
        del arguments[unused]

    def stacked(rows: list[dict[str, Floats]]) -> dict[str, Floats]:
        return {k: np.stack([row[k] for row in rows]) for k in rows[0]} if each else rows[0]

    others = {
        name: ((*each, *dimensions_of(name)), array)
        for name, array in (stacked(stops).items() if stops else ())
    }
    eigenvalues = problem.setting.inputs.kept_blocks.eigenvalues if job == "solve" else None
    attrs = attributes(job, problem, arguments, method)
    return labelled(problem, each | leading, stacked(runs), attrs, eigenvalues, **others)


def solve(problem: Problem, options: Solution, progress: bool | None) -> xr.Dataset:
    """Follow a problem's flow from each of its starts, with more effort until it is resolved."""
    options.check(problem)
    is_sized = options.size or (problem.start.has_runs and options.size_for(problem))
    if is_mean := is_sized and options.method == "auto" and has_linear_mean(problem):
        problem = with_all_modes(problem)
    methods = cache(partial(options.method_for, problem))
    times = problem.start.recorded_times(options)
    first, origins, level = methods(options.effort), options.origins(problem), options.stop_below
    clock, obstacle, runs, stops = clock_of(problem, times[-1]), None, [], []
    versions, size = 1 + len(first.replicas), options.size_for(problem)
    with progress_bar(len(origins) * versions * len(times), "times", progress) as bar:
        for origin in origins:
            curves: Curves | LinearMeans
            if is_mean and size:
                curves = LinearMeans(problem, origin, size, times, level)
                run = _with_uncertainty(curves.versions)
            else:
                for effort in efforts(options.effort):
                    bar.total += versions * len(times) * (effort > options.effort)
                    fields = fields_of(problem, methods(effort), origin)
                    curves = Curves(fields, origin, clock, times, level, bar.update)
                    if curves.is_resolved:
                        break
                run = widened(
                    _with_uncertainty(curves.versions), fields[0], origin, clock, times, size
                )
            # Nothing after an obstacle is returned, so nothing after it is computed.
            times, obstacle = curves.times, curves.obstacle or obstacle
            runs.append(run)
            stops += [curves.stop] if level else []
    runs = [{name: array[: len(times)] for name, array in run.items()} for run in runs]
    result = _result("solve", problem, options, first.name, runs, stops, time=times)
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
    dU, dP, dv, biases = layout.views(np.where(chart.classes == HELD, 0, rates[chart.classes]))
    half, error = dU @ layout.T @ layout.views(state).U.mT, field.errors(state[None])
    require_errors(error)
    gram = layout.bordered(dU @ layout.T, half + half.mT + dP)
    biases = biases if layout.biases else 0 * dv
    changes = from_gram(field.problem, layout.blocks.eigenvalues, gram, dv, biases)
    changes.pop("gram", None)
    return {"error": error[0], **{f"d{'_' * (len(k) > 1)}{k}": own for k, own in changes.items()}}


def drift(problem: Problem, options: Theory) -> xr.Dataset:
    """The error and the overlaps' rates of change at each of a problem's starts."""
    options.check(problem)
    method = options.method_for(problem, options.effort)
    runs = [
        _with_uncertainty(
            [_drift_at(field, origin) for field in fields_of(problem, method, origin)]
        )
        for origin in options.origins(problem)
    ]
    return _result("drift", problem, options, method.name, runs, [])

"""`solve` for bit generators: the exact flow, or its discrete steps."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import xarray as xr

from tutelage._core.description import InputErrors, Positive, description
from tutelage._core.errors import FlowError, InputError
from tutelage._core.limits import require_memory
from tutelage._core.options import Timed
from tutelage._core.result import attributes
from tutelage._core.workers import progress_bar
from tutelage._numerics.arrays import Floats, Workspace
from tutelage._numerics.ode import Flow, Obstacle, follow
from tutelage._sequence.generator import require_exact
from tutelage._sequence.landscape import Point
from tutelage._sequence.natural import MOST_NATURAL_ORDER, heaviest_windows, snapped
from tutelage._sequence.problem import SequenceProblem
from tutelage._sequence.targets import targets_of

MOST_STEPS = 10**7
_TOLERANCE = 1e-11
_LARGEST_WEIGHT = 1e100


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


class _Stopped(Exception):
    """The cause and the time at which a descent cannot go on."""


class _Descent:
    """Each way to descend yields the student at one time after another."""

    def __init__(self, problem: SequenceProblem) -> None:
        self.problem, self.targets, self.room = problem, targets_of(problem), Workspace()
        self.rate, self.beta = problem.learning_rate or 1.0, problem.student.beta

    def at(self, weights: Floats, scaled_fields: Floats | None = None) -> Point:
        if not np.abs(weights).sum() < _LARGEST_WEIGHT:
            raise Obstacle("the weights overflow. A lower learning rate or step may help.")
        if self.problem.spherical:
            weights = weights / np.linalg.norm(weights)
        return Point(self.problem, self.targets, weights, self.room, scaled_fields)

    def velocity(self, weights: Floats) -> Floats:
        """dw/dt."""
        point, on_sphere = self.at(weights), self.problem.spherical
        if self.problem.descent == "natural":
            try:
                return -self.rate / self.beta * point.natural_fit(on_sphere).vector
            except InputError as error:
                raise Obstacle(str(error)) from None
        outward = point.weights * (point.weights @ point.gradient) if on_sphere else 0
        return -self.rate * (point.gradient - outward)

    def steps(self, times: Floats, step: float) -> Iterator[Point]:
        """Equations (1.1) and (1.2). A time is recorded after the last whole step before it."""
        point, done = self.at(self.problem.start), 0
        for count in np.floor(times / step * (1 + 1e-15)).astype(int):
            for number in range(done, count):
                try:
                    point = self.at(point.weights + step * self.velocity(point.weights))
                except Obstacle as obstacle:
                    raise _Stopped(str(obstacle), (number + 1) * step) from None
            done = count
            yield point

    def _follow(
        self, start: Floats, velocity: Callable[[Floats], Floats], times: Floats, origin: float = 0
    ) -> Iterator[Floats]:
        scales = np.full(
            len(start), min(1.0, 1 / self.beta) if self.problem.spherical else 1 / self.beta
        )
        flow = Flow(start, lambda _, y: velocity(y), lambda _: scales, lambda _: _TOLERANCE)
        path = follow(flow, times - origin)
        yield from path.states
        if path.obstacle:
            raise _Stopped(str(path.obstacle), origin + path.time)

    def flow(self, times: Floats) -> Iterator[Point]:
        """The flow in the weights themselves."""

        def velocity(weights: Floats) -> Floats:
            # A pull back onto the sphere, without which long implicit steps would be singular.
            excess = np.linalg.norm(weights) - 1 if self.problem.spherical else 0
            return self.velocity(weights) - self.rate * excess * weights

        return map(self.at, self._follow(self.problem.start, velocity, times))

    def flow_of_fields(self, times: Floats) -> Iterator[Point]:
        """The natural flow, in the fields of the heaviest windows, chosen anew in each decade.

        The weights grow in proportion to the time. Where one field stays finite, it would be lost
        in their rounding.
        """
        chain, count = self.targets.chain, self.problem.student.order
        spins, offset = (
            chain.spins(np.arange(chain.size), count),
            self.beta * self.problem.student.bias,
        )
        y, inverse, coordinates, origin = self.problem.start, np.eye(count), spins, 0.0

        def at(y: Floats) -> Point:
            return self.at(inverse @ y, self.beta * (coordinates @ y) + offset)

        def velocity(y: Floats) -> Floats:
            fit = at(y).natural_fit()
            return -self.rate / self.beta * (snapped(basis @ fit.inverse) @ fit.values)

        while len(times):
            states = heaviest_windows(chain, count, np.argsort(-at(y).log_weights))
            y, basis = coordinates[states] @ y, spins[states]
            inverse = np.linalg.inv(basis).astype(float)
            coordinates = snapped(spins @ inverse)
            end = min(max(10 * origin, 100 / self.rate), times[-1])
            own, times = times[times <= end], times[times > end]
            path = self._follow(y, velocity, np.append(own, end), origin)
            yield from map(at, islice(path, len(own)))
            y = next(path)
            origin = end


def solve(problem: SequenceProblem, options: Solution, progress: bool | None) -> xr.Dataset:
    """Follow the descent, and label it."""
    options.check(problem)
    descent, times = _Descent(problem), options.recorded_times()
    if options.step:
        points = descent.steps(times, options.step)
    elif problem.descent == "natural" and not problem.spherical:
        points = descent.flow_of_fields(times)
    else:
        points = descent.flow(times)
    rows, stop = [], None
    with progress_bar(len(times), "times", progress) as bar:
        try:
            for point in points:
                rows.append([point.error, point.excess, *point.weights])
                bar.update()
        except _Stopped as stopped:
            stop = stopped.args
    table = np.array(rows).reshape(len(rows), 2 + problem.student.order)
    variables = {
        "error": ("time", table[:, 0]),
        "excess": ("time", table[:, 1]),
        "weights": (("time", "lag"), table[:, 2:]),
    }
    if problem.sample is not None:
        with suppress(InputError):  # A teacher without a stationary distribution has no such error.
            tester = _Descent(problem.replace({"sample": None}))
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

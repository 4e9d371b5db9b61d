"""The ways in which one student descends its error."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from tutelage._bit_generator.geometry.landscape import Point
from tutelage._bit_generator.geometry.natural import heaviest_windows, snapped
from tutelage._bit_generator.geometry.targets import targets_of
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._core.errors import InputError
from tutelage._dynamics.integration import Equation, Obstacle, follow
from tutelage._numerics.arrays import Floats, Workspace

TOLERANCE = 1e-11
_LARGEST_WEIGHT = 1e100


class Descent:
    """Each way to descend yields the student at one time after another."""

    def __init__(self, problem: SequenceProblem, tolerance: float = TOLERANCE) -> None:
        self.tolerance = tolerance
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
                    obstacle.time = (number + 1) * step
                    raise
            done = count
            yield point

    def _follow(
        self, start: Floats, velocity: Callable[[Floats], Floats], times: Floats, origin: float = 0
    ) -> Iterator[Floats]:
        scales = np.full(
            len(start), min(1.0, 1 / self.beta) if self.problem.spherical else 1 / self.beta
        )
        equation = Equation(
            lambda time, states: np.array([velocity(state) for state in states]),
            lambda state: scales,
            lambda state: self.tolerance,
        )
        return follow(equation, origin, start, times)

    def flow(self, times: Floats) -> Iterator[Point]:
        """The flow in continuous time."""
        in_fields = self.problem.descent == "natural" and not self.problem.spherical
        return self._flow_of_fields(times) if in_fields else self._flow_of_weights(times)

    def _flow_of_weights(self, times: Floats) -> Iterator[Point]:
        """The flow in the weights themselves."""

        def velocity(weights: Floats) -> Floats:
            # A pull back onto the sphere, without which long implicit steps would be singular.
            excess = np.linalg.norm(weights) - 1 if self.problem.spherical else 0
            return self.velocity(weights) - self.rate * excess * weights

        return map(self.at, self._follow(self.problem.start, velocity, times))

    def _flow_of_fields(self, times: Floats) -> Iterator[Point]:
        """The natural flow, in the fields of the heaviest windows, chosen anew in each decade.

        The weights grow in proportion to the time. Where one field stays finite, it would be lost
        in their rounding.
        """
        chain, count = self.targets.chain, self.problem.student.order
        spins = chain.spins(np.arange(chain.size), count)
        offset = self.beta * self.problem.student.bias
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

"""The flow of any bit generator. A state holds the field βh of each window."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tutelage._bit_generator.geometry.targets import targets_of
from tutelage._bit_generator.model.generator import require_exact
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._bit_generator.model.windows import Windows
from tutelage._bit_generator.theory import gradients
from tutelage._bit_generator.theory.descent import TOLERANCE, Descent
from tutelage._bit_generator.theory.faces import LARGEST_FIELD, Face, Signs, Sphere, all_faces
from tutelage._core.table import Variables
from tutelage._dynamics.flow import Flow, Plane, Region
from tutelage._dynamics.integration import Equation, follow
from tutelage._numerics.arrays import Floats, Integers

MOST_ORDER = 10
MOST_LISTED_ORDER = 4  # Order 5 has 1882 corners, and a hundred times as many other faces.
_LARGE_WEIGHT = 100.0  # βw, which ordinary descent would pass only after t = 1e87


class _Visit(NamedTuple):
    flow: GeneratorFlow
    fields: Floats

    def state(self) -> Floats:
        return self.fields

    def error(self) -> float:
        return self.flow.errors(self.fields[None], np.zeros(1, int))[0]

    def leading_rate(self) -> tuple[float, float]:
        """−∞ at a corner that attracts. Elsewhere none is known, and the flow goes on."""
        if self.flow.problem.spherical or np.abs(self.fields).min() < 2 * LARGEST_FIELD:
            return 0.0, 0.0
        corner = self.flow.region(tuple(np.sign(self.fields).astype(int).tolist()))
        _, tendencies = corner.exit_rates(np.empty((1, 0)), np.zeros(1, int))
        return -np.inf if (tendencies < 0).all() else 0.0, 0.0

    def growth(self) -> float:
        return 0.0


class GeneratorFlow(Flow):
    """It sees the first problem alone, apart from `betas` and `rates`.

    Attributes:
        rates: For each cell α, times β² for ordinary descent.
    """

    resolution = 1e-9
    tolerance = TOLERANCE

    def __init__(self, problems: Sequence[SequenceProblem]) -> None:
        self.problems, self.problem, self.cells = problems, problems[0], len(problems)
        require_exact(self.problem.order, "that is the analysis's, so use solve", MOST_ORDER)
        student, self.is_natural = self.problem.student, self.problem.descent == "natural"
        self.order, self.offset = student.order, student.beta * student.bias
        self.horizon = (1e12 if self.is_natural else 1e48) / (self.problem.learning_rate or 1)
        self.betas = np.array([problem.student.beta for problem in problems])
        self.rates = np.array([problem.learning_rate or 1.0 for problem in problems])
        self.rates *= 1 if self.is_natural else self.betas**2
        self.chain, self.tables = self._targets()
        self.spins = self.chain.spins(np.arange(self.chain.size), self.order)

    def _targets(self) -> tuple[Windows, Floats]:
        chain, shares, means, _ = targets_of(self.problem)
        return chain, gradients.tables_of(shares[None], means[None], chain.moves[1])

    @cached_property
    def descent(self) -> Descent:
        """The first cell's descent."""
        return Descent(self.problem)

    def table(self, states: Floats, cells: Integers) -> Floats:
        """The rows of `gradients.fill_table`'s table, each over (state, window)."""
        table = gradients.tabulate(
            np.ascontiguousarray(states), self.tables, cells, *self.chain.moves
        )[1]
        if self.problem.loss == "log":
            up, down = self.descent.targets.outcomes()[:, 0]
            table[gradients.GAIN] = 2 * (
                up / (table[gradients.P] + 1e-300) - down / (table[gradients.Q] + 1e-300)
            )
        return table

    def errors(self, states: Floats, cells: Integers) -> Floats:
        if self.problem.loss == "log":
            return np.array([self.descent.at(self.problem.start, h).error for h in states])
        errors = gradients.tabulate(
            np.ascontiguousarray(states), self.tables, cells, *self.chain.moves
        )[0]
        return np.maximum(errors, 0)

    def start(self) -> Floats:
        weights = np.array([p.start if p.spherical else p.student.weights for p in self.problems])
        return (self.betas[:, None, None] * weights[:, None] * self.spins).sum(axis=2) + self.offset

    def trajectory(self, start: Floats, times: Floats, backward: bool = False) -> Iterator[_Visit]:
        scaled, sign = (start - self.offset) @ self.spins / self.chain.size, -1 if backward else 1
        if self.is_natural or self.problem.spherical or self.problem.loss == "log":
            problem = self.problem.replace({"student.weights": scaled / self.betas[0]})
            descent = Descent(problem, self.tolerance)
            descent.rate *= sign
            return (_Visit(self, point.h.copy()) for point in descent.flow(times))
        scales = np.ones(self.order)
        equation = Equation(
            lambda time, points: sign * self._hastened(points),
            lambda point: scales,
            lambda point: self.tolerance,
        )
        points = follow(equation, 0.0, scaled, times)
        return (_Visit(self, self.spins @ point + self.offset) for point in points)

    def _hastened(self, points: Floats) -> Floats:
        """Ordinary descent of βw, by a clock that makes up for the shrinking of its gradient.

        The weights grow like ln t, and may have to reach thousands before they leave a corner that
        is no minimum. The clock slows down again as they grow, so that they stay below about 1e5.
        """
        fields = points @ self.spins.T + self.offset
        gains, sizes = (
            self.table(fields, np.zeros(len(points), int))[gradients.GAIN],
            np.abs(fields),
        )
        spreads = (
            np.exp(2 * (sizes.min(axis=1, keepdims=True) - sizes)) / (1 + np.exp(-2 * sizes)) ** 2
        )
        clock = spreads.sum(axis=1) * (1 + ((points / _LARGE_WEIGHT) ** 2).sum(axis=1) ** 8)
        return self.rates[0] * (gains * spreads) @ self.spins / clock[:, None]

    @cached_property
    def _distinct(self) -> Integers:
        """The windows that differ in the bits that the student sees."""
        return np.sort(np.unique(self.spins, axis=0, return_index=True)[1])

    def signature(self, states: Floats) -> Floats:
        # x = tanh βh itself would not tell a cold teacher's saddle from the corner beside it.
        return np.tanh(states[:, self._distinct] / 6)

    @property
    def coordinates(self) -> np.ndarray:
        windows = self.spins[self._distinct]
        names = ["x_" + "".join("+" if spin > 0 else "-" for spin in row) for row in windows]
        return np.array(["x_plus", "x_minus"] if names == ["x_++", "x_+-"] else names)

    def describe(self, states: Floats) -> tuple[Variables, dict[str, np.ndarray]]:
        x = np.tanh(states[:, self._distinct])
        return {"state": (("coordinate",), x)}, {"coordinate": self.coordinates}

    def region(self, key: Hashable) -> Region:
        return Face(self, key) if isinstance(key, tuple) else Sphere(self)

    def _faces(self, effort: int, generator: np.random.Generator) -> Iterator[Signs]:
        yield (0,) * self.chain.size
        if self.problem.loss == "log":  # which is convex, and infinite at infinity
            return
        if self.order <= MOST_LISTED_ORDER + 1:
            yield from all_faces(self.chain, self.order, self.order > MOST_LISTED_ORDER)
        if self.order > MOST_LISTED_ORDER:
            weights = generator.standard_normal((16 * effort, self.order)) / np.sqrt(self.order)
            ends = self._descended(weights @ self.spins.T + self.offset, "natural", 1e7)
            yield from map(
                tuple, (np.sign(ends) * (np.abs(ends) > 3 * LARGEST_FIELD)).astype(int).tolist()
            )

    def _descended(self, starts: Floats, descent: str, time: float) -> Floats:
        """Where some states and the problem's own start are after a while."""
        starts = np.vstack([self.start(), starts])
        flow = GeneratorFlow([self.problem.replace({"descent": descent, "learning_rate": 1})])
        flow.tolerance = 1e-6  # Newton's method refines these ends.
        ends = flow.trajectories(starts, np.zeros(len(starts), int), np.array([time]))[:, 0]
        return ends[~np.isnan(ends).any(axis=1)]

    def searches(self, effort: int) -> Iterator[tuple[Hashable, Floats]]:
        generator = np.random.default_rng(0)
        if self.problem.spherical:
            points = generator.standard_normal((16 * effort * self.order, self.order))
            points = (sphere := Sphere(self)).nearest(points)
            # A cold generator's minima are too narrow for Newton's method to find from afar.
            ends = self._descended(sphere.states(points[: 8 * effort]), self.problem.descent, 1e9)
            yield "sphere", sphere.nearest(np.vstack([points, (ends - self.offset) @ self.spins]))
            return
        for signs in dict.fromkeys(self._faces(effort, generator)):
            size = Face(self, signs).fields.shape[1]
            count = effort * min(6 * size**2, 48) if size else 1
            # Evenly spread in each x = tanh βh, and a little beyond, since the ends matter.
            shares = (
                generator.permuted(np.tile(np.arange(count) + 0.5, (size, 1)), axis=1).T / count
            )
            yield signs, 1.5 * np.arctanh(2 * shares - 1)

    def plane(self) -> Plane | None:
        if self.order != 2 or self.offset or self.problem.spherical:
            return None
        inside = Face(self, (0,) * self.chain.size)
        own = [np.argmax((self.spins == spins).all(axis=1)) for spins in ((1, 1), (1, -1))]
        inverse = np.linalg.inv(inside.fields[own]).T
        return Plane(
            ("x_plus", "x_minus"),
            ((-1, 1), (-1, 1)),
            inside,
            lambda points: np.arctanh(points) @ inverse,
            lambda states: np.tanh(states[:, own]),
        )

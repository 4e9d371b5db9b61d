"""What the analysis sees of a problem: its flow.

Weights often grow without bound, so the ends of a flow may lie at infinity. A family therefore
divides its states into *regions*. One holds the finite states, and in each of the others certain
quantities are infinite, and the rest have a flow of their own.

Every array here has a row for each state. A flow may stand for several alike problems, its *cells*,
and `cells` then says which problem each row belongs to.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np

from tutelage._core.table import Variables
from tutelage._dynamics.integration import Obstacle
from tutelage._numerics.arrays import Floats, Integers


class Region(ABC):
    """A smooth part of the state space, in coordinates of its own."""

    is_at_infinity: bool = False

    @abstractmethod
    def velocity(self, points: Floats, cells: Integers) -> Floats:
        """The rates of change, or NaN where they cannot be computed."""

    def residual(self, points: Floats, cells: Integers) -> Floats:
        """A function with the velocity's zeros, on which Newton's method does better."""
        return self.velocity(points, cells)

    @abstractmethod
    def basis(self, points: Floats) -> Floats:
        """For each point, independent moves as columns. Each is allowed, and of a natural size."""

    def gauge_directions(self, points: Floats) -> Floats:
        """Moves within the basis that `nearest` undoes, as columns. They have no eigenvalues."""
        return np.empty((*points.shape, 0))

    def nearest(self, points: Floats) -> Floats:
        """The nearest allowed points, or NaN for those that have left for another region."""
        return points

    @abstractmethod
    def states(self, points: Floats, inside: bool = False) -> Floats:
        """The points as the flow's states. With `inside`, large values stand for infinite ones."""

    def exit_rates(self, points: Floats, cells: Integers) -> tuple[Floats, Floats]:
        """For each way back from infinity: its eigenvalue, and a number that is > 0 if it is taken.

        Ways that are among the region's own moves are not listed again.
        """
        return np.empty((len(points), 0)), np.empty((len(points), 0))

    def is_on_kink(self, point: Floats) -> bool:
        """Whether the velocity has no derivative at a point."""
        return False

    @property
    def whole(self) -> Region:
        """The region with all its moves, if this one keeps a symmetry."""
        return self


class Plane(NamedTuple):
    """Two axes that show the whole of a flow with two coordinates.

    Attributes:
        limits: Each axis's range. That of a logarithmic axis is None, since it has no natural one.
        region, to_region: The finite region, and its points for points of the plane.
        from_states: The points of the plane for states of the flow.
    """

    names: tuple[str, str]
    limits: tuple[tuple[float, float], tuple[float, float] | None]
    region: Region
    to_region: Callable[[Floats], Floats]
    from_states: Callable[[Floats], Floats]


class Visit(Protocol):
    """A point of a trajectory. What it is asked for is computed only then."""

    def state(self) -> Floats:
        """The flow's state."""

    def error(self) -> float:
        """The error, to more digits than the state may hold."""

    def leading_rate(self) -> tuple[float, float]:
        """The growth rate of the least stable mode, and the least rate that differs from 0."""

    def growth(self) -> float:
        """The rate at which a tiny distance from perfect learning grows, or 0 if none is kept."""


class Flow(ABC):
    """The motion of one problem, or of several alike.

    Attributes:
        cells: How many problems.
        method: What results call the way in which the velocity is computed.
        is_compiled: Whether thousands of trajectories take about a second.
        has_start: False if each run would draw its own.
        horizon: A time of `trajectory` by which every flow that ends has ended.
        constant_from: The time from which the parameters stay as they are.
        resolution: Errors are known to a thousandth of this.
        goal_is_zero: Whether learning means an error of 0, or else the least of any fixed point.
        can_reach_zero: False if the error's limit is known to be positive, however small.
    """

    cells = 1
    method = "exact"
    is_compiled = False
    has_start = True
    horizon: float
    constant_from = 0.0
    resolution: float
    goal_is_zero = can_reach_zero = False

    @property
    def is_exact(self) -> bool:
        """Whether the velocity is good to nearly all digits."""
        return self.method == "exact"

    @abstractmethod
    def start(self) -> Floats:
        """Each cell's first state."""

    @abstractmethod
    def trajectory(self, start: Floats, times: Floats, backward: bool = False) -> Iterator[Visit]:
        """The first cell's path, by a clock that runs faster as the weights grow.

        Raises:
            Obstacle: Where the flow cannot be followed further.
        """

    def trajectories(
        self, starts: Floats, cells: Integers, times: Floats, backward: bool = False
    ) -> Floats:
        """The states of many paths, over (start, time). They are NaN from where one is lost."""
        states = np.full((len(starts), len(times), starts.shape[1]), np.nan)
        for start, row in zip(starts, states, strict=True):
            with suppress(Obstacle):
                for place, visit in enumerate(self.trajectory(start, times, backward)):
                    row[place] = visit.state()
        return states

    @abstractmethod
    def errors(self, states: Floats, cells: Integers) -> Floats:
        """The error at each state."""

    @property
    @abstractmethod
    def coordinates(self) -> np.ndarray:
        """The names of the entries of the `state` that `describe` gives."""

    @abstractmethod
    def describe(self, states: Floats) -> tuple[Variables, dict[str, np.ndarray]]:
        """The states for users, as `state` and other variables, and those variables' labels."""

    @abstractmethod
    def signature(self, states: Floats) -> Floats:
        """Numbers of order 1 that tell states apart, but not copies with their units permuted."""

    @abstractmethod
    def region(self, key: Hashable) -> Region:
        """The region of that name. Problems that differ only in their numbers share the names."""

    @abstractmethod
    def searches(self, effort: int) -> Iterator[tuple[Hashable, Floats]]:
        """Regions, each with points from which to look for fixed points."""

    def plane(self) -> Plane | None:
        """The axes of a portrait, if the flow has two coordinates."""
        return None

    def replicas(self) -> list[Flow]:
        """Cruder versions, whose answers show how well this one's are known."""
        return []

    def refined(self) -> Flow | None:
        """A more accurate version of an inexact flow, unless the limit of effort is reached."""
        return None

    def with_value(self, name: str, value: float) -> Flow | None:
        """The flow at another value of a parameter, if that takes no new problem."""
        return None

    def solutions(self, times: Floats) -> tuple[Variables, dict[str, np.ndarray]]:
        """What `solve` gives for each cell, and its labels. Only flows with cells need have it."""
        raise NotImplementedError

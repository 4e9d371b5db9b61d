"""A committee's regions, in which some units are infinite."""

import itertools
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from tutelage._committee.model.layout import Layout, State
from tutelage._committee.theory.field import SATURATED, VectorField
from tutelage._committee.theory.growth import Growth
from tutelage._dynamics.flow import Region
from tutelage._numerics.arrays import Floats, Integers

_INFINITE = 1e3  # an ℓ whose exponential overflows
_INSIDE = 7.0  # the ℓ of a unit that is large but finite
_COARSE_ANGLE = 0.1  # the finest that a basis resolves at infinity, where no noise holds one
_SMOOTH_SQUARE = 0.1  # the Q below which a basis does not shrink with a unit that may vanish
_OUTPUT_MOVE = 0.3  # of the teacher's output weights, for a student's that is 0
# The Q_kk that a region holds. At the least a unit has no direction, or is finite beside the
# infinite ones. The greatest is for units that can be infinite, for those whose steps vanish as
# they grow, so that any large one would look as if it stood still, and for all others.
_LEAST_SQUARE, _LEAST_INFINITE_SQUARE = 1e-10, 1e-4
_MOST_GROWING, _MOST_SATURATING, _MOST_SQUARE = 1e14, 1e5, 1e30
_ROUNDED_ANGLE, _RESOLVED_SHARE = 1e-5, 1e-3  # An angle below both is what rounding leaves of 0.


class Key(NamedTuple):
    """Which units are infinite, and for each entry of U, P and v its class under a symmetry."""

    infinite: tuple[bool, ...]
    classes: tuple[int, ...] | None = None


@lru_cache(maxsize=64)
def _mean(classes: tuple[int, ...]) -> Floats:
    """The matrix that replaces each entry by the mean of its class."""
    labels = np.array(classes)
    return (labels[:, None] == labels) / np.bincount(labels)[labels]


@lru_cache(maxsize=64)
def _moves(layout: Layout, is_trained: bool, classes: tuple[int, ...] | None) -> Floats:
    """Independent moves as columns. P may be singular, so they add only matrices x xᵀ to it."""
    zeros = np.zeros(layout.K)
    is_free = layout.join(1, 0, zeros + is_trained, 1) > 0
    moves = [*np.eye(len(is_free))[is_free]]
    for block in np.eye(layout.B)[:, :, None, None]:
        for pair in itertools.combinations_with_replacement(np.eye(layout.K), 2):
            moves.append(
                layout.join(0, block * np.outer(np.maximum(*pair), np.maximum(*pair)), zeros, 0)
            )
    vectors = np.array(moves)
    if classes is None:
        return vectors.T
    independent: list[Floats] = []
    for move in vectors @ _mean(classes):
        if np.linalg.matrix_rank([*independent, move]) > len(independent):
            independent.append(move / move.max())
    return np.array(independent).T


class CommitteeRegion(Region):
    """A point holds all entries of U, P and v. Infinite units have a mean square norm of 1.

    Their common growth is taken out, and its negative becomes the eigenvalue of 1/norm.
    """

    def __init__(
        self, field: VectorField, parameters: Floats, growth: Growth, key: Key, finest_angle: float
    ) -> None:
        self.field = field
        self.layout = field.layout
        self.parameters = parameters
        self.growth = growth
        self.key = key
        self.infinite = np.array(key.infinite)
        self.is_at_infinity = any(key.infinite)
        self.finest_angle = (
            max(finest_angle, _COARSE_ANGLE) if self.is_at_infinity else finest_angle
        )
        self.may_vanish = field.problem.student.is_smooth_at_zero

    @cached_property
    def whole(self) -> Region:
        key = Key(self.key.infinite)
        return CommitteeRegion(self.field, self.parameters, self.growth, key, self.finest_angle)

    def _symmetric(self, points: Floats) -> Floats:
        return points @ _mean(self.key.classes) if self.key.classes else points

    def _on_sphere(self, state: State) -> State:
        """The state with each unit at the start's norm, if the problem keeps it there."""
        if not self.field.problem.spherical:
            return state
        return state.sized(np.sqrt(self.field.squares / (self.layout.squares(state) + 1e-300)))

    def _stretches(self, state: State, units: Floats) -> Floats:
        """The move that multiplies these units' weights by one growing factor."""
        U, P, v, biases = state
        biases = (
            biases * units[: self.layout.biases] * self.is_at_infinity
        )  # The sphere leaves them.
        return self.layout.join(U * units[:, None], P * (units[:, None] + units), 0 * v, biases)

    def velocity(self, points: Floats, cells: Integers) -> Floats:
        layout, time = self.layout, self.field.problem.start.first_time
        state = self._on_sphere(layout.views(points))
        states = self.states(layout.join(*state))
        rates = self.field.rhs(time, states, self.parameters[cells])[:, : points.shape[1]]
        if self.is_at_infinity:
            dU, dP, *_ = layout.views(rates)
            growth = (((state.U @ layout.T) * dU).sum(axis=3) + dP.diagonal(0, 2, 3) / 2).sum(
                axis=1
            )
            squares = layout.squares(state)[:, self.infinite]
            # The second factor draws the mean square norm back to 1.
            common = growth[:, self.infinite].sum(axis=1) / squares.sum(axis=1)
            common *= 1 + np.log(squares.mean(axis=1)) / 2
            rates = rates - common[:, None] * self._stretches(state, 1.0 * self.infinite)
        return self._symmetric(rates)

    def residual(self, points: Floats, cells: Integers) -> Floats:
        """Beside finite units or trained output weights, infinite units are all but frozen."""
        is_frozen = self.infinite & (self.field.is_trained or not self.infinite.all())
        paces = np.where(is_frozen, np.exp(-SATURATED), 1)
        of_P, of_v = np.maximum.outer(paces, paces), np.ones(len(paces))
        return self.velocity(points, cells) / self.layout.join(paces[:, None], of_P, of_v, paces)

    def basis(self, points: Floats) -> Floats:
        layout, state = self.layout, self.layout.views(points)
        squares = np.maximum(layout.squares(state), _SMOOTH_SQUARE if self.may_vanish else 0)
        least = self.finest_angle**2 * squares[:, None] * layout.blocks.fractions[:, None]
        across = np.sqrt(np.maximum(state.P.diagonal(0, 2, 3), least))[..., None]
        norms = np.sqrt(squares * layout.blocks.mean)
        of_v = np.abs(state.v) + _OUTPUT_MOVE * np.abs(self.field.problem.labeller.readout).max()
        sizes = layout.join(
            norms[:, None, :, None] / layout.lengths, across * across.mT, of_v, norms
        )
        return sizes[:, :, None] * _moves(layout, self.field.is_trained, self.key.classes)

    def gauge_directions(self, points: Floats) -> Floats:
        """On the sphere, those that only change a unit's norm."""
        if not self.field.problem.spherical:
            return super().gauge_directions(points)
        K, state = self.layout.K, self.layout.views(points)
        kinds = (
            self.layout.views(np.array(self.key.classes)).v if self.key.classes else np.arange(K)
        )
        return np.stack(
            [self._stretches(state, 1.0 * (kinds == own)) for own in np.unique(kinds)], 2
        )

    def is_on_kink(self, point: Floats) -> bool:
        """Sharp units feel the angle to the other units' span, which is the root of P."""
        state = self.layout.views(point)
        P = state.sized((self.layout.squares(state) + 1e-300) ** -0.5).P.sum(axis=0)
        is_sharp = self.is_at_infinity or not self.may_vanish
        return bool(is_sharp and np.linalg.eigvalsh(P)[0] < _RESOLVED_SHARE**2)

    @cached_property
    def _most_square(self) -> float:
        if self.growth.is_unbounded:
            return _MOST_GROWING
        if self.growth.can_saturate:
            return _MOST_SATURATING * max(1, self.layout.T.sum(axis=0).max())
        return _MOST_SQUARE

    def nearest(self, points: Floats) -> Floats:
        layout = self.layout
        U, P, v, biases = layout.views(self._symmetric(np.nan_to_num(points)))
        norms = np.sqrt(np.abs(P.diagonal(0, 2, 3)))[..., None] + 1e-150
        values, vectors = np.linalg.eigh(P / norms / norms.mT)
        lacking = norms * vectors * np.sqrt(np.maximum(-values, 0))[..., None, :]
        state = self._on_sphere(State(U, P + lacking @ lacking.mT, v, biases))
        squares = layout.squares(state)
        # What rounding leaves of an angle of 0 would show in a sign unit's error as its root.
        least_angle = min(_ROUNDED_ANGLE, _RESOLVED_SHARE * self.finest_angle)
        is_across = state.P.diagonal(0, 2, 3) > least_angle**2 * squares[:, None]
        state.P[:] *= is_across[..., None] & is_across[..., None, :]
        if self.is_at_infinity:
            mean = squares[:, self.infinite].mean(axis=1, keepdims=True) + 1e-300
            state = state.scaled(np.where(self.infinite, mean**-0.5, 1))
            squares = layout.squares(state)
        least = np.where(
            self.infinite, _LEAST_INFINITE_SQUARE, 0 if self.may_vanish else _LEAST_SQUARE
        )
        is_inside = ((least <= squares) & (squares < self._most_square)).all(axis=1)
        is_inside &= np.abs(points).max(axis=1) < max(_MOST_GROWING, self._most_square)
        return np.where(is_inside[:, None], self._symmetric(layout.join(*state)), np.nan)

    def states(self, points: Floats, inside: bool = False) -> Floats:
        logs = (_INSIDE if inside else _INFINITE) * self.infinite
        return np.hstack([points, np.broadcast_to(logs, (len(points), len(logs)))])

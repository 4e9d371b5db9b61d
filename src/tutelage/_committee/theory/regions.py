"""A committee's regions, in which some units are infinite, and where to start looking in them."""

import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tutelage._committee.averages.method import State
from tutelage._committee.model.starts import Origin
from tutelage._committee.theory.coordinates import Coordinates
from tutelage._committee.theory.scaled import INFINITE, Scaled
from tutelage._core.errors import RuleError
from tutelage._dynamics.flow import Region
from tutelage._dynamics.integration import Obstacle
from tutelage._numerics.arrays import Floats, Integers

_INSIDE = 7.0  # the ℓ of a unit that is large but finite
_LEAST_NORM = 1e-5


class Key(NamedTuple):
    """Which units are infinite, and for each entry of U, P and v its class under a symmetry."""

    infinite: tuple[bool, ...]
    classes: tuple[int, ...] | None = None


class CommitteeRegion(Region):
    """A point holds all entries of U, P and v. Infinite units have a mean square norm of 1.

    Their common growth is taken out, and its negative becomes the eigenvalue of 1/norm.
    """

    def __init__(self, scaled: Scaled, key: Key, finest_angle: float) -> None:
        self.scaled, self.key, self.infinite = scaled, key, np.array(key.infinite)
        self.is_at_infinity, self.logs = any(key.infinite), INFINITE * self.infinite
        # At infinity no noise holds the student at a small angle.
        self.finest_angle = max(finest_angle, 0.1 * self.is_at_infinity)
        # A smooth unit may have the norm 0, and others are undefined there.
        self.least_square = 0.1 * scaled.problem.student.is_smooth_at_zero
        classes = np.array(key.classes or [])
        self.mean = (
            (classes[:, None] == classes) / np.bincount(classes)[classes] if key.classes else None
        )

    @cached_property
    def whole(self) -> Region:
        return CommitteeRegion(self.scaled, Key(self.key.infinite), self.finest_angle)

    def _symmetric(self, entries: Floats) -> Floats:
        return entries if self.mean is None else entries @ self.mean

    def _velocity(self, entries: Floats) -> Floats:
        scaled, state = self.scaled, self.scaled.views(entries)
        if scaled.problem.spherical:
            entries = scaled.entries(*(state := scaled.on_sphere(state)))
        if not self.is_at_infinity:
            return scaled.rates(entries, scaled.method.averages(0.0, state))
        averages, growth = scaled.averages(state, self.logs)
        squares = scaled.teacher.squares(state)[self.infinite]
        rate = growth[self.infinite].sum() / squares.sum() * (1 + np.log(squares.mean()) / 2)
        return scaled.rates(entries, scaled.shrunk(averages, state, rate * self.infinite))

    def velocity(self, points: Floats, cells: Integers) -> Floats:
        rates = np.full(points.shape, np.nan)
        for row, entries in enumerate(np.ascontiguousarray(points)):
            try:
                rates[row] = self._velocity(entries)
            except Obstacle:
                continue
            except RuleError:  # A rule of the overlaps may be undefined where learning never goes.
                if not self.scaled.problem.rule.parts().overlaps:
                    raise
        return self._symmetric(rates)

    def residual(self, points: Floats, cells: Integers) -> Floats:
        paces, K, M = self.scaled.paces(self.logs)[0], self.scaled.K, self.scaled.M
        of_U, of_P = paces[:, None].repeat(M, 1), np.maximum.outer(paces, paces)
        return self.velocity(points, cells) / self.scaled.entries(of_U, of_P, np.ones(K))

    @cached_property
    def _moves(self) -> Floats:
        """P may be singular, and only matrices x xᵀ can always be added to it."""
        K, M, eye = self.scaled.K, self.scaled.M, np.eye(self.scaled.K)
        sums = [
            np.maximum(one, other) for one, other in itertools.combinations_with_replacement(eye, 2)
        ]
        free = np.eye(K * (M + K + 1))
        moves = [*free[: K * M], *free[-K:][: K * self.scaled.is_trained]]
        moves += [self.scaled.entries(np.zeros((K, M)), np.outer(x, x), np.zeros(K)) for x in sums]
        independent: list[Floats] = []
        for move in self._symmetric(np.array(moves)):
            if self.mean is None or np.linalg.matrix_rank([*independent, move]) > len(independent):
                independent.append(move / move.max())
        return np.array(independent).T

    def basis(self, points: Floats) -> Floats:
        scaled, state = self.scaled, self.scaled.views(points)
        squares = np.maximum(scaled.teacher.squares(state), self.least_square)
        across = np.diagonal(state.P, axis1=1, axis2=2)
        across = np.sqrt(np.maximum(across, self.finest_angle**2 * squares))
        of_U = np.sqrt(squares[:, :, None] / scaled.teacher.T.diagonal())
        of_v = np.abs(state.v) + 0.3 * np.abs(scaled.problem.teacher.readout).max()
        sizes = scaled.entries(of_U, across[:, :, None] * across[:, None], of_v)
        return sizes[:, :, None] * self._moves

    def gauge_directions(self, points: Floats) -> Floats:
        """On the sphere, those that only change a unit's norm."""
        scaled, (U, P, v) = self.scaled, self.scaled.views(points)
        if not scaled.problem.spherical:
            return super().gauge_directions(points)
        kinds = np.array(self.key.classes[-scaled.K :] if self.key.classes else range(scaled.K))
        units = 1.0 * (np.unique(kinds)[:, None] == kinds)
        moves = [scaled.entries(U * own[:, None], P * (own[:, None] + own), 0 * v) for own in units]
        return np.stack(moves, axis=2)

    @cached_property
    def _largest_square(self) -> float:
        if self.scaled.can_grow:  # Larger units are another region's.
            return 1e14
        # Where the steps vanish with growing norm, any large unit would look as if it stood still.
        return 1e5 * max(1, self.scaled.teacher.T.max()) if self.scaled.can_saturate else 1e30

    def nearest(self, points: Floats) -> Floats:
        scaled = self.scaled
        U, P, v = scaled.views(self._symmetric(np.nan_to_num(points)))
        norms = np.sqrt(np.abs(np.diagonal(P, axis1=1, axis2=2)))[:, :, None] + 1e-150
        values, vectors = np.linalg.eigh(P / norms / norms.swapaxes(1, 2))
        lacking = norms * vectors * np.sqrt(np.maximum(-values, 0))[:, None]
        state = scaled.on_sphere(State(U, P + lacking @ lacking.swapaxes(1, 2), v))
        squares = scaled.teacher.squares(state)
        # What rounding leaves of an angle of 0 would show in a sign unit's error as its root.
        is_across = state.P.diagonal(0, 1, 2) > min(1e-10, 1e-6 * self.finest_angle**2) * squares
        state.P[:] *= is_across[:, :, None] & is_across[:, None]
        if self.is_at_infinity:
            mean = squares[:, self.infinite].mean(axis=1, keepdims=True) + 1e-300
            state = state.sized(np.where(self.infinite, mean**-0.5, 1))
            squares = scaled.teacher.squares(state)
        least = np.where(self.infinite, 1e-4, _LEAST_NORM**2 * (not self.least_square))
        is_inside = ((least <= squares) & (squares < self._largest_square)).all(axis=1)
        is_inside &= np.abs(points).max(axis=1) < max(1e14, self._largest_square)
        return np.where(is_inside[:, None], self._symmetric(scaled.entries(*state)), np.nan)

    def states(self, points: Floats, inside: bool = False) -> Floats:
        logs = _INSIDE * self.infinite if inside else self.logs
        return np.hstack([points, np.broadcast_to(logs, (len(points), len(logs)))])


def symmetries(scaled: Scaled) -> list[tuple[int, ...] | None]:
    """The classes of entries in the symmetric states that plateaus have, and None for the rest.

    Sign units have a kink where they are identical, which a search from elsewhere never hits.
    """
    K, M = scaled.K, scaled.M
    found: dict[tuple[int, ...], None] = {}
    uneven, ones = np.cos(np.arange(M) + 1.0) * np.ones((K, 1)), np.ones((K, M))
    for R, apart in itertools.product((ones, ones + np.eye(K, M), uneven), (0.0, 1.0)):
        Q = np.full((K, K), 9.0 * M) + apart * np.eye(K)
        if scaled.problem.spherical:  # Units on different spheres are not alike.
            Q += np.diag(np.unique(scaled.problem.squared_norms, return_inverse=True)[1])
        classes = Coordinates(scaled.problem, Origin(Q, R, scaled.readout)).classes
        labels = tuple(np.unique(classes, return_index=True)[1][classes].tolist())
        # Twins cannot differ in R, and a start that has no symmetry adds nothing.
        if (apart or (R[0] == R).all()) and len(set(labels)) < K * (M + 1) + K * (K + 1) // 2:
            found[labels] = None
    return [*found, None]


def infinite_sets(scaled: Scaled) -> Iterator[tuple[bool, ...]]:
    """Which units may be infinite together. Of alike units, the first ones stand for any."""
    is_alike = len(set(scaled.readout)) == 1
    for infinite in itertools.product((False, True), repeat=scaled.K):
        is_sorted = list(infinite) == sorted(infinite, reverse=True)
        if not any(infinite) or (
            scaled.can_grow and (is_sorted or (scaled.K <= 3 and not is_alike))
        ):
            yield infinite


def guesses(region: CommitteeRegion, count: int, generator: np.random.Generator) -> Floats:
    """Random students, half of them with each unit near one of the teacher's or its opposite."""
    scaled = region.scaled
    K, M, teacher = scaled.K, scaled.M, scaled.teacher
    angles = (region.finest_angle * 3) ** generator.random((count, K, 1))
    along = generator.standard_normal((count, K, M))
    pairing = generator.permuted(np.tile(np.arange(max(K, M)) % M, (count, 1)), axis=1)[:, :K]
    signs = np.where(generator.random((count, K, 1)) < 0.8, 1, -1)
    is_near = np.arange(count) % 2 == 0
    along[is_near] = (signs * np.eye(M)[pairing] + angles * along)[is_near]
    angles[~is_near] = 1.0 if K * M > 1 else np.sqrt(angles[~is_near])
    across = angles * generator.standard_normal((count, K, K + 1)) / np.sqrt(K + 1)
    v = np.broadcast_to(scaled.readout, (count, K))
    if scaled.is_trained:
        v = scaled.problem.teacher.readout[pairing] * generator.normal(0.7, 0.6, (count, K))
    state = State(along / np.sqrt(teacher.T.diagonal()), across @ across.swapaxes(1, 2), v)
    if scaled.can_grow:  # A smaller angle needs a larger norm, to be held against the noise.
        norms = scaled.balanced_norm * 30 ** generator.random((count, K)) / angles[..., 0] / 2
    else:
        norms = np.sqrt(teacher.T.diagonal().mean()) * 2 ** generator.normal(0, 0.7, (count, K))
    sizes = np.where(region.infinite, 1, norms) / np.sqrt(scaled.teacher.squares(state))
    return region.nearest(scaled.entries(*state.sized(sizes)))

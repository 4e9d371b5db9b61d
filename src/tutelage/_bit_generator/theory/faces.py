"""A bit generator's regions: the corners, edges and faces that infinite weights reach.

A face is named by the sign of each window's field, with 0 where the field is finite. Its points are
the fields βh of some independent finite windows, less the bias.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg, optimize

from tutelage._bit_generator.geometry.natural import ROUNDING, heaviest_windows, snapped
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._bit_generator.model.windows import Windows
from tutelage._bit_generator.theory.descent import Descent
from tutelage._bit_generator.theory.gradients import GAIN, VISITS, P, Q
from tutelage._dynamics.flow import Region
from tutelage._numerics.arrays import Floats, Integers

Signs = tuple[int, ...]
INFINITE = 1e3  # a field whose rarer outcome underflows
LARGEST_FIELD = 12.0  # Beyond it, a point is within 1e-10 of the next face.
_INSIDE = 5.0


class Landscape(Protocol):
    """What a region needs of a generator's flow."""

    problem: SequenceProblem
    chain: Windows
    order: int
    spins: Floats
    offset: float
    rates: Floats
    is_natural: bool

    @property
    def descent(self) -> Descent: ...
    def table(self, states: Floats, cells: Integers) -> Floats: ...


class Shape(NamedTuple):
    """What a face has whatever the teacher.

    Attributes:
        fields: The matrix from a point to all windows' finite parts.
        exits: For each way to make more fields finite, which windows those are, and which of them
            have the smallest fields on the way.
    """

    fields: Floats
    exits: list[tuple[np.ndarray, np.ndarray]]


@lru_cache(maxsize=4096)
def shape_of(chain: Windows, order: int, signs: Signs) -> Shape:
    """The shape of a face. An exit is a wall of the cone in which the infinite weights lie."""
    spins, sides = chain.spins(np.arange(chain.size), order), np.array(signs)
    basis = spins[heaviest_windows(chain, order, np.flatnonzero(sides == 0))]
    fields = snapped(spins @ np.linalg.pinv(basis))
    normals = sides[:, None] * (spins - fields @ basis)
    lengths = np.linalg.norm(normals, axis=1)
    directions = normals / np.maximum(lengths, ROUNDING)[:, None]
    is_parallel, exits = directions @ directions.T > 1 - ROUNDING, []
    for first in np.unique(is_parallel.argmax(axis=1)[sides != 0]):
        wall = is_parallel[first]
        others = np.vstack([directions[~wall], np.zeros(order)])
        if optimize.nnls(others.T, directions[first])[1] > 1e-6:
            exits.append((wall, wall & (lengths < lengths[wall].min() + ROUNDING)))
    return Shape(fields, exits)


def all_faces(chain: Windows, order: int, corners_only: bool = False) -> Iterator[Signs]:
    """Every face, by walking from one corner through the walls."""
    first = tuple(chain.spins(np.arange(chain.size), order)[:, 0].astype(int).tolist())
    waiting, seen = [first], {first}
    while waiting:
        yield (signs := waiting.pop())
        for wall, _ in shape_of(chain, order, signs).exits:
            for factor in [-1] * all(signs) + [0] * (not corners_only):
                beyond = tuple((np.where(wall, factor, 1) * signs).tolist())
                if beyond not in seen:
                    seen.add(beyond)
                    waiting.append(beyond)


class Face(Region):
    """Both descents have the same fixed points on a face: those where its error is level."""

    def __init__(self, flow: Landscape, signs: Signs) -> None:
        self.flow, self.signs, self.is_at_infinity = flow, np.array(signs), any(signs)
        self.fields, self.exits = shape_of(flow.chain, flow.order, signs)
        self.finite = self.signs == 0

    def states(self, points: Floats, inside: bool = False) -> Floats:
        finite = points @ self.fields.T + self.flow.offset
        if not (inside and self.is_at_infinity):
            return np.where(self.finite, finite, INFINITE * self.signs)
        spins = self.flow.spins @ linalg.null_space(self.flow.spins[self.finite])
        margins = (self.signs[:, None] * spins)[~self.finite]
        outward = optimize.linprog(
            margins.sum(0), -margins, -np.ones(len(margins)), bounds=(None, None)
        )
        return finite + (_INSIDE + np.abs(finite).max(axis=1, keepdims=True)) * (spins @ outward.x)

    def _slopes(self, points: Floats, cells: Integers) -> tuple[Floats, Floats]:
        """−∇E in βw along the face, and each window's weight in the metric."""
        table = self.flow.table(self.states(points), cells)
        spread = table[P] * table[Q]
        return _sums(table[GAIN] * spread, self.fields), 4 * table[VISITS] * spread

    def residual(self, points: Floats, cells: Integers) -> Floats:
        """The natural velocity, which unlike the ordinary one does not vanish at infinity."""
        slopes, weights = self._slopes(points, cells)
        metric = _sums(weights, self._products).reshape(len(points), *2 * points.shape[1:])
        diagonal = np.arange(points.shape[1])
        metric[:, diagonal, diagonal] = metric[:, diagonal, diagonal] * (1 + 1e-14) + 1e-300
        return np.asarray(np.linalg.solve(metric, slopes[..., None])[..., 0], float)

    @cached_property
    def _products(self) -> Floats:
        return (self.fields[:, :, None] * self.fields[:, None]).reshape(len(self.fields), -1)

    def velocity(self, points: Floats, cells: Integers) -> Floats:
        rates = self.flow.rates[cells, None]
        if self.flow.is_natural:
            return rates * self.residual(points, cells)
        basis = np.linalg.pinv(self.fields[self.finite]) @ self.flow.spins[self.finite]
        return rates * _sums(self._slopes(points, cells)[0], basis @ basis.T)

    def basis(self, points: Floats) -> Floats:
        return (1 + np.abs(points))[:, :, None] * np.eye(points.shape[1])

    def nearest(self, points: Floats) -> Floats:
        largest = 300 if self.flow.problem.loss == "log" else LARGEST_FIELD
        return np.where((np.abs(points) < largest).all(axis=1, keepdims=True), points, np.nan)

    def exit_rates(self, points: Floats, cells: Integers) -> tuple[Floats, Floats]:
        table = self.flow.table(self.states(points), cells)
        rates = np.empty((len(points), len(self.exits)))
        margins = self.signs * (points @ self.fields.T + self.flow.offset)
        for number, (_, nearest) in enumerate(self.exits):
            rarities = np.exp(-2 * margins[:, nearest])
            gain = (rarities * (self.signs * table[GAIN])[:, nearest]).sum(axis=1)
            rates[:, number] = -gain / (
                2 * (rarities * table[VISITS][:, nearest]).sum(axis=1) + 1e-300
            )
        rates[np.abs(rates) < 1e-13] = 0
        # Ordinary descent comes and goes like 1/t, so its eigenvalue is 0.
        return rates * self.flow.rates[cells, None] * self.flow.is_natural + 0.0, rates


def _sums(rows: Floats, matrix: Floats) -> Floats:
    """rows @ matrix, without BLAS, whose rounding of one row depends on the number of rows."""
    return np.einsum("ru,uk->rk", rows, matrix)


class Sphere(Region):
    """The weights of a student that learns on the sphere."""

    def __init__(self, flow: Landscape) -> None:
        self.flow = flow

    def velocity(self, points: Floats, cells: Integers) -> Floats:
        return np.array([*map(self.flow.descent.velocity, points)]).reshape(points.shape)

    def basis(self, points: Floats) -> Floats:
        tangents = np.linalg.svd(points[:, None])[2][:, 1:].swapaxes(1, 2)
        return tangents * min(0.5, 1 / self.flow.problem.student.beta)

    def nearest(self, points: Floats) -> Floats:
        return points / np.linalg.norm(points, axis=1, keepdims=True)

    def states(self, points: Floats, inside: bool = False) -> Floats:
        return self.flow.problem.student.beta * points @ self.flow.spins.T + self.flow.offset

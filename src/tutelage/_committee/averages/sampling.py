"""Weighted examples that stand for the Gaussian distribution of a committee's fields."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tutelage._committee.averages.batches import Batches
from tutelage._committee.averages.method import FLIP, NOISE
from tutelage._committee.model.compiled_networks import Examples
from tutelage._committee.problem import Problem
from tutelage._numerics.arrays import Floats, Workspace
from tutelage._numerics.jit import kernel
from tutelage._numerics.lines import (
    FAR,
    Lines,
    Points,
    first_moments,
    place_points,
    transform_origins,
)
from tutelage._numerics.piecewise import tabulate

_FULLY_SYMMETRIC_UNITS = 4
# A rule that knows the overlaps can confine its steps to the fields in which the student is
# unsure, however small those are. So it gets cuts at these multiples of that uncertainty.
_UNSURE = (-4.0, -1.5, 1.5, 4.0)


class Sample(NamedTuple):
    """Weighted examples, which last until the sampler's next sample.

    Attributes:
        bases: For each copy of the lines, the map from their coordinates to the unit Gaussian
            coordinates of the stacked weights. The copies come cluster by cluster.
        clusters: How many there are, or 0 if the fields have no means.
    """

    examples: Examples
    points: Points
    origins: Floats
    bases: Floats
    clusters: int

    def correlate(self, amounts: Floats) -> Floats:
        """For each column of weighted amounts, its sum with the unit Gaussian coordinates."""
        sums = first_moments(self.origins, self.points, amounts, len(self.bases))
        return (sums @ self.bases.swapaxes(1, 2)).sum(axis=0)

    def by_cluster(self, amounts: Floats) -> Floats:
        """For each column of weighted amounts, its sum in each cluster."""
        if not self.clusters:
            return np.empty((amounts.shape[1], 0))
        clusters = self.points.copies // (len(self.bases) // self.clusters)
        return np.array([np.bincount(clusters, column, self.clusters) for column in amounts.T])


def dimensions(problem: Problem) -> int:
    """The Gaussian numbers behind one example: a field for each unit, and any label noise."""
    return problem.labeller.units + problem.student.units + bool(problem.labeller.noise)


def symmetries(problem: Problem) -> Floats:
    """Orthogonal maps, a copy of the lines for each, that keep the lines from favouring a unit.

    They permute the student units' own directions, so the sampling error cannot tell two equal
    units apart and end a plateau. Past four units that takes too many copies, and only cyclic
    shifts are used. They also reverse those directions, so that a drift out of the teacher's span
    vanishes with P.
    """
    K, M = problem.student.units, problem.labeller.units
    shifts = (tuple((k + shift) % K for k in range(K)) for shift in range(K))
    orders = itertools.permutations(range(K)) if K <= _FULLY_SYMMETRIC_UNITS else shifts
    blocks = [sign * np.eye(K)[list(order)] for order in orders for sign in (1, -1)]
    maps = np.tile(np.eye(dimensions(problem)), (len(blocks), 1, 1))
    maps[:, M : M + K, M : M + K] = blocks
    return maps


class Sampler:
    """Lines through the fields, cut wherever a unit, a hard output or the rule has an edge.

    Args:
        maps: The copies of the lines, from `symmetries`.
        levels: The values of a student's field at which the rule has a jump or a kink.
    """

    def __init__(self, problem: Problem, maps: Floats, levels: Sequence[float] = ()) -> None:
        self.problem = problem
        self.batches = Batches(problem)
        self.chances = problem.setting.inputs.chances
        self.maps, self.copies = np.tile(maps, (len(self.chances), 1, 1)), len(maps)
        teacher, student = problem.labeller, problem.student
        self.sides = [(teacher, range(teacher.units))]
        self.sides.append((student, range(teacher.units, teacher.units + student.units)))
        self.workspace, self.activations = Workspace(), (teacher.g, student.g)
        multiples = _UNSURE if problem.rule.parts().overlaps and student.is_scale_free else ()
        self.unsure = list(itertools.product(self.sides[1][1], multiples))
        self.noise, self.flip = teacher.noise, teacher.flip
        self.use_levels(levels)

    def use_parameters(self, parameters: Floats) -> None:
        """Change the teacher's noise and flips, and the rule's numbers."""
        self.noise, self.flip = parameters[NOISE], parameters[FLIP]
        self.batches.use_parameters(parameters)

    def use_levels(self, levels: Sequence[float]) -> None:
        """Choose the cuts: `edges` as (row, level), and the networks whose votes are cut at 0."""
        edges = {(row, level) for row in self.sides[1][1] for level in levels}
        self.levels, self.voters = list(levels), []
        for side, (network, rows) in enumerate(self.sides):
            edges.update(itertools.product(rows, self.activations[side].edges))
            # A rule with an edge at 0 is likely to look at the signs of output and label.
            if network.activation != "sign" and (network.is_hard or 0 in levels):
                self.voters.append(side)
        self.edges = sorted(edges)

    @property
    def points_per_line(self) -> int:
        """The most examples that one line gives, with all of its copies."""
        pieces = len(self.edges) + len(self.unsure) + len(self.voters) + 1
        return len(self.maps) * pieces * (2 if self.problem.labeller.flip else 1)

    def factor(self, weights: Floats) -> Floats:
        """The matrix that takes unit Gaussian coordinates to the columns of `Examples.fields`."""
        factor = np.zeros((len(weights) + 2, self.maps.shape[1]))
        factor[: len(weights), : len(weights)] = weights
        factor[-2, -1] = self.noise
        return factor

    def sample(self, lines: Lines, weights: Floats, output_weights: Floats, means: Any) -> Sample:
        """The examples for the stacked weights [B; J]/√N, and the means of `Fields`."""
        teacher, factor = self.problem.labeller, self.factor(weights)
        readout = np.concatenate([teacher.readout, output_weights])
        direction = _direction(weights, readout, factor.shape[1])
        # For each copy, the reflection that turns the first axis into the lines' direction.
        normals = direction @ self.maps
        normals[:, 0] += 1
        normals /= np.sqrt(np.maximum(normals[:, :1], 1e-300))
        bases = self.maps - self.maps @ normals[:, :, None] * normals[:, None, :]
        matrices, workspace = factor @ bases, self.workspace
        starts = workspace("starts", len(factor), len(bases) * len(lines.weights))
        transform_origins(lines.origins, matrices, starts)
        if means is not None:
            starts[: len(weights)].reshape(*means.T.shape, -1)[:] += means.T[:, :, None]
        starts[-1], slopes = 1, matrices[0, :, 0].copy()
        spreads = np.linalg.norm(weights[:, teacher.units :], axis=1) if self.unsure else ()
        edges = self.edges + [(row, multiple * spreads[row]) for row, multiple in self.unsure]
        cuts = self._cuts(edges, starts, slopes, readout)

        most = self.points_per_line * len(lines.weights)
        fields = workspace("fields", most, len(factor))
        indices = (workspace(name, most, dtype=np.int64) for name in ("copies", "lines"))
        points = Points(workspace("weights", most), workspace("along", most), *indices)
        count = place_points(lines.weights, lines.offsets, cuts, starts, slopes, points, fields)
        ends = points.copies[:count].searchsorted(self.copies * np.arange(1, len(self.chances)))
        for own, chance in zip(np.split(points.weights[:count], ends), self.chances, strict=True):
            own *= chance / own.sum()
        if teacher.flip:  # Every example comes twice, with both labels.
            for array in (fields, *points):
                array[count : 2 * count] = array[:count]
            fields[count : 2 * count, -1] = -1
            points.weights[:count] *= 1 - self.flip
            points.weights[count : 2 * count] *= self.flip
            count *= 2
        examples = self.batches.observe(fields[:count], output_weights, workspace)
        points = Points._make(array[:count] for array in points)
        return Sample(examples, points, lines.origins, bases, 0 if means is None else len(means))

    def _cuts(
        self, edges: list[tuple[int, float]], fields: Floats, slopes: Floats, readout: Floats
    ) -> Floats:
        """Where each line meets each edge, from the fields (rows) at the lines' origins."""
        cuts = self.workspace("cuts", len(edges) + len(self.voters), fields.shape[1])
        for (row, level), out in zip(edges, cuts, strict=False):
            np.subtract(level, fields[row], out)
            if row == 0 and self.problem.labeller.is_sign_unit:
                out -= fields[-2]
            out /= slopes[row] or 1e-200
        for side, row in zip(self.voters, cuts[len(edges) :], strict=True):
            units, address = self.sides[side][1], self.activations[side].address
            own, noise = slice(units.start, units.stop), fields[-2] * (side == 0)
            workspace = np.empty((3, len(units)))
            _crossings(address, fields[own], slopes[own], readout[own], noise, workspace, row)
        return cuts


def _direction(weights: Floats, readout: Floats, size: int) -> Floats:
    """A unit vector along which every unit's vote tends to grow, so that lines cross every edge."""
    norms = np.linalg.norm(weights, axis=1)
    signs = np.where(readout < 0, -1.0, 1.0)
    direction = np.zeros(size)
    direction[: len(weights)] = signs * signs[0] / np.where(norms, norms, np.inf) @ weights
    direction[0] += 1e-9  # for a student exactly opposite to its teacher
    return direction / np.linalg.norm(direction)


@kernel
def _crossings(
    activation: int,
    fields: Floats,
    slopes: Floats,
    weights: Floats,
    noise: Floats,
    workspace: Floats,
    out: Floats,
) -> None:
    """A zero of the votes on each line, by Newton's method inside a bracket, or else FAR."""
    x, activities, gains = workspace[0], workspace[1], workspace[2]
    for line in range(len(out)):
        t, left, right, left_votes = -FAR, -FAR, FAR, 0.0
        for attempt in range(60):
            for k in range(len(weights)):
                x[k] = fields[k, line] + t * slopes[k]
            tabulate(activation, x, activities, gains, len(weights))
            votes, slope = noise[line], 0.0
            for k in range(len(weights)):
                votes += weights[k] * activities[k]
                slope += weights[k] * gains[k] * slopes[k]
            if attempt == 0:
                t, left_votes = FAR, votes
                continue
            if attempt == 1 and votes * left_votes >= 0:
                break
            if votes * left_votes > 0:
                left = t
            else:
                right = t
            step = votes / slope
            if left == right or abs(step) < 1e-13:
                break
            t = t - step if left < t - step < right and attempt > 1 else (left + right) / 2
        out[line] = t

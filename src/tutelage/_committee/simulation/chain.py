"""The exact finite-N chain for Gaussian inputs, whose cost does not depend on N.

In each eigenspace, write the D tracked vectors over √N as A E, where E has orthonormal rows and A
is lower triangular. Within an eigenspace the inputs have no preferred direction, so only A matters.
Example l of a round has unit Gaussian coordinates along E and along the l directions that earlier
examples opened, and the rest of its length, a χ variable, opens one more (Bartlett's
decomposition). So a round of n examples is the ordinary algorithm in D + n dimensions of each
eigenspace. Reflections then bring A back to D columns.

A round is a long episode or a few short ones. A is kept, and never recomputed from A Aᵀ, whose
Cholesky factor fails near perfect learning.

The runs are the innermost axis of every array, so each lane of a vector holds one run. Lanes never
mix, and each has its own random numbers.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tutelage._committee.problem import Problem
from tutelage._committee.simulation.engine import Engine
from tutelage._committee.simulation.lanes import add, dot, scale, triangulate
from tutelage._committee.simulation.sources import Source
from tutelage._committee.simulation.training import (
    DIVERGED,
    MOVED,
    STILL,
    Log,
    Training,
    cluster_table,
    draw_cluster,
    draw_noise,
    enter,
    respond,
)
from tutelage._numerics.arrays import Floats, Words
from tutelage._numerics.intrinsics import (
    LANES,
    aligned_zeros,
    broadcast,
    gather,
    if_zero,
    lane_sum,
    load,
    never_inline,
    scatter,
    signed_root,
    store,
)
from tutelage._numerics.jit import inline, kernel
from tutelage._numerics.streams import chi_table, fill_chi, fill_normal

_DRAWN_AHEAD = 32  # examples, so that the generator runs in a tight loop of its own
# Loops of known length run much faster for a few units. Larger networks share one kernel.
_UNROLLED_UNITS = 4


class _Space(NamedTuple):
    round: int
    eigenvalues: Floats
    moved: Floats  # for each lane, 1 if this round has had a step, or else 0
    factor: Floats  # A over (eigenspace, vector, column, lane), with columns for a round's examples
    inputs: Floats  # the examples drawn ahead, over (example, eigenspace, column, lane)
    numbers: Floats  # the same, flat
    centres: Floats  # their clusters' rows of `clusters`, over (example, entry, lane)
    bounds: Floats
    clusters: Floats
    normal_places: Words
    chi_places: Words
    chi_table: Floats


def _shape(problem: Problem, size: int) -> tuple[int, int, int]:
    """The examples in a round, those that are drawn ahead, and the columns that they need."""
    rows, L = sum(problem.setting.counts), problem.rule.episode_length
    # More examples to a round mean fewer reflections, but more Gaussian numbers for each example.
    wanted = max(2, min(problem.student.units, 8))
    examples = max(1, (wanted + -(rows + wanted) % 4) // L) * L
    widest = int(problem.setting.inputs.blocks.dimensions(size).max())
    return examples, max(1, _DRAWN_AHEAD // examples) * examples, min(widest, rows + examples)


class Chain(Engine):
    """The engine for Gaussian inputs with a few eigenspaces."""

    lanes = LANES

    def __init__(self, problem: Problem, size: int, source: Source, training: Training) -> None:
        (A, M, K) = problem.setting.counts
        blocks = problem.setting.inputs.blocks
        self.training = training
        (examples, drawn, columns), dimensions = _shape(problem, size), blocks.dimensions(size)
        opened = A + M + K + np.arange(drawn)[:, None] % examples
        # With one direction left, or none, Gaussian numbers make up the whole input.
        has_rest = dimensions - opened >= 2
        is_normal = np.arange(columns) < np.where(has_rest, opened, dimensions)[..., None]
        chi_places = (np.arange(has_rest.size).reshape(drawn, -1) * columns + opened)[has_rest]
        inputs = aligned_zeros(*is_normal.shape, LANES)
        self.space = space = _Space(
            examples,
            blocks.eigenvalues,
            aligned_zeros(LANES),
            aligned_zeros(len(dimensions), A + M + K, columns, LANES),
            inputs,
            inputs.ravel(),
            aligned_zeros(drawn, A + 1, LANES),
            *cluster_table(problem),
            (LANES * np.flatnonzero(is_normal)).view(np.uint64),
            (LANES * chi_places).view(np.uint64),
            chi_table((dimensions - opened)[has_rest].astype(float)),
        )
        is_small, is_single = max(K, A + M) <= _UNROLLED_UNITS, problem.rule.episode_length == 1
        known = (K, A + M, columns if is_single else 0) if is_small else (0, 0, 0)
        features = bool(problem.inputs), problem.spherical, problem.rule.parts().overlaps
        self._advance = _kernel(*known, *features)
        self.changing = space.moved, space.factor, inputs, space.centres

    @staticmethod
    def method(problem: Problem, size: int, source: Source) -> str:
        return "exact chain for Gaussian inputs"

    @staticmethod
    def memory(problem: Problem, size: int, source: Source) -> float:
        (_, drawn, columns), count = _shape(problem, size), len(problem.setting.inputs.blocks[0])
        return 8.0 * count * columns * (LANES * sum(problem.setting.counts) + (LANES + 2) * drawn)

    def place(self, lane: int, factor: Floats, generator: np.random.Generator) -> None:
        lanes = slice(lane, None)  # A later lane that stays idle is then no special case.
        self.space.factor[..., lanes] = self.space.moved[lanes] = 0
        self.space.factor[:, :, : factor.shape[2], lanes] = factor[..., None]

    def advance(self, streams: Words, log: Log, budget: int) -> int:
        return self._advance(self.space, self.training, streams, log, budget)


@kernel
def _shape_inputs(space: _Space, streams: Words, runs: int) -> None:
    """Turn the unit Gaussian inputs that were drawn ahead into those of their clusters."""
    never_inline()
    A, inputs, centres = space.factor, space.inputs, space.centres
    (drawn, B, columns, _), rows, axes = inputs.shape, A.shape[1], centres.shape[1] - 1
    for lane in range(runs if axes else 0):
        for example in range(drawn):
            own = space.clusters[draw_cluster(space.bounds, streams[lane])]
            for entry in range(axes + 1):
                centres[example, entry, lane] = own[entry]
    for a in range(B):
        # An idle lane is never drawn again, so it must not grow.
        root = if_zero(load(_IDLE, runs), broadcast(np.sqrt(space.eigenvalues[a])), broadcast(0.0))
        for example in range(drawn):
            at = (example * B + a) * columns
            scale(inputs, at, columns, root)
            for axis in range(axes):
                size = load(centres, example * (axes + 1) + axis)
                add(inputs, at, size, A, (a * rows + axis) * columns, min(axis + 1, columns))


_IDLE = np.triu(np.ones((LANES + 1, LANES)))  # vector n has 1 from lane n on


@inline
def _product(A: Floats, one: int, other: int, rows: int, columns: int, weights: Any) -> Any:
    """That of two vectors, with each eigenspace's part weighted or not."""
    total = broadcast(0.0)
    for a in range(len(A)):
        part = dot(A, (a * rows + one) * columns, A, (a * rows + other) * columns, columns)
        total += part if weights is None else broadcast(weights[a]) * part
    return total


@inline
def _normalise(A: Floats, F: int, rows: int, columns: int, squares: Floats) -> None:
    for row in range(F, rows):
        ratio = gather(squares, row - F) / _product(A, row, row, rows, columns, None)
        for a in range(len(A)):
            scale(A, (a * rows + row) * columns, columns, signed_root(ratio, ratio))


@inline
def _show_overlaps(space: _Space, training: Training, axes: int, rows: int, columns: int) -> None:
    _, K, M = training.R.shape
    for k in range(K):
        for row in range(axes, rows):
            product = _product(space.factor, rows - K + k, row, rows, columns, space.eigenvalues)
            if row < rows - K:
                scatter(training.R, k * M + row - axes, product)
            else:
                scatter(training.Q, k * K + row - rows + K, product)


@kernel
def _record(space: _Space, training: Training, log: Log, mark: int) -> None:
    never_inline()
    (B, rows, columns, _), (runs, _, K, M) = space.factor.shape, log.R.shape
    axes, F = space.centres.shape[1] - 1, rows - K
    for run in range(runs):
        A, R = space.factor[..., run], log.R[run, mark]
        for row in range(0 if len(log.gram) else F, rows):
            for other in range(row + 1):
                plain = weighted = 0.0
                for a in range(B):
                    part = 0.0
                    for column in range(columns):
                        part += A[a, row, column] * A[a, other, column]
                    plain, weighted = plain + part, weighted + space.eigenvalues[a] * part
                    if len(log.gram):
                        log.gram[run, mark, a, row, other] = log.gram[run, mark, a, other, row] = (
                            part
                        )
                if row >= F and other < axes:
                    log.student_centres[run, mark, row - F, other] = plain
                elif row >= F:
                    enter(log.Q[run, mark], R, row - F, other - F + M, weighted)
        for k in range(K):
            R[k, 0] = R[k, 0] if axes < F else 0.0
            log.output_weights[run, mark, k] = training.readout[run, M + k]
            if len(log.biases):
                log.biases[run, mark, k] = training.biases[run, M + k]


@cache
def _kernel(
    known_K: int,
    known_F: int,
    known_columns: int,
    is_structured: bool,
    is_spherical: bool,
    shows_overlaps: bool,
) -> Callable[..., int]:
    """The kernel for these sizes, where 0 stands for any. Known columns mean episodes of one.

    F counts the fixed vectors.
    """

    def advance(space: _Space, training: Training, streams: Words, log: Log, budget: int) -> int:
        A, inputs, runs, drawn = space.factor, space.inputs, len(log.Q), len(space.inputs)
        K = known_K if known_K else log.Q.shape[2]
        F = known_F if known_F else A.shape[1] - K
        L = 1 if known_columns else training.steps.shape[1]
        columns = known_columns if known_columns else A.shape[2]
        B, axes = (len(A), space.centres.shape[1] - 1) if is_structured else (1, 0)
        rows, tick, zero = F + K, broadcast(training.tick), broadcast(0.0)
        first_field = 1 if axes == F else 0  # A cluster's label takes the place of a teacher.
        width = first_field + rows - axes + 2
        episode, mark, outcome = log.cursor[0], log.cursor[1], STILL
        example, place = episode * L % drawn, episode * L % space.round
        for _ in range(budget):
            if episode == log.marks[mark]:
                _record(space, training, log, mark)
                mark += 1
                if mark == len(log.marks):
                    break
                continue
            if example == 0:
                for run in range(runs):
                    fill_normal(space.numbers[run:], space.normal_places, streams[run])
                    fill_chi(space.numbers[run:], space.chi_places, space.chi_table, streams[run])
                if is_structured:
                    _shape_inputs(space, streams, runs)
            for now in range(L):
                at = (example + now) * B * columns
                reach = known_columns if known_columns else min(rows + place + now + 1, columns)
                if first_field:
                    label = load(space.centres, (example + now + 1) * (axes + 1) - 1)
                    scatter(training.fields, now * width, label)
                for row in range(axes, rows):
                    field, count = zero, reach if row >= F else min(row + 1, columns)
                    for a in range(B):
                        field += dot(A, (a * rows + row) * columns, inputs, at + a * columns, count)
                    scatter(training.fields, now * width + first_field + row - axes, field)
                if shows_overlaps:
                    _show_overlaps(space, training, axes, rows, columns)
                for run in range(runs if training.noise or training.flip else 0):
                    draw_noise(
                        training.fields[run, now], training.noise, training.flip, streams[run]
                    )
                outcome = respond(training, episode, now, runs)
                if outcome >= DIVERGED:
                    log.cursor[0] = episode
                    return outcome
                for a in range(B if training.keep != 1 else 0):
                    scale(A, (a * rows + F) * columns, K * columns, broadcast(training.keep))
                # An episode's end brings the delayed steps along its earlier examples too.
                for past in range(0 if now == L - 1 else now, now + 1 if outcome == MOVED else 0):
                    at = (example + past) * B * columns
                    reach = (
                        known_columns if known_columns else min(rows + place + past + 1, columns)
                    )
                    for k in range(K):
                        step = tick * gather(training.steps, past * K + k)
                        store(space.moved, 0, if_zero(step, load(space.moved, 0), broadcast(1.0)))
                        for a in range(B):
                            add(
                                A,
                                (a * rows + F + k) * columns,
                                step,
                                inputs,
                                at + a * columns,
                                reach,
                            )
                if is_spherical:
                    _normalise(A, F, rows, columns, training.squares)
            episode, example, place = episode + 1, example + L, place + L
            if place == space.round:
                moved = load(space.moved, 0)
                for a in range(B if lane_sum(moved) else 0):
                    triangulate(A, a * rows * columns, F, rows, columns, moved)
                store(space.moved, 0, zero)
                example, place = 0 if example == drawn else example, 0
        log.cursor[0], log.cursor[1] = episode, mark
        return outcome

    sizes = f"{known_K} {known_F} {known_columns}"
    return kernel(advance, f"{sizes} {is_structured} {is_spherical} {shows_overlaps}")

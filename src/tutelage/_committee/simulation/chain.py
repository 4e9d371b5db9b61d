"""The exact finite-N chain for Gaussian inputs, whose cost does not depend on N.

Write the stacked weights [B; J]/√N as A E, where E has D = M + K orthonormal rows and A is lower
triangular. Gaussian inputs have no preferred direction, so only A matters. Example l of a block
has unit Gaussian coordinates along E and along the l directions that earlier examples opened, and
the rest of its length, a χ variable, opens one more (Bartlett's decomposition). So a block of B
examples is the ordinary algorithm in D + B dimensions. Reflections then bring A back to D columns.

A block is a long episode or a few short ones. A is kept, and never recomputed from A Aᵀ, whose
Cholesky factor fails near perfect learning.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from tutelage._committee.problem import Problem
from tutelage._committee.simulation.training import (
    DIVERGED,
    MOVED,
    STILL,
    Log,
    Training,
    enter,
    respond,
)
from tutelage._numerics.arrays import Floats, Words
from tutelage._numerics.intrinsics import (
    LANES,
    ONE_LANE,
    aligned_zeros,
    broadcast,
    lane_sum,
    load,
    never_inline,
    store,
)
from tutelage._numerics.jit import inline, kernel, routine
from tutelage._numerics.streams import chi_table, fill_chi, fill_normal

_DRAWN_AHEAD = 32  # examples, so that the generator runs in a tight loop of its own
# Loops of known length run much faster for a few units. Larger networks share one kernel.
_UNROLLED_UNITS = 4
_FROM_LANE = np.triu(np.ones((LANES, LANES)))  # vector i has 1 from lane i on


class _Space(NamedTuple):
    block: int
    moved: Floats  # 1 if this block has had a step, or else 0
    factor: Floats  # A, with a further column for each example of a block
    mirror: Floats  # the normal of a reflection
    inputs: Floats  # the examples drawn ahead, in the same basis, one after another
    normal_places: Words
    chi_places: Words
    chi_table: Floats


def _shape(problem: Problem, size: int) -> tuple[int, int]:
    """The examples in a block, and the columns that they need."""
    K, M, L = problem.student.units, problem.teacher.units, problem.rule.episode_length
    # More examples to a block mean fewer reflections, but more Gaussian numbers for each example.
    wanted = max(2, min(K, 8))
    block = max(1, (wanted + -(M + K + wanted) % LANES) // L) * L
    return block, -(-min(size, M + K + block) // LANES) * LANES


class Chain:
    """One thread's engine for Gaussian inputs."""

    method = "exact chain for Gaussian inputs"

    def __init__(self, problem: Problem, size: int) -> None:
        K, M = problem.student.units, problem.teacher.units
        block, columns = _shape(problem, size)
        opened = np.tile(M + K + np.arange(block), max(1, _DRAWN_AHEAD // block))
        # With one direction left, or none, Gaussian numbers make up the whole input.
        has_rest = size - opened >= 2
        is_normal = np.arange(columns) < np.where(has_rest, opened, size)[:, None]
        self.space = _Space(
            block,
            aligned_zeros(1),
            aligned_zeros(M + K, columns),
            aligned_zeros(columns),
            aligned_zeros(len(opened) * columns),
            np.flatnonzero(is_normal).view(np.uint64),
            (np.arange(len(opened)) * columns + opened)[has_rest].view(np.uint64),
            chi_table((size - opened)[has_rest].astype(float)),
        )
        is_small, is_single = max(K, M) <= _UNROLLED_UNITS, problem.rule.episode_length == 1
        known = (K, M, columns // LANES if is_single else 0) if is_small else (0, 0, 0)
        self.advance = _kernel(*known, problem.spherical, problem.rule.parts().overlaps)
        self.changing = self.space.moved, self.space.factor, self.space.inputs

    @staticmethod
    def memory(problem: Problem, size: int) -> float:
        """The bytes that one thread needs."""
        block, columns = _shape(problem, size)
        return 8.0 * columns * (problem.student.units + problem.teacher.units + 2 * block)

    def place(self, factor: Floats, generator: np.random.Generator) -> None:
        """Start a run from the triangular factor of its overlaps."""
        self.space.factor[:] = self.space.moved[:] = 0
        self.space.factor[:, : len(factor)] = factor


@inline
def _dot(A: Floats, a: int, B: Floats, b: int, count: int) -> float:
    """The product of `count` vectors of A from vector a, with those of B from vector b."""
    total = load(A, a) * load(B, b)
    for j in range(1, count):
        total += load(A, a + j) * load(B, b + j)
    return lane_sum(total)


@inline
def _add(A: Floats, a: int, scale: float, B: Floats, b: int, count: int) -> None:
    for j in range(count):
        store(A, a + j, load(A, a + j) + broadcast(scale) * load(B, b + j))


@routine
def _is_twin(A: Floats, row: int, other: int) -> bool:
    never_inline()
    for j in range(row, A.shape[1]):  # noqa: SIM110  (Numba has no generators)
        if A[other, j] != A[row, j]:
            return False
    return True


@inline
def _cut(A: Floats, row: int, column: int, value: float, width: int) -> None:
    """End a row with `value` in the given column."""
    at, lane = row * width + column // LANES, column % LANES
    before = load(A, at) - load(A, at) * load(_FROM_LANE, lane)
    store(A, at, before + broadcast(value) * load(ONE_LANE, lane))
    for j in range(at + 1, (row + 1) * width):
        store(A, j, broadcast(0.0))


@inline
def _triangulate(A: Floats, mirror: Floats, M: int, D: int, width: int) -> None:
    """Householder reflections outside the teacher's span, which leave all overlaps as they are."""
    for row in range(M, D):
        first, lane = row // LANES, row % LANES
        count, head = width - first, A[row, row]
        store(mirror, 0, load(A, row * width + first) * load(_FROM_LANE, lane))
        for j in range(1, count):
            store(mirror, j, load(A, row * width + first + j))
        norm = math.copysign(math.sqrt(_dot(mirror, 0, mirror, 0, count)), head)
        if norm != 0 and row + 1 < D:
            store(mirror, 0, load(mirror, 0) + broadcast(norm) * load(ONE_LANE, lane))
            gain = -1 / (norm * (head + norm))
            for other in range(row + 1, D):
                if A[other, row] == head and _is_twin(A, row, other):
                    _cut(A, other, row, -norm, width)  # or rounding would part identical units
                else:
                    at = other * width + first
                    _add(A, at, gain * _dot(A, at, mirror, 0, count), mirror, 0, count)
        _cut(A, row, row, -norm, width)


@inline
def _scale(A: Floats, first: int, stop: int, factor: float) -> None:
    for j in range(first, stop):
        store(A, j, broadcast(factor) * load(A, j))


@inline
def _normalise(A: Floats, M: int, D: int, width: int, squares: Floats) -> None:
    for row in range(M, D):
        at = row * width
        _scale(A, at, at + width, math.sqrt(squares[row - M] / _dot(A, at, A, at, width)))


@inline
def _overlaps(A: Floats, M: int, D: int, width: int, Q: Floats, R: Floats) -> None:
    for own in range(M, D):
        for row in range(own + 1):
            enter(Q, R, own - M, row, _dot(A, own * width, A, row * width, width))


@kernel
def _record(A: Floats, readout: Floats, log: Log, mark: int) -> None:
    never_inline()
    _, K, M = log.R.shape
    _overlaps(A, M, M + K, A.shape[1] // LANES, log.Q[mark], log.R[mark])
    for k in range(K):
        log.output_weights[mark, k] = readout[M + k]


@cache
def _kernel(
    known_K: int, known_M: int, known_width: int, is_spherical: bool, shows_overlaps: bool
) -> Callable[..., int]:
    """The kernel for these sizes, where 0 stands for any. A known width means episodes of one."""

    def advance(space: _Space, training: Training, state: Words, log: Log, budget: int) -> int:
        """Do `budget` episodes and records, or fewer if the run ends or fails."""
        A, inputs, block = space.factor, space.inputs, space.block
        K = known_K if known_K else log.R.shape[1]
        M = known_M if known_M else log.R.shape[2]
        L = 1 if known_width else len(training.steps)
        width = known_width if known_width else A.shape[1] // LANES
        D, drawn = M + K, len(inputs) // A.shape[1]
        episode, mark, outcome = log.cursor[0], log.cursor[1], STILL
        example, place = episode * L % drawn, episode * L % block
        for _ in range(budget):
            if episode == log.marks[mark]:
                _record(A, training.readout, log, mark)
                mark += 1
                if mark == len(log.marks):
                    break
                continue
            if example == 0:
                fill_normal(inputs, space.normal_places, state)
                fill_chi(inputs, space.chi_places, space.chi_table, state)
            for now in range(L):
                at = (example + now) * width
                reach = known_width if known_width else min((D + place + now) // LANES + 1, width)
                for row in range(D):
                    count = reach if row >= M else row // LANES + 1
                    training.fields[np.uint64(now), row] = _dot(A, row * width, inputs, at, count)
                if shows_overlaps:
                    _overlaps(A, M, D, width, training.Q, training.R)
                outcome = respond(training, episode, now, state)
                if outcome >= DIVERGED:
                    log.cursor[0] = episode
                    return outcome
                if training.keep != 1:
                    _scale(A, M * width, D * width, training.keep)
                if outcome == MOVED:
                    space.moved[0] = 1
                    for k in range(K):
                        step = training.steps[np.uint64(now), k] * training.tick
                        _add(A, (M + k) * width, step, inputs, at, reach)
                if is_spherical and now < L - 1:
                    _normalise(A, M, D, width, training.squares)
            if outcome == MOVED:  # The delayed steps along the episode's earlier examples.
                for k in range(K if L > 1 else 0):
                    for j in range(reach):
                        total = broadcast(0.0)
                        for past in range(L - 1):
                            step = broadcast(training.steps[past, k])
                            total += step * load(inputs, (example + past) * width + j)
                        at = (M + k) * width + j
                        store(A, at, load(A, at) + broadcast(training.tick) * total)
            if is_spherical:
                _normalise(A, M, D, width, training.squares)
            episode, example, place = episode + 1, example + L, place + L
            if place == block:
                if space.moved[0]:
                    _triangulate(A, space.mirror, M, D, width)
                example, place, space.moved[0] = 0 if example == drawn else example, 0, 0
        log.cursor[0], log.cursor[1] = episode, mark
        return outcome

    return kernel(advance, f"{known_K} {known_M} {known_width} {is_spherical} {shows_overlaps}")

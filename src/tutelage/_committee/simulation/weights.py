"""Explicit weights, for ±1 inputs.

Examples come in groups of up to eight. One pass over the weights gives a whole group's fields as
they would be without learning. The steps taken inside the group are then added exactly, through
the overlaps between its examples, and a second pass applies them to the weights.

A *block* is the fewest groups that end with an episode. Runs pause only between blocks, and a time
inside a block is recorded from a copy. So neither changes a single rounding.
"""

from typing import NamedTuple

import numpy as np

from tutelage._committee.problem import Problem
from tutelage._committee.simulation.lesson import DIVERGED, MOVED, STILL, Lesson, Log, respond
from tutelage._numerics import signs
from tutelage._numerics.arrays import Bytes, Floats, Words
from tutelage._numerics.intrinsics import LANES, aligned_zeros, broadcast, load, store
from tutelage._numerics.jit import inline, kernel, routine
from tutelage._numerics.streams import Stream, resume, suspend


def block_shape(size: int, episode_length: int) -> tuple[int, int]:
    """The examples in a group, and the episodes in a block."""
    # A table of 2^width rows should stay well below the N rows of the weights.
    widest = min(signs.GROUP, max(4, size.bit_length() - 2))
    if episode_length <= widest:
        episodes = widest // episode_length
        return episodes * episode_length, episodes
    groups = -(-episode_length // widest)
    return -(-episode_length // groups), 1


class _Space(NamedTuple):
    width: int
    episodes: int
    weights: Floats  # [B; J]/√N, as (slab, coordinate, lane): row r is lane r % 4 of slab r // 4
    spare_weights: Floats
    spare_readout: Floats
    words: Words  # the codes of each group in the block
    codes: Bytes  # the same memory
    planes: Words
    table: Floats  # a row for each code, and between passes a row for each slab
    base: Floats  # (slab, example, lane): the group's fields before any of its steps
    pending: Floats  # (slab, example, lane): the block's steps that the weights still lack
    kept: Floats  # (slab, 1, lane): the decay that the weights still lack


class Weights:
    """One thread's engine for ±1 inputs."""

    method = "explicit weights with ±1 inputs"

    def __init__(self, problem: Problem, size: int) -> None:
        rows, L = problem.student.units + problem.teacher.units, problem.rule.episode_length
        width, episodes = block_shape(size, L)
        slabs, groups = -(-rows // LANES), -(-episodes * L // width)
        words = np.zeros((groups, signs.code_words(size)), np.uint64)
        self.advance = _advance
        self.space = _Space(
            width,
            episodes,
            aligned_zeros(slabs, size, LANES),
            aligned_zeros(slabs, size, LANES),
            np.zeros(rows),
            words,
            words.view(np.uint8),
            np.zeros((signs.GROUP, words.shape[1] // signs.GROUP), np.uint64),
            aligned_zeros(max(1 << width, slabs), LANES),
            aligned_zeros(slabs, width, LANES),
            aligned_zeros(slabs, groups * width, LANES),
            aligned_zeros(slabs, 1, LANES),
        )

    @staticmethod
    def memory(problem: Problem, size: int) -> float:
        """The bytes that one thread needs: weights, their copy, a start's frame, and the codes."""
        rows = problem.student.units + problem.teacher.units + LANES
        return size * (3 * 8.0 * rows + problem.rule.episode_length / 4)

    def place(self, factor: Floats, generator: np.random.Generator) -> None:
        """Start a run from weights that have the factor's overlaps, in random directions.

        Weights along the axes would have the same overlaps, but no Gaussian fields.
        """
        weights = self.space.weights
        self.space.pending[:], self.space.kept[:] = 0, 1
        # einsum, because the rounding of BLAS depends on its own number of threads.
        frame = generator.standard_normal((len(factor), weights.shape[1]))
        for _ in range(2):  # The second round of orthonormalisation removes the first's rounding.
            lower = np.linalg.cholesky(np.einsum("in,jn->ij", frame, frame))
            frame = np.einsum("ij,jn->in", np.linalg.inv(lower), frame)
        for row, coordinates in enumerate(factor):
            weights[row // LANES, :, row % LANES] = np.einsum("j,jn->n", coordinates, frame)


@inline
def _fields(space: _Space, lesson: Lesson, group: int, bit: int, now: int, stepped: int) -> None:
    """Write the fields of one example of a group. `stepped` marks the examples with a step."""
    sums, first, size = space.table, group * space.width, space.weights.shape[1]
    for slab in range(len(space.base)):
        store(sums, slab, load(space.kept[slab], 0) * load(space.base[slab], bit))
    for earlier in range(bit):
        if stepped >> earlier & 1:
            overlap = broadcast(signs.overlap(space.planes, earlier, bit, size))
            for slab in range(len(space.base)):
                step = load(space.pending[slab], first + earlier)
                store(sums, slab, load(sums, slab) + overlap * step)
    for row in range(len(lesson.readout)):
        lesson.fields[now, row] = sums[row // LANES, row % LANES]


@inline
def _apply(space: _Space, weights: Floats, group: int, teachers: int) -> None:
    """Move a group's pending steps and the pending decay into the weights."""
    first = group * space.width
    for slab in range(teachers // LANES, len(weights)):
        kept, steps = space.kept[slab], space.pending[slab, first : first + space.width]
        signs.combine(weights[slab], kept, space.codes[group], space.width, space.table, steps)
        store(kept, 0, broadcast(1.0))
        for bit in range(space.width):
            store(steps, bit, broadcast(0.0))


@routine
def _learn(
    space: _Space, weights: Floats, lesson: Lesson, episode: int, episodes: int, stream: Stream
) -> tuple[int, int, Stream]:
    """Learn the first `episodes` of a block. Returns the outcome and the episodes then done."""
    (L, K), size, width = lesson.steps.shape, weights.shape[1], space.width
    M = len(lesson.readout) - K
    now, outcome = 0, STILL
    for group in range(len(space.words)):
        stream = signs.draw(space.words[group], size, width, stream)
        signs.separate(space.words[group], space.planes)
        for slab in range(len(weights)):
            signs.project(weights[slab], space.codes[group], width, space.table, space.base[slab])
        first, stepped = group * width, 0
        for bit in range(min(width, episodes * L - first)):
            _fields(space, lesson, group, bit, now, stepped)
            outcome, stream = respond(lesson, episode, now, L, stream)
            if outcome >= DIVERGED:
                return outcome, episode, stream
            if lesson.keep != 1:
                for row in range(M, M + K):
                    space.kept[row // LANES, 0, row % LANES] *= lesson.keep
                    for example in range(first, first + bit):
                        space.pending[row // LANES, example, row % LANES] *= lesson.keep
            if outcome == MOVED:
                for past in range(0 if now == L - 1 else now, now + 1):
                    example = first + bit - now + past
                    stepped |= 1 << max(example - first, 0)
                    for row in range(M, M + K):
                        step = lesson.steps[past, row - M] * lesson.tick
                        space.pending[row // LANES, example, row % LANES] += step
            now += 1
            if now == L:
                now, episode = 0, episode + 1
        if stepped or lesson.keep != 1:
            _apply(space, weights, group, M)
    if outcome == MOVED:  # The delayed steps of a long episode reach back into earlier groups.
        for group in range(len(space.words) - 1):
            _apply(space, weights, group, M)
    return outcome, episode, stream


@routine
def _record(weights: Floats, readout: Floats, sums: Floats, log: Log, mark: int) -> None:
    _, K, M = log.R.shape
    for k in range(K):
        own, lane = weights[(M + k) // LANES], (M + k) % LANES
        for slab in range((M + k) // LANES + 1):
            other, total = weights[slab], broadcast(0.0)
            for i in range(len(own)):
                total += broadcast(own[i, lane]) * load(other, i)
            store(sums, slab, total)
        log.output_weights[mark, k] = readout[M + k]
        for m in range(M):
            log.R[mark, k, m] = sums[m // LANES, m % LANES]
        for j in range(k + 1):
            log.Q[mark, k, j] = log.Q[mark, j, k] = sums[(M + j) // LANES, (M + j) % LANES]


@kernel
def _advance(space: _Space, lesson: Lesson, state: Words, log: Log, budget: int) -> int:
    """Do `budget` blocks and records, or fewer if the run ends or fails."""
    episode, mark = log.cursor[0], log.cursor[1]
    stream, outcome = resume(state), STILL
    for _ in range(budget):
        ahead = log.marks[mark] - episode
        is_record = ahead < space.episodes
        weights = space.spare_weights if is_record and ahead else space.weights
        if is_record:
            for row in range(len(lesson.readout)):
                space.spare_readout[row] = lesson.readout[row]
            for slab in range(len(weights) if ahead else 0):
                for i in range(weights.shape[1]):
                    store(weights[slab], i, load(space.weights[slab], i))
        reached, later = episode, stream
        if ahead:
            count = min(ahead, space.episodes)
            outcome, reached, later = _learn(space, weights, lesson, episode, count, stream)
        if outcome >= DIVERGED:
            episode = reached
            break
        if not is_record:
            episode, stream = reached, later
            continue
        _record(weights, lesson.readout, space.table, log, mark)
        for row in range(len(lesson.readout)):
            lesson.readout[row] = space.spare_readout[row]
        mark += 1
        if mark == len(log.marks):
            break
    suspend(stream, state)
    log.cursor[0], log.cursor[1] = episode, mark
    return outcome

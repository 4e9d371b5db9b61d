"""Explicit weights, for ±1 inputs.

Examples come in groups of up to sixteen. One pass over the weights gives a whole group's fields as
they would be without learning. Each step then corrects the later fields exactly, through the
overlaps between the examples, and a second pass applies all the steps to the weights.

A *block* is the fewest groups that end with an episode. Runs pause only between blocks, and a time
inside a block is recorded from a copy. So neither changes a single rounding.

The sphere, and a rule that looks at the overlaps, need those after every example. They are measured
once for each group, and in between follow exactly from the examples' fields.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from tutelage._committee.problem import Problem
from tutelage._committee.simulation.lesson import (
    DIVERGED,
    MOVED,
    STILL,
    Lesson,
    Log,
    enter,
    respond,
)
from tutelage._numerics import signs
from tutelage._numerics.arrays import Floats, Words
from tutelage._numerics.intrinsics import (
    LANES,
    ONE_LANE,
    aligned_zeros,
    broadcast,
    load,
    never_inline,
    store,
)
from tutelage._numerics.jit import Namespace, inline, kernel, named, routine
from tutelage._numerics.signs import GROUP
from tutelage._numerics.streams import resume, suspend


def block_shape(size: int, episode_length: int) -> tuple[int, int]:
    """The examples in a group, and the episodes in a block."""
    # A table, with a row for each code of half a group, should stay well below the N weights.
    widest = min(GROUP, 2 * max(4, size.bit_length() - 2))
    if episode_length <= widest:
        episodes = widest // episode_length
        return episodes * episode_length, episodes
    groups = -(-episode_length // widest)
    return -(-episode_length // groups), 1


class _Space(NamedTuple):
    """Row r of [B; J]/√N, and whatever belongs to it, is lane r % LANES of slab r // LANES."""

    size: int
    width: int
    episodes: int
    weights: Floats  # (slab, coordinate, lane)
    spare_weights: Floats
    spare_readout: Floats
    words: Words  # the codes of each group in the block
    planes: Words
    table: Floats
    fields: Floats  # (slab, example, lane), for the group
    pending: Floats  # (group, slab, example, lane): the steps that the weights still lack
    overlaps: Floats  # of one example with the others of its group
    decay: Floats  # by row: the factor of one example's decay
    kept: Floats  # by row: the decay that the weights still lack
    squares: Floats  # by row, on the sphere: the squared norm
    rescaling: Floats  # by row: the factor back to the sphere


class Weights:
    """One thread's engine for ±1 inputs."""

    method = "explicit weights with ±1 inputs"

    def __init__(self, problem: Problem, size: int) -> None:
        M, L = problem.teacher.units, problem.rule.episode_length
        rows, (width, episodes) = M + problem.student.units, block_shape(size, L)
        slabs, groups = -(-rows // LANES), -(-episodes * L // width)
        words, planes = signs.word_arrays(groups, size)
        self.advance = _kernel(problem.spherical, problem.rule.parts().overlaps)
        self.space = _Space(
            size=size,
            width=width,
            episodes=episodes,
            weights=aligned_zeros(slabs, size + -size % 8, LANES),
            spare_weights=aligned_zeros(slabs, size + -size % 8, LANES),
            spare_readout=aligned_zeros(rows),
            words=words,
            planes=planes,
            table=aligned_zeros(signs.TABLE_ROWS, LANES),
            fields=aligned_zeros(slabs, GROUP, LANES),
            pending=aligned_zeros(groups, slabs, GROUP, LANES),
            overlaps=aligned_zeros(GROUP),
            decay=aligned_zeros(slabs * LANES),
            kept=aligned_zeros(slabs * LANES),
            squares=aligned_zeros(slabs * LANES),
            rescaling=aligned_zeros(slabs * LANES),
        )
        self.changing = self.space.weights, self.space.pending, self.space.kept
        self.space.decay[:] = self.space.rescaling[:] = 1
        self.space.decay[M:] -= problem.rule.weight_decay / size

    @staticmethod
    def memory(problem: Problem, size: int) -> float:
        """The bytes that one thread needs: weights, their copy, a start's frames, and the codes."""
        rows = problem.student.units + problem.teacher.units + LANES
        return size * (4 * 8.0 * rows + problem.rule.episode_length / 4)

    def place(self, factor: Floats, generator: np.random.Generator) -> None:
        """Start a run from weights that have the factor's overlaps, in random directions.

        Weights along the axes would have the same overlaps, but no Gaussian fields.
        """
        space = self.space
        space.pending[:], space.kept[:] = 0, 1
        # einsum, because the rounding of BLAS depends on its own number of threads.
        frame = generator.standard_normal((len(factor), space.size))
        for _ in range(2):  # The second round of orthonormalisation removes the first's rounding.
            lower = np.linalg.cholesky(np.einsum("in,jn->ij", frame, frame))
            frame = np.einsum("ij,jn->in", np.linalg.inv(lower), frame)
        for row, weights in enumerate(np.einsum("ij,jn->in", factor, frame)):
            space.weights[row // LANES, : space.size, row % LANES] = weights


@inline
def _take_step(
    space: _Space, lesson: Lesson, past: int, group: int, example: int, after: int
) -> None:
    """Note the steps along one example, and correct the group's fields from example `after` on."""
    slabs, rows = len(space.fields), len(lesson.readout)
    M = rows - lesson.steps.shape[1]
    for later in range(after, space.width):
        space.overlaps[np.uint64(later)] = signs.overlap(space.planes, example, later, space.size)
    for slab in range(M // LANES, slabs):
        step = broadcast(0.0)
        for row in range(max(M, slab * LANES), min(rows, (slab + 1) * LANES)):
            size = lesson.steps[np.uint64(past), np.uint64(row - M)] * lesson.tick
            step += broadcast(size) * load(ONE_LANE, row % LANES)
        at = GROUP * (group * slabs + slab) + example
        store(space.pending, at, load(space.pending, at) + step)
        for later in range(after, space.width):
            at, overlap = GROUP * slab + later, broadcast(space.overlaps[np.uint64(later)])
            store(space.fields, at, load(space.fields, at) + overlap * step)


@inline
def _scale(space: _Space, group: int, first_slab: int, factors: Floats) -> None:
    """Multiply each row of the weights by its factor, as the group sees them."""
    slabs = len(space.fields)
    for slab in range(first_slab, slabs):
        factor = load(factors, slab)
        store(space.kept, slab, factor * load(space.kept, slab))
        for example in range(space.width):
            at = GROUP * (group * slabs + slab) + example
            store(space.pending, at, factor * load(space.pending, at))
            store(
                space.fields,
                GROUP * slab + example,
                factor * load(space.fields, GROUP * slab + example),
            )


@inline
def _apply(space: _Space, weights: Floats, group: int, first_slab: int) -> None:
    """Move a group's pending steps, and the pending decay, into the weights."""
    bits, words = (space.width + 1) // 2, space.words[group]
    for slab in range(first_slab, len(weights)):
        kept, steps = load(space.kept, slab), space.pending[group, slab]
        signs.combine(weights[slab], space.size, kept, words, bits, space.table, steps)
        store(space.kept, slab, broadcast(1.0))
        for example in range(space.width):
            store(steps, example, broadcast(0.0))


@inline
def _overlaps(weights: Floats, sums: Floats, Q: Floats, R: Floats) -> None:
    K, M = R.shape
    for k in range(K):
        own, lane = weights[(M + k) // LANES], (M + k) % LANES
        for slab in range((M + k) // LANES + 1):
            other, total = weights[slab], broadcast(0.0)
            for i in range(len(own)):
                total += broadcast(own[i, lane]) * load(other, i)
            store(sums, slab, total)
        for row in range(M + k + 1):
            enter(Q, R, k, row, sums[row // LANES, row % LANES])


@routine
def _measure(space: _Space, weights: Floats, lesson: Lesson, is_spherical: bool) -> None:
    """The overlaps that are needed, from weights that lack nothing."""
    never_inline()
    _overlaps(weights, space.table, lesson.Q, lesson.R)
    for slab in range(len(weights) if is_spherical else 0):
        own, even, odd = weights[slab], broadcast(0.0), broadcast(0.0)
        for i in range(0, len(own), 2):
            even += load(own, i) * load(own, i)
            odd += load(own, i + 1) * load(own, i + 1)
        store(space.squares, slab, even + odd)


@inline
def _follow_step(space: _Space, lesson: Lesson, now: int) -> None:
    """The overlaps after J → keep · J + F ξ/√N, for an input with ξ·ξ = N."""
    F, z, keep, tick = lesson.steps[now], lesson.fields[now], lesson.keep, lesson.tick
    M = len(lesson.readout) - len(F)
    for k in range(len(F)):
        change = F[k] * (2 * keep * z[M + k] + F[k])
        space.squares[M + k] = keep**2 * space.squares[M + k] + tick * change
    for k in range(len(lesson.Q)):
        for m in range(M):
            lesson.R[k, m] = keep * lesson.R[k, m] + tick * F[k] * z[m]
        for j in range(len(F)):
            change = keep * (F[k] * z[M + j] + F[j] * z[M + k]) + F[k] * F[j]
            lesson.Q[k, j] = keep**2 * lesson.Q[k, j] + tick * change


@inline
def _normalise(space: _Space, lesson: Lesson, group: int) -> None:
    K, factors = len(lesson.squares), space.rescaling
    M = len(lesson.readout) - K
    for k in range(K):
        factors[M + k] = math.sqrt(lesson.squares[k] / space.squares[M + k])
        space.squares[M + k] = lesson.squares[k]
    _scale(space, group, M // LANES, factors)
    for k in range(len(lesson.Q)):
        for m in range(M):
            lesson.R[k, m] *= factors[M + k]
        for j in range(K):
            lesson.Q[k, j] *= factors[M + k] * factors[M + j]


@cache
def _kernel(is_spherical: bool, shows_overlaps: bool) -> Callable[..., int]:
    """The kernel, with no trace of the sphere or the overlaps unless a problem has them."""
    is_watched = is_spherical or shows_overlaps
    variant = f"{is_spherical} {shows_overlaps}"

    def learn(
        space: _Space, weights: Floats, lesson: Lesson, episode: int, episodes: int, state: Words
    ) -> tuple[int, int]:
        """Learn the first `episodes` of a block. Returns the outcome and the episodes then done."""
        (L, K), width, bits = lesson.steps.shape, space.width, (space.width + 1) // 2
        M = len(lesson.readout) - K
        now, outcome, students = 0, STILL, M // LANES
        for group in range(len(space.words)):
            words, moved = space.words[group], False
            signs.draw(words, space.size, bits, state)
            for slab in range(len(weights)):
                signs.project(weights[slab], words, bits, space.table, space.fields[slab])
            if is_watched:
                _measure(space, weights, lesson, is_spherical)
            for example in range(min(width, episodes * L - group * width)):
                for row in range(M + K):
                    lesson.fields[now, row] = space.fields[row // LANES, example, row % LANES]
                outcome = respond(lesson, episode, now, state)
                if outcome >= DIVERGED:
                    return outcome, episode
                if lesson.keep != 1:
                    _scale(space, group, students, space.decay)
                if outcome == MOVED:
                    if not moved:
                        signs.separate(words, space.planes)
                    moved, own_group, own = True, group, example
                    for past in range(now, -1 if now == L - 1 else now - 1, -1):
                        after = example + 1 if own_group == group else width
                        _take_step(space, lesson, past, own_group, own, after)
                        own_group, own = (own_group, own - 1) if own else (own_group - 1, width - 1)
                if is_watched and (outcome == MOVED or lesson.keep != 1):
                    if 0 < now == L - 1:  # The earlier examples' fields are out of date.
                        for behind in range(group + 1):
                            _apply(space, weights, group - behind, students)
                        _measure(space, weights, lesson, is_spherical)
                    else:
                        _follow_step(space, lesson, now)
                    if is_spherical:
                        _normalise(space, lesson, group)
                now, episode = (now + 1, episode) if now < L - 1 else (0, episode + 1)
            # The delayed steps of a long episode reach back into all of its groups.
            reaches_back = now == 0 and outcome == MOVED
            for behind in range(group + 1 if reaches_back else int(moved or lesson.keep != 1)):
                _apply(space, weights, group - behind, students)
        return outcome, episode

    parts = Namespace(variant, learn=inline(named(learn, variant)))

    def advance(space: _Space, lesson: Lesson, state: Words, log: Log, budget: int) -> int:
        """Do `budget` blocks and records, or fewer if the run ends or fails."""
        outcome, (_, K, M) = STILL, log.R.shape
        for _ in range(budget):
            episode, mark = log.cursor[0], log.cursor[1]
            ahead = min(log.marks[mark] - episode, space.episodes)
            is_record, weights, stream = ahead < space.episodes, space.weights, resume(state)
            if is_record:
                for row in range(M + K):
                    space.spare_readout[row] = lesson.readout[row]
            if is_record and ahead:
                weights = space.spare_weights
                for i in range(weights.size // LANES):
                    store(weights, i, load(space.weights, i))
            if ahead:
                outcome, log.cursor[0] = parts.learn(space, weights, lesson, episode, ahead, state)
            if outcome >= DIVERGED:
                break
            if is_record:
                _overlaps(weights, space.table, log.Q[mark], log.R[mark])
                suspend(stream, state)
                for k in range(K):
                    log.output_weights[mark, k] = lesson.readout[M + k]
                    lesson.readout[M + k] = space.spare_readout[M + k]
                log.cursor[0], log.cursor[1] = episode, mark + 1
                if mark + 1 == len(log.marks):
                    break
        return outcome

    return kernel(advance, variant)

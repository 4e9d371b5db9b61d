"""Explicit weights, for ±1 inputs.

Examples come in groups of up to sixteen. One pass over the weights gives a whole group's fields as
they would be without learning. Each step then corrects the later fields exactly, through the
overlaps between the examples, and a second pass applies all the steps to the weights.

A *block* is the fewest groups that end with an episode. Runs pause only between blocks, and a time
inside a block is recorded from a copy. So neither changes a single rounding.

The sphere, and a rule that looks at the overlaps, need those after every example. They are measured
once for each group, and in between follow exactly from the examples' fields.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from tutelage._committee.problem import Problem
from tutelage._committee.simulation.groups import (
    Space,
    apply_pending,
    follow_step,
    measure,
    measure_overlaps,
    normalise,
    scale_rows,
    take_step,
)
from tutelage._committee.simulation.training import (
    DIVERGED,
    MOVED,
    STILL,
    Log,
    Training,
    respond,
)
from tutelage._numerics import signs
from tutelage._numerics.arrays import Floats, Words
from tutelage._numerics.intrinsics import (
    LANES,
    aligned_zeros,
    load,
    store,
)
from tutelage._numerics.jit import Namespace, inline, kernel, named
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


class Weights:
    """One thread's engine for ±1 inputs."""

    method = "explicit weights with ±1 inputs"

    def __init__(self, problem: Problem, size: int) -> None:
        M, L = problem.teacher.units, problem.rule.episode_length
        rows, (width, episodes) = M + problem.student.units, block_shape(size, L)
        slabs, groups = -(-rows // LANES), -(-episodes * L // width)
        words, planes = signs.word_arrays(groups, size)
        self.advance = _kernel(problem.spherical, problem.rule.parts().overlaps)
        self.space = Space(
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


@cache
def _kernel(is_spherical: bool, shows_overlaps: bool) -> Callable[..., int]:
    """The kernel, with no trace of the sphere or the overlaps unless a problem has them."""
    is_watched = is_spherical or shows_overlaps
    variant = f"{is_spherical} {shows_overlaps}"

    def learn(
        space: Space, weights: Floats, training: Training, episode: int, episodes: int, state: Words
    ) -> tuple[int, int]:
        """Learn the first `episodes` of a block. Returns the outcome and the episodes then done."""
        (L, K), width, bits = training.steps.shape, space.width, (space.width + 1) // 2
        M = len(training.readout) - K
        now, outcome, students = 0, STILL, M // LANES
        for group in range(len(space.words)):
            words, moved = space.words[group], False
            signs.draw(words, space.size, bits, state)
            for slab in range(len(weights)):
                signs.project(weights[slab], words, bits, space.table, space.fields[slab])
            if is_watched:
                measure(space, weights, training, is_spherical)
            for example in range(min(width, episodes * L - group * width)):
                for row in range(M + K):
                    training.fields[now, row] = space.fields[row // LANES, example, row % LANES]
                outcome = respond(training, episode, now, state)
                if outcome >= DIVERGED:
                    return outcome, episode
                if training.keep != 1:
                    scale_rows(space, group, students, space.decay)
                if outcome == MOVED:
                    if not moved:
                        signs.separate(words, space.planes)
                    moved, own_group, own = True, group, example
                    for past in range(now, -1 if now == L - 1 else now - 1, -1):
                        after = example + 1 if own_group == group else width
                        take_step(space, training, past, own_group, own, after)
                        own_group, own = (own_group, own - 1) if own else (own_group - 1, width - 1)
                if is_watched and (outcome == MOVED or training.keep != 1):
                    if 0 < now == L - 1:  # The earlier examples' fields are out of date.
                        for behind in range(group + 1):
                            apply_pending(space, weights, group - behind, students)
                        measure(space, weights, training, is_spherical)
                    else:
                        follow_step(space, training, now)
                    if is_spherical:
                        normalise(space, training, group)
                now, episode = (now + 1, episode) if now < L - 1 else (0, episode + 1)
            # The delayed steps of a long episode reach back into all of its groups.
            reaches_back = now == 0 and outcome == MOVED
            for behind in range(group + 1 if reaches_back else int(moved or training.keep != 1)):
                apply_pending(space, weights, group - behind, students)
        return outcome, episode

    parts = Namespace(variant, learn=inline(named(learn, variant)))

    def advance(space: Space, training: Training, state: Words, log: Log, budget: int) -> int:
        """Do `budget` blocks and records, or fewer if the run ends or fails."""
        outcome, (_, K, M) = STILL, log.R.shape
        for _ in range(budget):
            episode, mark = log.cursor[0], log.cursor[1]
            ahead = min(log.marks[mark] - episode, space.episodes)
            is_record, weights, stream = ahead < space.episodes, space.weights, resume(state)
            if is_record:
                for row in range(M + K):
                    space.spare_readout[row] = training.readout[row]
            if is_record and ahead:
                weights = space.spare_weights
                for i in range(weights.size // LANES):
                    store(weights, i, load(space.weights, i))
            if ahead:
                outcome, log.cursor[0] = parts.learn(
                    space, weights, training, episode, ahead, state
                )
            if outcome >= DIVERGED:
                break
            if is_record:
                measure_overlaps(weights, space.table, log.Q[mark], log.R[mark])
                suspend(stream, state)
                for k in range(K):
                    log.output_weights[mark, k] = training.readout[M + k]
                    training.readout[M + k] = space.spare_readout[M + k]
                log.cursor[0], log.cursor[1] = episode, mark + 1
                if mark + 1 == len(log.marks):
                    break
        return outcome

    return kernel(advance, variant)

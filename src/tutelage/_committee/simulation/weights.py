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
from tutelage._committee.simulation.engine import Engine, in_random_directions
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
from tutelage._committee.simulation.sources import Source
from tutelage._committee.simulation.training import (
    DIVERGED,
    MOVED,
    STILL,
    Log,
    Training,
    draw_noise,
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


class Weights(Engine):
    """The engine for isotropic ±1 inputs."""

    def __init__(self, problem: Problem, size: int, source: Source, training: Training) -> None:
        self.training = training.alone()
        M, L = problem.labeller.units, problem.rule.episode_length
        rows, (width, episodes) = M + problem.student.units, block_shape(size, L)
        slabs, groups = -(-rows // LANES), -(-episodes * L // width)
        words, planes = signs.word_arrays(groups, size)
        self._advance = _kernel(problem.spherical, problem.rule.parts().overlaps)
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
    def method(problem: Problem, size: int, source: Source) -> str:
        return "explicit weights with ±1 inputs"

    @staticmethod
    def memory(problem: Problem, size: int, source: Source) -> float:
        """The weights, their copy, a start's frames, and the codes."""
        rows = problem.student.units + problem.labeller.units + LANES
        return size * (4 * 8.0 * rows + problem.rule.episode_length / 4)

    def place(self, lane: int, factor: Floats, generator: np.random.Generator) -> None:
        self._load(in_random_directions(factor, np.array([self.space.size]), generator))

    def take_up(self, weights: Floats) -> None:
        self._load(weights / self.space.size**0.5)

    def _load(self, vectors: Floats) -> None:
        space = self.space
        space.pending[:], space.kept[:] = 0, 1
        for row, weights in enumerate(vectors):
            space.weights[row // LANES, : space.size, row % LANES] = weights

    def weights(self, log: Log) -> Floats:
        space = self.space
        slabs = space.weights if log.cursor[0] == log.marks[-1] else space.spare_weights
        return np.hstack([*slabs])[: space.size, : len(space.spare_readout)].T * space.size**0.5

    def advance(self, streams: Words, log: Log, budget: int) -> int:
        return self._advance(self.space, self.training, streams[0], log, budget)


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
                if training.noise or training.flip:
                    draw_noise(training.fields[now], training.noise, training.flip, state)
                outcome = respond(training, episode, now, 1)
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
        outcome, (_, _, K, M) = STILL, log.R.shape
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
                measure_overlaps(weights, space.table, log.Q[0, mark], log.R[0, mark])
                suspend(stream, state)
                for k in range(K):
                    log.output_weights[0, mark, k] = training.readout[M + k]
                    training.readout[M + k] = space.spare_readout[M + k]
                log.cursor[0], log.cursor[1] = episode, mark + 1
                if mark + 1 == len(log.marks):
                    break
        return outcome

    return kernel(advance, variant)

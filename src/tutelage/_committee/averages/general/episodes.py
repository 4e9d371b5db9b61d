"""The rest of an example's episode, which decides its feedback.

The examples of an episode are independent, and the feedback sees only their outputs and labels.
Where those take few values, every way to share out the other L − 1 examples among the values is
listed with its exact probability, so even a reward that comes once in 2^L episodes is right.
Otherwise each line has the rest of its episode in further Sobol coordinates.
"""

import itertools
import math
from collections.abc import Hashable
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from tutelage._committee.averages.batches import Cases
from tutelage._committee.averages.sampling import Sample, Sampler, dimensions
from tutelage._committee.model.fields import Fields
from tutelage._committee.model.network import Committee
from tutelage._committee.problem import Problem
from tutelage._committee.rules.reading import may_read
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import compiled
from tutelage._numerics.lines import Lines

_MOST_OUTCOMES = 100
_MOST_TABLES = 16
_MOST_WAYS = 10**5
_MOST_LISTED = 5 * 10**6  # examples in all listed episodes together
_ORDERINGS = 2**14  # episodes to list at least, in case the feedback depends on the order
_MOST_FEEDBACKS = 64  # more distinct values than this are merged with their neighbours


class _Table(NamedTuple):
    """The feedback for given outcomes, which does not depend on their probabilities."""

    counts: Floats  # for each way to share out the other examples, how many have each outcome
    log_ways: Floats
    starts: Integers
    positions: Integers
    chances: sparse.csr_array  # from the probability of each way to the chance of each case
    totals: sparse.csr_array  # the same, times the feedback
    bounds: tuple[Floats, Floats]  # the least and the greatest feedback of each case


@lru_cache(maxsize=10)
def _shelf(*identity: Hashable) -> dict[bytes, _Table | None]:
    """Where the tables of one feedback function are kept, by their outcomes."""
    return {}


def _is_discrete(network: Committee) -> bool:
    return network.is_binary or (network.activation == "sign" and not network.noise)


def _has_few_outcomes(problem: Problem) -> bool:
    # Trained output weights would change the outcomes at every step.
    is_fixed = problem.student.is_hard or problem.rule.parts().output_step is None
    networks = filter(None, (problem.teacher, problem.student))
    return is_fixed and all(map(_is_discrete, networks))


def _ways(length: int, kinds: int) -> int:
    """To share out the other examples of an episode among that many outcomes."""
    return math.comb(length + kinds - 2, kinds - 1)


def is_listed(problem: Problem) -> bool:
    """Whether the episodes of one unit against one, with its four outcomes, will be listed."""
    L, by_position = problem.rule.episode_length, may_read(problem.rule.parts(), "position")
    return _has_few_outcomes(problem) and _ways(L, 4) * L ** (1 + by_position) <= _MOST_LISTED


def spare_coordinates(problem: Problem) -> int:
    """What a line needs for the rest of its episode: a position, then fields and flips."""
    if problem.rule.parts().feedback is None:
        return 1
    return 1 + (problem.rule.episode_length - 1) * (dimensions(problem) + 1)


@compiled
def _classify(outputs: Floats, labels: Floats, weights: Floats) -> tuple[Integers, Floats]:
    """Each example's outcome, and the rows (output, label, probability). Stops at too many."""
    groups, outcomes, count = np.empty(len(outputs), np.int64), np.zeros((_MOST_OUTCOMES + 1, 3)), 0
    for row in range(len(outputs)):
        outcomes[count, 0], outcomes[count, 1], group = outputs[row], labels[row], 0
        while outcomes[group, 0] != outputs[row] or outcomes[group, 1] != labels[row]:
            group += 1
        groups[row], count = group, max(count, group + 1)
        outcomes[group, 2] += weights[row]
        if count > _MOST_OUTCOMES:
            break
    return groups, outcomes[:count]


class Episodes:
    """The cases for one set of lines."""

    def __init__(self, problem: Problem, sampler: Sampler, lines: Lines, scrambling: int) -> None:
        self.problem = problem
        self.sampler = sampler
        self.lines = lines
        self.scrambling = scrambling
        self.parts, self.length = problem.rule.parts(), problem.rule.episode_length
        self.by_position = may_read(self.parts, "position")
        self.is_discrete = _has_few_outcomes(problem)

    def cases(self, sample: Sample, weights: Floats, state: Fields) -> Cases:
        """The cases of a sample, which was drawn for these stacked weights."""
        positions = (self.lines.spare[:, 0] * self.length).astype(np.int64)
        if self.parts.feedback is None:
            if self.by_position and self.length > _MOST_FEEDBACKS:
                every = Cases.one_each(np.full(len(positions), np.nan), positions)
                return every._replace(groups=sample.points.lines)
            count = self.length if self.by_position else 1
            listed = np.full(count, np.nan), np.arange(count), np.full(count, 1 / count)
            return Cases(0 * sample.points.lines, np.array([0, count]), *listed)
        if self.is_discrete and (listed_cases := self._listed(sample)):
            return listed_cases
        own = (sample.examples.outputs, sample.examples.labels)
        positions = positions[sample.points.lines]
        others = self._sampled_others(weights, state)
        return Cases.one_each(
            self.sampler.batches.judge(own, others, sample.points.lines, positions), positions
        )

    @cached_property
    def _other_coordinates(self) -> tuple[Floats, Integers, Floats]:
        """For each other example of each line: its Gaussian numbers, its cluster, and the number
        for its flip, which is what the choice of the cluster leaves of one coordinate.
        """
        spare = self.lines.spare[:, 1:].reshape(-1, dimensions(self.problem) + 1)
        chances = self.sampler.chances
        below = np.cumsum(chances) - chances
        clusters = below.searchsorted(spare[:, -1], "right") - 1
        return (
            special.ndtri(spare[:, :-1]),
            clusters,
            (spare[:, -1] - below[clusters]) / chances[clusters],
        )

    def _sampled_others(self, weights: Floats, state: Fields) -> Floats:
        normals, clusters, uniforms = self._other_coordinates
        fields = normals @ self.sampler.factor(weights).T
        fields[:, -1] = np.where(uniforms < self.sampler.flip, -1, 1)
        if state.means is not None:
            fields[:, :-2] += state.means[clusters]
        examples = self.sampler.batches.observe(fields, state.v)
        shape = len(self.lines.weights), self.length - 1
        return np.stack([examples.outputs.reshape(shape), examples.labels.reshape(shape)], axis=1)

    def _listed(self, sample: Sample) -> Cases | None:
        groups, outcomes = _classify(
            sample.examples.outputs, sample.examples.labels, sample.points.weights
        )
        if len(outcomes) > _MOST_OUTCOMES:
            return None
        order = np.lexsort(outcomes.T[1::-1])
        values, probabilities = outcomes[order, :2] + 0.0, outcomes[order, 2]  # + 0.0 drops −0
        # Problems that differ only in their rates, as along a branch, share their tables.
        batches = self.sampler.batches
        tables = _shelf(batches.key, batches.feedback_numbers(), self.length, self.scrambling)
        if (key := values.tobytes()) not in tables:
            if len(tables) > _MOST_TABLES:
                tables.clear()
            tables[key] = self._table(values)
        if (table := tables[key]) is None:
            return None
        ways = np.exp(table.log_ways + table.counts @ np.log(probabilities + 1e-300))
        chances = table.chances @ ways + 1e-300
        feedbacks = table.totals @ ways / chances
        # A value that was not merged must come back exactly, since a rule may test for it.
        feedbacks = np.clip(feedbacks, *table.bounds)
        return Cases(np.argsort(order)[groups], table.starts, feedbacks, table.positions, chances)

    def _table(self, values: Floats) -> _Table | None:
        L, kinds = self.length, len(values)
        ways = _ways(L, kinds)
        multiple = L if self.by_position else 1
        repeats = -(-max(1, min(_ORDERINGS, _MOST_LISTED // L) // ways) // multiple) * multiple
        if ways > _MOST_WAYS or ways * multiple * L > _MOST_LISTED:
            return None
        shares = itertools.combinations_with_replacement(range(kinds), L - 1)
        others = np.array(list(shares), np.int64).reshape(ways, L - 1)
        counts = np.stack([(others == kind).sum(axis=1) for kind in range(kinds)], axis=1)
        others = np.random.default_rng(self.scrambling).permuted(others.repeat(repeats, 0), axis=1)
        episodes = np.ascontiguousarray(values[others].swapaxes(1, 2))
        rows = np.arange(ways * repeats)
        positions = (rows + self.scrambling) % L

        keys, feedbacks = [], []
        for kind, (output, label) in enumerate(values):
            own = np.full(len(rows), output), np.full(len(rows), label)
            feedbacks.append(self.sampler.batches.judge(own, episodes, rows, positions))
            ranks = np.unique(feedbacks[-1].astype(np.float32), return_inverse=True)[1]
            bins = ranks * _MOST_FEEDBACKS // max(int(ranks.max()) + 1, _MOST_FEEDBACKS)
            keys.append((kind * L + positions * self.by_position) * _MOST_FEEDBACKS + bins)
        cases, members = np.unique(np.concatenate(keys), return_inverse=True)
        feedback, places = np.concatenate(feedbacks), (members, np.tile(rows // repeats, kinds))
        bounds = np.full(len(cases), np.inf), np.full(len(cases), -np.inf)
        np.fmin.at(bounds[0], members, feedback)
        np.fmax.at(bounds[1], members, feedback)
        return _Table(
            counts.astype(float),
            special.gammaln(L) - special.gammaln(counts + 1).sum(axis=1),
            np.searchsorted(cases, np.arange(kinds + 1) * L * _MOST_FEEDBACKS),
            cases // _MOST_FEEDBACKS % L,
            sparse.csr_array((np.full(len(members), 1 / repeats), places)),
            sparse.csr_array((feedback / repeats, places)),
            bounds,
        )

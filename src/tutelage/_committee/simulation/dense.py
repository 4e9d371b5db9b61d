"""The plain algorithm on explicit weights, for all that the other engines do not take.

The weights are in the eigenbasis of the inputs' covariance, one eigenspace after another.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tutelage._committee.averages.batches import Batches
from tutelage._committee.problem import Problem
from tutelage._committee.simulation.engine import Engine, in_random_directions
from tutelage._committee.simulation.sources import Data, Source, is_enumerated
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
from tutelage._numerics.arrays import Floats, Integers, Words
from tutelage._numerics.intrinsics import aligned_zeros, never_inline
from tutelage._numerics.jit import inline, kernel, routine
from tutelage._numerics.streams import BULK, fill_many_normal, resume, suspend, uniform, word
from tutelage._numerics.vectors import dot

_RECORD_COST = 100  # in episodes, roughly


class _Space(NamedTuple):
    """An example is a row of N components, then its cluster's label, its noise and its flip."""

    is_binary: bool
    is_spherical: bool
    eigenvalues: Floats  # of each component
    roots: Floats
    bounds: Floats
    clusters: Floats
    data: Floats  # a user's rows, if there are any
    stored: Floats  # the training set, if there is one
    examples: Floats  # those of the episode
    vectors: Floats  # over √N
    normals: Floats
    words: Words


def stored_count(problem: Problem, size: int) -> int:
    """The examples in a training set."""
    return max(1, round(problem.training_set * size)) if problem.training_set else 0


class Dense(Engine):
    """It also scores the students on a user's rows, on all ±1 inputs, and on a training set."""

    def __init__(self, problem: Problem, size: int, source: Source, training: Training) -> None:
        self.problem, self.training, self.batches = problem, training.alone(), Batches(problem)
        self.dimensions = problem.setting.inputs.blocks.dimensions(size)
        eigenvalues = problem.setting.inputs.blocks.eigenvalues.repeat(self.dimensions)
        self.space = space = _Space(
            source == "binary",
            problem.spherical,
            eigenvalues,
            np.sqrt(eigenvalues),
            *cluster_table(problem),
            source.rows if isinstance(source, Data) else np.empty((0, size)),
            np.empty((stored_count(problem, size), size + 3)),
            aligned_zeros(problem.rule.episode_length, size + 3),
            aligned_zeros(sum(problem.setting.counts), size),
            aligned_zeros(padded := max(2 * BULK, size + -size % BULK)),
            aligned_zeros(padded).view(np.uint64),
        )
        self.scored = _all_signs(size) * space.roots if is_enumerated(source, size) else space.data
        self.changing = (space.vectors,)

    @staticmethod
    def method(problem: Problem, size: int, source: Source) -> str:
        kind = {"gaussian": "Gaussian inputs", "binary": "±1 inputs"}.get(
            str(source), "the data's rows"
        )
        stored = f", from {stored_count(problem, size)} stored examples" * bool(
            problem.training_set
        )
        return f"dense weights with {kind}{stored}"

    @staticmethod
    def memory(problem: Problem, size: int, source: Source) -> float:
        rows, stored = sum(problem.setting.counts), stored_count(problem, size)
        return 8.0 * (
            (size + 3) * (5 * rows + problem.rule.episode_length + stored) + 4 * rows * stored
        )

    def place(self, lane: int, factor: Floats, generator: np.random.Generator) -> None:
        self.space.vectors[:] = in_random_directions(factor, self.dimensions, generator)

    def take_up(self, weights: Floats) -> None:
        self.space.vectors[:] = weights / math.sqrt(weights.shape[1])

    def weights(self, log: Log) -> Floats:
        return self.space.vectors * math.sqrt(len(self.space.roots))

    def store_examples(self, stream: Words) -> None:
        """Draw the run's training set."""
        _fill(self.space, self.training, stream)

    def advance(self, streams: Words, log: Log, budget: int) -> int:
        cursor, records, outcome = log.cursor, log.records(), STILL
        while cursor[1] < len(log.marks):
            due, before = int(log.marks[cursor[1]]), int(cursor[0])
            outcome = _learn(
                self.space, self.training, streams[0], cursor, min(due, before + budget)
            )
            if outcome >= DIVERGED or cursor[0] < due:
                break
            for name, value in self._state(log).items():
                if name in records:
                    records[name][0, cursor[1]] = value
            cursor[1] += 1
            if (budget := budget - (due - before) - _RECORD_COST) <= 0:
                break
        return outcome

    def _state(self, log: Log) -> dict[str, Floats | float]:
        space, training, (axes, _, students) = self.space, self.training, self.problem.setting.rows
        vectors, M = space.vectors, self.problem.labeller.units
        Q, R = np.empty(log.Q.shape[2:]), np.zeros(log.R.shape[2:])
        _measure(space, Q, R)
        state: dict[str, Floats | float] = {
            "Q": Q,
            "R": R,
            "output_weights": training.readout[M:],
            "biases": training.biases[M:],
            "student_centres": np.einsum("in,jn->ij", vectors[students], vectors[axes]),
            "weights": self.weights(log),
        }
        if len(log.gram):
            parts = np.split(vectors, np.cumsum(self.dimensions[:-1]), axis=1)
            state["gram"] = np.array([np.einsum("in,jn->ij", own, own) for own in parts])
        if len(log.error):
            products = self.scored @ vectors[axes.stop :].T
            shifts = space.clusters[:, :-1] @ vectors[axes] @ vectors[axes.stop :].T
            errors = [
                self._score(products + shift, np.array([label, 0, 1]))
                for shift, label in zip(shifts, space.clusters[:, -1], strict=True)
            ]
            state["error"] = self.problem.setting.inputs.chances @ errors
        if len(log.training_error):
            inputs, labelling = np.split(space.stored, [-3], axis=1)
            state["training_error"] = self._score(inputs @ vectors[axes.stop :].T, labelling)
        return state

    def _score(self, products: Floats, labelling: Floats) -> float:
        """The error on examples, from their products with the weights and their last entries."""
        training, M = self.training, self.problem.labeller.units
        fields = np.empty((len(products), len(training.readout) + 2))
        fields[:, 0], fields[:, -2:] = labelling[..., 0], labelling[..., 1:]
        fields[:, -2 - products.shape[1] : -2] = products
        fields[:, :-2] += training.biases
        _, _, outputs, labels = self.batches.observe(fields, training.readout[M:])
        return self.problem.error_scale * float(np.mean((outputs - labels) ** 2))


@lru_cache(maxsize=1)
def _all_signs(size: int) -> Floats:
    return 1.0 - 2 * (np.arange(2**size)[:, None] >> np.arange(size) & 1)


@inline
def _add(row: Floats, factor: float, other: Floats) -> None:
    for i in range(min(len(row), len(other))):
        row[i] += factor * other[i]


@inline
def _scale(row: Floats, factor: float) -> None:
    for i in range(len(row)):
        row[i] *= factor


@inline
def _project(rows: Floats, example: Floats, out: Floats) -> None:
    """The rows' products with an example, which is read once for each two."""
    for first in range(0, len(rows), 2):
        second = min(first + 1, len(rows) - 1)
        one, other, a, b = rows[first], rows[second], 0.0, 0.0
        for i in range(len(one)):
            a, b = a + one[i] * example[i], b + other[i] * example[i]
        out[first], out[second] = a, b


@inline
def _copy_any(rows: Floats, out: Floats, state: Words) -> None:
    chance, stream = uniform(resume(state))
    suspend(stream, state)
    row = rows[int(chance * len(rows))]
    for i in range(len(row)):
        out[i] = row[i]


@routine
def _draw(space: _Space, training: Training, example: Floats, state: Words) -> None:
    """A fresh example."""
    never_inline()
    roots, stream = space.roots, resume(state)
    if space.is_binary:
        for first in range(0, len(roots), 64):
            bits, stream = word(stream)
            for i in range(min(64, len(roots) - first)):
                example[first + i] = (
                    -roots[first + i] if bits >> np.uint64(i) & np.uint64(1) else roots[first + i]
                )
        suspend(stream, state)
    elif len(space.data):
        _copy_any(space.data, example, state)
    else:
        fill_many_normal(space.normals, space.words, state)
        for i in range(len(roots)):
            example[i] = roots[i] * space.normals[i]
    centre = space.clusters[draw_cluster(space.bounds, state)]
    for axis in range(len(centre) - 1):
        _add(example, centre[axis], space.vectors[axis])
    example[-3] = centre[-1]
    draw_noise(example, training.noise, training.flip, state)


@kernel
def _fill(space: _Space, training: Training, state: Words) -> None:
    for example in space.stored:
        _draw(space, training, example, state)


@kernel
def _measure(space: _Space, Q: Floats, R: Floats) -> None:
    never_inline()
    vectors, (K, M), eigenvalues = space.vectors, R.shape, space.eigenvalues
    F = len(vectors) - K
    for k in range(K):
        for row in range(space.clusters.shape[1] - 1, F + k + 1):
            one, other, total = vectors[F + k], vectors[row], 0.0
            for i in range(len(one)):
                total += eigenvalues[i] * one[i] * other[i]
            enter(Q, R, k, row - F + M, total)


@kernel
def _learn(space: _Space, training: Training, state: Words, cursor: Integers, stop: int) -> int:
    """Go on to the episode `stop`, unless the run ends or fails."""
    vectors, (L, K), outcome = space.vectors, training.steps.shape, STILL
    F, axes = len(vectors) - K, space.clusters.shape[1] - 1
    while cursor[0] < stop:
        for now in range(L):
            example, fields = space.examples[now], training.fields[now]
            if len(space.stored):
                _copy_any(space.stored, example, state)
            else:
                _draw(space, training, example, state)
            fields[0], fields[-2], fields[-1] = example[-3], example[-2], example[-1]
            _project(vectors[axes:], example, fields[len(fields) - 2 - (F + K - axes) :])
            if len(training.Q):
                _measure(space, training.Q, training.R)
            outcome = respond(training, cursor[0], now, 1)
            if outcome >= DIVERGED:
                return outcome
            for k in range(K - 1, -1, -1):  # The last rows are still in the cache.
                own = vectors[F + k]
                if training.keep != 1:
                    _scale(own, training.keep)
                for past in range(0 if now == L - 1 else now, now + 1 if outcome == MOVED else 0):
                    _add(own, training.tick * training.steps[past, k], space.examples[past])
                if space.is_spherical:
                    _scale(own, math.sqrt(training.squares[k] / dot(own, own)))
        cursor[0] += 1
    return outcome

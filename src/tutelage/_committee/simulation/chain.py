"""The exact finite-N chain for Gaussian inputs, whose cost does not depend on N.

Write the stacked weights [B; J]/√N as A E, where E has D = M + K orthonormal rows and A is lower
triangular. Gaussian inputs have no preferred direction, so only A matters. An episode's example l
has unit Gaussian coordinates along E and along the l new directions that earlier examples opened,
and the rest of its length, a χ variable, opens one more (Bartlett's decomposition). So an episode
is the ordinary algorithm in D + L dimensions. Reflections then bring A back to D columns.

A is kept, and never recomputed from A Aᵀ, whose Cholesky factor fails near perfect learning.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from tutelage._committee.problem import Problem
from tutelage._committee.simulation.lesson import DIVERGED, MOVED, STILL, Lesson, Log, respond
from tutelage._numerics.arrays import Floats, Words
from tutelage._numerics.jit import inline, kernel, routine
from tutelage._numerics.streams import chi, chi_constants, normal, resume, suspend

# Loops of known length run twice as fast for a few units. Larger networks share one kernel.
_UNROLLED_UNITS = 4


class _Space(NamedTuple):
    factor: Floats  # A, with a further column for each example of an episode
    inputs: Floats  # the episode's examples, in the same basis
    chi: Floats  # for each example, the constants of its χ variable, or zeros where N is used up


class Chain:
    """One thread's engine for Gaussian inputs."""

    method = "exact chain for Gaussian inputs"

    def __init__(self, problem: Problem, size: int) -> None:
        K, M, L = problem.student.units, problem.teacher.units, problem.rule.episode_length
        columns = min(size, M + K + L)
        degrees = size - (M + K) - np.arange(L, dtype=float)
        constants = chi_constants(np.maximum(degrees, 2)) * (degrees >= 2)[:, None]
        self.space = _Space(np.zeros((M + K, columns)), np.zeros((L, columns)), constants)
        unrolled = max(K, M) <= _UNROLLED_UNITS
        self.advance = _kernel(K * unrolled, M * unrolled, L == 1 and size > M + K)

    @staticmethod
    def memory(problem: Problem, size: int) -> float:
        """The bytes that one thread needs."""
        rows = problem.student.units + problem.teacher.units + problem.rule.episode_length
        return 8.0 * rows * min(size, rows)

    def place(self, factor: Floats, generator: np.random.Generator) -> None:
        """Start a run from the triangular factor of its overlaps."""
        self.space.factor[:] = 0
        self.space.factor[:, : len(factor)] = factor


@inline
def _dot(A: Floats, a: int, B: Floats, b: int, start: int, stop: int) -> float:
    total = 0.0
    for j in range(np.uint64(start), np.uint64(stop)):  # unsigned, or Numba tests for wrap-around
        total += A[a, j] * B[b, j]
    return total


@inline
def _add(A: Floats, a: int, scale: float, B: Floats, b: int, start: int, stop: int) -> None:
    for j in range(np.uint64(start), np.uint64(stop)):
        A[a, j] += scale * B[b, j]


@routine
def _merge_twin(A: Floats, row: int, other: int, columns: int, diagonal: float) -> bool:
    """Give a row that equals the pivot row the very same result, or rounding would part them."""
    for j in range(row + 1, columns):
        if A[other, j] != A[row, j]:
            return False
    for j in range(row, columns):
        A[other, j] = diagonal if j == row else 0.0
    return True


@inline
def _triangulate(A: Floats, M: int, D: int, columns: int) -> None:
    """Householder reflections outside the teacher's span, which leave all overlaps as they are."""
    for row in range(M, D):
        head = A[row, row]
        norm = math.copysign(math.sqrt(_dot(A, row, A, row, row, columns)), head)
        A[row, row] = head + norm
        if norm != 0:
            gain = -1 / (norm * (head + norm))
            for other in range(row + 1, D):
                if not (A[other, row] == head and _merge_twin(A, row, other, columns, -norm)):
                    scale = gain * _dot(A, other, A, row, row, columns)
                    _add(A, other, scale, A, row, row, columns)
        A[row, row] = -norm
        for j in range(np.uint64(row + 1), np.uint64(columns)):
            A[row, j] = 0.0


@routine
def _record(A: Floats, readout: Floats, log: Log, mark: int) -> None:
    _, K, M = log.R.shape
    for k in range(K):
        log.output_weights[mark, k] = readout[M + k]
        for m in range(M):
            log.R[mark, k, m] = _dot(A, M + k, A, m, 0, m + 1)
        for j in range(k + 1):
            log.Q[mark, k, j] = log.Q[mark, j, k] = _dot(A, M + k, A, M + j, 0, M + K)


@cache
def _kernel(known_K: int, known_M: int, single: bool) -> Callable[..., int]:
    """The kernel for given numbers of units (0 for any), and for episodes of one or of any length."""

    def advance(space: _Space, lesson: Lesson, state: Words, log: Log, budget: int) -> int:
        """Do `budget` episodes and records, or fewer if the run ends or fails."""
        A, inputs, constants = space
        K = known_K if known_K else log.R.shape[1]
        M = known_M if known_M else log.R.shape[2]
        D, L, columns = M + K, 1 if single else len(inputs), A.shape[1]
        episode, mark = log.cursor[0], log.cursor[1]
        stream, outcome = resume(state), STILL
        for _ in range(budget):
            if episode == log.marks[mark]:
                _record(A, lesson.readout, log, mark)
                mark += 1
                if mark == len(log.marks):
                    break
                continue
            moved = False
            for now in range(L):
                known = D if single else min(D + now, columns)
                for j in range(known):
                    inputs[now, j], stream = normal(stream)
                if constants[now, 0]:
                    inputs[now, known], stream = chi(constants[now, 0], constants[now, 1], stream)
                elif known < columns:
                    inputs[now, known], stream = normal(stream)
                for m in range(M):
                    lesson.fields[now, m] = _dot(A, m, inputs, now, 0, m + 1)
                for row in range(M, D):
                    lesson.fields[now, row] = _dot(A, row, inputs, now, 0, known)
                outcome, stream = respond(lesson, episode, now, L, stream)
                if outcome >= DIVERGED:
                    break
                if lesson.keep != 1:
                    for row in range(M, D):
                        for j in range(known):
                            A[row, j] *= lesson.keep
                if outcome == MOVED:
                    moved = True
                    for past in range(0 if now == L - 1 else now, now + 1):
                        reach = D + 1 if single else min(D + past + 1, columns)
                        for k in range(K):
                            step = lesson.steps[past, k] * lesson.tick
                            _add(A, M + k, step, inputs, past, 0, reach)
            if outcome >= DIVERGED:
                break
            if moved:
                _triangulate(A, M, D, D + 1 if single else columns)
            episode += 1
        suspend(stream, state)
        log.cursor[0], log.cursor[1] = episode, mark
        return outcome

    return kernel(advance, f"{known_K} {known_M} {single}")

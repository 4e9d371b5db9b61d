"""The probabilities of the sign patterns of correlated Gaussians.

The Gaussians are given as unit vectors, whose products are their correlations. In pattern number s,
variable i is negative if bit i of s is set.
"""

import math
from functools import cache

import numpy as np

from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import compiled
from tutelage._numerics.sign_moments import plan, sign_moments
from tutelage._numerics.vectors import angle_between, dot, normalise, residual

MOST_SIGNS = 16
_PARALLEL = 1e-9  # an angle below which two vectors are one


@cache
def sign_patterns(count: int) -> Floats:
    """The signs of each variable (rows) in each pattern (columns)."""
    return 1.0 - 2 * (np.arange(1 << count) >> np.arange(count)[:, None] & 1)


@compiled
def distinct_directions(vectors: Floats) -> tuple[Floats, Floats, Integers]:
    """Unit vectors without repeats, the matrix that takes their signs to all vectors' signs, and
    the vector that each came from. Parallel vectors change sign together, and zero has no sign.
    """
    units, sources = np.empty(vectors.shape), np.empty(len(vectors), np.int64)
    mapping, count = np.zeros((len(vectors), len(vectors))), 0
    for i in range(len(vectors)):
        for j in range(vectors.shape[1]):
            units[count, j] = vectors[i, j]
        if normalise(units[count]) == 0:
            continue
        for known in range(count + 1):
            angle = angle_between(units[known], units[count])
            if min(angle, math.pi - angle) < _PARALLEL:
                mapping[i, known] = math.copysign(1.0, dot(units[known], units[count]))
                break
        if mapping[i, count]:
            sources[count] = i
            count += 1
    return units[:count], mapping[:, :count], sources[:count]


@compiled
def _probabilities(units: Floats, moments: Floats) -> Floats:
    """From the moments of sets of four and more, for a stack of problems, by Walsh's transform."""
    n = units.shape[1]
    for one in range(len(units)):
        values = moments[one]
        values[0] = 1
        for i in range(n):  # Pairs come from the angles, which keep digits that correlations lose.
            for j in range(i):
                values[1 << i | 1 << j] = 1 - 2 / math.pi * angle_between(
                    units[one, i], units[one, j]
                )
        for i in range(n):
            for start in range(0, 1 << n, 2 << i):
                for s in range(start, start + (1 << i)):
                    plus, minus = values[s], values[s + (1 << i)]
                    values[s], values[s + (1 << i)] = (plus + minus) / 2, (plus - minus) / 2
    return moments


def pattern_probabilities(units: Floats, degree: int = MOST_SIGNS) -> Floats:
    """The probability of each pattern, for a stack of sets of distinct unit vectors.

    With a lower `degree`, these average only polynomials of the signs up to that degree correctly.
    """
    n = units.shape[1]
    moments, degree = np.zeros((len(units), 1 << n)), min(degree, n) // 2 * 2
    if degree > 2:
        work = plan(n, degree)
        for vectors, row in zip(units, moments, strict=True):
            row[work.codes] = sign_moments(vectors @ vectors.T, work)
    return _probabilities(units, moments)


@compiled
def _given_each(units: Floats) -> Floats:
    n, dimensions = units.shape
    others = np.empty((n, n - 1, dimensions))
    for j in range(n):
        for i in range(n - 1):
            residual(units[i + (i >= j)], units[j], others[j, i])
            normalise(others[j, i])
    return others


@cache
def _without_each(count: int) -> Integers:
    """For each variable j and pattern, the flat place of the other variables' pattern."""
    j, s = np.arange(count)[:, None], np.arange(1 << count)
    return (j << count - 1) + (s & (1 << j) - 1 | s >> j + 1 << j)


def pattern_pulls(units: Floats, degree: int = MOST_SIGNS) -> Floats:
    """W with ⟨z 1_s⟩ = Σ_j units[j] W[j, s], for a unit Gaussian vector z and each pattern s.

    By Stein's lemma only the pattern's faces count: W[j, s] = s_j P(the rest of s | z_j = 0)/√2π.
    """
    n = len(units)
    faces = pattern_probabilities(_given_each(units), degree - 1).take(_without_each(n))
    return sign_patterns(n) * faces / math.sqrt(2 * math.pi)

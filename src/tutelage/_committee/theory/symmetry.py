"""Which overlaps are equal by symmetry, and so must stay equal."""

from typing import Any

import numpy as np

from tutelage._committee.model.layout import Layout
from tutelage._committee.problem import Problem
from tutelage._committee.rules.reading import may_read
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.covariance import first_twins


def _ranks(values: np.ndarray) -> Integers:
    return np.unique(values, return_inverse=True)[1].reshape(values.shape)


def state_classes(problem: Problem, layout: Layout, pattern: Floats, *traits: Floats) -> Integers:
    """Number the entries of a state, so that those which a symmetry exchanges share a number.

    Args:
        pattern: A stack of matrices over all tracked vectors, such as their Gram matrices.
        traits: Whatever else tells the student's units apart, such as their output weights.
    """
    parts = problem.rule.parts()
    teacher = problem.labeller
    (A, M, K) = layout.setting.counts
    F = layout.F
    traits = traits if layout.offsets is None else (*traits, layout.offsets)
    # A rule that reads indices or overlaps can tell units apart.
    teachers = np.arange(M) if parts.overlaps else _kinds(teacher.readout, teacher.offsets)[:M]
    kinds = np.arange(K) if parts.overlaps or may_read(parts, "index") else _kinds(*traits)
    pairs = _pair_classes(_kinds(*pattern), np.concatenate([np.arange(A), A + teachers, F + kinds]))
    within = np.minimum(pairs[F:, F:], pairs[F:, F:].T)
    blocks = pairs.size * np.arange(layout.B)[:, None, None]
    units = -1 - within.diagonal() - pairs.size * np.arange(3)[:, None]
    return _ranks(layout.join(pairs[F:, :F] + blocks, within + blocks, *units))


def _kinds(first: np.ndarray, *others: np.ndarray) -> Integers:
    """Numbers that are equal where all of the arrays are. Empty arrays do not count."""
    kinds = _ranks(first)
    for trait in others:
        kinds = _ranks(kinds * kinds.size + _ranks(trait)) if trait.any() else kinds
    return kinds


def unseen_vectors(problem: Problem, layout: Layout, U: Floats) -> np.ndarray:
    """The fixed vectors with which the student can never gain an overlap.

    An even unit gives the same labels if it is reversed. So if it is at right angles to all other
    vectors, nothing favours either sign of an overlap with it.
    """
    (A, M, _), teacher = layout.setting.counts, problem.labeller
    is_alone = ~U.any(axis=(0, 1)) & (np.count_nonzero(layout.T.any(axis=0), axis=0) == 1)
    is_alone &= np.append(np.zeros(A, bool), teacher.offsets[:M] == 0)
    return is_alone & (is_alone.any() and teacher.g.is_even and not problem.rule.parts().overlaps)


def _pair_classes(overlaps: Any, kinds: Integers) -> Integers:
    """Number the pairs of units, so that pairs which a symmetry exchanges share a number.

    A symmetry permutes units of equal kind and leaves the overlaps as they are. Identical units
    count as one. Pairs are told apart by what they see of all third units, until that tells no more
    (Weisfeiler and Leman), which finds the true classes for all but contrived cases of 16 units up.
    """
    count, kinds = len(overlaps), _ranks(kinds)
    twins = first_twins(overlaps) * count + kinds
    same = twins[:, None] == twins
    classes = _ranks(((overlaps * count + kinds[:, None]) * count + kinds) * 2 + same)
    # Sums of products of random words, modulo 2⁶⁴, are an exact and quick signature of a multiset.
    generator = np.random.default_rng(0)
    while classes.max() + 1 < count**2:
        own, left, right = generator.integers(2**64, size=(3, count**2), dtype=np.uint64)
        refined = _ranks(own[classes] + left[classes] @ right[classes])
        if refined.max() == classes.max():
            break
        classes = refined
    return classes

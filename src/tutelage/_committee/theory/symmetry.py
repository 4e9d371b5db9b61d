"""Which overlaps are equal by symmetry, and so must stay equal."""

import numpy as np

from tutelage._committee.problem import Problem
from tutelage._committee.rules.reading import may_read
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.covariance import first_twins


def _ranks(values: np.ndarray) -> Integers:
    return np.unique(values, return_inverse=True)[1].reshape(values.shape)


def state_classes(problem: Problem, students: Floats, mixed: Floats, *traits: Floats) -> Integers:
    """Number the entries of a state, so that those which a symmetry exchanges share a number.

    Args:
        students, mixed: Q and R, or P and U.
        traits: Whatever else tells the student's units apart, such as their output weights.
    """
    layout, parts, (K, M) = problem.layout, problem.rule.parts(), mixed.shape
    # A rule that reads indices or overlaps can tell units apart.
    teachers = np.arange(M) if parts.overlaps else _ranks(problem.teacher.readout)
    kinds = np.zeros(K, int)
    for trait in [np.arange(K)] if parts.overlaps or may_read(parts, "index") else traits:
        kinds = _ranks(kinds * K + _ranks(trait))
    overlaps = np.vstack([np.hstack([layout.T, mixed.T]), np.hstack([mixed, students])])
    pairs = _pair_classes(overlaps, np.concatenate([teachers, M + kinds]))
    within = np.minimum(pairs[M:, M:], pairs[M:, M:].T)
    units = -1 - within.diagonal()
    return _ranks(layout.join(pairs[M:, :M], within, units, units - pairs.size))


def unseen_teachers(problem: Problem, U: Floats) -> np.ndarray:
    """The teacher's units with which the student can never gain an overlap.

    An even unit gives the same labels if it is reversed. So if it is at right angles to all other
    units, nothing favours either sign of an overlap with it.
    """
    is_alone = ~U.any(axis=0) & (np.count_nonzero(problem.layout.T, axis=0) == 1)
    return is_alone & (
        is_alone.any() and problem.teacher.g.is_even and not problem.rule.parts().overlaps
    )


def _pair_classes(overlaps: Floats, kinds: Integers) -> Integers:
    """Number the pairs of units, so that pairs which a symmetry exchanges share a number.

    A symmetry permutes units of equal kind and leaves the overlaps as they are. Identical units
    count as one. Pairs are told apart by what they see of all third units, until that tells no more
    (Weisfeiler and Leman), which finds the true classes for all but contrived cases of 16 units up.
    """
    count, kinds = len(overlaps), _ranks(kinds)
    twins = first_twins(overlaps) * count + kinds
    same = twins[:, None] == twins
    classes = _ranks(((_ranks(overlaps) * count + kinds[:, None]) * count + kinds) * 2 + same)
    # Sums of products of random words, modulo 2⁶⁴, are an exact and quick signature of a multiset.
    generator = np.random.default_rng(0)
    while classes.max() + 1 < count**2:
        own, left, right = generator.integers(2**64, size=(3, count**2), dtype=np.uint64)
        refined = _ranks(own[classes] + left[classes] @ right[classes])
        if refined.max() == classes.max():
            break
        classes = refined
    return classes

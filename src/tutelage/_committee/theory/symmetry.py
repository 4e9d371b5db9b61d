"""Which overlaps are equal by symmetry, and so must stay equal."""

import numpy as np

from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.covariance import first_twins


def _ranks(values: np.ndarray) -> Integers:
    return np.unique(values, return_inverse=True)[1].reshape(values.shape)


def pair_classes(overlaps: Floats, kinds: Integers) -> Integers:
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

"""The vector that the integrator sees, and its translation to and from overlaps."""

import numpy as np

from tutelage._committee.error import Geometry, generalisation_error
from tutelage._committee.problem import Problem
from tutelage._committee.theory.averages import State
from tutelage._committee.theory.symmetry import pair_classes
from tutelage._committee.user_code import reads
from tutelage._numerics.arrays import Floats
from tutelage._numerics.covariance import NEGLIGIBLE_EIGENVALUE, correlation, square_root


class Coordinates:
    """U, P and v from one start, with one number for all entries that symmetry makes equal.

    So rounding cannot break a symmetry, and a symmetric problem is smaller.

    Attributes:
        start: The vector at time 0.
        classes: For each entry of U, P and v in turn, its place in the vector.
    """

    def __init__(self, problem: Problem, Q: Floats, R: Floats, v: Floats) -> None:
        self.problem, self.T = problem, problem.start.teacher_overlaps(problem.teacher)
        self.teacher_vectors = square_root(self.T)
        (K, M), T = R.shape, self.T
        by_index = any(reads(part, "index") for part in problem.rule.parts().functions().values())
        kinds = np.concatenate([problem.teacher.readout, np.arange(K) if by_index else v])
        kinds = np.unique(kinds, return_inverse=True)[1] + (np.arange(M + K) >= M) * (M + K)
        pairs = pair_classes(np.block([[T, R.T], [R, Q]]), kinds)
        within = np.minimum(pairs[M:, M:], pairs[M:, M:].T)
        labels = np.concatenate([pairs[M:, :M].ravel(), within.ravel(), -1 - within.diagonal()])
        _, self.representatives, self.classes = np.unique(
            labels, return_index=True, return_inverse=True
        )

        norms = np.sqrt(T.diagonal())
        cutoff = NEGLIGIBLE_EIGENVALUE * M
        U = R / norms @ np.linalg.pinv(correlation(T), cutoff, hermitian=True) / norms
        self.start = self.pack(U, Q - U @ R.T, v)
        root = square_root(self.unpack(self.start).P)  # drops what rounding left below zero
        self.start = self.pack(U, root @ root.T, v)

    def pack(self, U: Floats, P: Floats, v: Floats) -> Floats:
        """The vector for these arrays, or the vectors for stacks of them."""
        entries = np.empty((*v.shape[:-1], len(self.classes)))
        for view, values in zip(self.views(entries), (U, P, v), strict=True):
            view[:] = values
        return entries[..., self.representatives]

    def views(self, entries: Floats) -> State:
        """U, P and v as views of all their entries, along the last axis."""
        K, M, batch = self.problem.student.units, len(self.T), entries.shape[:-1]
        U, P = entries[..., : K * M], entries[..., K * M : -K]
        return State(U.reshape(*batch, K, M), P.reshape(*batch, K, K), entries[..., -K:])

    def unpack(self, vectors: Floats) -> State:
        """The state for a vector, or the states for a stack of them."""
        return self.views(vectors[..., self.classes])

    def observe(self, vectors: Floats) -> dict[str, Floats]:
        """The variables of a result, for a stack of vectors."""
        U, P, v = self.unpack(vectors)
        weights = stacked_weights(self.teacher_vectors, U, P)
        students = weights[:, len(self.T) :]
        # Through the classes once more, so that equal overlaps are equal to the last digit.
        R, Q, _ = self.unpack(self.pack(U @ self.T, students @ students.swapaxes(1, 2), v))
        error = generalisation_error(self.problem, Geometry.of_vectors(weights), v)
        return {"error": error, "Q": Q, "R": R, "output_weights": v}


def stacked_weights(teacher_vectors: Floats, U: Floats, P: Floats) -> Floats:
    """[B; J]/√N in an orthonormal basis whose first M directions span the teacher."""
    *batch, K, M = U.shape
    weights = np.zeros((*batch, M + K, M + K))
    weights[..., :M, :M] = teacher_vectors
    weights[..., M:, :M] = U @ teacher_vectors
    weights[..., M:, M:] = square_root(P)
    return weights

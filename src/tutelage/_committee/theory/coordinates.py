"""The vector that the integrator sees, and its translation to and from overlaps."""

import numpy as np

from tutelage._committee.averages.error import error_of_weights, require_errors
from tutelage._committee.averages.method import State, Teacher
from tutelage._committee.model.starts import Origin
from tutelage._committee.problem import Problem
from tutelage._committee.rules.reading import may_read
from tutelage._committee.theory.symmetry import pair_classes
from tutelage._numerics.arrays import Floats
from tutelage._numerics.covariance import square_root


def entry_views(entries: Floats, K: int, M: int) -> State:
    """U, P and v as views of all their entries, along the last axis."""
    U, P, batch = entries[..., : K * M], entries[..., K * M : -K], entries.shape[:-1]
    return State(U.reshape(*batch, K, M), P.reshape(*batch, K, K), entries[..., -K:])


class Coordinates:
    """U, P and v from one start, with one number for all entries that symmetry makes equal.

    So rounding cannot break a symmetry, and a symmetric problem is smaller.

    Attributes:
        start, time, squares: The first vector, its time and its Q_kk.
        classes: For each entry of U, P and v in turn, its place in the vector.
    """

    def __init__(self, problem: Problem, origin: Origin) -> None:
        self.problem, self.teacher, (Q, R, v, self.time) = problem, Teacher.of(problem), origin
        self.squares = Q.diagonal().copy()
        self.T = self.teacher.T
        (K, M), T = R.shape, self.T
        parts = problem.rule.parts()  # A rule that reads indices or overlaps can tell units apart.
        teachers = np.arange(M) if parts.overlaps else problem.teacher.readout
        students = np.arange(K) if parts.overlaps or may_read(parts, "index") else v
        kinds = np.concatenate([teachers, students])
        kinds = np.unique(kinds, return_inverse=True)[1] + (np.arange(M + K) >= M) * (M + K)
        pairs = pair_classes(np.block([[T, R.T], [R, Q]]), kinds)
        within = np.minimum(pairs[M:, M:], pairs[M:, M:].T)
        labels = np.concatenate([pairs[M:, :M].ravel(), within.ravel(), -1 - within.diagonal()])
        _, self.representatives, self.classes = np.unique(
            labels, return_index=True, return_inverse=True
        )

        U = R @ self.teacher.inverse.T @ self.teacher.inverse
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
        """`entry_views` at this problem's sizes."""
        return entry_views(entries, self.problem.student.units, len(self.T))

    def unpack(self, vectors: Floats) -> State:
        """The state for a vector, or the states for a stack of them."""
        return self.views(vectors[..., self.classes])

    def observe(self, vectors: Floats, scrambling: int) -> dict[str, Floats]:
        """The variables of a result, for a stack of vectors."""
        U, _, v = states = self.unpack(vectors)
        if self.problem.spherical:  # The integrator's error need not show in the norms.
            U, _, v = states = states.sized(np.sqrt(self.squares / self.teacher.squares(states)))
        weights = self.teacher.stacked(states)
        students = weights[:, len(self.T) :]
        # Through the classes once more, so that equal overlaps are equal to the last digit.
        R, Q, _ = self.unpack(self.pack(U @ self.T, students @ students.swapaxes(1, 2), v))
        error = error_of_weights(self.problem, weights, v, scrambling)
        require_errors(error)
        return {"error": error, "Q": Q, "R": R, "output_weights": v}

"""The Gaussian fields of one example, which are all that a rule's averages depend on.

Within a cluster, the teacher's fields y have the covariance T, and the student's are x = U y + x⊥,
where x⊥ has the covariance P. So R = U T and Q = U T Uᵀ + P. P is no difference of large numbers,
so small angles stay accurate.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tutelage._numerics.arrays import Floats
from tutelage._numerics.covariance import square_root
from tutelage._numerics.jit import compiled
from tutelage._numerics.vectors import dot


class Fields(NamedTuple):
    """U, P and the output weights v, or a stack of them.

    Attributes:
        means: Those of y and x in each cluster, or None if all are 0.
    """

    U: Floats
    P: Floats
    v: Floats
    means: Any = None

    def stacked(self) -> Fields:
        """A stack of just these."""
        return Fields._make(own if own is None else own[None] for own in self)

    def first(self) -> Fields:
        """The inverse."""
        return Fields._make(own if own is None else own[0] for own in self)

    def basis(self) -> Floats:
        """The matrix that takes W, in ⟨F z⟩ = W ⟨z zᵀ⟩ for all fields z, to the drift."""
        K, M = self.U.shape
        basis = np.eye(M + K)
        basis[M:, :M], basis[M:, M:] = self.U, self.P
        return basis


@compiled
def gram_matrix(U: Floats, P: Floats, T: Floats) -> Floats:
    """[[T, Rᵀ], [R, Q]]."""
    K, M = U.shape
    C = np.empty((M + K, M + K))
    for m in range(M):
        for n in range(M):
            C[m, n] = T[m, n]
        for k in range(K):
            C[M + k, m] = C[m, M + k] = dot(U[k], T[m])
    for k in range(K):
        for j in range(k + 1):
            C[M + k, M + j] = C[M + j, M + k] = dot(U[k], C[M + j, :M]) + P[k, j]
    return C


class FieldSpace:
    """The fields of K units before a teacher with the covariance T.

    Attributes:
        teacher: A factor of T, which makes y from unit Gaussians.
        inverse: Its pseudo-inverse.
        lengths: √T_mm, or 1 for a cluster's label.
        means: Those of the start, or None if there never are any.
    """

    def __init__(self, K: int, T: Floats, means: Floats | None) -> None:
        self.K, self.M, self.T, self.means = K, len(T), T, means
        self.teacher, self.inverse, self.lengths = _factors(T.tobytes(), len(T))

    def overlaps(self, fields: Fields) -> tuple[Floats, Floats]:
        """Q and R."""
        R = fields.U @ self.T
        return R @ fields.U.mT + fields.P, R

    def weights(self, fields: Fields) -> Floats:
        """The factor that makes y and x from unit Gaussians, of which the first M decide y."""
        *stack, K, M = fields.U.shape
        weights = np.zeros((*stack, M + K, M + K))
        weights[..., :M, :M] = self.teacher
        weights[..., M:, :M] = fields.U @ self.teacher
        weights[..., M:, M:] = square_root(fields.P)
        return weights

    def generic(self, v: Floats, along: float, across: float) -> Fields:
        """A student without any symmetry, of about these sizes in the teacher's span and across."""
        tilt = np.cos(np.arange(self.K * self.M) + 1.0).reshape(self.K, self.M) / self.M
        return Fields(along * tilt / self.lengths, across**2 * np.eye(self.K), v, self.means)


@lru_cache(maxsize=8)
def _factors(entries: bytes, units: int) -> tuple[Floats, Floats, Floats]:
    T = np.frombuffer(entries).reshape(units, units)
    vectors, norms = square_root(T), np.sqrt(np.where(T.diagonal() > 0, T.diagonal(), 1))
    return vectors, np.linalg.pinv(vectors / norms[:, None], 1e-10, True) / norms, norms

"""The one state of a committee, and the only place that knows its offsets.

The state is the Gram matrix of the teacher's and the student's vectors, with the output weights v.
It is kept in block LDL form: J = U B + J⊥ and P = J⊥ J⊥ᵀ/N, so R = U T and Q = U T Uᵀ + P. P is no
difference of large numbers, so small angles stay accurate, and the overlaps are possible while
P ≥ 0. Last comes a log scale ℓ_k for each unit, whose weights are exp(ℓ_k) times those that U and P
describe. It is 0 unless the weights may grow without bound.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tutelage._numerics.arrays import Floats
from tutelage._numerics.covariance import square_root
from tutelage._numerics.jit import compiled
from tutelage._numerics.vectors import dot


class State(NamedTuple):
    """A state's U, P and v, or those of a stack of states."""

    U: Floats
    P: Floats
    v: Floats

    def sized(self, sizes: Floats) -> State:
        """The state with each unit multiplied by a number."""
        rows = sizes[..., None]
        return State(self.U * rows, self.P * rows * sizes[..., None, :], self.v)

    def basis(self) -> Floats:
        """The matrix that takes W, in ⟨F z⟩ = W ⟨z zᵀ⟩ for all fields z, to the drift."""
        K, M = self.U.shape
        basis = np.eye(M + K)
        basis[M:, :M], basis[M:, M:] = self.U, self.P
        return basis


@compiled
def split(vector: Floats, K: int, M: int) -> tuple[Floats, Floats, Floats, Floats]:
    """U, P, v and ℓ as views of one state, for kernels."""
    P, v = K * M, K * (M + K)
    return vector[:P].reshape(K, M), vector[P:v].reshape(K, K), vector[v : v + K], vector[v + K :]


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


class Layout:
    """The states of K units before a teacher with the overlaps T. Stacks have leading axes.

    Attributes:
        teacher: The teacher's vectors, in an orthonormal basis of their span.
        inverse: Their pseudo-inverse.
    """

    def __init__(self, K: int, T: Floats) -> None:
        self.K, self.M, self.T = K, len(T), T
        self.teacher, self.inverse = _factors(T.tobytes(), len(T))

    def views(self, vectors: Any) -> State:
        """U, P and v. The vectors may end before ℓ."""
        K, M, stack = self.K, self.M, vectors.shape[:-1]
        P, v = K * M, K * (M + K)
        U = vectors[..., :P].reshape(*stack, K, M)
        return State(U, vectors[..., P:v].reshape(*stack, K, K), vectors[..., v : v + K])

    def logs(self, vectors: Any) -> Floats:
        """ℓ."""
        return vectors[..., -self.K :]

    def join(self, U: Any, P: Any, v: Any, *logs: Any) -> Any:
        """The inverse of `views`, and with ℓ the whole vectors."""
        K, M, stack = self.K, self.M, v.shape[:-1]
        return np.concatenate([U.reshape(*stack, K * M), P.reshape(*stack, K * K), v, *logs], -1)

    def from_overlaps(self, Q: Floats, R: Floats, v: Floats) -> Floats:
        """The vector for these overlaps."""
        U = R @ self.inverse.T @ self.inverse
        root = square_root(Q - U @ R.T)  # drops what rounding left below zero
        return self.join(U, root @ root.T, v, np.zeros(self.K))

    def overlaps(self, state: State) -> tuple[Floats, Floats]:
        """Q and R."""
        R = state.U @ self.T
        return R @ state.U.mT + state.P, R

    def squares(self, state: State) -> Floats:
        """Q_kk."""
        along = ((state.U @ self.T) * state.U).sum(axis=-1)
        return along + np.diagonal(state.P, axis1=-2, axis2=-1)

    def weights(self, state: State) -> Floats:
        """[B; J]/√N in an orthonormal basis whose first M directions span the teacher."""
        *stack, K, M = state.U.shape
        weights = np.zeros((*stack, M + K, M + K))
        weights[..., :M, :M] = self.teacher
        weights[..., M:, :M] = state.U @ self.teacher
        weights[..., M:, M:] = square_root(state.P)
        return weights

    def generic(self, v: Floats, along: float, across: float) -> State:
        """A student without any symmetry, of about these sizes in the teacher's span and across."""
        tilt = np.cos(np.arange(self.K * self.M) + 1.0).reshape(self.K, self.M) / self.M
        return State(along * tilt / np.sqrt(self.T.diagonal()), across**2 * np.eye(self.K), v)


@lru_cache(maxsize=8)
def _factors(entries: bytes, units: int) -> tuple[Floats, Floats]:
    T = np.frombuffer(entries).reshape(units, units)
    vectors, norms = square_root(T), np.sqrt(T.diagonal())
    return vectors, np.linalg.pinv(vectors / norms[:, None], 1e-10, True) / norms

"""The one state of a committee, and the only place that knows its offsets.

The state is the Gram matrix of the tracked vectors in each eigenspace a of the inputs, with the
output weights v and any trained biases θ. The *fixed* vectors E are the centres' axes and the
teacher's units, and have the Gram matrix T_a. The rest is kept in block LDL form: J = U_a E + J⊥
and P_a = J⊥ J⊥ᵀ/N, so that small angles stay accurate and the overlaps are possible while P_a ≥ 0.

Last comes a log scale ℓ_k for each unit, whose weights are exp(ℓ_k) times those that U, P and θ
describe. It is 0 unless the weights may grow without bound.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tutelage._committee.model.fields import Fields, FieldSpace
from tutelage._committee.model.inputs import ISOTROPIC, Blocks
from tutelage._committee.model.setting import Setting
from tutelage._numerics.arrays import Floats
from tutelage._numerics.covariance import coefficients, square_root
from tutelage._numerics.jit import compiled
from tutelage._numerics.vectors import dot


class State(NamedTuple):
    """U and P over the eigenspaces, v, and θ or else nothing. Stacks have leading axes."""

    U: Floats
    P: Floats
    v: Floats
    biases: Floats

    def sized(self, sizes: Floats) -> State:
        """The state with each unit's weights multiplied by a number."""
        rows = sizes[..., None, :, None]
        return State(self.U * rows, self.P * rows * rows.mT, self.v, self.biases)

    def scaled(self, sizes: Floats) -> State:
        """The same, with its bias too."""
        return self.sized(sizes)._replace(biases=self.biases * sizes[..., : self.biases.shape[-1]])


@compiled
def split(vector: Floats, T: Floats, K: int) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """U, P, v, θ and ℓ as views of one state, for kernels."""
    B, F, _ = T.shape
    P, v, logs = B * K * F, B * K * (F + K), len(vector) - K
    U = vector[:P].reshape(B, K, F)
    return U, vector[P:v].reshape(B, K, K), vector[v : v + K], vector[v + K : logs], vector[logs:]


@compiled
def totals(
    U: Floats, P: Floats, T: Floats, eigenvalues: Floats, inverse: Floats
) -> tuple[Floats, Floats, Floats]:
    """U and P of the fields, and the student's products with the axes. `inverse` is their T⁺.

    Each eigenspace adds its distance from the common U to P, so nothing cancels.
    """
    (B, K, F), M = U.shape, len(inverse)
    A, R, mean, spread = F - M, np.zeros((K, M)), np.zeros((K, max(M, 1))), np.zeros((K, K))
    along_axes, gap = np.zeros((K, A)), np.empty((K, F))
    for a in range(B):
        for k in range(K):
            for f in range(A):
                along_axes[k, f] += dot(U[a, k], T[a, f])
            for m in range(M):
                R[k, m] += eigenvalues[a] * dot(U[a, k], T[a, A + m])
    for k in range(K):
        for m in range(M):
            mean[k, m] = dot(R[k], inverse[m])
    for a in range(B):
        for k in range(K):
            for f in range(F):
                gap[k, f] = U[a, k, f] - (mean[k, f - A] if f >= A else 0.0)
            for j in range(k + 1):
                own = P[a, k, j]
                for f in range(F):
                    own += gap[k, f] * dot(T[a, f], gap[j])
                spread[k, j] = spread[j, k] = spread[k, j] + eigenvalues[a] * own
    return mean, spread, along_axes


class Layout:
    """The states of a setting whose fixed vectors have the Gram matrices T in these blocks.

    Attributes:
        is_plain: Whether there is one eigenspace and no mean, so that a state is its fields'.
        lengths: The standard deviation of each fixed vector's field.
        shares: The size of each P_a for a student that favours no direction and has P = 1.
        offsets, biases: The student's biases if they are fixed, and else their number in a state.
    """

    def __init__(
        self, setting: Setting, blocks: Blocks, T: Floats, space: FieldSpace, offsets: Floats | None
    ) -> None:
        self.setting, self.blocks, self.space = setting, blocks, space
        self.is_plain = setting.inputs is ISOTROPIC and space.means is None
        T = space.T[None] if self.is_plain else T
        self.T, (self.B, self.F, _), self.K = np.ascontiguousarray(T), T.shape, space.K
        self.offsets, self.biases = offsets, self.K if offsets is None else 0
        self.lengths = np.sqrt(blocks.eigenvalues @ self.T.diagonal(0, 1, 2))
        self.shares = np.abs(blocks.fractions) / blocks.mean

    def views(self, vectors: Any) -> State:
        """U, P, v and θ. The vectors may end before ℓ."""
        B, K, F, stack = self.B, self.K, self.F, vectors.shape[:-1]
        P, v = B * K * F, B * K * (F + K)
        U, others = vectors[..., :P].reshape(*stack, B, K, F), vectors[..., v:]
        biases = others[..., K : K + self.biases]
        return State(U, vectors[..., P:v].reshape(*stack, B, K, K), others[..., :K], biases)

    def logs(self, vectors: Any) -> Floats:
        """ℓ."""
        return vectors[..., -self.K :]

    def join(self, U: Any, P: Any, v: Any, biases: Any, *logs: Any) -> Any:
        """The inverse of `views`, and with ℓ the whole vectors. U, P and θ are broadcast."""
        B, K, F, stack = self.B, self.K, self.F, v.shape[:-1]
        first = np.empty((*stack, B * K * (F + K) + K + self.biases), np.result_type(U, P, v))
        state = self.views(first)
        state.U[:], state.P[:], state.v[:] = U, P, v
        state.biases[:] = biases if self.biases else 0
        return np.concatenate([first, *logs], -1)

    def from_gram(self, gram: Floats, v: Floats, biases: Floats) -> Floats:
        """The vector for the Gram matrices of all tracked vectors."""
        R, Q = np.split(gram[:, self.F :], [self.F], axis=2)
        U = (
            R @ self.space.inverse.T @ self.space.inverse
            if self.is_plain
            else coefficients(R, self.T)
        )
        return self.join(U, self.possible(Q - U @ R.mT), v, biases, np.zeros(self.K))

    def possible(self, P: Floats) -> Floats:
        """P without what rounding left below zero. A node's P may well be negative, and stays."""
        return P if self.setting.inputs.nodes else (root := square_root(P)) @ root.mT

    def bordered(self, mixed: Floats, students: Floats) -> Floats:
        """The Gram matrices of all vectors, from the student's rows."""
        F, (*stack, K, _) = self.F, students.shape
        gram = np.empty((*stack, F + K, F + K))
        gram[..., :F, :F], gram[..., F:, F:] = self.T, students
        gram[..., F:, :F], gram[..., :F, F:] = mixed, mixed.mT
        return gram

    def overlaps(self, state: State) -> tuple[Floats, Floats]:
        """Each eigenspace's J Eᵀ/N and J Jᵀ/N."""
        return (R := state.U @ self.T), R @ state.U.mT + state.P

    def squares(self, state: State) -> Floats:
        """J_k·J_k/N."""
        along = ((state.U @ self.T) * state.U).sum(axis=-1)
        return (along + np.diagonal(state.P, axis1=-2, axis2=-1)).sum(axis=-2)

    @cached_property
    def teacher_inverse(self) -> Floats:
        """T⁺ of the teacher's fields, which is empty without a teacher."""
        M = self.setting.counts[1]
        return np.ascontiguousarray((self.space.inverse.T @ self.space.inverse)[:M, :M])

    @cached_property
    def teacher_centres(self) -> Floats:
        """The teacher's products with the axes."""
        axes, teachers, _ = self.setting.rows
        return self.T[:, teachers, axes].sum(axis=0)

    def means(self, along_axes: Floats, biases: Floats) -> Floats:
        """Those of the fields, from one student's products with the axes and its trained biases."""
        biases = biases if self.offsets is None else self.offsets
        return self.setting.means(np.concatenate([self.teacher_centres, along_axes]), biases)

    def across(self, vector: Floats) -> Floats:
        """The fields' P for one state."""
        if self.is_plain:
            return vector[self.K * self.F : self.K * (self.F + self.K)].reshape(self.K, self.K)
        U, P, *_ = split(vector, self.T, self.K)
        return totals(U, P, self.T, self.blocks.eigenvalues, self.teacher_inverse)[1]

    def fields(self, states: State) -> Fields:
        """Those of a stack of states."""
        if self.is_plain:
            return Fields(states.U[:, 0], states.P[:, 0], states.v)
        K, M, count, means = self.K, self.space.M, len(states.v), self.space.means
        U, P = np.empty((count, K, M)), np.empty((count, K, K))
        means = None if means is None else np.empty((count, *means.shape))
        geometry = self.T, self.blocks.eigenvalues, self.teacher_inverse
        for row in range(count):
            own = states.U[row].copy(), states.P[row].copy()
            U[row], P[row], along_axes = totals(*own, *geometry)
            if means is not None:
                means[row] = self.means(along_axes, states.biases[row])
        return Fields(U, P, states.v, means)

"""What the flow needs to know of a rule: three Gaussian averages.

The student is split into its part in the teacher's span and the rest, J = U B + J⊥, with
P = J⊥ J⊥ᵀ/N. The fields split alike, x = U y + x⊥, where x⊥ is independent of y. As N → ∞,

    dU/dα = ⟨F yᵀ⟩ T⁻¹ − γ U
    dP/dα = ⟨F x⊥ᵀ⟩ + ⟨x⊥ Fᵀ⟩ + ⟨F Fᵀ⟩ − 2γ P

On the sphere, unit k has its own γ_k = (⟨F_k x_k⟩ + ⟨F_k²⟩/2)/Q_kk, which keeps its norm.

These are the usual equations for R = U T and Q = U T Uᵀ + P. But P is not a difference of large
numbers, so small angles stay accurate, and the overlaps are possible as long as P ≥ 0.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tutelage._numerics.arrays import Floats
from tutelage._numerics.covariance import square_root

if TYPE_CHECKING:
    from tutelage._committee.problem import Problem


class State(NamedTuple):
    """The student, with output weights v."""

    U: Floats
    P: Floats
    v: Floats

    def sized(self, sizes: Floats) -> State:
        """The state with each unit multiplied by a number."""
        rows = sizes[..., None]
        return State(self.U * rows, self.P * rows * sizes[..., None, :], self.v)

    def basis(self) -> Floats:
        """The matrix that takes W, in ⟨F z⟩ = W ⟨z zᵀ⟩ for all fields z, to the pull."""
        K, M = self.U.shape
        basis = np.eye(M + K)
        basis[M:, :M], basis[M:, M:] = self.U, self.P
        return basis


class Teacher(NamedTuple):
    """T, the teacher's vectors in an orthonormal basis of their span, and their pseudo-inverse."""

    T: Floats
    vectors: Floats
    inverse: Floats

    @classmethod
    def of(cls, problem: Problem) -> Teacher:
        """The teacher of a problem."""
        T = problem.start.teacher_overlaps(problem.teacher)
        return _teacher(T.tobytes(), len(T))

    def generic(self, v: Floats, along: float, across: float) -> State:
        """A student without any symmetry, of about these sizes in the span and across it."""
        K, M = len(v), len(self.T)
        tilt = np.cos(np.arange(K * M) + 1.0).reshape(K, M) / M
        return State(along * tilt / np.sqrt(self.T.diagonal()), across**2 * np.eye(K), v)

    def squares(self, state: State) -> Floats:
        """Q_kk."""
        along = ((state.U @ self.T) * state.U).sum(axis=-1)
        return along + np.diagonal(state.P, axis1=-2, axis2=-1)

    def stacked(self, state: State) -> Floats:
        """[B; J]/√N in an orthonormal basis whose first M directions span the teacher."""
        *batch, K, M = state.U.shape
        weights = np.zeros((*batch, M + K, M + K))
        weights[..., :M, :M] = self.vectors
        weights[..., M:, :M] = state.U @ self.vectors
        weights[..., M:, M:] = square_root(state.P)
        return weights


@lru_cache(maxsize=8)
def _teacher(entries: bytes, units: int) -> Teacher:
    T = np.frombuffer(entries).reshape(units, units).copy()
    vectors, norms = square_root(T), np.sqrt(T.diagonal())
    return Teacher(T, vectors, np.linalg.pinv(vectors / norms[:, None], 1e-10, True) / norms)


class Averages(NamedTuple):
    """A rule's averages at one state.

    Attributes:
        pull: ⟨F yᵀ⟩ T⁻¹ beside ⟨F x⊥ᵀ⟩, of shape (K, M + K).
        noise: ⟨F Fᵀ⟩.
        output: The mean step of the output weights.
    """

    pull: Floats
    noise: Floats
    output: Floats


class Method(NamedTuple):
    """A way to compute the averages for one problem.

    Attributes:
        name: What results call it.
        averages: (time, state) → averages, in arrays that the next call may overwrite.
        tolerance: The relative error of a step that the averages are smooth enough to allow.
        finest_angle: Below this angle to the teacher's span, errors are controlled absolutely,
            because the averages' rounding is all that is left.
        scrambling: Which set of Sobol points it uses, if any.
        step_square: The size of the terms that cancel in ⟨F²⟩, for an output weight of 1. Their
            rounding limits how well P can be known.
        is_final: state → whether the flow has ended, up to rounding.
        turns: last time → the earlier times that the integrator must not leap over.
        replicas: Cruder, independent versions of an inexact method, which show its error.
    """

    name: str
    averages: Callable[[float, State], Averages]
    tolerance: float = 1e-11
    finest_angle: float = 1e-2
    scrambling: int = 0
    replicas: tuple[Any, ...] = ()
    step_square: float = 0.0
    is_final: Callable[[State], bool] = lambda state: False
    turns: Callable[[float], Floats] = lambda until: np.empty(0)

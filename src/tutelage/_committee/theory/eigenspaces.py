"""How a rule's averages, which know only the fields, act in each eigenspace of the inputs.

Given the fields, an input's mean part in eigenspace a is linear in them. So with the gains S in
⟨F x⊥ᵀ⟩ = S P, and with the fields' own U and P, the mean step there is

    dU_a = λ_a (⟨F yᵀ⟩ T⁻¹ + S (U_a − U)) + Σ_c p_c ⟨F⟩_c m_c        H_a = λ_a S P_a

and the eigenspace gets the share φ_a λ_a of the noise ⟨F Fᵀ⟩.
"""

from typing import NamedTuple

import numpy as np

from tutelage._committee.model.layout import Layout
from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import compiled
from tutelage._numerics.vectors import dot

# Two units are alike if the second has less than the first share of its P to itself. The second
# share is then added to P's diagonal, so that S exists across them. It decides when they part.
_ALIKE, _BLUR = 1e-8, 1e-10


class Structure(NamedTuple):
    """The inputs as kernels see them.

    Attributes:
        T, inverse: The covariance of the teacher's fields, and its pseudo-inverse.
        centres: Those of the clusters, or none if the fields have no means.
        offsets: The fields' means in each cluster, but for the student's weights and θ.
        tick: 1/N for a flow with the terms of that order that a few strong modes make large.
    """

    eigenvalues: Floats
    T: Floats
    inverse: Floats
    centres: Floats
    offsets: Floats
    tick: float

    @classmethod
    def of(cls, layout: Layout, tick: float) -> Structure:
        """That of a layout."""
        centres = layout.setting.inputs.points[: 0 if layout.space.means is None else None]
        offsets = layout.means(np.zeros((layout.K, centres.shape[1])), np.zeros(layout.K))
        fields = layout.space.T, layout.teacher_inverse
        return cls(layout.blocks.eigenvalues, *fields, centres, offsets, tick)


@compiled
def means_of(along_axes: Floats, biases: Floats, structure: Structure) -> Floats:
    """`Fields.means`, from the student's products with the axes and any trained biases."""
    means, M = structure.offsets.copy(), len(structure.T)
    for c, centre in enumerate(structure.centres):
        for k in range(len(along_axes)):
            means[c, M + k] += dot(centre, along_axes[k]) + (biases[k] if len(biases) else 0.0)
    return means


@compiled
def blurred(P: Floats) -> Floats:
    """Make P definite, but for rows of zeros. Returns L of P = L D Lᵀ, with D as its diagonal."""
    L = np.zeros(P.shape)
    for blur in (0.0, _BLUR):
        is_clear = True
        for k in range(len(P)):
            for j in range(k + 1):
                rest = P[k, j]
                for i in range(j):
                    rest -= L[k, i] * L[j, i] * L[i, i]
                if j < k:
                    L[k, j] = rest / L[j, j] if L[j, j] else 0.0
                else:
                    is_clear &= rest > _ALIKE * abs(P[k, k])
                    L[k, k] = max(rest + blur * P[k, k], blur / 2 * abs(P[k, k]))
                    P[k, k] += L[k, k] - rest if blur else 0.0
        if is_clear:
            break
    return L


@compiled
def spread(
    drift: Floats, L: Floats, common: Floats, U: Floats, P: Floats, T: Floats, structure: Structure
) -> tuple[Floats, Floats]:
    """dU_a beside H_a for each eigenspace, and ⟨F⟩. `common` is the fields' U."""
    (B, K, F), M, (clusters, A) = U.shape, common.shape[1], structure.centres.shape
    S, pulls, steps = np.empty((K, K)), np.zeros((K, F)), np.zeros(K)
    for k in range(K):
        for j in range(K):
            S[k, j] = drift[k, M + j] - dot(L[j, :j], S[k])
        for j in range(K - 1, -1, -1):
            S[k, j] = S[k, j] / L[j, j] if L[j, j] else 0.0
            for i in range(j + 1, K):
                S[k, j] -= L[i, j] * S[k, i]
        for c in range(clusters):
            steps[k] += drift[k, M + K + c]
            for f in range(A):
                pulls[k, f] += drift[k, M + K + c] * structure.centres[c, f]
    out, squares = np.empty((B, K, F + K)), np.empty((K, K))
    for a in range(B):
        own, eigenvalue = out[a], structure.eigenvalues[a]
        for k in range(K):
            for f in range(F):
                total = drift[k, f - A] if f >= A else 0.0
                for j in range(K):
                    total += S[k, j] * (U[a, j, f] - (common[j, f - A] if f >= A else 0.0))
                own[k, f] = eigenvalue * total + pulls[k, f]
            for j in range(K):
                own[k, F + j] = eigenvalue * dot(S[k], P[a, j])
        # A step of finite length adds its square, and its scatter as much again.
        if structure.tick:
            for k in range(K):
                for j in range(K):
                    squares[k, j] = eigenvalue * dot(S[j], own[k, F:])
                    for f in range(F):
                        squares[k, j] += own[k, f] * dot(T[a, f], own[j])
            for k in range(K):
                for j in range(K):
                    own[k, F + j] += structure.tick * squares[k, j]
    return out, steps

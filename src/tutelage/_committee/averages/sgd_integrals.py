"""SGD's Gaussian integrals for erf, linear and square units, and for mixtures of error functions.

Each takes the coefficients c in δ = t − s = Σ_a c_a g(z_a), over the fields of all units.
"""

import math

import numpy as np

from tutelage._committee.model.activations import Form
from tutelage._numerics.arrays import Floats
from tutelage._numerics.bivariate import density, disagreement
from tutelage._numerics.jit import compiled, inline
from tutelage._numerics.special import arcsin

# ⟨g′_k g′_b⟩, ⟨g″_k δ⟩, ⟨g_k δ⟩ and ⟨g′_k g′_j δ²⟩, for student units k and j and any unit b.
Integrals = tuple[Floats, Floats, Floats, Floats]


@compiled
def erf_integrals(C: Floats, c: Floats, K: int) -> Integrals:
    """Saad and Solla's integrals. A slope is a Gaussian factor, so it changes the covariance."""
    D, M = len(C), len(C) - K
    slopes, fourth = np.empty((K, D)), np.empty((K, K))
    curvature, products = np.zeros(K), np.zeros(K)
    given, p, scale = np.empty((D, D)), np.empty(D), np.empty(D)
    correlations, coefficients = np.empty(D * (D + 1) // 2), np.empty(D * (D + 1) // 2)
    for a in range(D):
        for b in range(a + 1):
            coefficients[a * (a + 1) // 2 + b] = c[a] * c[b] * (1 if a == b else 2)
    for k in range(K):
        own, width = C[M + k], 1 + C[M + k, M + k]
        for b in range(D):
            spread = width * (1 + C[b, b])
            slopes[k, b] = 2 / math.pi / math.sqrt(spread - own[b] ** 2)
            curvature[k] -= c[b] * own[b] / width * slopes[k, b]
            products[k] += c[b] * 2 / math.pi * arcsin(own[b] / math.sqrt(spread))
            for a in range(D):
                given[b, a] = C[b, a] - own[b] / width * own[a]
        for j in range(k + 1):
            for a in range(D):
                p[a] = given[M + j, a] / math.sqrt(1 + given[M + j, M + j])
                scale[a] = 1 / math.sqrt(1 + given[a, a] - p[a] ** 2)
            for a in range(D):
                row = correlations[a * (a + 1) // 2 :]
                for b in range(a + 1):
                    row[b] = (given[a, b] - p[a] * p[b]) * scale[a] * scale[b]
            total = 0.0
            for pair in range(len(correlations)):
                total += coefficients[pair] * arcsin(correlations[pair])
            fourth[k, j] = fourth[j, k] = 2 / math.pi * slopes[k, M + j] * total
    return slopes, curvature, products, fourth


@compiled
def _tilted(means: Floats, C: Floats, k: int) -> tuple[float, Floats, Floats]:
    """⟨g′(z_k)⟩, and the fields' means and covariance under that weight."""
    width, shifted, given = 1 + C[k, k], np.empty(means.shape), np.empty(C.shape)
    for a in range(len(C)):
        shifted[a] = means[a] - means[k] * C[k, a] / width
        for b in range(len(C)):
            given[a, b] = C[a, b] - C[k, a] * C[k, b] / width
    return 2 * density(means[k] / math.sqrt(width)) / math.sqrt(width), shifted, given


@inline
def _erf_mean(means: Floats, C: Floats, a: int) -> float:
    return math.erf(means[a] / math.sqrt(2 + 2 * C[a, a]))


@inline
def _erf_pair(means: Floats, C: Floats, a: int, b: int) -> float:
    first, second = math.sqrt(1 + C[a, a]), math.sqrt(1 + C[b, b])
    cos = C[a, b] / (first * second)
    sin = math.sqrt(abs((1 - cos) * (1 + cos)))
    return 1 - 2 * disagreement(means[a] / first, means[b] / second, cos, sin)


@compiled
def shifted_erf_integrals(
    C: Floats, means: Floats, c: Floats, K: int, powers: Floats
) -> tuple[Integrals, Floats]:
    """The integrals for fields with means, and ⟨g′_k δ⟩.

    A first field without any variance is a cluster's label, which counts as it is. The arguments
    are those of `polynomial_integrals`.
    """
    D, M = len(C), len(C) - K
    first, label = (0, 0.0) if C[0, 0] else (1, means[0])
    slopes, fourth = np.zeros((K, D)), np.empty((K, K))
    curvature, products, steps = np.zeros(K), np.zeros(K), np.zeros(K)
    for k in range(K):
        weight, shifted, given = _tilted(means, C, M + k)
        products[k], steps[k] = label * _erf_mean(means, C, M + k), label * weight
        for b in range(first, D):
            width = math.sqrt(1 + given[b, b])
            slopes[k, b] = weight * 2 * density(shifted[b] / width) / width
            products[k] += c[b] * _erf_pair(means, C, M + k, b)
            steps[k] += c[b] * weight * _erf_mean(shifted, given, b)
            curvature[k] -= c[b] * slopes[k, b] * given[M + k, b]  # g″ = −x g′, and Stein's lemma
        curvature[k] -= shifted[M + k] * steps[k]
        for j in range(k + 1):
            (_, twice, both), total = _tilted(shifted, given, M + j), label * label
            for a in range(first, D):
                total += 2 * label * c[a] * _erf_mean(twice, both, a)
                for b in range(first, a + 1):
                    total += c[a] * c[b] * (1 if a == b else 2) * _erf_pair(twice, both, a, b)
            fourth[k, j] = fourth[j, k] = slopes[k, M + j] * total
    return (slopes, curvature, products, fourth), steps


def linear_integrals(weights: Floats, c: Floats, K: int) -> Integrals:
    gap = c @ weights
    return np.ones((K, len(c))), np.zeros(K), weights[-K:] @ gap, np.full((K, K), gap @ gap)


def square_integrals(weights: Floats, c: Floats, K: int) -> Integrals:
    """δ is a quadratic form uᵀ G u in unit Gaussians, so Wick's theorem gives all moments."""
    G, J = weights.T * c @ weights, weights[-K:]
    mean, JG, Q = G.trace(), J @ G, J @ J.T
    fourth = Q * (mean**2 + 2 * (G * G).sum()) + 4 * mean * JG @ J.T + 8 * JG @ JG.T
    products = Q.diagonal() * mean + 2 * (JG * J).sum(axis=1)
    return 4 * J @ weights.T, np.full(K, 2 * mean), products, 4 * fourth


@compiled
def sigmoid_integrals(C: Floats, c: Floats, K: int, teacher: Form, student: Form) -> Integrals:
    """The integrals over pairs, where both activations are mixtures of error functions."""
    M, slopes = len(C) - K, np.zeros((K, len(C)))
    curvature, products = np.zeros(K), np.zeros(K)
    for k in range(K):
        for b in range(M + K):
            other, overlap = teacher if b < M else student, C[M + k, b]
            for m in range(len(student.widths)):
                width, slope, product = student.widths[m] ** 2 + C[M + k, M + k], 0.0, 0.0
                for n in range(len(other.widths)):
                    spread = width * (other.widths[n] ** 2 + C[b, b])
                    slope += other.shares[n] / math.sqrt(spread - overlap**2)
                    product += other.shares[n] * arcsin(overlap / math.sqrt(spread))
                share = 2 / math.pi * student.shares[m]
                slopes[k, b] += share * slope
                curvature[k] -= share * c[b] * overlap / width * slope
                products[k] += share * c[b] * product
    return slopes, curvature, products, np.zeros((K, K))

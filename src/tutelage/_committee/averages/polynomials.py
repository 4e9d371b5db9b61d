"""Exact Gaussian averages of products of polynomials, by Wick's theorem.

For fields with the covariance C, ⟨Π_i f_i(z_i)⟩ = exp(Σ_{i<j} C_ij ∂_i ∂_j) Π_i ⟨f_i(z_i)⟩, where
∂_i differentiates f_i. The series ends at the polynomials' degrees.
"""

import numpy as np

from tutelage._committee.averages.sgd_integrals import Integrals
from tutelage._committee.model.activations import Activation
from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import compiled, inline


def power_table(g: Activation, h: Activation) -> Floats:
    """Both polynomials' coefficients by rising power, as rows of one length."""
    table = np.zeros((2, max(len(g.polynomial), len(h.polynomial))))
    table[0, : len(g.polynomial)], table[1, : len(h.polynomial)] = g.polynomial, h.polynomial
    return table


@compiled
def _factors(C: Floats, shifts: Floats, M: int, powers: Floats) -> tuple[Floats, Floats]:
    """The mean n-th derivative of each unit's activation, and C_ab^n/n!."""
    D, size = len(C), powers.shape[1]
    means, links, moments = np.zeros((D, size + 2)), np.empty((D, D, size)), np.ones(size)
    for a in range(D):
        for power in range(size):
            if power:
                lower = (power - 1) * C[a, a] * moments[power - 2]
                moments[power] = shifts[a] * moments[power - 1] + lower
            falling = powers[0 if a < M else 1, power]
            for n in range(power + 1):
                means[a, n] += falling * moments[power - n]
                falling *= power - n
        for b in range(D):
            links[a, b, 0] = 1.0
            for n in range(1, size):
                links[a, b, n] = links[a, b, n - 1] * C[a, b] / n
    return means, links


@inline
def _pair(links: Floats, one: Floats, other: Floats) -> float:
    """⟨f h⟩ from the mean derivatives of f and of h."""
    total = 0.0
    for n in range(min(len(links), len(one), len(other))):
        total += links[n] * one[n] * other[n]
    return total


@inline
def _quartet(means: Floats, links: Floats, k: int, j: int, a: int, b: int) -> float:
    """⟨g′_k g′_j g_a g_b⟩. Each loop counts the contractions between two of the fields."""
    degree, total = links.shape[2] - 1, 0.0
    for kj in range(degree):
        for ka in range(degree - kj):
            for kb in range(degree - kj - ka):
                of_k = links[k, j, kj] * links[k, a, ka] * links[k, b, kb]
                of_k *= means[k, 1 + kj + ka + kb]
                for ja in range(min(degree - kj, degree + 1 - ka) if of_k else 0):
                    for jb in range(min(degree - kj - ja, degree + 1 - kb)):
                        of_j = links[j, a, ja] * links[j, b, jb] * means[j, 1 + kj + ja + jb]
                        rest = _pair(links[a, b], means[a, ka + ja :], means[b, kb + jb :])
                        total += of_k * of_j * rest
    return total


@compiled
def polynomial_products(overlaps: Floats, shifts: Floats, M: int, powers: Floats) -> Floats:
    """⟨g_a g_b⟩ for all pairs of units, over a stack of [[T, Rᵀ], [R, Q]] and the fields' means."""
    out = np.empty(overlaps.shape)
    for state in range(len(out)):
        means, links = _factors(overlaps[state], shifts[state], M, powers)
        for a in range(len(means)):
            for b in range(len(means)):
                out[state, a, b] = _pair(links[a, b], means[a], means[b])
    return out


@compiled
def polynomial_integrals(
    C: Floats, shifts: Floats, c: Floats, K: int, powers: Floats
) -> tuple[Integrals, Floats]:
    """SGD's integrals for fields with the means `shifts`, and ⟨g′_k δ⟩."""
    D, M = len(C), len(C) - K
    means, links = _factors(C, shifts, M, powers)
    slopes, fourth = np.empty((K, D)), np.empty((K, K))
    curvature, products, steps = np.zeros(K), np.zeros(K), np.zeros(K)
    for k in range(M, D):
        for b in range(D):
            slopes[k - M, b] = _pair(links[k, b], means[k, 1:], means[b, 1:])
            curvature[k - M] += c[b] * _pair(links[k, b], means[k, 2:], means[b])
            products[k - M] += c[b] * _pair(links[k, b], means[k], means[b])
            steps[k - M] += c[b] * _pair(links[k, b], means[k, 1:], means[b])
        for j in range(M, k + 1):
            total = 0.0
            for a in range(D):
                for b in range(a + 1):
                    total += c[a] * c[b] * (1 if a == b else 2) * _quartet(means, links, k, j, a, b)
            fourth[k - M, j - M] = fourth[j - M, k - M] = total
    return (slopes, curvature, products, fourth), steps

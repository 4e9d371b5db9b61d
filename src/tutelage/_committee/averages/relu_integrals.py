"""SGD's Gaussian integrals for ReLU units, the four-field term included.

That term sums E[z_a z_b Θ_k Θ_j Θ_a Θ_b]. For the set S of the distinct fields among the four, all
of variance 1, Stein's lemma twice gives

    E[z_a z_b 1_S] = ρ_ab P(S) + Σ_{i<l∈S} β_ab,il P(S − il | z_i = z_l = 0) / (2π sin θ_il)
    β_ab,il = ρ_ai ρ_bl + ρ_al ρ_bi − ρ_il (ρ_ai ρ_bi + ρ_al ρ_bl)

Only P(S) for four fields needs a quadrature: Plackett's identity along the covariance C + t I.

Near perfect learning these terms cancel, so each must be right to rounding although the vectors are
nearly parallel. That is why everything comes from the vectors, and not from their correlations as
in the general `sign_moments`.
"""

import math

import numpy as np

from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import compiled, inline
from tutelage._numerics.special import arcsin
from tutelage._numerics.vectors import angle_between, dot, normalise, residual

MOST_RELU_UNITS = 48
# Each vector gets a direction of its own, so that no three are ever exactly in one plane.
_PRIVATE = 1e-8
_PARALLEL = 1e-9
# The trapezoid rule in ln t, whose error is exp(−2π²/step).
_STEP = 0.56
_NODES = np.exp(np.arange(-50, 18, _STEP))


def _distances(units: Floats, sign: int = 1) -> Floats:
    return np.linalg.norm(units[:, None] - sign * units, axis=2)


def relu_integrals(
    weights: Floats, c: Floats, K: int, blur: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """The `Integrals` of `sgd_integrals`, for the stacked weights.

    Each field gets noise of the tiny size `blur`, or the drift would jump where a unit dies.
    """
    # Parallel units are merged, since the direction of their difference would be all rounding.
    lengths = np.linalg.norm(weights, axis=1, keepdims=True)
    is_alive = lengths[:, 0] > 1e3 * blur
    is_parallel = (
        (_distances(weights / (lengths + 1e-300)) < _PARALLEL) & is_alive & is_alive[:, None]
    )
    leaders = np.argmax(is_parallel | np.eye(len(c), dtype=bool), axis=1)
    weights = np.hstack([weights, blur * np.eye(len(c))[leaders]])
    norms = np.linalg.norm(weights, axis=1)
    units, sizes = weights / norms[:, None], c * norms
    angles = 2 * np.arctan2(_distances(units), _distances(units, -1))
    sines, cosines = np.sin(angles), np.cos(angles)
    slopes = (np.pi - angles[-K:]) / (2 * np.pi)
    curvature = sines[-K:] @ sizes / (2 * np.pi * norms[-K:])
    products = (sines[-K:] / (2 * np.pi) + slopes * cosines[-K:]) @ sizes * norms[-K:]

    distinct, places = np.unique(leaders, return_inverse=True)
    private = np.diag(np.hypot(_PRIVATE, blur / norms[distinct]))
    vectors = np.hstack([units[distinct, : len(c)], private])
    students = places[-K:] - places[-K:].min()
    fourth = _fourth(
        *_geometry(vectors),
        np.bincount(places, sizes).astype(float),
        len(distinct) - int(places[-K:].min()),
    )
    return slopes, curvature, products, fourth[students[:, None], students]


@compiled
def _geometry(units: Floats) -> tuple[Floats, Floats, Floats]:
    """The angles, then two tables for k < l and two other fields i < j.

    `faces` has P(z_i, z_j > 0 | z_k = z_l = 0), and `quartets` the share of ⟨sign z_k z_l z_i z_j⟩
    that comes from the change of ρ_kl along the path.
    """
    D, t = len(units), _NODES
    angles, once, given = np.zeros((D, D)), np.empty((D, *units.shape)), np.empty((D, D, D))
    for k in range(D):
        for i in range(D):
            angles[k, i] = angle_between(units[k], units[i])
            residual(units[i], units[k], once[k, i])
            for j in range(i + 1):
                given[k, j, i] = dot(once[k, i], once[k, j])
    faces, quartets = np.empty((D, D, D, D)), np.empty((D, D, D, D))
    twice, lengths = np.empty(units.shape), np.empty(D)
    measure, scales = np.empty(len(t)), np.empty((D, len(t)))
    for k in range(D):
        for l in range(k + 1, D):
            sine, cosine = normalise(once[k, l]), math.cos(angles[k, l])
            for n in range(len(t)):  # d arcsin ρ_kl
                across = math.sqrt(t[n] * (t[n] + 2) + sine**2)
                measure[n] = 4 / math.pi**2 * _STEP * cosine * t[n] / ((1 + t[n]) * across)
            # Minors of C + t I are polynomials in t, with products of residuals as coefficients.
            for i in range(D):
                residual(once[k, i], once[k, l], twice[i])
                lengths[i] = sine * normalise(twice[i])
                linear = given[k, i, i] + given[l, i, i] + sine**2
                for n in range(len(t)):
                    minor = lengths[i] ** 2 + t[n] * (linear + t[n] * (3 + t[n]))
                    scales[i, n] = 1 / math.sqrt(minor)
            for i in range(D):
                for j in range(i + 1, D):
                    if i in (k, l) or j in (k, l):
                        continue
                    angle = angle_between(twice[i], twice[j])
                    faces[k, l, i, j] = (math.pi - angle) / (2 * math.pi)
                    constant = lengths[i] * lengths[j] * math.cos(angle)
                    linear, square = given[k, i, j] + given[l, i, j], math.cos(angles[i, j])
                    total = 0.0
                    for n in range(len(t)):
                        minor = constant + t[n] * (linear + t[n] * square)
                        total += measure[n] * arcsin(minor * scales[i, n] * scales[j, n])
                    quartets[k, l, i, j] = total
            for i in range(units.shape[1]):
                once[k, l, i] *= sine
    return angles, faces, quartets


@inline
def _edge(rho: Floats, sine: float, a: int, b: int, i: int, l: int) -> float:
    """β_ab,il / (2π sin θ_il), arranged so that nothing cancels as the sine vanishes."""
    sign = math.copysign(1.0, rho[i, l])
    gaps = (rho[a, i] - sign * rho[a, l]) * (rho[b, i] - sign * rho[b, l])
    both = rho[a, i] * rho[b, i] + rho[a, l] * rho[b, l]
    return sign * (sine / (1 + abs(rho[i, l])) * both - gaps / sine) / (2 * math.pi)


@compiled
def _fourth(angles: Floats, faces: Floats, quartets: Floats, sizes: Floats, K: int) -> Floats:
    """⟨Θ_k Θ_j δ²⟩ for the last K fields, where δ = Σ sizes[a] · max(z_a, 0)."""
    D, fourth, S = len(angles), np.zeros((K, K)), np.empty(5, np.int64)
    rho, sines = np.cos(angles), np.sin(angles)
    for k in range(D - K, D):
        for j in range(D - K, k + 1):
            total = 0.0
            for a in range(D):
                for b in range(a + 1):
                    count, last = 0, -1  # S is the sorted set of b ≤ a and j ≤ k.
                    inner, outer = max(b, j), min(a, k)
                    for field in (min(b, j), min(inner, outer), max(inner, outer), max(a, k)):
                        S[count] = field
                        count, last = count + (field != last), field
                    moments, edges = 1.0, 0.0
                    for first in range(count):
                        for second in range(first + 1, count):
                            i, l, face = S[first], S[second], 0.5 ** (count - 2)
                            moments += 1 - 2 / math.pi * angles[i, l]
                            if count == 4:
                                third = 0 if first else 1 if second > 1 else 2
                                r, s = S[third], S[6 - first - second - third]
                                face = faces[i, l, r, s]
                                moments += quartets[i, l, r, s]
                            edges += face * _edge(rho, sines[i, l], a, b, i, l)
                    mean = rho[a, b] * moments / (1 << count) + edges
                    total += sizes[a] * sizes[b] * mean * (1 if a == b else 2)
            fourth[k - D, j - D] = fourth[j - D, k - D] = total
    return fourth

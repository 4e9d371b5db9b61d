"""SGD's averages in closed form, where teacher and student share an activation.

Write δ = t − s = Σ_a c_a g(z_a) over the fields z of all units. The step is F_k = η v_k g′(x_k) δ,
so Stein's lemma gives ⟨F_k z⟩ = Σ_b W_kb ⟨z_b z⟩ with

    W_kb = η v_k (c_b ⟨g′_k g′_b⟩ + [b is k] ⟨g″_k δ⟩)

and label noise of variance σ² enters only ⟨F_k F_j⟩ = η² v_k v_j ⟨g′_k g′_j (δ² + σ²)⟩.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tutelage._committee.averages.error import error_of_weights
from tutelage._committee.averages.method import Averages, Method, State, Teacher
from tutelage._committee.averages.relu_integrals import MOST_RELU_UNITS, relu_integrals
from tutelage._committee.model.schedule import at
from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import compiled
from tutelage._numerics.special import arcsin
from tutelage._numerics.vectors import dot

if TYPE_CHECKING:
    from tutelage._committee.problem import Problem
    from tutelage._committee.rules.built_in.sgd import SGD

# ⟨g′_k g′_b⟩, ⟨g″_k δ⟩, ⟨g_k δ⟩ and ⟨g′_k g′_j δ²⟩, for student units k and j and any unit b.
Integrals = tuple[Floats, Floats, Floats, Floats]


@compiled
def _overlaps(U: Floats, P: Floats, T: Floats) -> Floats:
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


@compiled
def _erf_integrals(C: Floats, c: Floats, K: int) -> Integrals:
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


def _linear_integrals(weights: Floats, c: Floats, K: int) -> Integrals:
    gap = c @ weights
    return np.ones((K, len(c))), np.zeros(K), weights[-K:] @ gap, np.full((K, K), gap @ gap)


def _square_integrals(weights: Floats, c: Floats, K: int) -> Integrals:
    """δ is a quadratic form uᵀ G u in unit Gaussians, so Wick's theorem gives all moments."""
    G, J = weights.T * c @ weights, weights[-K:]
    mean, JG, Q = G.trace(), J @ G, J @ J.T
    fourth = Q * (mean**2 + 2 * (G * G).sum()) + 4 * mean * JG @ J.T + 8 * JG @ JG.T
    products = Q.diagonal() * mean + 2 * (JG * J).sum(axis=1)
    return 4 * J @ weights.T, np.full(K, 2 * mean), products, 4 * fourth


@compiled
def _assemble(
    U: Floats, P: Floats, c: Floats, integrals: Integrals, rates: Floats, out: tuple[Floats, ...]
) -> None:
    (K, M), (slopes, curvature, products, fourth) = U.shape, integrals
    learning_rate, output_rate, variance = rates[0], rates[1], rates[2]
    pull, noise, output = out
    for k in range(K):
        gain = -learning_rate * c[M + k]
        output[k] = output_rate * products[k]
        for b in range(M + K):
            pull[k, b] = gain * c[b] * slopes[k, b] if b < M else 0.0
        for j in range(K):
            W = gain * (c[M + j] * slopes[k, M + j] + (curvature[k] if j == k else 0.0))
            for m in range(M):
                pull[k, m] += W * U[j, m]
            for i in range(K):
                pull[k, M + i] += W * P[j, i]
            square = fourth[k, j] + variance * slopes[k, M + j]
            noise[k, j] = -gain * learning_rate * c[M + j] * square


@compiled
def _erf_averages(
    U: Floats,
    P: Floats,
    v: Floats,
    T: Floats,
    c: Floats,
    rates: Floats,
    pull: Floats,
    noise: Floats,
    output: Floats,
) -> None:
    """All in one call, since for a few units a call from Python costs more than the integrals."""
    for k in range(len(v)):
        c[len(T) + k] = -v[k]
    integrals = _erf_integrals(_overlaps(U, P, T), c, len(U))
    _assemble(U, P, c, integrals, rates, (pull, noise, output))


def sgd_method(problem: Problem, rule: SGD) -> Method | None:
    """The closed form for erf, linear, square or ReLU units, or else None."""
    teacher, kind = Teacher.of(problem), problem.student.activation
    K, M = problem.student.units, problem.teacher.units
    known = ["erf", "linear", "square"] + ["relu"] * (K + M <= MOST_RELU_UNITS)
    if kind != problem.teacher.activation or problem.teacher.is_hard or kind not in known:
        return None

    def rates_at(time: float) -> Floats:
        own = at(rule.learning_rate, time), at(rule.output_rate, time)
        return np.array([*own, problem.teacher.noise**2])

    first_rates, is_scheduled = rates_at(problem.start.first_time), bool(rule.schedules())
    c = np.concatenate([problem.teacher.readout, np.zeros(K)])
    out = pull, noise, output = np.empty((K, M + K)), np.empty((K, K)), np.empty(K)
    T = teacher.T
    result = Averages(*out)
    blur = 1e-9 * math.sqrt(min(*problem.squared_norms, *teacher.T.diagonal()))
    closed_forms: dict[object, Callable[..., Integrals]] = {
        "relu": partial(relu_integrals, blur=blur),
        "linear": _linear_integrals,
        "square": _square_integrals,
    }

    def averages(time: float, state: State) -> Averages:
        rates = rates_at(time) if is_scheduled else first_rates
        U, P, v = state
        if kind == "erf":
            _erf_averages(U, P, v, T, c, rates, pull, noise, output)
        else:
            c[M:] = -v
            _assemble(U, P, c, closed_forms[kind](teacher.stacked(state), c, K), rates, out)
        return result

    label_size = np.abs(problem.teacher.readout) @ np.sqrt(teacher.T.diagonal())

    def is_final(state: State) -> bool:
        """Whether the student has learnt perfectly, or decay has wiped out both of its layers."""
        weights = teacher.stacked(state)
        if rule.weight_decay:
            return bool(max(np.abs(weights[M:]).max(), np.abs(state.v).max()) < 100 * blur)
        error = error_of_weights(problem, weights[None], state.v[None])[0]
        return not problem.teacher.noise and error < 1e-12 * problem.error_scale * label_size**2

    return Method(
        "exact",
        averages,
        1e-11,
        1e-1,
        step_square=(0.1 * first_rates[0] * label_size) ** 2,
        is_final=is_final,
    )

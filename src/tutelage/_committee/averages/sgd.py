"""SGD's averages from Gaussian integrals.

Write δ = t − s = Σ_a c_a g(z_a) over the fields z of all units. The step is F_k = η v_k g′(x_k) δ,
so Stein's lemma gives ⟨F_k z⟩ = Σ_b W_kb ⟨z_b z⟩ with

    W_kb = η v_k (c_b ⟨g′_k g′_b⟩ + [b is k] ⟨g″_k δ⟩)

That needs only pairs of fields, so it is exact for any activation. Four fields, and label noise of
variance σ², enter only ⟨F_k F_j⟩ = η² v_k v_j ⟨g′_k g′_j (δ² + σ²)⟩. Where that has no closed form,
the general method supplies it.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from tutelage._committee.averages.general.method import general_method
from tutelage._committee.averages.method import NOISE, RULE, Averages, Method, compiled_method
from tutelage._committee.averages.polynomials import polynomial_integrals, power_table
from tutelage._committee.averages.products import Geometry
from tutelage._committee.averages.relu_integrals import MOST_RELU_UNITS, relu_integrals
from tutelage._committee.averages.sgd_integrals import (
    Integrals,
    erf_integrals,
    linear_integrals,
    sigmoid_integrals,
    square_integrals,
)
from tutelage._committee.model.activations import Activation
from tutelage._committee.model.layout import State, gram_matrix
from tutelage._committee.problem import Problem
from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats
from tutelage._numerics.gaussian_pairs import mean_products
from tutelage._numerics.jit import Namespace, compiled

MOST_FOUR_FIELD_OVERLAPS = 32_768  # K (K + M). One evaluation then takes about half a second.
_LEARNING_RATE, _OUTPUT_RATE = RULE, RULE + 1
_RELU_BLUR = 1e-9  # of the smallest norm; see `relu_integrals`


@compiled
def _coefficients(readout: Floats, v: Floats) -> Floats:
    c = np.empty(len(readout) + len(v))
    for a in range(len(c)):
        c[a] = readout[a] if a < len(readout) else -v[a - len(readout)]
    return c


@compiled
def _assemble(
    U: Floats, P: Floats, c: Floats, integrals: Integrals, parameters: Floats
) -> tuple[Floats, Floats, Floats]:
    (K, M), (slopes, curvature, products, fourth) = U.shape, integrals
    learning_rate, variance = parameters[_LEARNING_RATE], parameters[NOISE] ** 2
    drift, noise, output = np.empty((K, M + K)), np.empty((K, K)), np.empty(K)
    for k in range(K):
        gain = -learning_rate * c[M + k]
        output[k] = parameters[_OUTPUT_RATE] * products[k]
        for b in range(M + K):
            drift[k, b] = gain * c[b] * slopes[k, b] if b < M else 0.0
        for j in range(K):
            W = gain * (c[M + j] * slopes[k, M + j] + (curvature[k] if j == k else 0.0))
            for m in range(M):
                drift[k, m] += W * U[j, m]
            for i in range(K):
                drift[k, M + i] += W * P[j, i]
            square = fourth[k, j] + variance * slopes[k, M + j]
            noise[k, j] = -gain * learning_rate * c[M + j] * square
    return drift, noise, output


@compiled
def _erf_averages(
    time: float, U: Floats, P: Floats, v: Floats, T: Floats, parameters: Floats, readout: Floats
) -> tuple[Floats, Floats, Floats]:
    c = _coefficients(readout, v)
    return _assemble(U, P, c, erf_integrals(gram_matrix(U, P, T), c, len(v)), parameters)


@compiled
def _polynomial_averages(
    time: float, U: Floats, P: Floats, v: Floats, T: Floats, parameters: Floats, constants: Floats
) -> tuple[Floats, Floats, Floats]:
    c, powers = _coefficients(constants[: len(T)], v), constants[len(T) :].reshape(2, -1)
    integrals = polynomial_integrals(gram_matrix(U, P, T), c, len(v), powers)
    return _assemble(U, P, c, integrals, parameters)


_ERF = Namespace("SGD for erf", averages=_erf_averages)
_POLYNOMIAL = Namespace("SGD for polynomials", averages=_polynomial_averages)


def sgd_method(problem: Problem, effort: int) -> Method | None:
    """The closed form if there is one, or else exact first-order terms if the pairs suffice."""
    teacher = problem.teacher
    if teacher.is_hard or (teacher.is_sign_unit and (teacher.noise or teacher.flip)):
        return None  # The label is no sum over the teacher's units.
    return _closed_form(problem) or _with_sampled_noise(problem, effort)


def _closed_form(problem: Problem) -> Method | None:
    layout, g, h = problem.layout, problem.teacher.g, problem.student.g
    K, M, T, readout = layout.K, layout.M, layout.T, problem.teacher.readout
    largest_step = problem.rule.numbers(0)["learning_rate"] * np.abs(readout) @ T.diagonal() ** 0.5
    accuracy: dict[str, Any] = {
        "tolerance": 1e-11,
        "finest_angle": 0.1,
        "step_square": (0.1 * largest_step) ** 2,
    }
    functions: dict[str, Any] = {"linear": linear_integrals, "square": square_integrals}
    if K + M <= MOST_RELU_UNITS:
        blur = _RELU_BLUR * math.sqrt(min(*problem.squared_norms, *T.diagonal()))
        functions["relu"] = partial(relu_integrals, blur=blur)

    def averages(time: float, state: State, parameters: Floats) -> Averages:
        c = _coefficients(readout, state.v)
        integrals = functions[g.key](layout.weights(state), c, K)
        return Averages(*_assemble(state.U, state.P, c, integrals, parameters))

    if g is h and g.key in functions:
        if g.key == "relu":  # Its integrals bend sharply where two units become parallel.
            accuracy |= {"tolerance": 1e-9, "finest_angle": 1e-3, "cancels": True}
        return Method("exact", averages, **accuracy)
    if g is h and g.key == "erf":
        kernel, constants = _ERF, readout
    elif g.polynomial and h.polynomial:
        kernel, constants = _POLYNOMIAL, np.append(readout, power_table(g, h))
    else:
        return None
    if K * (K + M) > MOST_FOUR_FIELD_OVERLAPS:
        raise InputError(
            f"For these units SGD's theory takes K (K + M) up to {MOST_FOUR_FIELD_OVERLAPS}, since "
            f"its cost grows as the square of that, and here it is {K * (K + M)}; use fewer units, "
            "or use simulate."
        )
    return compiled_method(kernel, T, constants, cancels=True, **accuracy)


def _with_sampled_noise(problem: Problem, effort: int) -> Method | None:
    layout, g, h = problem.layout, problem.teacher.g, problem.student.g
    readout, is_trained = problem.teacher.readout, bool(problem.rule.parts().output_step)
    if g.sigmoids and h.sigmoids:
        pairs = partial(sigmoid_integrals, teacher=g.form, student=h.form)
    elif g.is_continuous and h.is_continuous:
        pairs = partial(_integrals_by_quadrature, teacher=g, student=h, is_trained=is_trained)
    else:
        return None

    def improved(sampled: Method) -> Method:
        def averages(time: float, state: State, parameters: Floats) -> Averages:
            noise = sampled.averages(time, state, parameters).noise
            c = _coefficients(readout, state.v)
            integrals = pairs(gram_matrix(state.U, state.P, layout.T), c, layout.K)
            drift, _, output = _assemble(state.U, state.P, c, integrals, parameters)
            return Averages(drift, noise, output)

        return sampled._replace(averages=averages, replicas=tuple(map(improved, sampled.replicas)))

    return improved(general_method(problem, effort))


def _integrals_by_quadrature(
    C: Floats, c: Floats, K: int, teacher: Activation, student: Activation, is_trained: bool
) -> Integrals:
    """The integrals over pairs. ⟨g″(x) h(z)⟩ follows from ⟨x g′(x) h(z)⟩, so kinks do no harm."""
    M, (slope, moment) = len(C) - K, student.derived
    np.fill_diagonal(C, np.abs(C.diagonal()))  # The integrator's trials can make a tiny Q negative.
    norms, cosines, sines = Geometry.of_overlaps(C[None])
    slopes, moments, products = np.zeros((3, K, M + K))
    for other, units in ((teacher, slice(M)), (student, slice(M, None))):
        geometry = norms[:, M:], norms[:, units], cosines[:, M:, units], sines[:, M:, units]
        slopes[:, units] = mean_products(slope, other.derived[0], *geometry)[0]
        moments[:, units] = mean_products(moment, other.piecewise, *geometry)[0]
        if is_trained:
            products[:, units] = mean_products(student.piecewise, other.piecewise, *geometry)[0]
    squares = C.diagonal()[M:]
    curvature = (moments - C[M:] * slopes) @ c / np.where(squares > 0, squares, np.inf)
    return slopes, curvature, products @ c, np.zeros((K, K))

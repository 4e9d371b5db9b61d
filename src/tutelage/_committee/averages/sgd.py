"""SGD's averages from Gaussian integrals.

Write δ = t − s = Σ_a c_a g(z_a) over the fields z of all units. The step is F_k = η v_k g′(x_k) δ,
so Stein's lemma gives ⟨F_k z⟩ = Σ_b W_kb ⟨z_b z⟩ with

    W_kb = η v_k (c_b ⟨g′_k g′_b⟩ + [b is k] ⟨g″_k δ⟩)

That needs only pairs of fields, so it is exact for any activation. Four fields, and label noise of
variance σ², enter only ⟨F_k F_j⟩ = η² v_k v_j ⟨g′_k g′_j (δ² + σ²)⟩. Where that has no closed form,
the general method supplies it.
"""

import math
from functools import cache, partial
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
    shifted_erf_integrals,
    sigmoid_integrals,
    square_integrals,
)
from tutelage._committee.model.activations import Activation
from tutelage._committee.model.fields import Fields, gram_matrix
from tutelage._committee.problem import Problem
from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats
from tutelage._numerics.gaussian_pairs import mean_products
from tutelage._numerics.jit import Namespace, compiled, entry

MOST_FOUR_FIELD_OVERLAPS = 32_768  # K (K + M). One evaluation then takes about half a second.
MOST_SHIFTED_OVERLAPS = 2048  # the same with means, for one cluster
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
    time: float,
    U: Floats,
    P: Floats,
    v: Floats,
    means: None,
    T: Floats,
    parameters: Floats,
    readout: Floats,
) -> tuple[Floats, Floats, Floats]:
    c = _coefficients(readout, v)
    return _assemble(U, P, c, erf_integrals(gram_matrix(U, P, T), c, len(v)), parameters)


@compiled
def _polynomial_averages(
    time: float,
    U: Floats,
    P: Floats,
    v: Floats,
    means: None,
    T: Floats,
    parameters: Floats,
    constants: tuple[Floats, Floats],
) -> tuple[Floats, Floats, Floats]:
    readout, powers = constants
    c = _coefficients(readout, v)
    integrals, _ = polynomial_integrals(gram_matrix(U, P, T), np.zeros(len(c)), c, len(v), powers)
    return _assemble(U, P, c, integrals, parameters)


_ERF = Namespace("SGD for erf", averages=_erf_averages)
_POLYNOMIAL = Namespace("SGD for polynomials", averages=_polynomial_averages)


def sgd_method(problem: Problem, effort: int) -> Method | None:
    """The closed form if there is one, or else exact first-order terms if the pairs suffice."""
    teacher = problem.labeller
    if teacher.is_hard or (teacher.is_sign_unit and (teacher.noise or teacher.flip)):
        return None  # The label is no sum over the teacher's units.
    if problem.has_means:
        return _with_means(problem)
    return _closed_form(problem) or _with_sampled_noise(problem, effort)


def _accuracy(problem: Problem) -> dict[str, Any]:
    gap = np.abs(problem.labeller.readout) @ problem.space.lengths
    largest_step = problem.rule.numbers(0)["learning_rate"] * gap
    return {"tolerance": 1e-11, "finest_angle": 0.1, "step_square": (0.1 * largest_step) ** 2}


def _require_few(problem: Problem, most: int) -> None:
    if (count := problem.space.K * (problem.space.K + problem.space.M)) > most:
        raise InputError(
            f"For these units SGD's theory takes K (K + M) up to {most}, since its cost grows as "
            f"the square of that, and here it is {count}; use fewer units, or use simulate."
        )


@cache
def _averaged_over_clusters(integrate: Any) -> Namespace:
    parts = Namespace(name := f"SGD by {integrate.__name__}", integrate=integrate)

    def averages(
        time: float,
        U: Floats,
        P: Floats,
        v: Floats,
        means: Floats,
        T: Floats,
        parameters: Floats,
        constants: Any,
    ) -> tuple[Floats, Floats, Floats]:
        (readout, chances, powers), (K, M) = constants, U.shape
        C, c = gram_matrix(U, P, T), _coefficients(readout, v)
        drift, noise, output = np.zeros((K, M + K + len(means))), np.zeros((K, K)), np.zeros(K)
        for cluster, chance in enumerate(chances):
            integrals, steps = parts.integrate(C, means[cluster], c, K, powers)
            own = _assemble(U, P, c, integrals, parameters)
            for k in range(K):
                for b in range(M + K):
                    drift[k, b] += chance * own[0][k, b]
                for j in range(K):
                    noise[k, j] += chance * own[1][k, j]
                output[k] += chance * own[2][k]
                drift[k, M + K + cluster] = chance * parameters[_LEARNING_RATE] * v[k] * steps[k]
        return drift, noise, output

    return Namespace(name, averages=entry(averages, name, True))


def _with_means(problem: Problem) -> Method | None:
    """The closed form for erf units or polynomials."""
    g, h, chances = problem.labeller.g, problem.student.g, problem.setting.inputs.chances
    if g.polynomial and h.polynomial:
        kernel = _averaged_over_clusters(polynomial_integrals)
    elif h.key == "erf" and (g is h or not problem.teacher):
        kernel = _averaged_over_clusters(shifted_erf_integrals)
    else:
        return None
    _require_few(problem, int(MOST_SHIFTED_OVERLAPS / len(chances) ** 0.5))
    constants = problem.labeller.readout, chances, power_table(g, h)
    return compiled_method(kernel, problem.space.T, constants, cancels=True, **_accuracy(problem))


def _closed_form(problem: Problem) -> Method | None:
    space, g, h = problem.space, problem.labeller.g, problem.student.g
    K, M, T, readout = space.K, space.M, space.T, problem.labeller.readout
    accuracy = _accuracy(problem)
    functions: dict[str, Any] = {"linear": linear_integrals, "square": square_integrals}
    if K + M <= MOST_RELU_UNITS:
        blur = _RELU_BLUR * math.sqrt(min(*problem.squared_norms, *T.diagonal()))
        functions["relu"] = partial(relu_integrals, blur=blur)

    def averages(time: float, fields: Fields, parameters: Floats) -> Averages:
        c = _coefficients(readout, fields.v)
        integrals = functions[g.key](space.weights(fields), c, K)
        return Averages(*_assemble(fields.U, fields.P, c, integrals, parameters))

    if g is h and g.key in functions:
        if g.key == "relu":  # Its integrals bend sharply where two units become parallel.
            accuracy |= {"tolerance": 1e-9, "finest_angle": 1e-3, "cancels": True}
        return Method("exact", averages, **accuracy)
    constants: Any
    if g is h and g.key == "erf":
        kernel, constants = _ERF, readout
    elif g.polynomial and h.polynomial:
        kernel, constants = _POLYNOMIAL, (readout, power_table(g, h))
    else:
        return None
    _require_few(problem, MOST_FOUR_FIELD_OVERLAPS)
    return compiled_method(kernel, T, constants, cancels=True, **accuracy)


def _with_sampled_noise(problem: Problem, effort: int) -> Method | None:
    space, g, h = problem.space, problem.labeller.g, problem.student.g
    readout, is_trained = problem.labeller.readout, bool(problem.rule.parts().output_step)
    if g.sigmoids and h.sigmoids:
        pairs = partial(sigmoid_integrals, teacher=g.form, student=h.form)
    elif g.is_continuous and h.is_continuous:
        pairs = partial(_integrals_by_quadrature, teacher=g, student=h, is_trained=is_trained)
    else:
        return None

    def improved(sampled: Method) -> Method:
        def averages(time: float, fields: Fields, parameters: Floats) -> Averages:
            noise = sampled.averages(time, fields, parameters).noise
            c = _coefficients(readout, fields.v)
            integrals = pairs(gram_matrix(fields.U, fields.P, space.T), c, space.K)
            drift, _, output = _assemble(fields.U, fields.P, c, integrals, parameters)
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

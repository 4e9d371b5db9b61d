"""The generalisation error as a function of the overlaps."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tutelage._committee.averages.hard_error import hard_mean_square
from tutelage._committee.averages.products import Geometry, products, shifted_products
from tutelage._committee.model.fields import Fields
from tutelage._committee.problem import Problem
from tutelage._core.errors import RuleError
from tutelage._numerics.arrays import Floats
from tutelage._numerics.covariance import square_root


def require_errors(errors: Floats) -> None:
    """Raise if an error could not be computed."""
    if np.isnan(errors).any():
        raise RuleError(
            "The error cannot be computed, because the activation overflows for weights this "
            "large. Write it so that it stays finite, as with np.logaddexp(0, x), or lower Q."
        )


def _stacked(array: Floats, leading: tuple[int, ...], *own: int) -> Floats:
    whole = array if array.shape == leading + own else np.broadcast_to(array, leading + own)
    return whole.reshape(-1, *own)


def error_of_records(
    problem: Problem, Q: Floats, R: Floats, T: Floats, v: Floats, means: Any = None
) -> Floats:
    """The error over any leading axes, in slices that bound the memory. It is NaN where Q is,
    or where a user's activation overflows. `means` are those of `Fields`.
    """
    K, M = R.shape[-2:]
    shape = np.broadcast_shapes(Q.shape[:-2], R.shape[:-2], T.shape[:-2], v.shape[:-1])
    Q, R, v = _stacked(Q, shape, K, K), _stacked(R, shape, K, M), _stacked(v, shape, K)
    T = _stacked(T, shape, M, M) if T.ndim > 2 else T
    clusters = 1 if means is None else means.shape[-2]
    means = None if means is None else _stacked(means, shape, clusters, M + K)
    errors, rows = np.full(len(Q), np.nan), max(1, 2**16 // (clusters * (K + M) ** 2))
    for first in range(0, len(Q), rows):
        at = first + np.flatnonzero(~np.isnan(Q[first : first + rows, 0, 0]))
        overlaps = np.empty((len(at), M + K, M + K))
        overlaps[:, :M, :M], overlaps[:, M:, M:] = T[at] if T.ndim > 2 else T, Q[at]
        overlaps[:, M:, :M], overlaps[:, :M, M:] = R[at], R[at].swapaxes(1, 2)
        own = None if means is None else means[at]
        errors[at] = error_of_overlaps(problem, overlaps, v[at], own)
    return errors.reshape(shape)


def error_of_variables(problem: Problem, values: Mapping[str, Floats]) -> Floats:
    """The same from a result's variables. The teacher's are the problem's unless they are given."""
    means, v = None, values["output_weights"]
    if problem.has_means:
        students = values.get("student_centres", np.empty((*v.shape, 0)))
        teachers = values.get("teacher_centres", problem.teacher_centres)
        leading = np.broadcast_shapes(students.shape[:-2], teachers.shape[:-2])
        parts = [np.broadcast_to(own, leading + own.shape[-2:]) for own in (teachers, students)]
        means = problem.setting.means(np.concatenate(parts, -2), values.get("biases", 0 * v))
    return error_of_records(
        problem, values["Q"], values["R"], values.get("T", problem.space.T), v, means
    )


def error_of_overlaps(problem: Problem, overlaps: Floats, v: Floats, means: Any = None) -> Floats:
    """`error_scale` · ⟨(s − t)²⟩ against the noise-free teacher, for a stack of overlaps."""
    if problem.labeller.is_hard or problem.student.is_hard:
        return _hard_error(problem, square_root(overlaps), v, means, 0)
    return _soft_error(problem, Geometry.of_overlaps(overlaps), v, means)


def error_of_fields(problem: Problem, fields: Fields, scrambling: int = 0) -> Floats:
    """The same for a stack of fields. `scrambling` picks the points for a hard committee."""
    weights = problem.space.weights(fields)
    if problem.labeller.is_hard or problem.student.is_hard:
        return _hard_error(problem, weights, fields.v, fields.means, scrambling)
    return _soft_error(problem, Geometry.of_vectors(weights), fields.v, fields.means)


def _hard_error(
    problem: Problem, weights: Floats, v: Floats, means: Any, scrambling: int
) -> Floats:
    mean_square = hard_mean_square(problem, scrambling)
    means = [None] * len(v) if means is None else means
    squares = [mean_square(*state) for state in zip(weights, v, means, strict=True)]
    return problem.error_scale * np.maximum(squares, 0)


def _soft_error(problem: Problem, geometry: Geometry, v: Floats, means: Any) -> Floats:
    g, h, M = problem.labeller.g, problem.student.g, problem.labeller.units
    c = np.empty(geometry.norms.shape)  # t − s = Σ c_a g_a
    c[:, :M], c[:, M:] = problem.labeller.readout, -v
    if means is None:
        pairs: Any = products(g, h, M, geometry)
    else:
        clusters = zip(problem.setting.inputs.chances, means.swapaxes(0, 1), strict=True)
        pairs = sum(
            chance * shifted_products(g, h, M, geometry, own.copy()) for chance, own in clusters
        )
    left_out = c[:, 0 if g.sigmoids else M : None if h.sigmoids else M].sum(axis=1)
    return problem.error_scale * np.maximum(np.einsum("si,sij,sj->s", c, pairs, c) + left_out**2, 0)

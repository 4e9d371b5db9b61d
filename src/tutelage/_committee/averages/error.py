"""The generalisation error as a function of the overlaps."""

import numpy as np

from tutelage._committee.averages.hard_error import hard_mean_square
from tutelage._committee.averages.products import Geometry, products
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


def error_of_records(problem: Problem, Q: Floats, R: Floats, T: Floats, v: Floats) -> Floats:
    """The error over any leading axes, in slices that bound the memory. It is NaN where Q is,
    or where a user's activation overflows.
    """
    K, M = R.shape[-2:]
    shape = np.broadcast_shapes(Q.shape[:-2], R.shape[:-2], T.shape[:-2], v.shape[:-1])
    Q, R, v = _stacked(Q, shape, K, K), _stacked(R, shape, K, M), _stacked(v, shape, K)
    T = _stacked(T, shape, M, M) if T.ndim > 2 else T
    errors, rows = np.full(len(Q), np.nan), max(1, 2**16 // (K + M) ** 2)
    for first in range(0, len(Q), rows):
        at = first + np.flatnonzero(~np.isnan(Q[first : first + rows, 0, 0]))
        overlaps = np.empty((len(at), M + K, M + K))
        overlaps[:, :M, :M], overlaps[:, M:, M:] = T[at] if T.ndim > 2 else T, Q[at]
        overlaps[:, M:, :M], overlaps[:, :M, M:] = R[at], R[at].swapaxes(1, 2)
        errors[at] = error_of_overlaps(problem, overlaps, v[at])
    return errors.reshape(shape)


def error_of_overlaps(problem: Problem, overlaps: Floats, output_weights: Floats) -> Floats:
    """`error_scale` · ⟨(s − t)²⟩ against the noise-free teacher, for a stack of overlaps."""
    if problem.teacher.is_hard or problem.student.is_hard:
        return error_of_weights(problem, square_root(overlaps), output_weights)
    return _soft_error(problem, Geometry.of_overlaps(overlaps), output_weights)


def error_of_weights(
    problem: Problem, weights: Floats, output_weights: Floats, scrambling: int = 0
) -> Floats:
    """The same for a stack of [B; J]/√N. `scrambling` picks the points for a hard committee."""
    if not (problem.teacher.is_hard or problem.student.is_hard):
        return _soft_error(problem, Geometry.of_vectors(weights), output_weights)
    mean_square = hard_mean_square(problem, scrambling)
    squares = [mean_square(*state) for state in zip(weights, output_weights, strict=True)]
    return problem.error_scale * np.maximum(squares, 0)


def _soft_error(problem: Problem, geometry: Geometry, output_weights: Floats) -> Floats:
    g, h, M = problem.teacher.g, problem.student.g, problem.teacher.units
    c = np.empty(geometry.norms.shape)  # t − s = Σ c_a g_a
    c[:, :M], c[:, M:] = problem.teacher.readout, -output_weights
    mean_square = np.einsum("si,sij,sj->s", c, products(g, h, M, geometry), c)
    left_out = c[:, 0 if g.sigmoids else M : None if h.sigmoids else M].sum(axis=1)
    return problem.error_scale * np.maximum(mean_square + left_out**2, 0)

"""The generalisation error as a function of the overlaps."""

from typing import NamedTuple

import numpy as np

from tutelage._committee.activations import ACTIVATIONS, Activation
from tutelage._committee.hard_error import hard_mean_square
from tutelage._committee.problem import Problem
from tutelage._core.errors import RuleError
from tutelage._numerics.arrays import Floats
from tutelage._numerics.covariance import correlation, square_root
from tutelage._numerics.gaussian_pairs import mean_products


class Geometry(NamedTuple):
    """Lengths of, and angles between, the weight vectors, teachers first. Leading axes are free.

    A vector of length 0 is at right angles to all vectors, itself included.
    """

    norms: Floats
    cosines: Floats
    sines: Floats

    @classmethod
    def of_overlaps(cls, overlaps: Floats) -> "Geometry":
        """From [[T, Rᵀ], [R, Q]], which resolves angles down to about 1e-8."""
        norms = np.sqrt(np.diagonal(overlaps, axis1=-2, axis2=-1))
        cosines = np.clip(correlation(overlaps), -1, 1)
        cosines[..., np.eye(norms.shape[-1], dtype=bool)] = norms > 0
        return cls(norms, cosines, np.sqrt((1 - cosines) * (1 + cosines)))

    @classmethod
    def of_vectors(cls, vectors: Floats) -> "Geometry":
        """From the vectors themselves, which resolve any angle."""
        norms = np.linalg.norm(vectors, axis=-1)
        units = vectors / np.where(norms > 0, norms, np.inf)[..., None]
        cosines = np.clip(units @ units.swapaxes(-1, -2), -1, 1)
        # Only nearly parallel pairs need the part of one vector that is across the other.
        sines = np.sqrt((1 - cosines) * (1 + cosines))
        *batch, first, second = np.nonzero(sines < 0.1)
        one, other = units[*batch, first], units[*batch, second]
        sizes = np.linalg.norm(one - other, axis=-1), np.linalg.norm(one + other, axis=-1)
        sines[*batch, first, second] = sizes[0] * sizes[1] / 2
        return cls(norms, cosines, sines)


def _mixed_products(g: Activation, h: Activation, a: Floats, b: Floats, cos: Floats) -> Floats:
    """⟨g(x) h(y)⟩ from x in g with the sigmoids of h, and from x² in g with |y| in h."""
    total = np.zeros(())
    if g.linear and h.sigmoids:
        gain = sum(share * (b / np.hypot(w, b) if w else 1.0) for w, share in h.sigmoids)
        total = total + g.linear * np.sqrt(2 / np.pi) * a * cos * gain
    if g.square and h.absolute:
        total = total + g.square * h.absolute * np.sqrt(2 / np.pi) * a * a * b * (1 + cos * cos)
    return total


def _integrated_products(
    g: Activation, h: Activation, a: Floats, b: Floats, cos: Floats, sin: Floats
) -> Floats:
    rows, columns = cos.shape[-2:]
    sizes = a.reshape(-1, rows), b.reshape(-1, columns)
    angles = cos.reshape(-1, rows, columns), sin.reshape(-1, rows, columns)
    return mean_products(g.piecewise, h.piecewise, *sizes, *angles).reshape(cos.shape)


def _products(
    g: Activation, h: Activation, a: Floats, b: Floats, cos: Floats, sin: Floats
) -> Floats:
    """⟨g(x) h(y)⟩ for fields of sizes a and b, less 1 if both activations are sigmoids.

    Leaving out the 1 keeps the digits of a small angle between two sign units.
    """
    if not (g.has_closed_form and h.has_closed_form):
        return _integrated_products(g, h, a, b, cos, sin)
    total = g.linear * h.linear * a * b * cos
    total = total + _mixed_products(g, h, a, b, cos) + _mixed_products(h, g, b, a, cos)
    if g.square and h.square:
        total += g.square * h.square * (a * b) ** 2 * (1 + 2 * cos * cos)
    if g.absolute and h.absolute:
        even = 2 / np.pi * a * b * (sin + cos * np.arctan2(cos, sin))
        total += g.absolute * h.absolute * even
    for u, g_share in g.sigmoids:
        for w, h_share in h.sigmoids:
            x, y = a if u else 1.0, b if w else 1.0  # a sign unit ignores its norm
            across = np.sqrt((u * w) ** 2 + (u * y) ** 2 + (w * x) ** 2 + (x * y * sin) ** 2)
            total -= g_share * h_share * 2 / np.pi * np.arctan2(across, x * y * cos)
    return total


def require_errors(errors: Floats) -> None:
    """Raise if an error could not be computed."""
    if np.isnan(errors).any():
        raise RuleError(
            "The error cannot be computed, because the activation overflows for weights this "
            "large. Write it so that it stays finite, as with np.logaddexp(0, x), or lower Q."
        )


def erf_products(geometry: Geometry) -> Floats:
    """⟨g(z_a) g(z_b)⟩ for all pairs of erf units."""
    (norms, cosines, sines), erf = geometry, ACTIVATIONS["erf"]
    return 1 + _products(erf, erf, norms[..., :, None], norms[..., None, :], cosines, sines)


def error_of_records(problem: Problem, Q: Floats, R: Floats, T: Floats, v: Floats) -> Floats:
    """The error over any leading axes, in slices that bound the memory. It is NaN where Q is,
    or where a user's activation overflows.
    """
    K, M = R.shape[-2:]
    shape = np.broadcast_shapes(Q.shape[:-2], R.shape[:-2], T.shape[:-2], v.shape[:-1])
    Q, R, T, v = (
        np.broadcast_to(array, (*shape, *own)).reshape(-1, *own)
        for array, own in ((Q, (K, K)), (R, (K, M)), (T, (M, M)), (v, (K,)))
    )
    errors, rows = np.full(len(Q), np.nan), max(1, 2**16 // (K + M) ** 2)
    for first in range(0, len(Q), rows):
        at = first + np.flatnonzero(~np.isnan(Q[first : first + rows, 0, 0]))
        overlaps = np.empty((len(at), M + K, M + K))
        overlaps[:, :M, :M], overlaps[:, M:, M:] = T[at], Q[at]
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
    teacher, student = problem.teacher, problem.student
    sides = [
        (teacher.g, slice(0, teacher.units), teacher.readout),
        (student.g, slice(teacher.units, None), -output_weights),
    ]
    norms, cosines, sines = geometry
    mean_square = np.zeros(norms.shape[:-1])
    for first, second, count in ((0, 0, 1), (0, 1, 2), (1, 1, 1)):
        (g, rows, left), (h, columns, right) = sides[first], sides[second]
        a, b = norms[..., rows, None], norms[..., None, columns]
        products = _products(g, h, a, b, cosines[..., rows, columns], sines[..., rows, columns])
        mean_square += count * np.einsum("...i,...ij,...j->...", left, products, right)
    left_out = sum(weights.sum(axis=-1) for g, _, weights in sides if g.sigmoids)
    return problem.error_scale * np.maximum(mean_square + left_out**2, 0)

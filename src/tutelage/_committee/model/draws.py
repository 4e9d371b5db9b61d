"""Weights with given overlaps, as coordinates in each eigenspace.

A *factor* has the shape (eigenspace, vector, column). In each eigenspace it is lower triangular,
and has no more columns in use than the eigenspace has dimensions.
"""

from collections.abc import Callable

import numpy as np

from tutelage._committee.model.inputs import Blocks
from tutelage._core.description import InputErrors
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.covariance import coefficients, correlation, square_root, triangular_factor

_ROUNDING = 1e-10  # of a correlation


def exact_factor(gram: Floats, dimensions: Integers, columns: int) -> Floats | None:
    """The factor with these Gram matrices, if each has the dimensions that it needs."""
    rows = gram.shape[1]
    factor = np.zeros((len(gram), rows, columns))
    if not rows:
        return factor
    if dimensions.min() >= rows:
        factor[:, :, :rows] = triangular_factor(gram)
        return factor
    values, vectors = (own[..., ::-1] for own in np.linalg.eigh(correlation(gram)))
    is_needed = values > _ROUNDING
    if (is_needed.sum(axis=1) > dimensions).any():
        return None
    roots = vectors * np.sqrt(values * is_needed)[:, None]
    factor[:, :, :rows] = (roots * np.sqrt(gram.diagonal(0, 1, 2))[:, :, None])[:, :, :columns]
    return triangular(factor)


def triangular(factor: Floats) -> Floats:
    """The same vectors in another basis."""
    return np.linalg.qr(factor.mT, "r").mT if factor.shape[2] > 1 else factor


def gaussian_rows(
    generator: np.random.Generator, before: int, count: int, dimensions: Integers, columns: int
) -> Floats:
    """Unit Gaussian vectors, in the basis that they and the rows before them span (Bartlett)."""
    is_used = np.arange(columns) < dimensions[:, None, None]
    rows = generator.standard_normal((len(dimensions), count, columns))
    rows *= np.tri(count, columns, before - 1) * is_used
    blocks, own = np.nonzero(dimensions[:, None] > before + np.arange(count))
    rows[blocks, own, before + own] = np.sqrt(
        generator.chisquare(dimensions[blocks] - before - own)
    )
    return rows


def _unit_rows(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300)


def extended(
    factor: Floats,
    gram: Floats,
    blocks: Blocks,
    dimensions: Integers,
    axes: int,
    generator: np.random.Generator,
) -> Floats:
    """A factor with further rows, for eigenspaces too small to have the Gram matrices themselves.

    The new rows' parts outside the earlier ones are Gaussian. They are then corrected, so that the
    fields' covariance and the products with the axes are exact.
    """
    B, before, columns = factor.shape
    cross, own = gram[:, before:, :before], gram[:, before:, before:]
    U = coefficients(cross, gram[:, :before, :before]) if before else cross
    noise = gaussian_rows(generator, before, own.shape[1], dimensions, columns)
    noise = square_root(own - U @ cross.mT) @ noise / np.sqrt(dimensions)[:, None, None]
    # The axes are orthonormal, and all else is measured by its field.
    metric = blocks.eigenvalues if before >= axes else np.ones(B)
    weights, wanted = np.repeat(metric, columns), np.tensordot(metric, gram[:, before:], 1)
    earlier, mean, noise = (
        x.swapaxes(0, 1).reshape(-1, B * columns) for x in (factor, U @ factor, noise)
    )
    probes = np.vstack([earlier[:axes], earlier[axes:] * weights])
    products = np.hstack([cross[:, :, :axes].sum(axis=0), wanted[:, axes:before]])
    if before:
        mean = mean + (products - mean @ probes.T) @ np.linalg.pinv(earlier @ probes.T) @ earlier
        normals = _unit_rows(np.vstack([probes, mean * weights]))
        # A mean along an axis asks for two corrections, one in each metric.
        spanning = _unit_rows(np.vstack([earlier, mean, earlier[:axes] * weights]))
        noise = (
            noise - noise @ normals.T @ np.linalg.pinv(spanning @ normals.T, _ROUNDING) @ spanning
        )
    lacking = square_root(wanted[:, before:] - mean * weights @ mean.T)
    rows = (
        mean
        + lacking @ np.linalg.pinv(square_root(noise * weights @ noise.T), _ROUNDING**0.5) @ noise
    )
    misfit = np.abs(rows * weights @ rows.T - wanted[:, before:]).max()
    if not misfit <= _ROUNDING**0.5 * wanted[:, before:].max():
        text = f"= {dimensions.sum()} has too few dimensions for weights with the start's overlaps"
        raise InputErrors(
            [("size", f"{text}; raise it, or use a RandomStart with a smaller teacher")]
        )
    return np.concatenate([factor, rows.reshape(-1, B, columns).swapaxes(0, 1)], axis=1)


def factor_of(
    gram: Floats,
    groups: list[int],
    blocks: Blocks,
    dimensions: Integers,
    columns: int,
) -> Callable[[np.random.Generator], Floats]:
    """The function that draws a factor. `groups` are the numbers of axes, teachers and students.

    As many of the groups as possible have their Gram matrices exactly.
    """
    ends = np.cumsum([0, *groups]).tolist()
    exact = ((end, exact_factor(gram[:, :end, :end], dimensions, columns)) for end in ends[::-1])
    done, first = next((end, factor) for end, factor in exact if factor is not None)

    def draw(generator: np.random.Generator) -> Floats:
        factor = first
        for end in sorted({end for end in ends if end > done}):
            factor = extended(factor, gram[:, :end, :end], blocks, dimensions, groups[0], generator)
        return factor

    return draw

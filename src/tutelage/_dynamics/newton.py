"""Zeros of a region's velocity and the eigenvalues there, for many points at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tutelage._dynamics.flow import Region
from tutelage._numerics.arrays import Floats, Integers

Field = Callable[[Floats, Integers], Floats]
_MOST_ITERATIONS = 50
_LONGEST_STEP = 0.9  # in the basis's units, so a positive quantity can fall tenfold
_IDENTITY = 1e-5  # An equation this much flatter than the steepest one holds everywhere.
_LEAST_DAMPING, _DAMPING = 1e-13, 1e-4  # The second is a factor on the squared misfit.
_SLOW = 0.8  # the ratio of successive steps at which a close point has stopped improving
_BLOCKED = 1e-4  # the share of a step that the region's border must let through
_CLEAR = 3.0  # how many times its own doubt a part of an eigenvalue must be, to differ from 0
_ROUNDING, _REAL = 1e-13, 1e-4  # relative sizes of a real and of an imaginary part that are 0
# At a kink an eigenvalue grows by √2 as the step is halved, to within the first share. It must
# also have the second share of the largest eigenvalue.
_KINK_MATCH, _KINK_SIZE = 0.05, 0.1


class Precision(NamedTuple):
    """The sizes, in a basis's units, that a velocity's accuracy allows.

    Attributes:
        increment, eigenvalue_increment: Difference steps for Newton's method and for eigenvalues.
        close: The step and misfit below which a search has found a zero.
        converged, accepted: The correction at which to stop, and the most that may remain.
        patience: The iterations after which a search must improve steadily.
    """

    increment: float
    eigenvalue_increment: float
    close: float
    converged: float
    accepted: float
    patience: int


def precision(is_exact: bool) -> Precision:
    """That of exact averages, or of sampled ones, which are smooth only on a coarser scale."""
    if is_exact:
        return Precision(1e-7, 1e-5, close=1e-7, converged=1e-11, accepted=1e-8, patience=20)
    return Precision(1e-3, 3e-3, close=1e-5, converged=1e-6, accepted=1e-4, patience=12)


def differences(
    field: Field, points: Floats, cells: Integers, bases: Floats, values: Floats, step: float
) -> Floats:
    """Forward differences along each move of the bases, as columns."""
    count, size, moves = bases.shape
    moved = (points[:, None] + step * bases.swapaxes(1, 2)).reshape(count * moves, size)
    changes = field(moved, cells.repeat(moves)).reshape(count, moves, size) - values[:, None]
    return changes.swapaxes(1, 2) / step


def _duals(bases: Floats) -> Floats:
    """The matrices that express a change of a point in its basis's moves."""
    scales = np.abs(bases).max(axis=2, keepdims=True) + 1e-300
    return np.linalg.pinv(bases / scales) / scales.swapaxes(1, 2)


def gauge_coordinates(region: Region, points: Floats, bases: Floats) -> Floats:
    """The region's gauge directions in terms of each basis, as orthonormal columns."""
    if not (gauge := region.gauge_directions(points)).size:
        return np.empty((len(points), bases.shape[2], 0))
    return np.linalg.qr(_duals(bases) @ gauge).Q


def row_weights(jacobian: Floats, bases: Floats) -> Floats:
    """Factors that give all equations one size, apart from those that hold everywhere."""
    scales = np.abs(bases).max(axis=2) + 1e-300
    sizes = np.abs(jacobian).max(axis=2, initial=0) / scales
    sizes = np.maximum(sizes, _IDENTITY * sizes.max(axis=1, keepdims=True)) * scales
    return 1 / np.where(sizes > 1e-290, sizes, np.inf)


def zeros(region: Region, guesses: Floats, cells: Integers, is_exact: bool) -> Floats:
    """The zero that Newton's method reaches from each guess, or NaN."""
    if not guesses.shape[1]:
        return guesses
    increment, _, close, converged, _, patience = precision(is_exact)
    found, rows = np.full(guesses.shape, np.nan), np.flatnonzero(~np.isnan(guesses).any(axis=1))
    points, earlier = guesses[rows], np.full(len(rows), np.inf)
    for iteration in range(_MOST_ITERATIONS):
        if not len(rows):
            break
        bases, values = region.basis(points), region.residual(points, cells[rows])
        jacobian = differences(region.residual, points, cells[rows], bases, values, increment)
        is_lost, is_flat = ~np.isfinite(jacobian).all(axis=(1, 2)), ~jacobian.any(axis=(1, 2))
        is_lost |= is_flat & values.any(axis=1)
        jacobian[is_lost], values[is_lost] = 0, 0
        weights = row_weights(jacobian, bases)
        jacobian, values = jacobian * weights[:, :, None], values * weights
        # Slight damping picks the nearest of a continuum of zeros.
        misfit = np.abs(values).max(axis=1)
        damping = _LEAST_DAMPING + _DAMPING * np.minimum(misfit, 1) ** 2
        normal = jacobian.mT @ jacobian
        normal += damping[:, None, None] * np.eye(bases.shape[2])
        if (gauge := gauge_coordinates(region, points, bases)).size:
            normal += gauge @ gauge.swapaxes(1, 2)
        gradient = np.einsum("rij,ri->rj", jacobian, values)
        steps = -np.linalg.solve(normal, gradient[..., None])[..., 0]
        lengths = np.abs(steps).max(axis=1)
        steps /= np.maximum(lengths / _LONGEST_STEP, 1)[:, None]
        moved = region.nearest(points + np.einsum("rij,rj->ri", bases, steps))
        is_lost |= np.isnan(moved).any(axis=1)
        size = np.maximum(lengths, misfit)
        is_close = (size < close) & ~is_lost
        found[rows[is_close]] = moved[is_close]
        is_done = is_close & ((size < 10 * converged) | (size > _SLOW * earlier))
        # A point that the border holds in place, or that has the least misfit nearby, is no zero.
        shifts = np.abs(moved - points) / (np.abs(bases).max(axis=2) + 1e-300)
        is_lost |= (iteration > patience) & (size > earlier)  # It wanders.
        goes_on = ~(is_lost | is_done | (shifts.max(axis=1) < _BLOCKED * size))
        rows, points, earlier = rows[goes_on], moved[goes_on], size[goes_on]
    return found


def eigenvalues(region: Region, points: Floats, cells: Integers, is_exact: bool) -> np.ndarray:
    """Each point's eigenvalues within the whole region, by falling real part.

    They come from one-sided differences with two steps. A real part is 0 where those do not show
    its sign, and infinite where it keeps growing, as at a kink.
    """
    region = region.whole
    bases = region.basis(points)
    if not bases.shape[2]:
        return np.empty((len(points), 0), complex)
    values, step = region.velocity(points, cells), precision(is_exact).eigenvalue_increment
    jacobian = [
        differences(region.velocity, points, cells, bases, values, n * step) for n in (1, 2, 4)
    ]
    jacobians = _duals(bases) @ np.array(
        [2 * jacobian[0] - jacobian[1], 2 * jacobian[1] - jacobian[2]]
    )
    if (gauge := gauge_coordinates(region, points, bases)).size:
        others = np.linalg.qr(gauge, "complete").Q[:, :, gauge.shape[2] :]
        jacobians = others.swapaxes(1, 2) @ jacobians @ others
    is_known = np.isfinite(jacobians).all(axis=(0, 2, 3))
    spectra = np.linalg.eigvals(np.where(is_known[:, None, None], jacobians, 0))
    fine, coarse = np.sort(spectra.astype(complex))[..., ::-1]
    largest, sizes = np.abs(fine).max(axis=1, keepdims=True), np.abs(fine.real)
    has_sign = sizes > _CLEAR * np.abs(fine.real - coarse.real) + _ROUNDING * largest
    is_kink = np.abs(fine.real - 2**0.5 * coarse.real) < _KINK_MATCH * sizes
    is_kink &= sizes > _KINK_SIZE * largest
    doubt = np.abs(np.abs(fine.imag) - np.abs(coarse.imag))
    fine.imag[np.abs(fine.imag) < _CLEAR * doubt + _REAL * sizes] = 0
    fine.real = np.where(is_kink, np.copysign(np.inf, fine.real), np.where(has_sign, fine.real, 0))
    fine[~is_known] = np.nan
    return np.sort(fine)[:, ::-1]

"""Factors of covariance matrices that may be singular or badly scaled."""

import numpy as np

from tutelage._numerics.arrays import Floats, Integers

# An eigenvalue of a correlation matrix below this is rounding, whose square root would be 1e-8.
_NEGLIGIBLE_EIGENVALUE = 4e-16
_DEPENDENT = 1e-13  # the same for an inverse, which would magnify the rounding of one near that


def _norms(covariance: Floats) -> Floats:
    return np.sqrt(np.maximum(np.diagonal(covariance, axis1=-2, axis2=-1), 0))


def correlation(covariance: Floats) -> Floats:
    """Correlations over the last two axes. A variable that is always 0 has none."""
    norms = _norms(covariance)
    norms = np.where(norms > 0, norms, np.inf)
    return covariance / norms[..., :, None] / norms[..., None, :]


def square_root(covariance: Floats) -> Floats:
    """A factor A with A Aᵀ = C that favours no variable: permuting C permutes A.

    If rounding has left C with negative eigenvalues, they are dropped and its diagonal is kept.
    """
    if covariance.shape[-1] == 1:
        return np.sqrt(np.maximum(covariance, 0))
    values, vectors = np.linalg.eigh(correlation(covariance).clip(-1, 1))
    values[values < _NEGLIGIBLE_EIGENVALUE * values.shape[-1]] = 0
    root = (vectors * np.sqrt(values)[..., None, :]) @ vectors.swapaxes(-1, -2)
    lengths = np.sqrt((root * root).sum(axis=-1)) + 1e-300
    return (_norms(covariance) / lengths)[..., None] * root


def first_twins(covariance: Floats) -> Integers:
    """For each variable, the first one that is identical to it."""
    variances = np.diagonal(covariance, axis1=-2, axis2=-1)
    is_same = (covariance == variances[..., None, :]) & (covariance == variances[..., None])
    return np.argmax(is_same, axis=-1)


def triangular_factor(covariance: Floats) -> Floats:
    """A lower triangular A with A Aᵀ = C. Identical variables get identical rows."""
    factor = np.linalg.qr(square_root(covariance).mT).R.mT
    return np.take_along_axis(factor, first_twins(covariance)[..., None], -2)


def coefficients(cross: Floats, covariance: Floats) -> Floats:
    """`cross` times a pseudo-inverse of the covariance, which may be indefinite too."""
    sizes = np.sqrt(np.abs(np.diagonal(covariance, axis1=-2, axis2=-1)))[..., None, :]
    sizes = np.where(sizes > 0, sizes, np.inf)
    scaled = covariance / sizes / sizes.mT
    return cross / sizes @ np.linalg.pinv(scaled, _DEPENDENT, hermitian=True) / sizes

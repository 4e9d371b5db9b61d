"""⟨g(x) h(y)⟩ for two activations, from the sizes a and b of their fields and the angle between."""

import math
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from tutelage._committee.averages.polynomials import polynomial_products, power_table
from tutelage._committee.model.activations import Activation, Form
from tutelage._numerics.arrays import Floats
from tutelage._numerics.bivariate import disagreement
from tutelage._numerics.gaussian_pairs import mean_products
from tutelage._numerics.jit import compiled, inline, kernel
from tutelage._numerics.special import MEAN_SIZE, angle


class Geometry(NamedTuple):
    """Lengths of, and angles between, the weight vectors of a stack of states, teachers first.

    A vector of length 0 is at right angles to all vectors, itself included.
    """

    norms: Floats
    cosines: Floats
    sines: Floats

    @classmethod
    def of_overlaps(cls, overlaps: Floats) -> Geometry:
        """From [[T, Rᵀ], [R, Q]], which resolves angles down to about 1e-8."""
        geometry = cls(np.empty(overlaps.shape[:2]), *np.empty((2, *overlaps.shape)))
        _measure(np.ascontiguousarray(overlaps), *geometry)
        return geometry

    @classmethod
    def of_vectors(cls, vectors: Floats) -> Geometry:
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


def products(g: Activation, h: Activation, M: int, geometry: Geometry) -> Floats:
    """The averages for all pairs, where the first M units have g. They lack 1 for two sigmoids.

    Leaving out the 1 keeps the digits of a small angle between two sign units.
    """
    norms, cosines, sines = geometry
    if g.polynomial and h.polynomial and not (g.has_closed_form and h.has_closed_form):
        return shifted_products(g, h, M, geometry, 0 * norms)
    _closed_forms(g.form, h.form, M, norms, cosines, sines, out := np.empty(cosines.shape))
    sides = (g, slice(M)), (h, slice(M, None))
    for (one, rows), (other, columns) in combinations_with_replacement(sides, 2):
        if not (one.has_closed_form and other.has_closed_form):
            sizes = (norms[:, rows], norms[:, columns])
            angles = (cosines[:, rows, columns], sines[:, rows, columns])
            block = mean_products(one.piecewise, other.piecewise, *sizes, *angles)
            out[:, rows, columns], out[:, columns, rows] = block, block.mT
    return out


def shifted_products(
    g: Activation, h: Activation, M: int, geometry: Geometry, means: Floats
) -> Floats:
    """The same for fields with means, which have the shape of the norms."""
    norms, cosines, sines = geometry
    if g.polynomial and h.polynomial:
        overlaps = norms[:, :, None] * cosines * norms[:, None]
        return polynomial_products(overlaps, means, M, power_table(g, h))
    out, sides = np.empty(cosines.shape), ((g, slice(M)), (h, slice(M, None)))
    for (one, rows), (other, columns) in combinations_with_replacement(sides, 2):
        sizes, shifts = ((x[:, rows].copy(), x[:, columns].copy()) for x in (norms, means))
        angles = cosines[:, rows, columns].copy(), sines[:, rows, columns].copy()
        if len(one.sigmoids) == len(other.sigmoids) == 1:
            block = _sigmoid_pairs(
                (one.sigmoids[0][0], other.sigmoids[0][0]), sizes, shifts, *angles
            )
        else:
            block = mean_products(one.piecewise, other.piecewise, *sizes, *angles, *shifts)
            block -= bool(one.sigmoids and other.sigmoids)
        out[:, rows, columns], out[:, columns, rows] = block, block.mT
    return out


@compiled
def _sigmoid_pairs(widths: Any, sizes: Any, shifts: Any, cosines: Floats, sines: Floats) -> Floats:
    """An error function is the mean sign of its field with noise, whose size is the width."""
    out = np.empty(cosines.shape)
    for state, i, j in np.ndindex(out.shape):
        a, b = sizes[0][state, i], sizes[1][state, j]
        first, second = math.hypot(widths[0], a) + 1e-100, math.hypot(widths[1], b) + 1e-100
        u, w = widths[0] / first if a else 1.0, widths[1] / second if b else 1.0
        a, b = a / first, b / second
        across = math.sqrt(
            (u * w) ** 2 + (u * b) ** 2 + (w * a) ** 2 + (a * b * sines[state, i, j]) ** 2
        )
        h, k = shifts[0][state, i] / first, shifts[1][state, j] / second
        out[state, i, j] = -2 * disagreement(h, k, a * b * cosines[state, i, j], across)
    return out


@kernel
def _measure(overlaps: Floats, norms: Floats, cosines: Floats, sines: Floats) -> None:
    for state in range(len(norms)):
        C, norm = overlaps[state], norms[state]
        for a in range(len(C)):
            norm[a] = math.sqrt(C[a, a])
            for b in range(a + 1):
                cos = C[a, b] / (norm[a] * norm[b]) if norm[a] * norm[b] else 0.0
                cos = 1.0 if a == b and norm[a] else min(max(cos, -1.0), 1.0)
                cosines[state, a, b] = cosines[state, b, a] = cos
                sines[state, a, b] = sines[state, b, a] = math.sqrt((1 - cos) * (1 + cos))


@inline
def _unlike_parts(g: Form, h: Form, a: float, b: float, cos: float) -> float:
    """x in g with the sigmoids of h, and x² in g with |y| in h. Odd with even parts give 0."""
    gain = 0.0
    for n in range(len(h.widths) if g.linear else 0):
        gain += h.shares[n] * (b / math.hypot(h.widths[n], b) if h.widths[n] else 1.0)
    return MEAN_SIZE * a * (g.linear * cos * gain + g.square * h.absolute * a * b * (1 + cos**2))


@inline
def _like_parts(g: Form, h: Form, a: float, b: float, cos: float, sin: float) -> float:
    total = g.linear * h.linear * a * b * cos
    if g.square and h.square:
        total += g.square * h.square * (a * b) ** 2 * (1 + 2 * cos**2)
    if g.absolute and h.absolute:
        total += g.absolute * h.absolute * 2 / math.pi * a * b * (sin + cos * math.atan2(cos, sin))
    for m in range(len(g.widths)):
        for n in range(len(h.widths)):
            u, w = g.widths[m], h.widths[n]
            x, y = a if u else 1.0, b if w else 1.0  # A sign unit ignores its norm.
            across = math.sqrt((u * w) ** 2 + (u * y) ** 2 + (w * x) ** 2 + (x * y * sin) ** 2)
            total -= g.shares[m] * h.shares[n] * 2 / math.pi * angle(across, x * y * cos)
    return total


@kernel
def _closed_forms(
    first: Form, second: Form, M: int, norms: Floats, cosines: Floats, sines: Floats, out: Floats
) -> None:
    for state in range(len(out)):
        for i in range(norms.shape[1]):
            for j in range(i + 1):
                g, h = first if i < M else second, first if j < M else second
                a, b, cos = norms[state, i], norms[state, j], cosines[state, i, j]
                unlike = _unlike_parts(g, h, a, b, cos) + _unlike_parts(h, g, b, a, cos)
                like = _like_parts(g, h, a, b, cos, sines[state, i, j])
                out[state, i, j] = out[state, j, i] = like + unlike

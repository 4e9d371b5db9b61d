"""⟨g(x) h(y)⟩ for any two functions of correlated Gaussian fields, to about 1e-10 of their sizes.

With the coefficients c_n of g and d_n of h in Hermite polynomials, it is Σ c_n d_n cosⁿ θ (Mehler).
Parseval's identity bounds what the series leaves out. That is too much only for nearly parallel
fields and a function with a kink or a steep rise, and such pairs get a double quadrature instead.
"""

import math

import numpy as np

from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import compiled, inline, routine
from tutelage._numerics.piecewise import Piecewise, tabulate

_TERMS = 80
_TOLERANCE = 1e-10
_REACHES = (10.0, 36.0)  # in standard deviations. The second is for exponential growth.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_FINE_STEP, _COARSE_STEP = 1.25, 2.5  # The higher Hermite polynomials need the fine one.


def mean_products(
    g: Piecewise, h: Piecewise, a: Floats, b: Floats, cos: Floats, sin: Floats, *means: Floats
) -> Floats:
    """The averages over (state, i, j), for fields of sizes a[state, i] and b[state, j].

    Any `means` have the shapes of a and b. The averages are NaN where a function is not finite, or
    grows so fast that the far tails would matter.
    """
    crossings = len(g.knots) * len(h.landmarks) + len(h.knots) * len(g.landmarks)
    out, states = np.full(cos.shape, np.nan), np.arange(len(cos))
    a, b = (np.stack(pair, -1) for pair in zip((a, b), means or (0 * a, 0 * b), strict=True))
    for far in _REACHES:
        cuts = int(2 * far / _FINE_STEP) + 2 + max(len(g.knots) + len(h.knots), crossings)
        room, own = np.empty((9, cuts * len(_NODES))), np.empty((len(states), *cos.shape[1:]))
        p, q, cosines, sines = (np.ascontiguousarray(x[states]) for x in (a, b, cos, sin))
        _mean_products(g, h, p, q, cosines, sines, far, room, own)
        out[states], states = own, states[np.isnan(own).any(axis=(1, 2))]
        if not len(states):
            break
    return out


@inline
def _add_cuts(
    cuts: Floats, count: int, places: Floats, scale: float, shift: float, far: float
) -> int:
    """Insert scale · place + shift among the first `count` cuts, which stay sorted."""
    for place in places:
        cut, at = scale * place + shift, count
        if abs(cut) < far:
            while at and cuts[at - 1] > cut:
                cuts[at], at = cuts[at - 1], at - 1
            cuts[at], count = cut, count + 1
    return count


@routine
def _place_nodes(
    cuts: Floats, count: int, step: float, far: float, z: Floats, weights: Floats
) -> int:
    """A Gauss rule for a unit Gaussian z on each piece between cuts. Returns the nodes' number."""
    cuts[count], left, nodes = far, -far, 0
    for right in cuts[: count + 1]:
        parts = math.ceil((right - left) / step)
        for part in range(parts):
            half = (right - left) / (2 * parts)
            for i in range(len(_NODES)):
                z[nodes] = left + half * (2 * part + 1 + _NODES[i])
                density = math.exp(-(z[nodes] ** 2) / 2) / math.sqrt(2 * math.pi)
                weights[nodes], nodes = half * _WEIGHTS[i] * density, nodes + 1
        left = right
    return nodes


@routine
def _expand(g: Piecewise, field: Floats, far: float, room: Floats, series: Floats) -> None:
    """The Hermite coefficients of z → g(size z + mean), ⟨g²⟩, and their squares' shortfall."""
    size, mean = field[0], field[1]
    cuts, z, weights, x, values, older = room[0], room[1], room[2], room[3], room[4], room[5]
    nodes = _place_nodes(
        cuts, _add_cuts(cuts, 0, g.knots, 1 / size, -mean / size, far), _FINE_STEP, far, z, weights
    )
    for i in range(nodes):
        x[i] = size * z[i] + mean
    tabulate(g.address, x, values, older, nodes)
    square = outermost = 0.0
    for i in range(nodes):
        square += weights[i] * values[i] ** 2
        outermost += weights[i] * values[i] ** 2 * (abs(z[i]) > far - 0.5)
        values[i], older[i] = weights[i] * values[i], 0.0
    series[_TERMS] = rest = square if outermost <= _TOLERANCE * square < np.inf else np.nan
    for n in range(_TERMS):
        total, rise, fall = 0.0, 1 / math.sqrt(n + 1), math.sqrt(n / (n + 1))
        for i in range(nodes):
            total += values[i]
            values[i], older[i] = rise * z[i] * values[i] - fall * older[i], values[i]
        series[n], rest = total, rest - total**2
    series[_TERMS + 1] = abs(rest)


@routine
def _integrate(
    g: Piecewise,
    h: Piecewise,
    one: Floats,
    other: Floats,
    cos: float,
    sin: float,
    far: float,
    room: Floats,
) -> float:
    """With x = a (c u + s w + p) and y = b (c u − s w + q) for half the angle, over u, then w."""
    cuts, u, weights, w, outer_weights = room[0], room[1], room[2], room[3], room[4]
    x, left, right, slopes = room[5], room[6], room[7], room[8]
    a, b = one[0], math.copysign(other[0], cos)  # so that the angle is acute
    p, q = one[1] / a, other[1] / b
    c = math.sqrt((1 + abs(cos)) / 2)
    s, count, lines = sin / (2 * c), 0, 1
    w[0], outer_weights[0] = 0.0, 1.0
    if s > 0:  # The inner integral bends where a feature of g passes one of h.
        for landmark in h.landmarks:
            shift = (q - p - landmark / b) / (2 * s)
            count = _add_cuts(cuts, count, g.knots, 1 / (2 * s * a), shift, far)
        for landmark in g.landmarks:
            shift = (q - p + landmark / a) / (2 * s)
            count = _add_cuts(cuts, count, h.knots, -1 / (2 * s * b), shift, far)
        lines = _place_nodes(cuts, count, _COARSE_STEP, far, w, outer_weights)
    total = 0.0
    for line in range(lines):
        count = _add_cuts(cuts, 0, g.knots, 1 / (a * c), -(s * w[line] + p) / c, far)
        count = _add_cuts(cuts, count, h.knots, 1 / (b * c), (s * w[line] - q) / c, far)
        nodes = _place_nodes(cuts, count, _COARSE_STEP, far, u, weights)
        for i in range(nodes):
            x[i] = a * (c * u[i] + s * w[line] + p)
        tabulate(g.address, x, left, slopes, nodes)
        for i in range(nodes):
            x[i] = b * (c * u[i] - s * w[line] + q)
        tabulate(h.address, x, right, slopes, nodes)
        for i in range(nodes):
            total += outer_weights[line] * weights[i] * left[i] * right[i]
    return total


@compiled
def _mean_products(
    g: Piecewise,
    h: Piecewise,
    a: Floats,
    b: Floats,
    cos: Floats,
    sin: Floats,
    far: float,
    room: Floats,
    out: Floats,
) -> None:
    c, d = np.empty((a.shape[1], _TERMS + 2)), np.empty((b.shape[1], _TERMS + 2))
    for state in range(len(out)):
        # A teacher's units, and any on the sphere, keep their sizes from state to state.
        for f, fields, series in ((g, a, c), (h, b, d)):
            for i in range(len(series)):
                now, before = fields[state, i], fields[state - 1, i]
                if state == 0 or now[0] != before[0] or now[1] != before[1]:
                    _expand(f, now, far, room, series[i])
        for i in range(len(c)):
            for j in range(len(d)):
                rho, total = cos[state, i, j], 0.0
                for n in range(_TERMS - 1, -1, -1):
                    total = total * rho + c[i, n] * d[j, n]
                size = math.sqrt(c[i, _TERMS] * d[j, _TERMS])
                left_out = abs(rho) ** _TERMS * math.sqrt(c[i, _TERMS + 1] * d[j, _TERMS + 1])
                if left_out > _TOLERANCE * size:
                    total = _integrate(
                        g, h, a[state, i], b[state, j], rho, sin[state, i, j], far, room
                    )
                out[state, i, j] = np.nan if math.isnan(size) else total

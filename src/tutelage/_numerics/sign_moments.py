"""The means v_B = ⟨Π_{i∈B} sign z_i⟩ for correlated Gaussians, for all subsets B at once.

The path C(τ) = (1 − τ) C + (hi·τ − lo) I leads from the covariance C at τ = lo/hi to independence
at τ = 1. Plackett's identity, applied to its own integrand again and again, makes v_B an iterated
integral along it. With the order of integration reversed, v_B is where u_B ends, in

    du_B = −(2/π) Σ_{i<j∈B} u_{B−ij} d arcsin ρ_{ij|B−ij}

Here u starts from 0, except that it is 1 for the empty set, and ρ_{ij|R} is the correlation given
z_R. With lo and hi around the spectrum of C, everything is smooth in ln τ, so one Gauss–Legendre
grid serves all subsets, small ones first.

erf(z/√2) is the mean of sign(z + noise). So with `repeats`, B is a multiset, each of whose members
has noise of its own, and v_B is a mean of a product of error functions.
"""

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import compiled

_RIDGE = 1e-14  # the least eigenvalue that the conditional covariances survive


class Plan(NamedTuple):
    """The order of work for all sets up to a degree.

    Attributes:
        codes: The even sets in increasing order, as Σ base^i over their members.
        visits: For each set that is conditioned on: its size, its newest member, a bit mask of the
            variables that it uses up, and its place in `codes` or −1.
        targets: For each even visit and each pair (i, j) in turn: the place of the set with i and j
            added, and in how many ways that set holds the pair.
    """

    base: int
    codes: Integers
    visits: Integers
    targets: Integers

    def places(self, members: Integers) -> Integers:
        """Where the sets listed along the last axis are, in `codes` and among the moments."""
        return np.searchsorted(self.codes, (self.base**members).sum(axis=-1))


@cache
def plan(count: int, degree: int, repeats: bool = False) -> Plan:
    """The plan for sets of up to `degree` members, an even number, out of `count` variables."""
    choose = itertools.combinations_with_replacement if repeats else itertools.combinations
    base = degree + 1 if repeats else 2
    powers = base ** np.arange(count)
    sets = (choose(powers.tolist(), size) for size in range(degree + 1))
    # In this order a set follows all its subsets, and is the last visit one smaller plus a member.
    codes = np.sort([sum(members) for members in itertools.chain(*sets)])
    counts = codes[:, None] // powers % base
    sizes = counts.sum(axis=1)
    is_even, is_visited = sizes % 2 == 0, sizes <= degree - 2
    places = np.where(is_even, np.cumsum(is_even) - 1, -1)
    used = 0 * codes if repeats else codes
    visits = np.column_stack([sizes, np.argmax(counts > 0, axis=1), used, places])[is_visited]

    i, j = np.triu_indices(count, 0 if repeats else 1)
    known = counts[is_even & is_visited].astype(np.int8)
    visit, pair = np.nonzero(np.logical_or(repeats, known[:, i] + known[:, j] == 0))
    i, j = i[pair], j[pair]
    grown = codes[is_even & is_visited][visit] + powers[i] + powers[j]
    of_i, of_j = known[visit, i] + 1, known[visit, j] + 1
    ways = np.where(i == j, of_i * (of_i + 1) // 2, of_i * of_j)
    targets = np.column_stack([np.searchsorted(codes[is_even], grown), ways])
    return Plan(base, codes[is_even], visits, targets)


@cache
def _grid(count: int) -> tuple[Floats, Floats, Floats]:
    """Nodes and weights on [−1, 1], and the matrix that integrates from −1 up to each node."""
    nodes, weights = legendre.leggauss(count)
    integrals = legendre.legval(nodes, legendre.legint(np.eye(count), lbnd=-1)).T
    return nodes, weights, integrals @ np.linalg.inv(legendre.legvander(nodes, count - 1))


def sign_moments(covariance: Floats, work: Plan, noise: Floats | None = None) -> Floats:
    """v_B for each set in `work.codes`. The variances, with the `noise` variances, must be 1."""
    if noise is None:
        spectrum = np.linalg.eigvalsh(covariance)
        lowest, highest, noise = spectrum[0], spectrum[-1], np.zeros(len(covariance))
    else:
        lowest, highest = noise.min(), work.base - 1.0
    lo, hi = max(lowest, _RIDGE), 1.5 * highest
    nodes, weights, running = _grid(4 * math.ceil((12 + 3 * math.log(hi / lo)) / 4))
    return _integrate(covariance, noise + (lo - lowest), lo, hi, nodes, weights, running, *work)


@compiled
def _integrate(
    covariance: Floats,
    noise: Floats,
    lo: float,
    hi: float,
    nodes: Floats,
    weights: Floats,
    running: Floats,
    base: int,
    codes: Integers,
    visits: Integers,
    targets: Integers,
) -> Floats:
    n, m, depth, span = len(covariance), len(nodes), 1, math.log(hi / lo)
    for visit in range(len(visits)):
        depth = max(depth, visits[visit, 0] + 1)
    # S is the covariance given the visited set, and N each member's own variance. dS and dN are
    # their derivatives along the grid. The last axis is the grid, so that loops are vectorised.
    S, dS = np.empty((depth, n, n, m)), np.empty((depth, n, n, m))
    N, dN = np.empty((n, m)), np.empty((n, m))
    for t in range(m):
        tau = math.exp(span * (nodes[t] - 1) / 2)
        for i in range(n):
            N[i, t] = (1 - tau) * noise[i] + (hi * tau - lo)
            dN[i, t] = (hi - noise[i]) * tau * span / 2
            for j in range(n):
                S[0, i, j, t] = (1 - tau) * covariance[i, j]
                dS[0, i, j, t] = -covariance[i, j] * tau * span / 2
    slopes, u = np.zeros((len(codes), m)), np.empty(m)  # every du_B along the grid, and one u_B
    gain, gain_slope = np.empty((n, m)), np.empty((n, m))
    free, cursor = np.empty(n, np.int64), 0
    for visit in range(len(visits)):
        size = visits[visit, 0]
        p = visits[visit, 1]
        used = visits[visit, 2]
        place = visits[visit, 3]
        count = 0
        for i in range(n):
            free[count] = i
            count += 1 - (used >> i & 1)
        old, old_slope, new, new_slope = S[size - 1], dS[size - 1], S[size], dS[size]
        for a in range(count if size else 0):  # Condition on the newest member, p.
            i = free[a]
            cross, cross_slope = old[min(i, p), max(i, p)], old_slope[min(i, p), max(i, p)]
            for t in range(m):
                inverse = 1 / (old[p, p, t] + N[p, t])
                gain[i, t] = cross[t] * inverse
                change = cross_slope[t] - gain[i, t] * (old_slope[p, p, t] + dN[p, t])
                gain_slope[i, t] = change * inverse
            for b in range(a + 1):
                j = free[b]
                for t in range(m):
                    new[j, i, t] = old[j, i, t] - gain[j, t] * cross[t]
                for t in range(m):
                    change = gain_slope[j, t] * cross[t] + gain[j, t] * cross_slope[t]
                    new_slope[j, i, t] = old_slope[j, i, t] - change
        if place < 0:
            continue
        for t in range(m):
            total = 0.0 if size else 1.0
            for node in range(m):
                total += running[t, node] * slopes[place, node]
            u[t] = total
        for a in range(count):
            for b in range(a if base > 2 else a + 1, count):
                i, j, into = free[a], free[b], slopes[targets[cursor, 0]]
                factor = 2 / math.pi * targets[cursor, 1]
                cursor += 1
                for t in range(m):
                    A, B, c = new[i, i, t] + N[i, t], new[j, j, t] + N[j, t], new[i, j, t]
                    dA, dB = new_slope[i, i, t] + dN[i, t], new_slope[j, j, t] + dN[j, t]
                    turning = 2 * A * B * new_slope[i, j, t] - c * (dA * B + dB * A)
                    across = math.sqrt(max(A * B - c * c, 1e-16 * A * B))
                    into[t] -= factor * u[t] * turning / (2 * A * B * across)
    moments = np.zeros(len(codes))
    moments[0] = 1
    for place in range(1, len(codes)):
        for t in range(m):
            moments[place] += weights[t] * slopes[place, t]
    return moments

"""Markov chains in which each state has one likely and one unlikely successor.

Where the unlikely moves are rare, the chain stays for ages on a cycle of the likely map, and a
small residual says nothing about a stationary distribution. The method here never subtracts, so
each entry keeps its relative accuracy. One round solves exactly along the likely map for the
current flux of unlikely moves. It then balances the flux between the map's basins by the
elimination of Grassmann, Taksar and Heyman.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import compiled

Indices = NDArray[np.int32]

# Masses sum to _TOTAL, which doubles the range of ratios that floating point can hold.
_TOTAL, _FLOOR = 1e300, 1e-300
_REPORTED = 1e-280  # the least probability that is promised to be accurate
_TOLERANCE = 1e-13
_MOST_ROUNDS = 3000
_MOST_BALANCED_BASINS = 1200


class Untrusted(Exception):
    """The distribution cannot be computed reliably. The message says why."""


class Basins(NamedTuple):
    """The structure of a map from states to states.

    Attributes:
        order: The states off the cycles, each before its image, and then the cycles in turn.
        starts: Where each cycle starts in `order`, and where the last one ends.
        labels: For each state, the cycle that it leads to.
    """

    order: Indices
    starts: Indices
    labels: Indices


def basins(image: Indices) -> Basins:
    """The cycles of a map, and the states that lead to each."""
    return Basins(*_basins(image))


@compiled
def _basins(image: Indices) -> tuple[Indices, Indices, Indices]:
    size = len(image)
    waiting, order = np.zeros(size, np.int32), np.empty(size, np.int32)
    for u in range(size):
        waiting[image[u]] += 1
    count = 0
    for u in range(size):
        order[count] = u
        count += waiting[u] == 0
    done = 0
    while done < count:  # Peel the trees from their leaves. The cycles remain.
        v = image[order[done]]
        waiting[v] -= 1
        done += 1
        if waiting[v] == 0:
            order[count] = v
            count += 1
    labels, starts, cycles = np.full(size, -1, np.int32), np.empty(size - count + 1, np.int32), 0
    for u in range(size):
        if waiting[u] and labels[u] < 0:
            starts[cycles], v = count, u
            while labels[v] < 0:
                labels[v], order[count] = cycles, v
                count, v = count + 1, image[v]
            cycles += 1
    starts[cycles] = size
    for place in range(done - 1, -1, -1):
        labels[order[place]] = labels[image[order[place]]]
    return order, starts[: cycles + 1], labels


def stationary(likely: Indices, unlikely: Indices, rare: Floats) -> Floats:
    """The stationary distribution, where u moves to `unlikely[u]` with the chance `rare[u]`."""
    if rare.min() < _FLOOR:
        raise Untrusted("some of its moves are rarer than 1e-300")
    structure = basins(likely)
    count = len(structure.starts) - 1
    if count <= _MOST_BALANCED_BASINS:
        return _iterate(likely, unlikely, rare, structure, np.ones(count), balance=True)
    # Without balancing, a slow exchange between basins would look converged. But it would also
    # remember the start.
    too_many = Untrusted(f"it mixes too slowly between its {count} noise-free cycles")
    results = []
    for shares in (np.ones(count), np.random.default_rng(0).random(count) ** 4):
        try:
            results.append(_iterate(likely, unlikely, rare, structure, shares, balance=False))
        except Untrusted:
            raise too_many from None
    if not np.allclose(results[0], results[1], rtol=1e-10, atol=_REPORTED):
        raise too_many
    return results[0]


def _iterate(
    likely: Indices,
    unlikely: Indices,
    rare: Floats,
    structure: Basins,
    shares: Floats,
    balance: bool,
) -> Floats:
    order, starts, labels = structure
    # States are renumbered along `order`, so that most of a round reads memory in sequence.
    place = np.empty_like(order)
    place[order] = np.arange(len(order), dtype=np.int32)
    homes, exits = labels[order], labels[unlikely[order]]
    chain = place[likely[order]], place[unlikely[order]], rare[order], starts, homes, exits
    x, spare = (shares * (_TOTAL / len(order)))[homes], np.empty(len(order))
    change, earlier = math.inf, math.inf
    for number in range(_MOST_ROUNDS):
        change, is_isolated = _round(*chain, x, spare, balance, number < 100)
        if change < _TOLERANCE:
            if is_isolated:
                raise Untrusted("the flux between its noise-free cycles underflows")
            return x[place] / x.sum()
        if number % 100 == 99 and not balance:  # Give up early on a hopeless pace.
            if change > 0.3 * earlier:
                break
            earlier = change
    raise Untrusted("the iteration for it does not settle")


@compiled
def _round(
    likely: Indices,
    unlikely: Indices,
    rare: Floats,
    starts: Indices,
    labels: Indices,
    exits: Indices,
    x: Floats,
    y: Floats,
    balance: bool,
    is_early: bool,
) -> tuple[float, bool]:
    """Improve x. Returns the largest relative change, and whether a basin was cut off.

    `exits` has the basin that each state's unlikely move leads to.
    """
    size, count = len(x), len(starts) - 1
    for u in range(size):
        y[u] = _FLOOR
    for u in range(size):
        y[unlikely[u]] += x[u] * rare[u]
    for u in range(starts[0]):
        y[likely[u]] += y[u] * (1 - rare[u])
    for cycle in range(count):
        carried = leak = 0.0
        for u in range(starts[cycle], starts[cycle + 1]):
            carried = (carried + y[u]) * (1 - rare[u])
            leak += (1 - leak) * rare[u]
        carried = min(carried / leak, _TOTAL)
        for u in range(starts[cycle], starts[cycle + 1]):
            y[u] += carried
            carried = y[u] * (1 - rare[u])
    masses = np.zeros(count)
    for u in range(size):
        # Damping stops oscillation, but would slow the first fall of an entry by many decades.
        if not (is_early and x[u] > 10 * y[u]):
            y[u] = 0.8 * y[u] + 0.2 * x[u]
        masses[labels[u]] += y[u]
    factors, is_isolated = np.ones(count), False
    if balance and count > 1:
        flux = np.zeros((count, count))
        for u in range(size):
            flux[labels[u], exits[u]] += y[u] * rare[u]
        is_isolated = _eliminate(flux, masses, factors)
    total = 0.0
    for cycle in range(count):
        total += factors[cycle] * masses[cycle]
    scale, change = min(_TOTAL / total, _TOTAL), 0.0
    for cycle in range(count):
        factors[cycle] *= scale
    for u in range(size):
        new = y[u] * factors[labels[u]]
        change = max(change, abs(new - x[u]) / (new + 1e-15 * _REPORTED * _TOTAL))
        x[u] = new
    return change, is_isolated


@compiled
def _eliminate(flux: Floats, masses: Floats, factors: Floats) -> bool:
    """The factors on the basins that balance the flux. Says if a basin that counts has no exit."""
    count, is_isolated = len(flux), False
    # The heaviest basin goes last, so that every other one's exit is measured towards it.
    root = np.argmax(masses)
    for k in range(count):
        flux[0, k], flux[root, k] = flux[root, k], flux[0, k]
    for k in range(count):
        flux[k, 0], flux[k, root] = flux[k, root], flux[k, 0]
    for k in range(count - 1, 0, -1):
        exits, row = 0.0, flux[k, :k]
        for j in range(k):
            exits += row[j]
        is_isolated |= exits < 1e20 * _FLOOR and masses[0 if k == root else k] > _REPORTED * _TOTAL
        flux[k, k] = exits = max(exits, _FLOOR)
        for j in range(k):
            row[j] /= exits
        for i in range(k):
            through, other = flux[i, k], flux[i, :k]
            for j in range(k if through else 0):
                other[j] += through * row[j]
    for k in range(1, count):
        inflow = 0.0
        for i in range(k):
            inflow += factors[i] * flux[i, k]
        factors[k] = min(inflow / flux[k, k], _TOTAL)
        excess = max(factors[k], 1.0)
        for i in range(k + 1):
            factors[i] /= excess
    factors[0], factors[root] = factors[root], factors[0]
    return is_isolated

"""What the engine for ±1 inputs does to its weights, its pending steps and a group's fields."""

import math
from typing import NamedTuple

import numpy as np

from tutelage._committee.simulation.training import (
    Training,
    enter,
)
from tutelage._numerics import signs
from tutelage._numerics.arrays import Floats, Words
from tutelage._numerics.intrinsics import (
    LANES,
    ONE_LANE,
    broadcast,
    load,
    never_inline,
    store,
)
from tutelage._numerics.jit import inline, routine
from tutelage._numerics.signs import GROUP


class Space(NamedTuple):
    """Row r of [B; J]/√N, and whatever belongs to it, is lane r % LANES of slab r // LANES."""

    size: int
    width: int
    episodes: int
    weights: Floats  # (slab, coordinate, lane)
    spare_weights: Floats
    spare_readout: Floats
    words: Words  # the codes of each group in the block
    planes: Words
    table: Floats
    fields: Floats  # (slab, example, lane), for the group
    pending: Floats  # (group, slab, example, lane): the steps that the weights still lack
    overlaps: Floats  # of one example with the others of its group
    decay: Floats  # by row: the factor of one example's decay
    kept: Floats  # by row: the decay that the weights still lack
    squares: Floats  # by row, on the sphere: the squared norm
    rescaling: Floats  # by row: the factor back to the sphere


@inline
def take_step(
    space: Space, training: Training, past: int, group: int, example: int, after: int
) -> None:
    """Note the steps along one example, and correct the group's fields from example `after` on."""
    slabs, rows = len(space.fields), len(training.readout)
    M = rows - training.steps.shape[1]
    for later in range(after, space.width):
        space.overlaps[np.uint64(later)] = signs.overlap(space.planes, example, later, space.size)
    for slab in range(M // LANES, slabs):
        step = broadcast(0.0)
        for row in range(max(M, slab * LANES), min(rows, (slab + 1) * LANES)):
            size = training.steps[np.uint64(past), np.uint64(row - M)] * training.tick
            step += broadcast(size) * load(ONE_LANE, row % LANES)
        at = GROUP * (group * slabs + slab) + example
        store(space.pending, at, load(space.pending, at) + step)
        for later in range(after, space.width):
            at, overlap = GROUP * slab + later, broadcast(space.overlaps[np.uint64(later)])
            store(space.fields, at, load(space.fields, at) + overlap * step)


@inline
def scale_rows(space: Space, group: int, first_slab: int, factors: Floats) -> None:
    """Multiply each row of the weights by its factor, as the group sees them."""
    slabs = len(space.fields)
    for slab in range(first_slab, slabs):
        factor = load(factors, slab)
        store(space.kept, slab, factor * load(space.kept, slab))
        for example in range(space.width):
            at = GROUP * (group * slabs + slab) + example
            store(space.pending, at, factor * load(space.pending, at))
            store(
                space.fields,
                GROUP * slab + example,
                factor * load(space.fields, GROUP * slab + example),
            )


@inline
def apply_pending(space: Space, weights: Floats, group: int, first_slab: int) -> None:
    """Move a group's pending steps, and the pending decay, into the weights."""
    bits, words = (space.width + 1) // 2, space.words[group]
    for slab in range(first_slab, len(weights)):
        kept, steps = load(space.kept, slab), space.pending[group, slab]
        signs.combine(weights[slab], space.size, kept, words, bits, space.table, steps)
        store(space.kept, slab, broadcast(1.0))
        for example in range(space.width):
            store(steps, example, broadcast(0.0))


@inline
def measure_overlaps(weights: Floats, sums: Floats, Q: Floats, R: Floats) -> None:
    K, M = R.shape
    for k in range(K):
        own, lane = weights[(M + k) // LANES], (M + k) % LANES
        for slab in range((M + k) // LANES + 1):
            other, total = weights[slab], broadcast(0.0)
            for i in range(len(own)):
                total += broadcast(own[i, lane]) * load(other, i)
            store(sums, slab, total)
        for row in range(M + k + 1):
            enter(Q, R, k, row, sums[row // LANES, row % LANES])


@routine
def measure(space: Space, weights: Floats, training: Training, is_spherical: bool) -> None:
    """The overlaps that are needed, from weights that lack nothing."""
    never_inline()
    measure_overlaps(weights, space.table, training.Q, training.R)
    for slab in range(len(weights) if is_spherical else 0):
        own, even, odd = weights[slab], broadcast(0.0), broadcast(0.0)
        for i in range(0, len(own), 2):
            even += load(own, i) * load(own, i)
            odd += load(own, i + 1) * load(own, i + 1)
        store(space.squares, slab, even + odd)


@inline
def follow_step(space: Space, training: Training, now: int) -> None:
    """The overlaps after J → keep · J + F ξ/√N, for an input with ξ·ξ = N."""
    F, z, keep, tick = training.steps[now], training.fields[now], training.keep, training.tick
    M = len(training.readout) - len(F)
    for k in range(len(F)):
        change = F[k] * (2 * keep * z[M + k] + F[k])
        space.squares[M + k] = keep**2 * space.squares[M + k] + tick * change
    for k in range(len(training.Q)):
        for m in range(M):
            training.R[k, m] = keep * training.R[k, m] + tick * F[k] * z[m]
        for j in range(len(F)):
            change = keep * (F[k] * z[M + j] + F[j] * z[M + k]) + F[k] * F[j]
            training.Q[k, j] = keep**2 * training.Q[k, j] + tick * change


@inline
def normalise(space: Space, training: Training, group: int) -> None:
    K, factors = len(training.squares), space.rescaling
    M = len(training.readout) - K
    for k in range(K):
        factors[M + k] = math.sqrt(training.squares[k] / space.squares[M + k])
        space.squares[M + k] = training.squares[k]
    scale_rows(space, group, M // LANES, factors)
    for k in range(len(training.Q)):
        for m in range(M):
            training.R[k, m] *= factors[M + k]
        for j in range(K):
            training.Q[k, j] *= factors[M + k] * factors[M + j]

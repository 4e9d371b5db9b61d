"""Where to start looking for a committee's fixed points."""

import itertools
from collections.abc import Callable, Hashable, Iterator

import numpy as np

from tutelage._committee.model.layout import State
from tutelage._committee.theory.field import SATURATED, VectorField
from tutelage._committee.theory.growth import Growth
from tutelage._committee.theory.regions import CommitteeRegion, Key
from tutelage._committee.theory.symmetry import state_classes
from tutelage._numerics.arrays import Floats

Searches = Iterator[tuple[Hashable, Floats]]
Regions = Callable[[Key], CommitteeRegion]


def random_guesses(field: VectorField, growth: Growth, region: Regions, effort: int) -> Searches:
    """Guesses for each symmetry and each set of infinite units that has it."""
    layout, generator = field.layout, np.random.default_rng(0)
    # Fewer, the more each one costs.
    plenty = 1 if field.method.replicas else 2 if growth.is_unbounded else 8
    plenty = max(1, plenty // (layout.B * (1 if layout.is_plain or field.method.kernel else 2)))
    for classes in _symmetries(field):
        count = effort * (4 if classes else 16) * plenty
        units = layout.views(np.array(classes)).v if classes else range(layout.K)
        for infinite in _infinite_sets(field, growth):
            if len(set(zip(units, infinite, strict=True))) == len(set(units)):
                key, share = Key(infinite, classes), 2 if infinite == (True,) else 1
                yield key, _guesses(region(key), count // share, generator)


def visited_guesses(growth: Growth, region: Regions, path: Floats) -> Searches:
    """The states of a trajectory, each in the region that it is nearest to."""
    layout = growth.field.layout
    logs = layout.logs(path)
    is_infinite = (logs > SATURATED / 2) & growth.is_unbounded
    sizes = np.exp(logs - is_infinite * logs.max(axis=1, keepdims=True))
    points = layout.join(*layout.views(path).scaled(sizes))
    for infinite in np.unique(is_infinite, axis=0):
        key = Key(tuple(infinite.tolist()))
        yield key, region(key).nearest(points[(is_infinite == infinite).all(axis=1)])


def _symmetries(field: VectorField) -> list[tuple[int, ...] | None]:
    """The classes of entries in the symmetric states that plateaus have, and None for the rest.

    Sign units have a kink where they are identical, which a search from elsewhere never hits.
    """
    layout, (A, M, K) = field.layout, field.problem.setting.counts
    found: dict[tuple[int, ...], None] = {}
    uneven, ones = np.cos(np.arange(M) + 1.0) * np.ones((K, 1)), np.ones((K, M))
    for R, apart in itertools.product((ones, ones + np.eye(K, M), uneven), (0.0, 1.0)):
        Q = np.full((K, K), 9.0 * layout.F) + apart * np.eye(K)
        if field.problem.spherical:  # Units on different spheres are not alike.
            Q += np.diag(np.unique(field.problem.squared_norms, return_inverse=True)[1])
        mixed = np.hstack([np.ones((K, A)), R])
        pattern = layout.bordered(mixed, np.broadcast_to(Q, (layout.B, K, K)))
        classes = layout.join(
            *layout.views(state_classes(field.problem, layout, pattern, field.readout))
        )
        _, first, places = np.unique(classes, return_index=True, return_inverse=True)
        labels = tuple(first[places].tolist())
        # Twins cannot differ in R, and a start that has no symmetry adds nothing.
        if (apart or (R[0] == R).all()) and len(set(labels)) < len(labels) - layout.B * K * (
            K - 1
        ) // 2:
            found[labels] = None
    return [*found, None]


def _infinite_sets(field: VectorField, growth: Growth) -> Iterator[tuple[bool, ...]]:
    """Which units may be infinite together. Of alike units, the first ones stand for any."""
    is_alike = len(set(field.readout)) == 1
    for infinite in itertools.product((False, True), repeat=field.layout.K):
        is_sorted = list(infinite) == sorted(infinite, reverse=True)
        if not any(infinite) or (
            growth.is_unbounded and (is_sorted or (field.layout.K <= 3 and not is_alike))
        ):
            yield infinite


def _guesses(region: CommitteeRegion, count: int, generator: np.random.Generator) -> Floats:
    """Random students, half of them with each unit near one of the teacher's or its opposite."""
    field, layout, growth = region.field, region.layout, region.growth
    (A, M, K), F = field.problem.setting.counts, layout.F
    angles = (region.finest_angle * 3) ** generator.random((count, K, 1))
    along, targets = generator.standard_normal((count, K, F)), M or A  # The axes stand in for it.
    pairing = generator.permuted(np.tile(np.arange(max(K, targets)) % targets, (count, 1)), axis=1)[
        :, :K
    ]
    signs = np.where(generator.random((count, K, 1)) < 0.8, 1, -1)
    is_near = np.arange(count) % 2 == 0
    along[is_near] = (signs * np.eye(F)[F - targets + pairing] + angles * along)[is_near]
    angles[~is_near] = 1.0 if K * F > 1 else np.sqrt(angles[~is_near])
    across = angles * generator.standard_normal((count, K, K + 1)) / np.sqrt(K + 1)
    v = np.broadcast_to(field.readout, (count, K))
    if field.is_trained:
        v = field.problem.labeller.readout[pairing * bool(M)] * generator.normal(
            0.7, 0.6, (count, K)
        )
    biases = generator.standard_normal((count, layout.biases))
    P = layout.shares[:, None, None] * (across @ across.mT)[:, None]
    state = State((along / layout.lengths)[:, None], P, v, biases)
    if growth.is_unbounded:  # A smaller angle needs a larger norm, to be held against the noise.
        norms = growth.balanced_norm * 30 ** generator.random((count, K)) / angles[..., 0] / 2
    else:
        norms = np.sqrt(layout.T.sum(axis=0).diagonal().mean()) * 2 ** generator.normal(
            0, 0.7, (count, K)
        )
    sizes = np.where(region.infinite, 1, norms) / np.sqrt(layout.squares(state))
    return region.nearest(layout.join(*state.scaled(sizes)))

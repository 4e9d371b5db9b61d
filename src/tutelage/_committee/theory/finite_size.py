"""How far the mean of runs may lie from the flow for a spectrum.

A flow keeps only nodes of many eigenvalues. And it is the limit in which no single mode matters,
which under a steep power law no size reaches. A second flow shows both errors: it has fewer nodes,
and it has the terms in 1/N that strong modes make large. Those are exact for linear units.

A strong mode also has too few dimensions for given overlaps, so runs draw other Gram matrices than
the flow starts from. A third flow starts from the mean of such draws.
"""

import math

import numpy as np

from tutelage._committee.dataset import shapes
from tutelage._committee.model.draws import exact_factor, factor_of
from tutelage._committee.model.inputs import NODES, Blocks
from tutelage._committee.model.layout import Layout
from tutelage._committee.model.starts import Origin, Overlaps
from tutelage._committee.problem import Problem
from tutelage._committee.theory.clock import Clock
from tutelage._committee.theory.curve import Curve
from tutelage._committee.theory.field import VectorField
from tutelage._dynamics.accuracy import uncertainty
from tutelage._numerics.arrays import Floats
from tutelage._numerics.nodes import Nodes

_DRAWS = 200  # for one mean of starts
_TOLERANCE = 1e-7  # of the further flows' steps, which is about the error of its nodes


def coarser(problem: Problem, origin: Origin) -> tuple[Layout, Origin]:
    """The layout and the origin with fewer nodes, if there are any."""
    if not problem.setting.inputs.nodes:
        return problem.layout(origin), origin
    blocks = problem.setting.inputs.kept_blocks
    nodes = Nodes(blocks.eigenvalues, NODES - 2)
    origin = _with_gram(origin, nodes.compress(origin.gram))
    return problem.layout(origin, blocks.at(nodes)), origin


def drawn_origins(problem: Problem, origin: Origin, size: int, count: int) -> list[Origin]:
    """The origins of that many independent means over runs, or none if runs have this one.

    Only given `Overlaps` count. Any other origin is already that of a run, or a mean over runs.
    """
    inputs, counts = problem.setting.inputs, [*problem.setting.counts]
    (eigenvalues, fractions, _), rows = inputs.kept_blocks, sum(counts)
    if not isinstance(problem.start, Overlaps) or fractions.min() * size >= rows:
        return []
    # All modes behind one decade's nodes count as one eigenspace.
    groups = inputs.nodes.groups() if inputs.nodes else np.arange(len(fractions))
    merged = np.bincount(groups, fractions)
    values = np.bincount(groups, fractions * eigenvalues) / merged
    weights = np.divide(eigenvalues, values[groups], np.ones(len(groups)), where=values[groups] > 0)
    gram = np.add.reduceat(
        weights[:, None, None] * origin.gram, np.unique(groups, return_index=True)[1]
    )
    shape = np.rint(merged * size).astype(np.int64), rows
    if exact_factor(gram, *shape) is not None:
        return []
    draw = factor_of(gram, counts, Blocks(values, merged, merged), *shape)
    generator = np.random.default_rng(0)
    factors = np.array([[draw(generator) for _ in range(_DRAWS)] for _ in range(count)])
    changes = ((factors @ factors.mT).mean(axis=1) - gram)[:, groups]
    shares = (fractions / merged[groups])[:, None, None]
    return [_with_gram(origin, origin.gram + shares * own) for own in changes]


def _with_gram(origin: Origin, gram: Floats) -> Origin:
    return origin._replace(gram=gram, pattern=origin.symmetry)


def widened(
    values: dict[str, Floats],
    field: VectorField,
    origin: Origin,
    clock: Clock,
    times: Floats,
    size: int | None,
) -> dict[str, Floats]:
    """A curve's variables, with this added to their uncertainties.

    They are infinite from where a further flow diverges, as runs then may.
    """
    problem, errors = field.problem, values["error"]
    if not (problem.setting.inputs.nodes or (size and field.layout.B > 1)):
        return values
    times, drawn = times[: len(errors)], drawn_origins(problem, origin, size, 1) if size else []
    starts = [(*coarser(problem, origin), size or math.inf)]
    starts += [(*coarser(problem, own), math.inf) for own in drawn]
    bounds = {
        name: values.get(f"{name}_uncertainty", 0) + 0 * errors
        for name in values.keys() & {"error", *shapes(problem, 0)}
    }
    for layout, start, own_size in starts:
        curve = Curve(
            VectorField(problem, field.method, layout, own_size), start, clock, _TOLERANCE
        )
        if len(known := times[~np.isnan(errors)]):
            curve.follow(known, None, np.inf, lambda time: None)
        others = curve.values([curve.visits.get(time) for time in times.tolist()])
        for name in bounds:
            gaps = uncertainty((others[name] - values[name])[None])
            gaps = gaps.max(axis=tuple(range(1, gaps.ndim)))
            bounds[name] += np.where(np.isnan(gaps), np.inf, gaps)
    return values | {f"{name}_uncertainty": bounds[name] for name in values if name in bounds}

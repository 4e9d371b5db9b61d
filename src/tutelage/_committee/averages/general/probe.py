"""A look at a rule as a function of one unit's field and of t − s, to find its edges."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tutelage._committee.averages.batches import Batches, Cases
from tutelage._committee.model.compiled_networks import Examples
from tutelage._committee.problem import Problem
from tutelage._core.errors import RuleError
from tutelage._numerics.arrays import Floats

# Each sign of the teacher's fields at two sizes. A level is an edge that the size does not move.
_TEACHER_FIELDS = np.array([0.7, 1.3, -0.7, -1.3])
_SIZES = np.geomspace(1.07e-4, 1.07e6, 161)
_GRID = np.concatenate([-_SIZES[::-1], _SIZES])
_HALVINGS = 24
_MOST_LEVELS = 7


class Findings(NamedTuple):
    """Where a rule jumps or has a kink, in the field and in t − s, and whether it steps at all."""

    levels: list[float]
    residuals: list[float]
    is_active: bool


def repeated_feedback(problem: Problem, batches: Batches, examples: Examples) -> Floats:
    """For each example, the feedback on an episode that only repeats it."""
    count, own = len(examples.labels), (examples.outputs, examples.labels)
    if problem.rule.parts().feedback is None:
        return np.full(count, np.nan)
    copies = np.stack(own, axis=1)[:, :, None].repeat(problem.rule.episode_length - 1, axis=2)
    return batches.judge(own, copies, np.arange(count), np.zeros(count, np.int64))


def uniform_examples(
    problem: Problem, batches: Batches, x: Floats, y: Floats, output_weights: Floats
) -> Examples:
    """Examples with all student fields at x and all teacher fields at y.

    Where the clusters give the labels, the sign of y picks the greatest or the least.
    """
    if (targets := problem.setting.inputs.targets) is not None:
        y = np.where(y > 0, targets.max(), targets.min())
    M, K = problem.labeller.units, problem.student.units
    fields = np.zeros((len(x), M + K + 2))
    fields[:, :M], fields[:, M : M + K], fields[:, -1] = y[:, None], x[:, None], 1
    return batches.observe(fields, output_weights)


def probe(problem: Problem, batches: Batches, output_weights: Floats, time: float) -> Findings:
    """Scan all student fields together, and then the label, in episodes that repeat one example."""

    def steps(examples: Examples) -> Floats:
        feedbacks, count = repeated_feedback(problem, batches, examples), len(examples.labels)
        cases = Cases.one_each(feedbacks, np.zeros(count, np.int64))
        return batches.tally(examples, np.ones(count), cases, time).steps.sum(axis=1)

    def by_field(x: Floats, y: Floats) -> Floats:
        return steps(uniform_examples(problem, batches, x, y, output_weights))

    def by_residual(residuals: Floats, y: Floats) -> Floats:
        examples = uniform_examples(problem, batches, y, y, output_weights)
        examples.labels[:] = examples.outputs + residuals
        return steps(examples)

    # A discrete output changes only where a field or a vote does, which is cut anyway.
    is_real = not all(net.is_scale_free for net in (problem.student, problem.teacher) if net)
    try:
        with np.errstate(all="ignore"):  # The scan goes where no run would.
            levels, is_active = _edges(by_field)
            residuals = _edges(by_residual)[0] if is_real and not problem.rule.is_built_in else []
    except RuleError:  # If it matters, the real examples will raise it again.
        return Findings([], [], True)
    return Findings(levels, sorted(residuals), is_active)


def _edges(steps: Callable[[Floats, Floats], Floats]) -> tuple[list[float], bool]:
    """The edges in the first argument that the second does not move, and whether any step is ≠ 0.

    Overlapping intervals are each halved towards their largest second difference. That falls by 4
    in each round where the rule is smooth, but only by 2 at a kink and not at all at a jump.
    """
    y = np.repeat(_TEACHER_FIELDS, len(_GRID) - 2)
    start, width = np.tile(_GRID[:-2], 4), np.tile(_GRID[2:] - _GRID[:-2], 4)
    floor, is_active = None, True
    for halving in range(_HALVINGS):
        x = start[:, None] + width[:, None] * np.linspace(0, 1, 5)
        values = steps(x.ravel(), y.repeat(5)).reshape(x.shape)
        bends = np.abs(np.diff(values, 2))
        if floor is None:
            floor, is_active = 1e-10 * np.abs(values).max(axis=1), bool(values.any())
            first = bends.max(axis=1)
        kept = bends.max(axis=1) > np.maximum(floor, first * 0.5**halving / 8)
        start, width = start + bends.argmax(axis=1) * width / 4, width / 2
        start, width, y, floor, first = (a[kept] for a in (start, width, y, floor, first))
        if not len(y):
            break
    return _shared_levels(start + width / 2, y), is_active


def _shared_levels(edges: Floats, y: Floats) -> list[float]:
    edges = np.where(np.abs(edges) < 1e-9, 0, edges)
    is_same = np.isclose(edges[:, None], edges, rtol=1e-6, atol=0)
    at_both_sizes = (is_same & (y[:, None] != y) & (y[:, None] * y > 0)).any(axis=1)
    is_first = ~np.tril(is_same & at_both_sizes, -1).any(axis=1)
    return sorted(edges[at_both_sizes & is_first].tolist(), key=abs)[:_MOST_LEVELS]

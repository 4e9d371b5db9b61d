"""Where fixed points appear, vanish or change their stability as a parameter varies."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from tutelage._analysis.fixed_points import Points, Search, examine, find, sameness, stabilities
from tutelage._analysis.parameter import Parameter
from tutelage._core.description import description
from tutelage._core.errors import InputError
from tutelage._core.fields import Interval
from tutelage._core.result import attributes
from tutelage._core.table import blank
from tutelage._core.workers import progress_bar
from tutelage._dynamics.continuation import CELL, Branch, Node, Range
from tutelage._families import AnyProblem, flow_of
from tutelage._numerics.arrays import Floats


@description
class _Span(Search):
    """The arguments of `bifurcations`."""

    parameter: str = ""
    between: Interval = (0, 1)


class _Sample(NamedTuple):
    """A fixed point at a place. `kind` is empty unless it is a bifurcation."""

    place: float
    point: Points
    is_stable: bool
    kind: str = ""


def _examine(branch: Branch, node: Node) -> Points:
    flow, region = branch.flows.flow(node.place), branch.region(node.place)
    return examine(flow, branch.key, region, node.point[None], CELL)


def _locate(
    branch: Branch, start: Node, length: float, end: Node, side: Callable[[Node], bool]
) -> Node:
    """The node between two others at which `side` changes, by bisection."""
    near, far, own = 0.0, length, side(start)
    while far - near > (1e-9 if branch.is_exact else 1e-3):
        middle = (near + far) / 2
        # Where branches cross, a step to just that point fails.
        if (node := branch.step(start, middle)) is None:
            break
        near, far = (middle, far) if side(node) == own else (near, middle)
        end = node
    return end


def _stable_along(
    flows: Range, nodes: list[Node], points: list[Points], stops: Floats
) -> list[bool]:
    """Whether each point attracts.

    Where an eigenvalue is 0, finding out is costly. It is then done at the stops, and between two
    of them only if they differ.
    """

    @cache
    def attracts(row: int) -> bool:
        return bool(stabilities(flows.flow(nodes[row].place), points[row])[0])

    def between(first: int, last: int) -> list[bool]:
        if last - first > 1 and attracts(first) != attracts(last):
            return between(first, (first + last) // 2) + between((first + last) // 2, last)
        rows = range(first, last)
        return [attracts(first if _is_degenerate(points[row]) else row) for row in rows]

    last = len(nodes) - 1
    marks = sorted({0, last, *(row for row, node in enumerate(nodes) if node.place in stops)})
    return [*(own for pair in pairwise(marks) for own in between(*pair)), attracts(last)]


def _is_degenerate(point: Points) -> bool:
    return bool(point.departures[0, 1] and not point.departures[0, 0])


def _trace(branch: Branch, first: Node, stops: Floats) -> list[_Sample]:
    """The samples after a node, with the bifurcations among them."""

    def repels(node: Node) -> bool:
        return bool(_examine(branch, node).departures[0, 0])

    def attracts(node: Node) -> bool:
        return bool(stabilities(branch.flows.flow(node.place), _examine(branch, node))[0])

    steps = list(branch.onward(first, stops))
    nodes = [first, *(after for *_, after in steps)]
    points = [_examine(branch, node) for node in nodes]
    stable, samples = _stable_along(branch.flows, nodes, points, stops), []
    for row, (before, length, after) in enumerate(steps):
        pair, side, kind = points[row : row + 2], None, "stability change"
        repelling = [bool(point.departures[0, 0]) for point in pair]
        if before.tangent[-1] * after.tangent[-1] < 0:
            side, kind = (lambda node: node.tangent[-1] > 0), "fold"
        elif repelling[0] != repelling[1]:
            side = repels
        elif stable[row] != stable[row + 1] and all(map(_is_degenerate, pair)):
            side = attracts
        if side:
            node = _locate(branch, before, length, after, side)
            critical = _examine(branch, node)
            leading = np.append(critical.eigenvalues[0], 0)[0]
            kind = "hopf" if leading.imag and kind != "fold" else kind
            samples.append(_Sample(node.place, critical, not all(repelling), kind))
        samples.append(_Sample(after.place, pair[1], stable[row + 1]))
    return samples


def _follow_all(flows: Range, effort: int, progress: bool | None) -> list[list[_Sample]]:
    """Every branch that has a fixed point at one of a few places."""
    is_compiled = flows.flow(0.0).is_compiled
    stops = np.linspace(0, 1, 1 + effort * (8 if is_compiled else 2))
    branches: list[list[_Sample]] = []
    with progress_bar(len(stops), "values", progress) as bar:
        # The ends last, since a parameter such as a rate of 0 is often degenerate there.
        for place in [*stops[1:].tolist(), 0.0]:
            points = find(flow := flows.flow(place), effort)
            for row, is_stable in enumerate(stabilities(flow, points)):
                own = _Sample(place, points.take(np.array([row])), is_stable)
                if any(_is_same(flows, own, other) for samples in branches for other in samples):
                    continue
                key, point = points.locations[row]
                if (node := (branch := Branch(flows, key)).node(point, place)) is None:
                    continue
                onward = _trace(branch, node, stops)
                is_loop = onward and _is_same(flows, own, onward[-1])
                back = node._replace(tangent=-node.tangent)
                behind = [] if is_loop else _trace(branch, back, stops)
                branches.append([*behind[::-1], own, *onward])
            bar.update()
    return [samples for samples in branches if len(samples) > 1]


def _is_same(flows: Range, one: _Sample, other: _Sample, slack: float = 0.0) -> bool:
    if abs(one.place - other.place) > slack:
        return False
    flow, points = flows.flow(one.place), (one.point, other.point)
    if not slack and all(point.departures[0, 1] for point in points):  # as in `find`
        is_alike = one.point.at_infinity == other.point.at_infinity
        return bool(is_alike & np.isclose(one.point.errors, other.point.errors, sameness(flow), 0))
    signatures = flow.signature(np.vstack([point.states for point in points]))
    return bool(np.ptp(signatures, axis=0).max() <= max(sameness(flow), 0.03 * bool(slack)))


def bifurcations(
    problem: AnyProblem,
    parameter: str,
    between: tuple[float, float],
    *,
    effort: int = 1,
    progress: bool | None = None,
) -> xr.Dataset:
    """Follow the fixed points over a range of a parameter, and locate where they change.

    Args:
        problem: Whose other parameters to keep.
        parameter: A dotted name, such as "rule.hebb_rate".
        between: The range.
        effort: A factor on the number of values at which fixed points are sought, and of guesses.
        progress: Whether to show a bar, as in `solve`.

    Returns:
        Over `point`, by rising `value`: the `kind` ("fold", "stability change" or "hopf"), the
        `error` and `state` there, and whether it `changes_stability`, which a fold of two saddles
        does not. Over `branch` and `step`: `branch_value`, `branch_error`, `branch_stable` and
        `branch_state`, which `plot` draws.
    """
    options, flow = _Span(effort, parameter, between), flow_of(problem)
    if (varied := Parameter(problem, parameter)).is_whole:
        raise InputError(f"{parameter} is a whole number, so use tl.sweep(tl.fixed_points, ...).")
    for end in options.between:
        varied.require(end)
    flows = Range(varied.flow, *options.between)
    branches = _follow_all(flows, options.effort, progress)
    events: list[_Sample] = []
    marked = [sample for samples in branches for sample in samples if sample.kind]
    # Branches that cross share one event, and one that turns there may take it for a fold.
    for sample in sorted(
        marked, key=lambda sample: (sample.kind == "fold", sample.point.errors[0])
    ):
        if not any(
            _is_same(flows, sample, other, 1e-5 if flow.is_exact else 3e-3) for other in events
        ):
            events.append(sample)
    events.sort(key=lambda sample: sample.place)

    return _result(
        flows, events, branches, attributes("bifurcations", problem, options.to_dict(), flow.method)
    )


def _result(
    flows: Range, events: list[_Sample], branches: list[list[_Sample]], attrs: dict[str, Any]
) -> xr.Dataset:
    names = flows.flow(0.0).coordinates

    def columns(samples: list[_Sample]) -> np.ndarray:
        """The value, the error, the stability and then the state."""
        table = np.empty((len(samples), 3 + len(names)))
        for row, (place, point, is_stable, _) in zip(table, samples, strict=True):
            state = flows.flow(place).describe(point.states)[0]["state"][1][0]
            row[:] = flows.value(place), point.errors[0], is_stable, *state
        return table

    lines = blank((len(branches), max(map(len, branches), default=0), 3 + len(names)), float)
    own = columns(events)
    for line, samples in zip(lines, branches, strict=True):
        line[: len(samples)] = columns(samples)
    variables = {
        "value": ("point", own[:, 0]),
        "kind": ("point", np.array([sample.kind for sample in events], str)),
        "changes_stability": ("point", own[:, 2] > 0),
        "error": ("point", own[:, 1]),
        "state": (("point", "coordinate"), own[:, 3:]),
        "branch_value": (("branch", "step"), lines[..., 0]),
        "branch_error": (("branch", "step"), lines[..., 1]),
        "branch_stable": (("branch", "step"), lines[..., 2]),
        "branch_state": (("branch", "step", "coordinate"), lines[..., 3:]),
    }
    return xr.Dataset(variables, {"coordinate": names}, attrs)

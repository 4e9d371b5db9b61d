"""Where fixed points appear, vanish or change their stability as a parameter varies."""

import math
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
from tutelage._dynamics import newton
from tutelage._dynamics.accuracy import uncertainty
from tutelage._dynamics.continuation import CELL, Branch, Node, Range
from tutelage._dynamics.flow import Region
from tutelage._families import AnyProblem, flow_of
from tutelage._numerics.arrays import Floats

# For an exact flow and an inexact one: the length along a branch to which an event is located, and
# the distance in the range within which two events are one.
_LOCATED, _SAME_PLACE = {True: 1e-9, False: 1e-3}, {True: 1e-5, False: 3e-3}
_SAME_EVENT = 0.03  # between signatures, which change like a square root near an event
_BESIDE = 0.1  # the step along a branch over which an eigenvalue's slope is taken
ENDS = ("infinity", "border", "kink", "lost")


@description
class _Span(Search):
    """The arguments of `bifurcations`."""

    parameter: str = ""
    between: Interval = (0, 1)


class _Sample(NamedTuple):
    """A fixed point at a place. `kind` is empty unless it is a bifurcation or an end."""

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
    while far - near > _LOCATED[branch.is_exact]:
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
    """The samples after a node, with the bifurcations and any end among them."""

    def repels(node: Node) -> bool:
        return bool(_examine(branch, node).departures[0, 0])

    def attracts(node: Node) -> bool:
        return bool(stabilities(branch.flows.flow(node.place), _examine(branch, node))[0])

    steps, reason = branch.onward(first, stops)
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
    if reason in ENDS:
        samples[-1:] = [_Sample(nodes[-1].place, points[-1], stable[-1], reason)]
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
                is_loop = len(onward) > 1 and _is_same(flows, own, onward[-1])
                back = node._replace(tangent=-node.tangent)
                behind = [] if is_loop else _trace(branch, back, stops)
                branches.append([*behind[::-1], own, *onward])
            bar.update()
    return [samples for samples in branches if len({sample.place for sample in samples}) > 1]


def _is_same(flows: Range, one: _Sample, other: _Sample, slack: float = 0.0) -> bool:
    if abs(one.place - other.place) > slack:
        return False
    flow, points = flows.flow(one.place), (one.point, other.point)
    have_one_error = np.isclose(one.point.errors[0], other.point.errors[0], sameness(flow), 0)
    if not slack and all(point.departures[0, 1] for point in points):  # as in `find`
        return bool(have_one_error and one.point.at_infinity == other.point.at_infinity)
    if one.kind in ENDS and have_one_error:
        return True  # It has stopped just short of the other event, which is in the next region.
    signatures = flow.signature(np.vstack([point.states for point in points]))
    return bool(
        np.ptp(signatures, axis=0).max() <= max(sameness(flow), _SAME_EVENT if slack else 0)
    )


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
        does not. A branch that ends inside the range has a point too, whose `kind` is the reason:
        "infinity", "border", "kink" or "lost". An inexact theory adds `value_uncertainty`.
        Over `branch` and `step`: `branch_value`, `branch_error`, `branch_stable` and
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
    # Branches that cross share one event, and one that turns or ends there may take it for a fold
    # or an end.
    marked.sort(key=lambda own: (own.kind in ENDS, own.kind == "fold", own.point.errors[0]))
    for sample in marked:
        if not any(_is_same(flows, sample, other, _SAME_PLACE[flow.is_exact]) for other in events):
            events.append(sample)
    events.sort(key=lambda sample: sample.place)
    attrs = attributes("bifurcations", problem, options.to_dict(), flow.method)
    result = _result(flows, events, branches, attrs)
    if not flow.is_exact:
        result["value_uncertainty"] = "point", [_uncertainty(flows, event) for event in events]
    return result


def _uncertainty(flows: Range, event: _Sample) -> float:
    """How far the replicas put an event, by Newton's method. It is NaN where that does not apply.

    At a fold no move of the point can make up for the replica's error along the Jacobian's left
    null vector, so the parameter must. Elsewhere it must bring the leading eigenvalue back to 0.
    """
    key, point = event.point.locations[0]
    flow, branch = flows.flow(event.place), Branch(flows, key)
    if event.kind in ENDS or (node := branch.node(point, event.place)) is None:
        return np.nan
    regions = [replica.region(key) for replica in flow.replicas()]
    if event.kind == "fold":
        shifts = np.array([branch.fold_shift(node, region) for region in regions])
    elif beside := branch.step(node, _BESIDE) or branch.step(node, -_BESIDE):
        own = _leading_rate(flow.region(key), point)
        change = _leading_rate(branch.region(beside.place), beside.point) - own
        found = [newton.zeros(region, point[None], CELL, False)[0] for region in regions]
        rates = np.array([*map(_leading_rate, regions, found, strict=True)])
        with np.errstate(all="ignore"):
            shifts = (rates - own) / change * (beside.place - node.place)
    else:
        return np.nan
    moved = event.place + math.copysign(uncertainty(shifts) + _LOCATED[False], 0.5 - event.place)
    return abs(flows.value(moved) - flows.value(event.place)) if np.isfinite(moved) else np.nan


def _leading_rate(region: Region, point: Floats) -> float:
    if np.isnan(point).any():
        return np.nan
    return newton.eigenvalues(region, point[None], CELL, False)[0, 0].real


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
    own, kinds = columns(events), np.array([sample.kind for sample in events], str)
    for line, samples in zip(lines, branches, strict=True):
        line[: len(samples)] = columns(samples)
    variables = {
        "value": ("point", own[:, 0]),
        "kind": ("point", kinds),
        "changes_stability": ("point", (own[:, 2] > 0) & ~np.isin(kinds, ENDS)),
        "error": ("point", own[:, 1]),
        "state": (("point", "coordinate"), own[:, 3:]),
        "branch_value": (("branch", "step"), lines[..., 0]),
        "branch_error": (("branch", "step"), lines[..., 1]),
        "branch_stable": (("branch", "step"), lines[..., 2]),
        "branch_state": (("branch", "step", "coordinate"), lines[..., 3:]),
    }
    return xr.Dataset(variables, {"coordinate": names}, attrs)

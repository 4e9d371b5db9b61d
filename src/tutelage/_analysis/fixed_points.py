"""The fixed points of a flow, with their stability."""

from collections.abc import Hashable
from typing import Annotated, NamedTuple

import numpy as np
import xarray as xr
from pydantic import Field

from tutelage._core.description import Description, description
from tutelage._core.fields import Count
from tutelage._core.result import attributes
from tutelage._core.table import Table, Variables, blank
from tutelage._core.workers import progress_bar
from tutelage._dynamics import newton
from tutelage._dynamics.accuracy import uncertainty
from tutelage._dynamics.ends import ends
from tutelage._dynamics.flow import Flow, Region
from tutelage._families import AnyProblem, flow_of
from tutelage._numerics.arrays import Floats, Integers

_PROBES, _PROBE_DISTANCE = 4, 0.02  # starts beside a point with an eigenvalue of 0, in its basis


@description
class Search(Description):
    """The arguments of `fixed_points`."""

    effort: Annotated[Count, Field(le=1024)] = 1


class Points(NamedTuple):
    """Fixed points of all cells, in one list.

    Attributes:
        locations: Each one's region by its name, and its coordinates there.
        eigenvalues: By falling real part, and padded with NaN.
        departures: How many directions lead away, and how many are undecided by their eigenvalue.
    """

    cells: Integers
    locations: np.ndarray
    states: Floats
    errors: Floats
    eigenvalues: np.ndarray
    departures: Integers
    at_infinity: np.ndarray

    def take(self, rows: np.ndarray) -> Points:
        """Some of the points."""
        return Points._make(array[rows] for array in self)


def sameness(flow: Flow) -> float:
    """The distance between signatures below which two points are one."""
    return 1e-4 if flow.is_exact else 2e-2


def firsts(cells: Integers, signatures: Floats, tolerance: float) -> Integers:
    """The rows that are unlike all earlier ones of their cell. `cells` is sorted."""
    kept, rows = [np.empty(0, int)], np.arange(len(cells))
    while len(rows):
        is_first = np.diff(cells[rows], prepend=-1) > 0
        kept.append(rows[is_first])
        leaders = kept[-1][np.cumsum(is_first) - 1]
        rows = rows[np.abs(signatures[rows] - signatures[leaders]).max(axis=1) > tolerance]
    return np.sort(np.concatenate(kept))


def examine(flow: Flow, key: Hashable, region: Region, points: Floats, cells: Integers) -> Points:
    """What linearisation tells of some fixed points of one region."""
    inner = newton.eigenvalues(region, points, cells, flow.is_exact)
    outer, tendencies = region.exit_rates(points, cells)
    tendencies = np.hstack([inner.real, tendencies])
    departures = np.column_stack(
        [(tendencies > 0).sum(axis=1), (~(np.abs(tendencies) > 0)).sum(axis=1)]
    )
    locations, states = np.empty(len(points), object), region.states(points)
    locations[:] = [(key, point) for point in points]
    errors = flow.errors(states, cells)
    if flow.can_reach_zero:
        errors[errors < flow.resolution] = 0
    spectra = -np.sort(-np.hstack([inner, outer])) + 0
    return Points(
        cells,
        locations,
        states,
        errors,
        spectra,
        departures,
        np.full(len(cells), region.is_at_infinity),
    )


def find(flow: Flow, effort: int = 1, progress: bool | None = False) -> Points:
    """Search every region, and merge the copies. The points are sorted by cell and by error."""
    parts, searches = [], list(flow.searches(effort))
    with progress_bar(len(searches), "regions", progress) as bar:
        for key, guesses in searches:
            region, cells = flow.region(key), np.arange(flow.cells).repeat(len(guesses))
            points = newton.zeros(region, np.tile(guesses, (flow.cells, 1)), cells, flow.is_exact)
            rows = np.flatnonzero(~np.isnan(points).any(axis=1))
            if len(rows):
                signatures = flow.signature(region.states(points[rows]))
                rows = rows[firsts(cells[rows], signatures, sameness(flow))]
                parts.append(examine(flow, key, region, points[rows], cells[rows]))
            bar.update()
    if not parts:
        none = np.empty(0, int)
        states = flow.region(searches[0][0]).states(searches[0][1][:0])
        return Points(
            none,
            none,
            states,
            np.empty(0),
            np.empty((0, 0), complex),
            np.empty((0, 2), int),
            none > 0,
        )
    width = max(part.eigenvalues.shape[1] for part in parts)
    for place, part in enumerate(parts):
        padding = blank((len(part.cells), width - part.eigenvalues.shape[1]), complex)
        parts[place] = part._replace(eigenvalues=np.hstack([part.eigenvalues, padding]))
    every = Points._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    every = every.take(np.argsort(every.cells, kind="stable"))
    every = every.take(firsts(every.cells, flow.signature(every.states), sameness(flow)))
    # Degenerate points with one error are taken for one continuum, and its most stable one is kept.
    every = every.take(np.lexsort([every.departures[:, 0], every.cells]))
    apart = np.where(
        every.departures[:, 1] > 0, -1 - every.at_infinity, np.arange(len(every.cells))
    )
    marks = np.column_stack([apart, every.errors / (np.abs(every.errors) + 0.01)])
    every = every.take(firsts(every.cells, marks, 1e-3 * sameness(flow)))
    return every.take(np.lexsort([every.at_infinity, every.errors.round(11), every.cells]))


def stabilities(flow: Flow, points: Points) -> np.ndarray:
    """Whether each point attracts. Where an eigenvalue is 0, nearby starts are followed instead."""
    stable = points.departures.sum(axis=1) == 0
    for row in np.flatnonzero((points.departures[:, 0] == 0) & ~stable):
        key, point = points.locations[row]
        region, error = flow.region(key).whole, points.errors[row]
        basis = region.basis(point[None])[0]
        moves = np.random.default_rng(0).standard_normal((_PROBES // 2, basis.shape[1]))
        starts = region.nearest(point + _PROBE_DISTANCE * np.vstack([moves, -moves]) @ basis.T)
        starts = region.states(starts[~np.isnan(starts).any(axis=1)], inside=True)
        limits = ends(flow, starts, np.full(len(starts), points.cells[row])).errors
        stable[row] = (
            np.abs(limits - error) <= flow.resolution + 0.01 * sameness(flow) * error
        ).all()
    return stable


def _attracts_start(flow: Flow, points: Points) -> np.ndarray:
    """Whether each point draws in the problem's start, although it has a way out as well.

    That can happen where all eigenvalues are 0, as at a corner under ordinary descent.
    """
    is_open = (points.departures[:, 0] > 0) & ~np.nan_to_num(points.eigenvalues).any(axis=1)
    if flow.is_compiled or not (flow.has_start and is_open.any()):  # Two coordinates allow none.
        return np.zeros(len(is_open), bool)
    end = ends(flow, flow.start(), np.zeros(1, int))
    distances = np.abs(flow.signature(points.states) - flow.signature(end.states)).max(axis=1)
    return is_open & (distances < sameness(flow)) & np.isfinite(end.errors)


def fixed_points_table(flow: Flow, effort: int = 1, progress: bool | None = False) -> Table:
    """The variables of `fixed_points` for each cell."""
    points = find(flow, Search(effort).effort, progress)
    described, labels = flow.describe(points.states)
    variables: Variables = {
        "error": ((), points.errors),
        "stable": ((), stabilities(flow, points) | _attracts_start(flow, points)),
        "at_infinity": ((), points.at_infinity),
        "unstable_directions": ((), points.departures[:, 0]),
        "eigenvalues": (("mode",), points.eigenvalues),
        **described,
    }
    if not flow.is_exact:
        variables["error_uncertainty"] = (), uncertainties(flow, points)
    places = np.arange(len(points.cells)) - np.searchsorted(points.cells, points.cells)
    count = places.max(initial=-1) + 1
    is_full = len(places) == flow.cells * count
    for name, (dimensions, array) in variables.items():
        shape = flow.cells, count, *array.shape[1:]
        padded = np.empty(shape, array.dtype) if is_full else blank(shape, array.dtype)
        padded[points.cells, places] = array
        variables[name] = ("point", *dimensions), padded
    return Table(variables, labels)


def uncertainties(flow: Flow, points: Points) -> Floats:
    """How far the error moves when each point is found again by the replicas. NaN if it is lost."""
    replicas, cell = flow.replicas(), np.zeros(1, int)
    shifts = np.empty((len(replicas), len(points.cells)))
    for replica, own in zip(replicas, shifts, strict=True):
        for row, (key, point) in enumerate(points.locations):
            region = replica.region(key)
            again = newton.zeros(region, point[None], cell, is_exact=False)
            error = (
                np.nan if np.isnan(again).any() else replica.errors(region.states(again), cell)[0]
            )
            own[row] = error - points.errors[row]
    return uncertainty(shifts)


def fixed_points(
    problem: AnyProblem, *, effort: int = 1, progress: bool | None = None
) -> xr.Dataset:
    """The states at which learning stands still, including those at infinite weights.

    They are sought by Newton's method from many fixed guesses. Copies with their units permuted
    count as one, and so does a continuum. A bit generator's stable points are the local minima of
    its error, and any other corner that draws in the ordinary descent from its start.

    Args:
        problem: Whose flow to search. Its start only adds guesses.
        effort: A factor on the number of guesses.
        progress: Whether to show a bar, as in `solve`.

    Returns:
        Over `point`, by rising error: `state`, `error`, `stable`, `at_infinity`, `eigenvalues` and
        `unstable_directions`. A committee has `Q`, `R` and `output_weights` too.
    """
    flow, arguments = flow_of(problem), Search(effort).to_dict()
    table = fixed_points_table(flow, effort, progress)
    return table.dataset(attributes("fixed_points", problem, arguments, flow.method))

"""The whole of a flow with two coordinates: its field, fixed points, separatrices and basins."""

from typing import Annotated, Any

import numpy as np
import xarray as xr
from pydantic import Field

from tutelage._analysis.fixed_points import Points, Search, find, stabilities, uncertainties
from tutelage._core.description import description
from tutelage._core.errors import InputError
from tutelage._core.fields import Count, Interval, Real
from tutelage._core.result import attributes
from tutelage._core.table import blank
from tutelage._core.workers import progress_bar
from tutelage._dynamics.ends import approach, ends
from tutelage._dynamics.flow import Flow
from tutelage._families import AnyProblem, flow_of
from tutelage._numerics.arrays import Floats

_STEPS = 400  # along a curve
_COARSEST = 8  # cells between the starts that are always followed
DIVERGES, UNDECIDED = -1, -2


@description
class _View(Search):
    limits: tuple[Interval, Interval] | None = None
    starts: tuple[tuple[Real, Real], ...] | None = None
    resolution: Annotated[Count, Field(ge=2, le=2000)] | None = None


class _Picture:
    """A window on the plane. Its *spots* go from 0 to 1 along each axis."""

    def __init__(self, flow: Flow, options: _View) -> None:
        if (plane := flow.plane()) is None:
            raise InputError(
                "This flow has no plane; a portrait takes one unit against one off the sphere, "
                "with isotropic inputs and no biases, or a bit generator with two free weights "
                "and no bias. For a slice of its basins, sweep tl.fate over "
                "two parameters of the start."
            )
        self.flow, self.plane, self.points = flow, plane, find(flow, options.effort)
        self.positions = plane.from_states(self.points.states)
        self.is_logarithmic = plane.limits[1] is None
        if options.starts is None:
            self.starts = flow.start() if flow.has_start else self.states(np.empty((0, 2)))
        else:
            self.starts = self.states(
                self._require_inside("starts", np.reshape(options.starts, (-1, 2)), 0)
            )
        if options.limits:
            self.limits = self._require_inside("limits", np.transpose(options.limits), 1e-300)
        else:
            self.limits = np.transpose([plane.limits[0], plane.limits[1] or self._heights()])

    def _require_inside(self, name: str, points: Floats, slack: float) -> Floats:
        low, high = np.transpose([self.plane.limits[0], self.plane.limits[1] or (1e-30, 1e30)])
        if not (
            ((low < points) | (slack > 0) & (low == points))
            & ((points < high) | (slack > 0) & (points == high))
        ).all():
            ranges = " and ".join(
                f"{n} from {a:g} to {b:g}"
                for n, a, b in zip(self.plane.names, low, high, strict=True)
            )
            raise InputError(f"{name} should lie inside the plane, with {ranges}.")
        return points

    def _heights(self) -> tuple[float, float]:
        """A range for a logarithmic axis that holds the isolated fixed points and the starts."""
        is_shown = ~self.points.at_infinity & (self.points.departures[:, 1] == 0)
        heights = np.append(self.positions[is_shown, 1], self.plane.from_states(self.starts)[:, 1])
        heights = heights[heights > 1e-6] if (heights > 1e-6).any() else np.ones(1)
        return heights.min() / 4, max(heights.max() * 3, heights.min() * 25)

    def _straight(self, points: Floats) -> Floats:
        heights = (
            np.log(np.maximum(points[..., 1], 1e-300)) if self.is_logarithmic else points[..., 1]
        )
        return np.stack([points[..., 0], heights], -1)

    def spots(self, states: Floats) -> Floats:
        low, high = self._straight(self.limits)
        return (self._straight(self.plane.from_states(states)) - low) / (high - low)

    def at(self, spots: Floats) -> Floats:
        """The points of the plane."""
        low, high = self._straight(self.limits)
        points = low + spots * (high - low)
        points[..., 1] = np.exp(points[..., 1]) if self.is_logarithmic else points[..., 1]
        return points

    def states(self, points: Floats) -> Floats:
        return self.plane.region.states(self.plane.to_region(points))

    def grid(self, count: int) -> Floats:
        """The centres of equal cells, over (row, column)."""
        centres = (np.arange(count) + 0.5) / count
        return self.at(np.stack(np.meshgrid(centres, centres), -1))

    def field(self, points: Floats) -> Floats:
        """The rates of change of the two axes' values."""
        region, cells = self.plane.region, np.zeros(len(points), int)
        own = self.plane.to_region(points)
        rates, sizes = region.velocity(own, cells), np.abs(region.basis(own)).max(axis=2) + 1e-300
        moment = 1e-6 / (np.abs(rates / sizes).max(axis=1, keepdims=True) + 1e-200)
        after, before = (
            self.plane.from_states(region.states(own + s * moment * rates)) for s in (1, -1)
        )
        return (after - before) / (2 * moment)

    def _path(self, start: Floats, backward: bool, restarts: int = 6) -> Floats:
        """Spots along a path. After a long rest, the times are too coarse and must begin anew."""
        times = np.append(0, np.geomspace(1e-3, 1e9, 5000 if self.flow.is_compiled else 800))
        if not (self.flow.is_compiled or backward):
            times = times[times <= approach(self.flow, start).time]
        path = self.flow.trajectories(start[None], np.zeros(1, int), times, backward)[0]
        spots = self.spots(path[np.isfinite(path).all(axis=1)]).clip(-0.2, 1.2)
        gaps = 1 + np.flatnonzero(np.hypot(*np.diff(spots[1:], axis=0).T) > 0.03)
        if not (restarts and len(gaps)):
            return spots
        return np.vstack([spots[: gaps[0]], self._path(path[gaps[0]], backward, restarts - 1)])

    def curves(self, starts: Floats, backward: bool = False) -> Floats:
        """The paths over (curve, step), in even steps, as far as they stay near the window."""
        curves = blank((len(starts), _STEPS, 2), float)
        for curve, start in zip(curves, starts, strict=True):
            spots = self._path(start, backward)
            lengths = np.cumsum(np.append(0, np.hypot(*np.diff(spots, axis=0).T)))
            even = np.linspace(0, lengths[-1], _STEPS)
            curve[:] = self.at(np.column_stack([np.interp(even, lengths, x) for x in spots.T]))
        return curves

    def beside_saddles(self) -> Floats:
        """States on both sides of each saddle, which the flow draws onto its manifolds."""
        states = [self.starts[:0]]
        for key, point in self.points.locations[(self.points.departures == (1, 0)).all(axis=1)]:
            region = self.flow.region(key)
            basis = region.basis(point[None])[0]
            move = 1e-4 * basis @ np.array([1, 0.37])[: basis.shape[1]]
            states.append(
                region.states(region.nearest(point + np.array([move, -move])), inside=True)
            )
        return np.vstack(states)

    def attractors(self, points: Floats) -> Floats:
        """For each start, the number of the fixed point at which it ends."""
        cells, known = np.zeros(len(points), int), self.points
        states, errors, _ = ends(self.flow, self.states(points), cells)
        numbers, is_finite = np.where(np.isinf(errors), DIVERGES, UNDECIDED), np.isfinite(errors)
        if is_finite.any() and len(known.errors):
            is_level = np.isclose(
                errors[is_finite, None], known.errors, 1e-6 if self.flow.is_exact else 0.02, 1e-9
            )
            distances = np.abs(
                self.flow.signature(states[is_finite])[:, None] - self.flow.signature(known.states)
            )
            costs = distances.max(axis=2) + 1e3 * (known.departures[:, 0] > 0) + 1e6 * ~is_level
            numbers[is_finite] = np.where(costs.min(axis=1) < 1e6, costs.argmin(axis=1), UNDECIDED)
        return numbers

    def dataset(self, count: int, attrs: dict[str, Any]) -> xr.Dataset:
        points: Points = self.points
        grid, beside, (x, y) = self.grid(count), self.beside_saddles(), self.plane.names
        variables = {
            "velocity": ((y, x, "axis"), self.field(grid.reshape(-1, 2)).reshape(grid.shape)),
            "limits": (("end", "axis"), self.limits),
            "position": (
                ("point", "axis"),
                np.where(self.positions > 1e15, np.inf, self.positions),
            ),
            "error": ("point", points.errors),
            "stable": ("point", stabilities(self.flow, points)),
            "unstable_directions": ("point", points.departures[:, 0]),
            "trajectories": (("start", "step", "axis"), self.curves(self.starts)),
            "separatrices": (("side", "step", "axis"), self.curves(beside, backward=True)),
            "unstable_manifolds": (("side", "step", "axis"), self.curves(beside)),
        }
        if not self.flow.is_exact:
            variables["error_uncertainty"] = "point", uncertainties(self.flow, points)
        return xr.Dataset(variables, {x: grid[0, :, 0], y: grid[:, 0, 1], "axis": [x, y]}, attrs)


def portrait(
    problem: AnyProblem,
    starts: Any = None,
    *,
    limits: Any = None,
    resolution: int | None = None,
    effort: int = 1,
) -> xr.Dataset:
    """The phase portrait of a flow with two coordinates, for `plot` to draw.

    For one unit against one the axes are the `angle` θ/π, which is a sign unit's error, and the
    `norm` √Q. For a bit generator with two weights they are `x_plus` and `x_minus`.

    Args:
        problem: Whose flow to draw.
        starts: Points of the plane from which to draw trajectories. The default is the problem's.
        limits: The ranges of both axes, such as `((0, 0.5), (0.1, 100))`.
        resolution: The number of cells of the field along each axis.
        effort: As in `fixed_points`.

    Returns:
        The `velocity`, each fixed `point`'s `position`, `error` and `stable`, and the
        `trajectories`, `separatrices` and `unstable_manifolds`.
    """
    options, flow = _View(effort, limits, starts, resolution), flow_of(problem)
    attrs = attributes("portrait", problem, options.to_dict(), flow.method)
    return _Picture(flow, options).dataset(
        options.resolution or (60 if flow.is_exact else 24), attrs
    )


def basins(
    problem: AnyProblem,
    starts: Any = None,
    *,
    limits: Any = None,
    resolution: int | None = None,
    effort: int = 1,
    progress: bool | None = None,
) -> xr.Dataset:
    """A `portrait`, with the number of the `point` at which each start ends as its `basin`.

    That is −1 where the flow diverges, and −2 where it is undecided. Every eighth start along each
    axis is followed, and those between only where their neighbours differ.
    """
    options, flow = _View(effort, limits, starts, resolution), flow_of(problem)
    picture = _Picture(flow, options)
    count = options.resolution or (161 if flow.is_compiled else 33)
    grid, basin = picture.grid(count), np.full((count, count), np.nan)
    with progress_bar(None, "rows", progress) as bar:
        for step in (_COARSEST >> level for level in range(_COARSEST.bit_length())):
            lines = np.union1d(np.arange(0, count, step), [count - 1])
            before = lines // (2 * step) * 2 * step
            after = np.minimum(before + 2 * step * (before < lines), count - 1)
            around = np.array(
                [basin[np.ix_(a, b)] for a in (before, after) for b in (before, after)]
            )
            own = basin[np.ix_(lines, lines)]
            own = np.where(np.isnan(own) & (np.ptp(around, axis=0) == 0), around[0], own)
            for row, line in zip(own, lines, strict=True):
                if (is_open := np.isnan(row)).any():
                    row[is_open] = picture.attractors(grid[line, lines[is_open]])
                bar.update()
            basin[np.ix_(lines, lines)] = own
    result = picture.dataset(count, attributes("basins", problem, options.to_dict(), flow.method))
    return result.assign(basin=(result.velocity.dims[:2], basin.astype(int)))

"""A chart around perfect learning, in which the error keeps its digits however small it gets.

That matters once the parameters change: the depth of a dip decides when the error comes back.

A point is the shape z of the deviation and the logarithm of its amplitude a. U and v differ from
the perfect state by a z, and P by a² z. In these terms the flow has a limit as a → 0. Where
rounding would hide it, it is extrapolated from the amplitudes a₀, 2a₀ and 3a₀.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import optimize

from tutelage._committee.theory.chart import SymmetricChart
from tutelage._dynamics.integration import Obstacle, jacobian
from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import compiled

# a₀, by the number of amplitudes to extrapolate from. With three, rounding at 1e-16/a₀² and the
# extrapolation's error at a₀³ are both below 1e-8. One is enough for averages that square t − s
# itself, since their rounding is only 1e-16/a₀.
_LEAST_AMPLITUDES = {1: 1e-7, 3: 1e-3}
_TOLERANCE = 1e-7  # of a step, well above both of those
_FINE_TOLERANCE = 1e-8  # of the outer chart, unless the flow is a crude version
_ROUNDING = 1e-14  # of an error, relative to its natural size
_DIFFERENCE_STEP = 1e-7
_WORST_CONDITION = 1e5  # of the Jacobian at a perfect state that counts as isolated
_NONLINEARITY = 0.1  # the most by which the scaled flow may differ between a₀ and 2a₀
_DEEPEST = 1e-300  # the error that stands for one which has underflowed


@compiled
def _magnify(
    points: Floats, nodes: int, least: float, centre: Floats, units: Floats, orders: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each of our points, some of the outer chart, the factors that take z to them, and their
    weights in the extrapolation.
    """
    shape = len(points) * nodes, len(centre)
    factors, outer, weights = np.empty(shape), np.empty(shape), np.empty(shape[0])
    for row in range(len(outer)):
        z, node = points[row // nodes], 1 + row % nodes
        own = math.exp(z[-1])
        amplitude, weights[row] = max(own, least) if node == 1 else node * least, 1.0
        for other in range(1, nodes + 1):
            if other != node:
                weights[row] *= (min(own / least, 1.0) - other) / (node - other)
        for i in range(len(centre)):
            factors[row, i] = units[i] * (amplitude if orders[i] == 1 else amplitude**2)
            outer[row, i] = centre[i] + factors[row, i] * z[i]
    return outer, factors, weights


@compiled
def _reduce(
    points: Floats, rates: Floats, factors: Floats, weights: Floats, orders: Floats, sizes: Floats
) -> Floats:
    """Our velocities from the outer ones. ln a takes up all growth of Σ sizes · z^(2/order)."""
    out, nodes = np.zeros(points.shape), len(rates) // len(points)
    for row in range(len(points)):
        z, norm, growth = points[row], 0.0, 0.0
        for i in range(len(orders)):
            for node in range(row * nodes, (row + 1) * nodes):
                out[row, i] += weights[node] * rates[node, i] / factors[node, i]
            weight = sizes[i] * (z[i] if orders[i] == 1 else 1.0)
            norm, growth = norm + weight * z[i], growth + weight * out[row, i] / orders[i]
        out[row, -1] = growth / norm
        for i in range(len(orders)):
            out[row, i] -= orders[i] * out[row, -1] * z[i]
    return out


class DeviationChart:
    """The chart around a perfect state, which is the point `centre` of an outer chart."""

    def __init__(self, outer: SymmetricChart, centre: Floats) -> None:
        self.outer, self.centre, layout = outer, centre, outer.field.layout
        ones, zeros = np.ones(layout.K), np.zeros(layout.K)
        self.diagonal = layout.join(0, np.diag(ones), zeros, 0, zeros)[outer.entries]
        self.orders = 1.0 + outer.is_spread
        self.sizes = np.where(outer.is_spread, self.diagonal, 1)
        square = layout.space.T.diagonal().mean()
        of_v = np.abs(outer.field.problem.labeller.readout).max()
        of_P = square * layout.shares[:, None, None]
        self.units = layout.join(1.0, of_P, of_v * ones, square**0.5, zeros)[outer.entries]
        self.nodes = 3 if outer.field.method.cancels else 1
        scales, tolerance = np.ones(len(centre) + 1), max(_TOLERANCE, outer.tolerance)
        self.equation = replace(
            outer.equation,
            velocities=self._velocities,
            scales=lambda point: scales,
            tolerance=lambda point: tolerance,
            is_final=self._is_final,
            nearby=None,
        )

    def _nodes(self, points: Floats, nodes: int = 3) -> tuple[Floats, Floats, Floats]:
        # A cruder version of the flow extrapolates from farther away, and so shows that error too.
        least = _LEAST_AMPLITUDES[nodes] * (2 if self.outer.tolerance > _FINE_TOLERANCE else 1)
        return _magnify(points, nodes, least, self.centre, self.units, self.orders)

    def _velocities(self, time: float, points: Floats) -> Floats:
        outer, factors, weights = self._nodes(points, self.nodes)
        rates = self.outer.equation.velocities(time, outer)
        return _reduce(points, rates, factors, weights, self.orders, self.sizes)

    def growth(self, time: float, point: Floats) -> float:
        """d ln a/dα."""
        return self._velocities(time, point[None])[0, -1]

    def _is_final(self, time: float, point: Floats) -> bool:
        """Whether the error has underflowed for good."""
        is_late = time >= self.outer.clock.constant_from and point[-1] < math.log(_DEEPEST)
        return bool(is_late and self.growth(time, point) < 0)

    def from_outer(self, point: Floats) -> Floats:
        """Our coordinates for a point of the outer chart."""
        deviation = (point - self.centre) / self.units
        amplitude = math.sqrt(self.sizes @ np.abs(deviation) ** (2 / self.orders))
        return np.append(deviation / amplitude**self.orders, math.log(amplitude))

    def to_outer(self, points: Floats) -> Floats:
        """The inverse, for a stack of points."""
        return self.centre + self.units * points[:, :-1] * np.exp(points[:, -1:] * self.orders)

    def at_error(self, point: Floats, error: float) -> Floats:
        """Our coordinates for an outer point whose deviation is rounded, but whose error is known.

        U and v keep more digits than P, so P makes up what they leave of the error.
        """
        error = max(error, _DEEPEST)
        spread = np.append(self.diagonal / self.diagonal.sum(), math.log(_DEEPEST) / 2)
        gain = self._scaled_errors(spread[None])[0]
        known = np.where(self.outer.is_spread, 0, (point - self.centre) / self.units)
        own = (
            self.errors(self.from_outer(self.centre + self.units * known)[None])[0]
            if known.any()
            else 0
        )
        if own >= error:
            known, own = 0 * known, 0.0
        square = known @ known + (error - own) / gain
        shape = known / math.sqrt(square) + spread[:-1] * ((error - own) / gain / square)
        return np.append(shape, math.log(square) / 2)

    def states(self, points: Floats) -> Floats:
        return self.outer.states(self.to_outer(points))

    def _scaled_errors(self, points: Floats) -> Floats:
        """ε/a²."""
        outer, factors, weights = self._nodes(points)
        squares = (factors / self.units)[:, self.orders.argmax()]
        return (weights * self.outer.errors(outer) / squares).reshape(len(points), -1).sum(axis=1)

    def errors(self, points: Floats) -> Floats:
        return self._scaled_errors(points) * np.exp(2 * points[:, -1])

    def is_smooth(self, time: float, rate: float) -> bool:
        """Whether the scaled flow has a limit, which it lacks if the steps do not shrink with a.

        `rate` is a typical one near the perfect state.
        """
        point = np.append(self.diagonal, -np.inf)[None]
        outer, factors, _ = self._nodes(point)
        near, far, _ = self.outer.equation.velocities(time, outer) / factors
        return bool(np.abs(far - near).max() <= _NONLINEARITY * max(np.abs(near).max(), rate))


def chart_around(outer: SymmetricChart, time: float, point: Floats) -> DeviationChart | None:
    """The chart around an isolated perfect state near a point, if there is one."""
    if outer.field.problem.setting.inputs.nodes:  # Its slowest modes would hide the others.
        return None
    moving, centre = ~outer.is_spread, np.where(outer.is_spread, 0, point)

    def velocities(rows: Floats) -> Floats:
        points = np.zeros((len(rows), len(point)))
        points[:, moving] = rows
        return outer.equation.velocities(time, points)[:, moving]

    def derivative(values: Floats) -> Floats:
        return jacobian(velocities, values, _DIFFERENCE_STEP * (np.abs(values) + 1))

    try:
        if (
            outer.rough_error(centre)
            > 100 * outer.rough_error(point) + _ROUNDING * outer.field.error_unit
        ):
            return None  # The student needs its part outside the teacher's span.
        options = {"xtol": _ROUNDING, "maxfev": 20}
        centre[moving] = optimize.root(
            lambda values: velocities(values[None])[0],
            centre[moving],
            jac=derivative,
            options=options,
        ).x
        if not outer.errors(centre[None])[0] < 10 * _ROUNDING * outer.field.error_unit:
            return None
        sizes = np.linalg.svd(derivative(centre[moving]), compute_uv=False)
        chart = DeviationChart(outer, centre)
        is_isolated = sizes[0] < _WORST_CONDITION * sizes[-1]
        return chart if is_isolated and chart.is_smooth(time, sizes[0]) else None
    except Obstacle:
        return None

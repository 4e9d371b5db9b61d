"""Following one fixed point as a parameter changes, by arc length so that it can turn at a fold."""

import math
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tutelage._dynamics import newton
from tutelage._dynamics.flow import Flow, Region
from tutelage._numerics.arrays import Floats

CELL = np.zeros(1, int)
_SPAN = 6.0  # the parameter's range, in units of a basis's move
_LONGEST, _SHORTEST, _MOST_STEPS = 0.25, 1e-4, 1000


class Range:
    """The flows over a parameter's range, by a *place* that goes from 0 to 1."""

    def __init__(self, flow_at: Callable[[float], Flow], low: float, high: float) -> None:
        self.low, self.high, self.is_logarithmic = low, high, 0 < 20 * low <= high
        self.flow: Callable[[float], Flow] = lambda place: flow_at(self.value(place))

    def value(self, place: float) -> float:
        """The parameter at a place."""
        if self.is_logarithmic:
            return min(self.high, self.low * (self.high / self.low) ** place)
        return min(self.high, self.low + (self.high - self.low) * place)


class Node(NamedTuple):
    """A point of a branch.

    Attributes:
        basis: The moves of the point, and last that of the place.
        weights, jacobian: The equations' factors, and their derivatives along those moves.
        tangent: The direction of the branch in the basis, of length 1.
    """

    point: Floats
    place: float
    basis: Floats
    weights: Floats
    jacobian: Floats
    tangent: Floats


class Branch:
    """The fixed points of one region."""

    def __init__(self, flows: Range, key: Hashable) -> None:
        self.flows, self.key, self.is_exact = flows, key, flows.flow(0.0).is_exact
        self.region: Callable[[float], Region] = lru_cache(8)(lambda p: flows.flow(p).region(key))

    def _residual(self, point: Floats, place: float) -> Floats:
        return self.region(place).residual(point[None], CELL)[0]

    def node(self, point: Floats, place: float, onward: Floats | None = None) -> Node | None:
        """The node at a fixed point. Its tangent continues a move, or else raises the place."""
        region, increment = self.region(place), 1e-7 if self.is_exact else 1e-3
        basis, values = region.basis(point[None]), self._residual(point, place)
        (jacobian,) = newton.differences(
            region.residual, point[None], CELL, basis, values[None], increment
        )
        inward = math.copysign(increment, 0.5 - place)
        along = (self._residual(point, place + inward / _SPAN) - values) / inward
        jacobian = np.column_stack([jacobian, along])
        if not np.isfinite(jacobian).all():
            return None
        whole = np.zeros((len(point) + 1, jacobian.shape[1]))
        whole[:-1, :-1], whole[-1, -1] = basis[0], 1 / _SPAN
        weights = newton.row_weights(jacobian[None], basis)[0] if len(point) else values
        # An gauge move gets an equation of its own, which keeps it at 0.
        gauge = newton.gauge_coordinates(region, point[None], basis)[0].T
        jacobian = np.vstack([jacobian * weights[:, None], np.pad(gauge, ((0, 0), (0, 1)))])
        preferred = np.eye(jacobian.shape[1])[-1] if onward is None else _moves(whole, onward)
        # Of the directions in which the equations stay solved, the nearest to that.
        _, sizes, directions = np.linalg.svd(np.vstack([jacobian, 0 * preferred]))
        free = directions[sizes <= max(sizes[-1], 10 * increment)]
        tangent = preferred @ free.T @ free
        tangent = tangent if tangent.any() else free[0]
        return Node(point, place, whole, weights, jacobian, tangent / np.linalg.norm(tangent))

    def step(self, node: Node, length: float, to: float | None = None) -> Node | None:
        """The node at a distance along the tangent, or near there at the place `to`."""
        plane = node.tangent if to is None else np.eye(len(node.tangent))[-1]
        moves = length * node.tangent
        jacobian = node.jacobian
        tolerance = 1e-11 if self.is_exact else 1e-6
        change, earlier = np.empty(0), np.empty(0)
        for _ in range(14):  # Broyden's method
            shift = node.basis @ moves
            place = node.place + shift[-1] if to is None else to
            if not 0 <= place <= 1:
                return None
            point = self.region(place).nearest((node.point + shift[:-1])[None])[0]
            if np.isnan(point).any():
                return None
            values = node.weights * self._residual(point, place)
            values = np.append(values, node.jacobian[len(values) :] @ moves)
            if not np.isfinite(values).all():
                return None
            if len(change):
                jacobian = jacobian + np.outer(values - earlier - jacobian @ change, change) / (
                    change @ change
                )
            system = np.vstack([jacobian, plane]), np.append(-values, 0)
            change = np.linalg.lstsq(*system, rcond=1e-7)[0]
            moves, earlier = moves + change, values
            if np.linalg.norm(moves - length * node.tangent) > 0.3 * abs(length) + 1e3 * tolerance:
                return None
            if np.abs(change).max() < tolerance:
                break
        if max(np.abs(change).max(), np.abs(values).max(initial=0)) > (
            1e-8 if self.is_exact else 1e-4
        ):
            return None
        return self.node(point, place, node.basis @ node.tangent)

    def onward(self, node: Node, stops: Floats) -> Iterator[tuple[Node, float, Node]]:
        """Each step: the node before, its length and the node after. It lands on all `stops`.

        The branch ends at the range's end, at the border of the region, or back at its beginning.
        """
        first, length, places = node, _LONGEST / 4, deque([np.inf], 12)
        for _ in range(_MOST_STEPS):
            with np.errstate(divide="ignore", invalid="ignore"):
                distances = (stops - node.place) * _SPAN / node.tangent[-1]
            distances[~(distances > 0)] = np.inf
            if length < _SHORTEST or (node.place, node.tangent[-1] > 0) in ((0, False), (1, True)):
                return
            to = stops[distances.argmin()] if distances.min() <= length else None
            taken = min(length, distances.min())
            after = self.step(node, taken, to)
            if (
                after is not None
                and to is None
                and ((stops - node.place) * (stops - after.place) < 0).any()
            ):
                after = None
            turn = _moves(node.basis, after.basis @ after.tangent) if after else node.tangent
            if after is None or node.tangent @ turn < 0.93 * np.linalg.norm(turn):
                length = taken / 2
                continue
            yield node, float(node.tangent @ _moves(node.basis, _between(node, after))), after
            node, length = after, min(_LONGEST, 1.5 * length)
            places.append(node.place)
            if np.ptp(places) < 1e-3 and length == _LONGEST:  # on its way to infinity
                return
            if (
                node.place == first.place
                and np.abs(_moves(first.basis, _between(first, node))).max() < 1e-4
            ):
                return


def _between(one: Node, other: Node) -> Floats:
    return np.append(other.point - one.point, other.place - one.place)


def _moves(basis: Floats, shift: Floats) -> Floats:
    scales = np.abs(basis).max(axis=1) + 1e-300
    possible = np.where(basis.any(axis=1), shift, 0)
    return np.linalg.lstsq(basis / scales[:, None], possible / scales)[0]

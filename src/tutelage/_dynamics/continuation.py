"""Following one fixed point as a parameter changes, by arc length so that it can turn at a fold."""

import math
from collections import deque
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tutelage._dynamics import newton
from tutelage._dynamics.flow import Flow, Region
from tutelage._numerics.arrays import Floats

CELL = np.zeros(1, int)
_SPAN = 6.0  # the parameter's range, in units of a basis's move
_LONGEST, _SHORTEST, _MOST_STEPS = 0.25, 1e-4, 1000  # steps, in the same units
_LOGARITHMIC = 20.0  # the ratio of a range's ends from which its places follow the logarithm
_MOST_CORRECTIONS = 14
_LARGEST_CORRECTION = 0.3  # of a step's length. A larger one may have jumped to another branch.
_LEAST_COSINE = 0.93  # between successive tangents
_SINGULAR = 1e-7  # a singular value that counts as 0, relative to the largest
# A branch runs off to infinity if its place stays within this for so many steps of full length, or
# if it is lost after its largest coordinate has grown by the factor.
_STATIONARY, _STATIONARY_STEPS, _RUNAWAY = 1e-3, 12, 1e3


class Range:
    """The flows over a parameter's range, by a *place* that goes from 0 to 1."""

    def __init__(self, flow_at: Callable[[float], Flow], low: float, high: float) -> None:
        self.low, self.high, self.is_logarithmic = low, high, 0 < _LOGARITHMIC * low <= high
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


class Step(NamedTuple):
    """Two successive nodes, and their distance along the first one's tangent."""

    before: Node
    length: float
    after: Node


class Branch:
    """The fixed points of one region."""

    def __init__(self, flows: Range, key: Hashable) -> None:
        self.flows, self.key, self.is_exact = flows, key, flows.flow(0.0).is_exact
        self.precision = newton.precision(self.is_exact)
        self.region: Callable[[float], Region] = lru_cache(8)(lambda p: flows.flow(p).region(key))

    def _residual(self, point: Floats, place: float) -> Floats:
        return self.region(place).residual(point[None], CELL)[0]

    def node(self, point: Floats, place: float, onward: Floats | None = None) -> Node | None:
        """The node at a fixed point. Its tangent continues a move, or else raises the place."""
        region, increment = self.region(place), self.precision.increment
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
        # A gauge direction gets an equation of its own, which keeps it at 0.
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
        tolerance = self.precision.converged
        change, earlier = np.empty(0), np.empty(0)
        for _ in range(_MOST_CORRECTIONS):  # Broyden's method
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
            change = np.linalg.lstsq(*system, rcond=_SINGULAR)[0]
            moves, earlier = moves + change, values
            largest = _LARGEST_CORRECTION * abs(length) + self.precision.accepted
            if np.linalg.norm(moves - length * node.tangent) > largest:
                return None
            if np.abs(change).max() < tolerance:
                break
        if max(np.abs(change).max(), np.abs(values).max(initial=0)) > self.precision.accepted:
            return None
        return self.node(point, place, node.basis @ node.tangent)

    def fold_shift(self, fold: Node, region: Region) -> float:
        """How far the place of a fold moves if the region's velocity replaces this branch's."""
        error = region.residual(fold.point[None], CELL)[0] - self._residual(fold.point, fold.place)
        error = np.pad(fold.weights * error, (0, len(fold.jacobian) - len(error)))
        # With the move along the fold left out, the place is the only way to make up for it.
        others = np.linalg.svd(fold.tangent[None])[2][1:]
        return float((np.linalg.lstsq(fold.jacobian @ others.T, -error)[0] @ others)[-1] / _SPAN)

    def onward(self, node: Node, stops: Floats) -> tuple[list[Step], str]:
        """The steps from a node, which land on all `stops`, and why they end.

        The reason is "range", "loop", "infinity", "border" for the region's, "kink" or "lost".
        """
        first, length, steps = node, _LONGEST / 4, list[Step]()
        places = deque([np.inf], _STATIONARY_STEPS)
        for _ in range(_MOST_STEPS):
            if (node.place, node.tangent[-1] > 0) in ((0, False), (1, True)):
                return steps, "range"
            if length < _SHORTEST:
                break
            with np.errstate(divide="ignore", invalid="ignore"):
                distances = (stops - node.place) * _SPAN / node.tangent[-1]
            distances[~(distances > 0)] = np.inf
            to = stops[distances.argmin()] if distances.min() <= length else None
            taken = min(length, distances.min())
            after = self.step(node, taken, to)
            if after is None or not _is_gentle(node, after, stops):
                length = taken / 2
                continue
            arc = float(node.tangent @ _moves(node.basis, _between(node, after)))
            steps.append(Step(node, arc, after))
            node, length = after, min(_LONGEST, 1.5 * length)
            places.append(node.place)
            if np.ptp(places) < _STATIONARY and length == _LONGEST:
                return steps, self._reason(first, node, "infinity")
            gap = np.abs(_moves(first.basis, _between(first, node))).max()
            if node.place == first.place and gap < _SHORTEST:
                return steps, "loop"
        is_on_kink = self.region(node.place).is_on_kink(node.point)
        return steps, self._reason(first, node, "kink" if is_on_kink else "lost")

    def _reason(self, first: Node, last: Node, otherwise: str) -> str:
        """Why a branch cannot be followed past its last node."""
        sizes = [np.abs(node.basis[:-1]).max(axis=1, initial=0) + 1e-300 for node in (first, last)]
        changes = sizes[1] / sizes[0]
        if changes.max(initial=1) > _RUNAWAY:
            return "infinity"
        ahead = last.point + _LONGEST * (last.basis @ last.tangent)[:-1]
        has_left = np.isnan(self.region(last.place).nearest(ahead[None])).any()
        return "border" if has_left or changes.min(initial=1) < 1 / _RUNAWAY else otherwise


def _is_gentle(node: Node, after: Node, stops: Floats) -> bool:
    """Whether a step neither leaps over a stop nor turns sharply."""
    turn = _moves(node.basis, after.basis @ after.tangent)
    leaps = ((stops - node.place) * (stops - after.place) < 0).any()
    return bool(not leaps and node.tangent @ turn >= _LEAST_COSINE * np.linalg.norm(turn))


def _between(one: Node, other: Node) -> Floats:
    return np.append(other.point - one.point, other.place - one.place)


def _moves(basis: Floats, shift: Floats) -> Floats:
    scales = np.abs(basis).max(axis=1) + 1e-300
    possible = np.where(basis.any(axis=1), shift, 0)
    return np.linalg.lstsq(basis / scales[:, None], possible / scales)[0]

"""Averages near one state, for the Jacobian of a flow in many eigenspaces.

The averages see only the fields, which have far fewer coordinates than the state.
"""

from typing import Any

import numpy as np

from tutelage._committee.averages.method import Averages, Method
from tutelage._committee.model.fields import Fields, FieldSpace
from tutelage._dynamics.integration import difference_step
from tutelage._numerics.arrays import Floats


def _flat(arrays: Fields | Averages) -> Floats:
    return np.concatenate([own.ravel() for own in arrays if own is not None])


def _shaped[Arrays: (Fields, Averages)](numbers: Floats, like: Arrays) -> Arrays:
    arrays, end = list[Any](), 0
    for own in like:
        start, end = end, end + (0 if own is None else own.size)
        arrays.append(own if own is None else numbers[start:end].reshape(own.shape))
    return type(like)(*arrays)


class Linearised:
    """An `Averager` that is exact at the first fields that it sees, and linear around them."""

    def __init__(self, method: Method, space: FieldSpace) -> None:
        self.method, self.space, self.is_new = method, space, True

    def _expand(self, time: float, fields: Fields, parameters: Floats) -> None:
        method, (U, P, v, means) = self.method, fields
        self.first, self.centre = method.averages(time, fields, parameters), _flat(fields)
        self.values, (K, M) = _flat(self.first), U.shape
        norms = np.sqrt(np.abs(self.space.overlaps(fields)[0].diagonal())) + 1e-30
        across = np.maximum(np.sqrt(P.diagonal()), method.finest_angle * norms)
        of_means = None if means is None else 0 * means + np.append(np.zeros(M), across)
        sizes = Fields(
            across[:, None] / self.space.lengths,
            np.tril(np.outer(across, across)),
            np.abs(v) + np.abs(v).max(),
            of_means,
        )
        steps = difference_step(method.tolerance) * _flat(sizes)
        self.slopes = np.zeros((len(steps), len(self.values)))
        for place in np.flatnonzero(steps):
            moved = _shaped(self.centre + steps * (np.arange(len(steps)) == place), fields)
            moved.P[:] = np.where(np.tri(K), moved.P, moved.P.T)
            changes = _flat(method.averages(time, moved, parameters)) - self.values
            self.slopes[place] = changes / steps[place]

    def __call__(self, time: float, fields: Fields, parameters: Floats) -> Averages:
        if self.is_new:
            self._expand(time, fields, parameters)
            self.is_new = False
        return _shaped(self.values + (_flat(fields) - self.centre) @ self.slopes, self.first)

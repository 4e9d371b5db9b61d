"""Closed forms for one sign unit whose field has means, before a sign unit or clusters' labels.

The signs of y and x cut each cluster into quadrants. On each of them a classic rule's step is
a + b x, and its own function tells a and b. Stein's lemma then leaves only the quadrants'
probabilities, and the densities on their edges.
"""

import math

import numpy as np

from tutelage._committee.averages.batches import Batches, Cases
from tutelage._committee.averages.method import FLIP, NOISE, Averages, Method
from tutelage._committee.model.fields import Fields
from tutelage._committee.problem import Problem
from tutelage._numerics.arrays import Floats
from tutelage._numerics.bivariate import (
    CERTAIN,
    below,
    clipped,
    density,
    disagreement,
    level_given_zero,
)
from tutelage._numerics.jit import compiled

# For each quadrant the signs of y and of x, and then the same with a flipped label.
_Y, _X, _FLIPS = np.array([[1.0, 1, -1, -1] * 2, [1, -1] * 4, [1] * 4 + [-1] * 4])
_TINY = 1e-100


def has_quadrants(problem: Problem) -> bool:
    """Whether these forms apply."""
    is_single = all(net.is_sign_unit for net in (problem.teacher, problem.student) if net)
    return bool(is_single and problem.has_means and problem.rule.closed_form())


@compiled
def _table(
    T: float, U: float, P: float, means: Floats, chances: Floats, noise: float, flip: float
) -> Floats:
    """⟨I⟩, ⟨x I⟩, ⟨x² I⟩, ⟨∂I/∂y⟩, ⟨x ∂I/∂y⟩ and ⟨∂I/∂x⟩, where y includes its noise."""
    Q, table = U * U * T + P, np.empty((6, len(means) * len(_Y)))
    width, norm = math.sqrt(T + noise) + _TINY, math.sqrt(Q) + _TINY
    cos, sin = U * T / width / norm, math.sqrt(P * T + Q * noise) / width / norm if T and Q else 1.0
    for c in range(len(means)):
        # A cluster's label is the field of a teacher that is never negative.
        h, k = clipped(means[c, 0] / width if T else CERTAIN), clipped(means[c, 1] / norm)
        given = min(max(level_given_zero(h, k, cos, sin), -1 / _TINY), 1 / _TINY)
        for i in range(len(_Y)):
            y, x = _Y[i], _X[i]
            # P(A and B) is half of P(A = B) + P(A) + P(B) − 1. Those three come from the tails.
            excess = below(x * k) - below(-y * h) if y * h > 0 else below(y * h) - below(-x * k)
            chance = (disagreement(y * h, -x * k, -y * x * cos, sin) + excess) / 2
            edge = y * density(h) / width
            by_y = edge * below(x * given)
            x_by_y = edge * norm * sin * (given * below(x * given) + x * density(given))
            by_x = x * density(k) / norm * below(y * level_given_zero(k, h, cos, sin))
            first = means[c, 1] * chance + U * T * by_y + Q * by_x
            second = means[c, 1] * first + Q * chance + U * T * x_by_y
            share = chances[c] * (1 - flip if _FLIPS[i] > 0 else flip)
            for row, value in enumerate((chance, first, second, by_y, x_by_y, by_x)):
                table[row, c * len(_Y) + i] = share * value
    return table


class Quadrants:
    """Averages over each quadrant of each cluster, with its indicator I.

    Attributes:
        chances, first, second: ⟨I⟩, ⟨x I⟩ and ⟨x² I⟩.
    """

    def __init__(self, problem: Problem, fields: Fields, parameters: Floats) -> None:
        self.fields, self.targets = fields, problem.setting.inputs.targets
        (T,), (U,), (P,) = problem.space.T[0], fields.U[0], fields.P[0]
        labels = parameters[NOISE] ** 2, parameters[FLIP]
        table = _table(T, U, max(P, 0.0), fields.means, problem.setting.inputs.chances, *labels)
        self.chances, self.first, self.second, self._by_y, self._x_by_y, self._by_x = table

    def corners(self, size: float) -> Floats:
        """The fields of an example in each quadrant, with |x| = size."""
        y = _Y if self.targets is None else self.targets[:, None]
        fields = np.zeros((len(self.fields.means), len(_Y), 4))
        fields[..., 0], fields[..., 1], fields[..., 3] = y, size * _X, _FLIPS
        return fields.reshape(-1, 4)

    def drift(self, a: Floats, b: Floats) -> Floats:
        """The row of `Averages.drift` for the step a + b x. Leading axes are further steps."""
        gains = a @ self._by_y + b @ self._x_by_y, a @ self._by_x + b @ self.chances
        steps = (a * self.chances + b * self.first).reshape(*a.shape[:-1], -1, len(_Y))
        return np.concatenate([np.stack(gains, -1) @ self.fields.basis(), steps.sum(axis=-1)], -1)


def quadrant_method(problem: Problem) -> Method | None:
    """The method for a classic rule."""
    if not has_quadrants(problem) or problem.rule.parts().feedback:
        return None
    batches, count = Batches(problem), 2 * len(_Y) * len(problem.setting.inputs.chances)
    cases, ones = Cases.one_each(np.full(count, np.nan), np.zeros(count, np.int64)), np.ones(count)

    def averages(time: float, fields: Fields, parameters: Floats) -> Averages:
        batches.use_parameters(parameters)
        quadrants = Quadrants(problem, fields, parameters)
        corners = np.vstack([quadrants.corners(1.0), quadrants.corners(2.0)])
        tally = batches.tally(batches.observe(corners, fields.v), ones, cases, time)
        near, far = tally.steps.reshape(2, -1)
        a, b = 2 * near - far, (far - near) * corners[: len(near), 1]
        noise = a**2 @ quadrants.chances + 2 * a * b @ quadrants.first + b**2 @ quadrants.second
        return Averages(quadrants.drift(a, b)[None], np.full((1, 1), noise), np.zeros(1))

    return Method("exact", averages, tolerance=1e-10, finest_angle=1e-4)

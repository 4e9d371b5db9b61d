"""Online descent: one step for each new bit of the teacher's sequence.

Natural descent keeps the inverse P of a running estimate of the metric, and changes it exactly by
Sherman and Morrison's formula. A first-order update of P diverges, and so does a moving estimate
without a ridge once the student is cold. Weights include β and are oldest first, as in `rollout`.
"""

import math
from typing import NamedTuple

import numpy as np

from tutelage._bit_generator.geometry.rollout import FISHER, NOTES, add_gradient, roll_out
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._numerics.arrays import Floats, Integers, Words
from tutelage._numerics.intrinsics import aligned_zeros
from tutelage._numerics.jit import inline, kernel
from tutelage._numerics.streams import resume, suspend
from tutelage._numerics.vectors import dot, normalise

LARGEST_WEIGHT = 1e20
_RIDGE = 0.01  # P inverts the metric for one predicted bit, which is 1 at w = 0.


class Settings(NamedTuple):
    """How one problem is learnt.

    Attributes:
        rate: The factor on each step in βw.
        slowing: After t bits the rate is divided by √(1 + slowing · t).
        forgetting: The newest example's share of the metric's estimate. With 0, the estimate is a
            sum over all examples, which makes the steps fall like 1/t.
        first_inverse: P starts as this multiple of the identity, or is 0 for ordinary descent.
        radius: The norm of βw on the sphere, or else 0.
    """

    rate: float
    slowing: float
    forgetting: float
    first_inverse: float
    radius: float
    bias: float
    is_log: bool

    @classmethod
    def of(cls, problem: SequenceProblem) -> Settings:
        """The given learning rate, held constant, or else a choice that does not diverge."""
        student, given, is_log = problem.student, problem.learning_rate, problem.loss == "log"
        N, steps = student.order, len(problem.horizon_weights)
        if problem.descent == "ordinary":
            slowing = 0.1 / N if is_log and not given else 0.0
            method = given * student.beta**2 if given else 1 / N, slowing, 0.0, 0.0
        elif is_log and not given:
            method = 1.0, 0.0, 0.0, min(1.0, 10 / N)
        else:
            method = given or 0.1 * steps / N, 0.0, 0.01 / N, 1.0
        return cls(*method, student.beta * problem.spherical, student.beta * student.bias, is_log)


class Learner(NamedTuple):
    """One run's state, and its working arrays."""

    weights: Floats
    inverse: Floats
    cursor: Integers  # the examples learnt, and the marks recorded
    path: Floats
    notes: Floats
    vectors: Floats

    @classmethod
    def starting(cls, problem: SequenceProblem, settings: Settings) -> Learner:
        """A student that has seen nothing."""
        N, steps = problem.student.order, len(problem.horizon_weights)
        order = N if settings.first_inverse else 0
        weights, inverse = aligned_zeros(N), aligned_zeros(order, order)
        weights[:] = problem.student.beta * problem.start[::-1]
        np.fill_diagonal(inverse, settings.first_inverse)
        room = aligned_zeros(N + steps), aligned_zeros(NOTES, steps), aligned_zeros(3, N)
        return cls(weights, inverse, aligned_zeros(2).view(np.int64), *room)


@inline
def _multiply(matrix: Floats, vector: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = dot(matrix[i], vector)


@inline
def _absorb(P: Floats, x: Floats, weight: float, forgetting: float, t: int, room: Floats) -> None:
    """Add weight · x xᵀ to the estimate. If it forgets, add one coordinate's ridge as well."""
    N, (a, b) = len(P), (room[0], room[1])
    j, growth = t % N, 1 / (1 - forgetting)
    ridge = forgetting * growth * _RIDGE * N
    root = math.sqrt(ridge / (1 + ridge * P[j, j]))
    for i in range(N):
        P[i, j] = P[j, i]  # Forgetting would amplify any asymmetry that rounding leaves.
        a[i] = root * P[j, i]
    _multiply(P, x, b)
    along = dot(a, x)
    for i in range(N):
        b[i] -= along * a[i]
    weight *= forgetting * growth if forgetting else 1.0
    root = math.sqrt(weight / (1 + weight * dot(b, x)))
    for i in range(N):
        b[i] *= root
    for i in range(N):
        row, one, other = P[i], a[i], b[i]
        for k in range(N):
            row[k] = growth * (row[k] - (one * a[k] + other * b[k]))


@kernel
def learn(
    learner: Learner,
    settings: Settings,
    horizon: Floats,
    spins: Floats,
    state: Words,
    marks: Integers,
    records: Floats,
) -> bool:
    """Learn from each window of `spins` that has its labels, and record the weights at the marks.

    Returns False if the weights diverge.
    """
    weights, P, cursor, path, notes, room = learner
    N, steps, stream = len(weights), len(horizon), resume(state)
    for at in range(len(spins) - N - steps + 2):
        t = cursor[0]
        while cursor[1] < len(marks) and marks[cursor[1]] == t:
            for i in range(N):
                records[cursor[1], i] = weights[N - 1 - i]
            cursor[1] += 1
        if cursor[1] == len(marks) or at + N + steps > len(spins):
            break
        window, labels = spins[at : at + N], spins[at + N : at + N + steps]
        if steps > 1:
            for i in range(N):
                path[i] = window[i]
            window = path
        _, stream = roll_out(
            weights, settings.bias, 0.0, window, labels, horizon, settings.is_log, notes, stream
        )
        rate = settings.rate / math.sqrt(1 + settings.slowing * t)
        if len(P):
            k = t % steps  # One of the path's windows stands for all, which keeps the cost at N².
            # In a sum, a floor keeps a confidently wrong student from taking huge steps.
            weight = (
                notes[FISHER, k]
                if settings.forgetting
                else max(notes[FISHER, k], (1.0 + t) ** -0.5)
            )
            _absorb(P, window[k : k + N], weight, settings.forgetting, t, room)
            gradient, step, push = room[0], room[1], room[2]
            for i in range(N):
                gradient[i] = 0.0
            add_gradient(window, notes, rate / steps, gradient)
            _multiply(P, gradient, step)
            outward = 0.0
            if settings.radius:
                _multiply(P, weights, push)
                outward = dot(weights, step) / dot(weights, push)
            for i in range(N):
                weights[i] -= step[i] - outward * push[i]
        else:
            add_gradient(window, notes, -rate, weights)
        if settings.radius:
            normalise(weights)
            for i in range(N):
                weights[i] *= settings.radius
        cursor[0] += 1
        if not abs(weights[0]) < LARGEST_WEIGHT:  # A wild step reaches every weight.
            return False
    suspend(stream, state)
    return True

"""The equations of motion of a committee, from a rule's averages."""

import math

import numpy as np

from tutelage._committee.averages.method import Averages, Method, State
from tutelage._committee.problem import Problem
from tutelage._committee.theory.coordinates import Coordinates, entry_views
from tutelage._dynamics.integration import Equation, Obstacle
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import compiled
from tutelage._numerics.vectors import dot

LARGEST_OVERLAP = 1e100
SMALLEST_NORM = 1e-60
_RESOLUTION = 1e-3
_FINEST_TOLERANCE = 3e-14


class Divergence(Obstacle):
    """The weights have left the range in which the averages can be computed."""

    def __init__(self) -> None:
        super().__init__("the weights diverge. A lower learning rate may help.")


@compiled
def _rates(
    entries: Floats,
    pull: Floats,
    noise: Floats,
    output: Floats,
    decays: Floats,
    output_decay: float,
    classes: Integers,
    shares: Floats,
    rates: Floats,
) -> float:
    """Add up each coordinate's velocity. Returns the sum of the sizes of all entries and rates.

    It is the mean over the entries of its class, so that sampling errors are symmetric too.
    """
    K, M, size = len(pull), pull.shape[1] - len(pull), 0.0
    for entry in range(len(entries)):
        if entry < K * M:
            rate = pull[entry // M, entry % M] - decays[entry // M] * entries[entry]
        elif entry < K * (M + K):
            k, j = divmod(entry - K * M, K)
            rate = pull[k, M + j] + pull[j, M + k] + noise[k, j]
            rate -= (decays[k] + decays[j]) * entries[entry]
        else:
            rate = output[entry - K * (M + K)] - output_decay * entries[entry]
        rates[classes[entry]] += shares[entry] * rate
        size += abs(entries[entry]) + abs(rate)
    return size


@compiled
def _scales(
    U: Floats,
    P: Floats,
    v: Floats,
    T: Floats,
    finest_angle: float,
    least_square: float,
    step_square: float,
    of_U: Floats,
    of_P: Floats,
) -> bool:
    """Fill in the scales, which follow each unit's distance from the teacher's span, because that
    is what small errors consist of. Returns whether a unit has collapsed.
    """
    (K, M), has_collapsed = U.shape, False
    for k in range(K):
        square = abs(P[k, k])
        for m in range(M):
            square += U[k, m] * dot(T[m], U[k])
        has_collapsed |= 0 < square < SMALLEST_NORM**2
        least = least_square + step_square * v[k] ** 2
        of_P[k, k] = max(abs(P[k, k]), finest_angle**2 * max(square, least)) + SMALLEST_NORM**2
        for m in range(M):
            of_U[k, m] = math.sqrt(of_P[k, k] / T[m, m])
        for j in range(k):
            of_P[k, j] = of_P[j, k] = math.sqrt(of_P[k, k] * of_P[j, j])
    return has_collapsed


@compiled
def _project(
    U: Floats, P: Floats, T: Floats, pull: Floats, noise: Floats, squares: Floats, decays: Floats
) -> None:
    """Fill in the decays that keep the units on the sphere, and draw a stray Q_kk back to it."""
    K, M = U.shape
    for k in range(K):
        square, outward = P[k, k], pull[k, M + k]
        for m in range(M):
            R = dot(T[m], U[k])
            square, outward = square + U[k, m] * R, outward + pull[k, m] * R
        stray = (abs(outward) + noise[k, k]) * (square / squares[k] - 1)
        decays[k] = (outward + noise[k, k] / 2 + stray) / square


def decays_of(problem: Problem) -> tuple[Floats, float]:
    """The decay of each hidden unit, and that of the output weights."""
    decay = problem.rule.weight_decay
    return np.full(problem.student.units, decay), decay * bool(problem.rule.parts().output_step)


def entry_rates(
    problem: Problem, T: Floats, entries: Floats, averages: Averages, own: tuple[Floats, float]
) -> Floats:
    """The velocity of every entry of U, P and v, given `decays_of` the problem."""
    rates, count, (decays, output_decay) = np.zeros(len(entries)), len(entries), own
    if problem.spherical:
        U, P, _ = entry_views(entries, len(decays), len(T))
        _project(U, P, T, *averages[:2], np.array(problem.squared_norms), decays)
    _rates(entries, *averages, decays, output_decay, np.arange(count), np.ones(count), rates)
    return rates


def committee_equation(coordinates: Coordinates, method: Method) -> Equation:
    """The initial value problem from the coordinates' start."""
    problem, classes, T = coordinates.problem, coordinates.classes, coordinates.T
    (decays, output_decay), shares = decays_of(problem), 1 / np.bincount(classes)[classes]
    # A sign's output depends on a unit's direction however small the unit is, and so does a ReLU's
    # step. Any other unit that dies needs no more accuracy than it started with.
    is_scale_free, is_smooth = problem.student.is_scale_free, problem.student.is_smooth_at_zero
    least_square = min([1.0, *filter(None, problem.squared_norms)]) if is_smooth else 0.0
    entries, all_sizes = coordinates.start[classes], np.empty(len(classes))
    # The integrator's trials would move fixed output weights, and a rule may test for s = t.
    free = slice(None if problem.rule.parts().output_step else -problem.student.units)
    free_classes, free_entries, is_spherical = classes[free], entries[free], problem.spherical
    state, sizes = coordinates.views(entries), coordinates.views(all_sizes)
    sizes.v[:] = 1e-2 * np.abs(problem.teacher.readout).max() + SMALLEST_NORM

    def velocity(time: float, vector: Floats) -> Floats:
        vector.take(free_classes, None, free_entries, "clip")
        pull, noise, output = method.averages(time, state)
        if is_spherical:
            _project(state.U, state.P, T, pull, noise, coordinates.squares, decays)
        rates = np.zeros(len(vector))
        size = _rates(entries, pull, noise, output, decays, output_decay, classes, shares, rates)
        if not size < LARGEST_OVERLAP:
            raise Divergence
        return rates

    def scales(vector: Floats) -> Floats:
        vector.take(free_classes, None, free_entries, "clip")
        angle, step_square = method.finest_angle, method.step_square
        has_collapsed = _scales(*state, T, angle, least_square, step_square, sizes.U, sizes.P)
        if has_collapsed and is_scale_free:
            raise Obstacle(
                f"Q has collapsed below {SMALLEST_NORM**2:g}, "
                "since the rule or the decay keeps shrinking the weights. Solve for a shorter time."
            )
        return all_sizes[coordinates.representatives]

    # Units that start almost alike leave a plateau when their difference has grown. That time is
    # right only if the steps resolve the difference, however small it is beside the overlaps.
    least = _least_difference(state)

    def tolerance(vector: Floats) -> float:
        if _RESOLUTION * least >= method.tolerance:
            return method.tolerance
        difference = max(least, _least_difference(coordinates.unpack(vector)))
        return min(method.tolerance, max(_RESOLUTION * difference, _FINEST_TOLERANCE))

    def is_final(vector: Floats) -> bool:
        return method.is_final(coordinates.unpack(vector))

    return Equation(coordinates.start, velocity, scales, tolerance, is_final, time=coordinates.time)


def _least_difference(state: State) -> float:
    """How far the two most alike student units are from symmetry, unless they have it exactly."""
    U, P, v = state
    norms = np.sqrt((U * U).sum(axis=1) + np.abs(P.diagonal())) + SMALLEST_NORM
    traits = np.column_stack([U / norms[:, None], np.log(norms), v / (np.abs(v).max() or 1)])
    differences = np.abs(traits[:, None] - traits).max(axis=2)
    return differences[differences > 0].min(initial=1.0)

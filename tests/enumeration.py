"""Bit generators by brute force, straight from their definitions. Windows are newest first."""

import itertools

import mpmath
import numpy as np


def all_windows(order):
    """In the order of `BitGenerator.stationary`."""
    return 2.0 * (np.arange(2**order)[:, None] >> np.arange(order) & 1) - 1


def chance_of_plus(generator, window):
    h = generator.bias + np.dot(generator.weights, window[: generator.order])
    return (1 + (np.sign(h) if np.isinf(generator.beta) else np.tanh(generator.beta * h))) / 2


def path_chance(generator, window, path):
    chance = 1.0
    for spin in path:
        plus = chance_of_plus(generator, window)
        chance, window = chance * (plus if spin > 0 else 1 - plus), [spin, *window]
    return chance


def stationary(generator, order=None):
    """By elimination without subtraction, in numbers that cannot underflow."""
    order = order or generator.order
    size, rows, columns = 2**order, {}, {}
    for k, window in enumerate(all_windows(order)):
        h = generator.beta * (generator.bias + mpmath.fdot(generator.weights, window))
        for bit, sign in ((0, 1), (1, -1)):
            rows.setdefault(k, {})[(2 * k + bit) % size] = 1 / (1 + mpmath.exp(2 * sign * h))
    for k in range(size - 1, 0, -1):
        row = {j: rate for j, rate in rows.pop(k).items() if j < k}
        exits = sum(row.values())
        columns[k] = {i: other.pop(k) / exits for i, other in rows.items() if k in other}
        for i, share in columns[k].items():
            for j, rate in row.items():
                rows[i][j] = rows[i].get(j, 0) + share * rate
    masses = [mpmath.mpf(1)]
    for k in range(1, size):
        masses.append(sum(masses[i] * share for i, share in columns[k].items()))
    total = sum(masses)
    return np.array([float(mass / total) for mass in masses])


def examples(problem):
    """Triples of a probability, a window, and the teacher's next spins."""
    steps, order = len(problem.horizon_weights), problem.order
    if problem.sample is not None:
        bits = [2 * int(bit) - 1 for bit in problem.sample]
        places = range(order, len(bits) - steps + 1)
        return [(1 / len(places), bits[k - order : k][::-1], bits[k : k + steps]) for k in places]
    return [
        (share * path_chance(problem.teacher, window, path), window, path)
        for share, window in zip(
            stationary(problem.teacher, order), all_windows(order), strict=True
        )
        for path in itertools.product([1, -1], repeat=steps)
    ]


def error(problem, student, cases):
    if problem.loss == "log":
        return -sum(
            share * np.log(path_chance(student, window, labels)) for share, window, labels in cases
        )
    return sum(
        share
        * path_chance(student, window, path)
        * (problem.horizon_weights @ np.not_equal(path, labels))
        for share, window, labels in cases
        for path in itertools.product([1, -1], repeat=len(labels))
    )


def derivative(function, student):
    def moved(step):
        return function(student.replace({"weights": np.array(student.weights) + step}))

    return np.array([(moved(step) - moved(-step)) / 2e-5 for step in 1e-5 * np.eye(student.order)])


def metric(student, cases):
    shares, total = {}, 0
    for share, window, _ in cases:
        shares[tuple(window)] = shares.get(tuple(window), 0) + share
    for window, share in shares.items():
        for path in itertools.product([1, -1], repeat=len(cases[0][2])):
            slope = derivative(lambda other: path_chance(other, window, path), student)  # noqa: B023
            total = total + share * np.outer(slope, slope) / path_chance(student, window, path)
    return total

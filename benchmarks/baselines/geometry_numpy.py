"""A bit generator's error, gradient and metric over all 2^N windows, in plain NumPy at β = 1."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit


class Teacher(NamedTuple):
    """Everything that does not depend on the student. Bit i of a state is lag i + 1."""

    shares: np.ndarray
    windows: np.ndarray
    down: np.ndarray
    targets: list[np.ndarray]


def prepare(weights: np.ndarray, horizon: int, shares: np.ndarray) -> Teacher:
    states = np.arange(len(shares))
    windows = 2.0 * (states[:, None] >> np.arange(len(weights)) & 1) - 1
    down = 2 * states % len(shares)
    p, mean, targets = expit(2 * windows @ weights), windows[:, 0], []
    for _ in range(horizon):
        mean = p * mean[down + 1] + (1 - p) * mean[down]
        targets.append(shares * mean / horizon)
    return Teacher(shares, windows, down, targets)


def geometry(student: np.ndarray, teacher: Teacher) -> tuple[float, np.ndarray, np.ndarray]:
    shares, windows, down, targets = teacher
    p = expit(2 * (windows @ student))

    def push(x: np.ndarray) -> np.ndarray:
        return np.bincount(down + 1, p * x, len(x)) + np.bincount(down, (1 - p) * x, len(x))

    means = [windows[:, 0]]
    for _ in targets:
        means.append(p * means[-1][down + 1] + (1 - p) * means[-1][down])
    error = 0.5 - 0.5 * sum(t @ m for t, m in zip(targets, means[1:], strict=True))
    adjoint, slope, visits, now = 0 * shares, 0, 0, shares
    for target, mean in zip(targets[::-1], means[-2::-1], strict=True):
        adjoint = target + push(adjoint)
        slope = slope + adjoint * (mean[down + 1] - mean[down])
        visits, now = visits + now, push(now)
    variance = p * (1 - p)
    return error, -(variance * slope) @ windows, 4 * (windows.T * (visits * variance)) @ windows

"""One flow of a generator with two weights, by SciPy's `solve_ivp` on the thesis's equations."""

import math

import numpy as np
from scipy.integrate import solve_ivp


def plane_errors(
    x_plus: float, x_minus: float, steps: int, descent: str, times: np.ndarray
) -> np.ndarray:
    """The error at each time from w = 0, for this teacher. It is in plain floats, for speed."""
    share = (1 + x_minus) / (2 - x_plus + x_minus)
    up, down, targets = 1.0, 1.0, []
    for _ in range(steps):
        up, down = (((1 + x) * up - (1 - x) * down) / 2 for x in (x_plus, x_minus))
        targets.append((share * up / (2 * steps), (1 - share) * down / (2 * steps)))

    def error(plus: complex, minus: complex) -> complex:
        up, down, total = 1.0, 1.0, 0.5
        for first, second in targets:
            mean, half = (up - down) / 2, (up + down) / 2
            up, down = mean + plus * half, mean + minus * half
            total = total - first * up - second * down
        return total

    def velocity(time: float, fields: np.ndarray) -> list[float]:
        plus, minus = math.tanh(fields[0]), math.tanh(fields[1])
        slopes = error(plus + 1e-30j, minus).imag * 1e30, error(plus, minus + 1e-30j).imag * 1e30
        if descent == "ordinary":
            return [-2 * s / math.cosh(h) ** 2 for s, h in zip(slopes, fields, strict=True)]
        now, visits = share, 0.0
        for _ in range(steps):
            visits, now = visits + now, (now * (1 + plus) + (1 - now) * (1 + minus)) / 2
        return [-slopes[0] / visits, -slopes[1] / (steps - visits)]

    path = solve_ivp(velocity, (0, times[-1]), [0, 0], "LSODA", times, rtol=1e-8, atol=1e-8)
    assert path.success
    return error(*np.tanh(path.y))

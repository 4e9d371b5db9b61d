"""One erf unit under SGD on a spectrum, with two equations for every mode, in NumPy and SciPy."""

import numpy as np
from scipy.integrate import solve_ivp


def errors(eigenvalues, shares, rate, times, tolerance, method):
    """¼⟨(s − t)²⟩ from J = 0. The unknowns are each mode's parts of R and Q, and T = 1."""
    heating = rate**2 * eigenvalues**2 / len(eigenvalues)

    def velocity(time, parts):
        r, q = parts.reshape(2, -1)
        R, Q = r.sum(), q.sum()
        mixed, own = (2 / np.pi / np.sqrt(x) for x in (2 * (1 + Q) - R * R, 1 + 2 * Q))
        along, across = rate * mixed, -rate * (own + R * mixed) / (1 + Q)
        width = 1 + 2 * Q
        T, R, Q = 1 - 2 * R * R / width, R / width, Q / width  # under the weight g′(x)²
        cosines = T / (1 + T), R / np.sqrt((1 + T) * (1 + Q)), Q / (1 + Q)
        noise = 2 / np.pi * own * (np.arcsin(cosines) @ [1, -2, 1])
        dr = eigenvalues * (along * shares + across * r)
        return np.append(dr, 2 * eigenvalues * (along * r + across * q) + noise * heating)

    start, scales = np.zeros(2 * len(shares)), np.tile(shares, 2)
    path = solve_ivp(
        velocity, (0, times[-1]), start, method, times, rtol=tolerance, atol=tolerance * scales
    )
    R, Q = path.y.reshape(2, len(shares), -1).sum(axis=1)
    angles = np.arcsin(0.5) - 2 * np.arcsin(R / np.sqrt(2 * (1 + Q))) + np.arcsin(Q / (1 + Q))
    return angles / (2 * np.pi)

"""The theory of SGD in an erf committee, in vectorised NumPy with SciPy's integrators.

The output weights are 1, and the teacher is orthonormal.
"""

from typing import Any

import numpy as np
from scipy.integrate import solve_ivp


def drift(Q: np.ndarray, R: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    K, M = R.shape
    C = np.block([[Q, R], [R.T, np.eye(M)]])
    c = np.r_[-np.ones(K), np.ones(M)]  # t − s = Σ_a c_a g(z_a)
    # g′(x_k) times the Gaussian density is again Gaussian, with covariance once[k].
    d = 1 + np.diag(Q)
    once = C - C[:K, :, None] * C[:K, None, :] / d[:, None, None]
    variances = 1 + np.einsum("kbb->kb", once)
    first = 2 / np.pi * np.einsum("kab,kb->ka", once, c / np.sqrt(variances))
    first /= np.sqrt(d)[:, None]  # ⟨g′(x_k) (t − s) z_a⟩
    e = variances[:, :K]
    twice = once[:, None] - once[:, :K, :, None] * once[:, :K, None, :] / e[:, :, None, None]
    widths = np.sqrt(1 + np.einsum("kjaa->kja", twice))
    second = np.arcsin(twice / widths[..., None] / widths[..., None, :]) @ c @ c
    second *= 4 / np.pi**2 / np.sqrt(d[:, None] * e)  # ⟨g′(x_k) g′(x_j) (t − s)²⟩
    return rate * (first[:, :K] + first[:, :K].T) + rate**2 * second, rate * first[:, K:]


def start(K: int) -> tuple[np.ndarray, np.ndarray]:
    """Q and R of random weights at N = 1000."""
    J = np.random.default_rng(K).standard_normal((K, 1000)) / np.sqrt(1000)
    return J @ J.T, J[:, :K].copy()


def solve(K: int, rate: float = 0.5, until: float = 1000.0, **options: Any) -> np.ndarray:
    """Q stacked on R, at each time."""

    def velocity(time: float, state: np.ndarray) -> np.ndarray:
        return np.concatenate(drift(*state.reshape(2, K, K), rate)).ravel()

    options = {"method": "LSODA", "rtol": 1e-10, "atol": 1e-12, **options}
    solution = solve_ivp(velocity, (0, until), np.concatenate(start(K)).ravel(), **options)
    return solution.y.T.reshape(-1, 2 * K, K)

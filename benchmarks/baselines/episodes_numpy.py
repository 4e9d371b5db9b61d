"""AR-Hebb's drift for sign units and the hidden instance, by Monte Carlo over whole episodes."""

import numpy as np


def drift_error(Q: np.ndarray, R: np.ndarray, length: int, rate: float, episodes: int) -> float:
    """Estimate dQ and dR, and return the largest standard error among their entries."""
    K, M = R.shape
    factor = np.linalg.cholesky(np.block([[Q, R], [R.T, np.eye(M)]]))
    fields = np.random.default_rng(0).standard_normal((episodes, length, K + M)) @ factor.T
    signs = np.sign(fields)
    differences = signs @ np.r_[-np.ones(K) / np.sqrt(K), np.ones(M) / np.sqrt(M)]
    feedback = (differences.mean(axis=1) / 2) ** 2
    steps = (rate - feedback)[:, None, None] * signs[:, :, :K]
    pulls = steps.swapaxes(1, 2) @ fields / length
    dQ = pulls[:, :, :K] + pulls[:, :, :K].swapaxes(1, 2) + steps.swapaxes(1, 2) @ steps / length
    return float(max(dQ.std(axis=0).max(), pulls[:, :, K:].std(axis=0).max()) / np.sqrt(episodes))

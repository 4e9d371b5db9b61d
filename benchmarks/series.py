"""Fits of a series, beside scikit-learn. Run from the repository's root."""

import subprocess
import sys
import time
from functools import partial

from timing import best_seconds, row, table  # isort: skip

import numpy as np
from sklearn.linear_model import LogisticRegression

import tutelage as tl

SOLVERS = ("lbfgs", "newton-cholesky", "newton-cg")


def series(order: int, length: int, beta: float = 1.0) -> np.ndarray:
    weights = np.random.default_rng(order).standard_normal(order)
    return tl.BitGenerator(weights / np.linalg.norm(weights), beta, 0.1).generate(length, rng=0)


def regression(
    bits: np.ndarray, order: int, solver: str, kind: type, tolerance: float
) -> np.ndarray:
    lags = np.lib.stride_tricks.sliding_window_view(bits[:-1], order)[:, ::-1].astype(kind, "C")
    model = LogisticRegression(C=np.inf, solver=solver, tol=tolerance, max_iter=1000)
    return model.fit(lags, bits[order:]).coef_[0] / 2


def against_scikit_learn() -> None:
    """Each solver and precision gets the loosest tolerance that brings it within 1e-3."""
    table("10⁶ bits, order 32", "ms", "scikit-learn's fastest", "Its ms", "Ratio")
    for beta in (0.5, 1.0):
        bits, rivals = series(32, 10**6, beta), {}
        weights = tl.SeriesModel(32).fit(bits).weights_
        for solver in SOLVERS:
            for kind in (np.float32, np.float64):
                for tolerance in (3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5):
                    job = partial(regression, bits, 32, solver, kind, tolerance)
                    if np.abs(job() - weights).max() < 1e-3:
                        rivals[f"{solver}, {kind.__name__}"] = job
                        break
        own, *others = best_seconds(
            partial(tl.SeriesModel(32).fit, bits), *rivals.values(), rounds=3
        )
        best, name = min(zip(others, rivals, strict=True))
        row(f"β‖w‖ = {beta}", f"{1e3 * own:.0f}", name, f"{1e3 * best:.0f}", f"{best / own:.1f}")


def other_sizes() -> None:
    spikes = np.random.default_rng(0).random(10**7) < 0.02
    spikes[1:] &= ~spikes[:-1]
    cases = [(10**3, 3), (10**6, 3), (10**6, 16), (10**6, 128), (10**3, "auto"), (10**6, "auto")]
    table("Fit", "ms")
    for length, order in cases:
        job = partial(tl.SeriesModel(order).fit, series(8 if order == "auto" else order, length))
        row(f"{length:.0e} bits, order {order}", f"{1e3 * best_seconds(job, rounds=3)[0]:.3g}")
    seconds = best_seconds(partial(tl.SeriesModel(32).fit, spikes), rounds=1)[0]
    row("1e+07 bins of separable spikes, order 32", f"{1e3 * seconds:.3g}")


def longest() -> None:
    """In a process of its own, for its peak memory."""
    import resource

    for order in (8, 32):
        bits, began = series(order, 10**8), time.perf_counter()
        tl.SeriesModel(order).fit(bits)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        row(order, f"{time.perf_counter() - began:.1f}", f"{peak:.2f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        longest()
    else:
        table("10⁸ bits at order", "Seconds", "The process's peak memory, GB")
        subprocess.run([sys.executable, __file__, "longest"], check=True)
        against_scikit_learn()
        other_sizes()

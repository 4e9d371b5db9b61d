"""The time of `solve` and `drift` for committees, beside NumPy."""

from timing import best_seconds, row, table  # isort: skip

from functools import partial
from typing import Any

import numpy as np
from baselines import episodes_numpy, solve_numpy

import tutelage as tl

solve = partial(tl.solve, progress=False)


@tl.rule
def own_sgd(unit: tl.Unit, learning_rate: float = 0.5) -> float:
    return learning_rate * (unit.label - unit.output) * unit.slope


def problem(rule: Any, activation: str, units: int, weights: float | None = None) -> tl.Problem:
    network = tl.Committee(units, activation, weights)
    return tl.Problem(network, network, rule, tl.Overlaps(*solve_numpy.start(units)))


def sgd_against_numpy() -> None:
    table("SGD, erf, to α = 1000", "ms", "NumPy", "Ratio", "Largest error in Q and R")
    for K in (2, 4, 8):
        job = partial(solve, problem(tl.rules.SGD(0.5), "erf", K, 1.0), 1000)
        own, other = best_seconds(job, partial(solve_numpy.solve, K), rounds=9)
        theory = job()
        tight = {"method": "DOP853", "rtol": 1e-13, "atol": 1e-14, "max_step": 2}
        exact = solve_numpy.solve(K, t_eval=theory.time.values, **tight)
        error = np.abs(np.concatenate([theory.Q, theory.R], axis=1) - exact).max()
        row(
            f"K = M = {K}",
            f"{own * 1e3:.0f}",
            f"{other * 1e3:.0f}",
            f"{other / own:.1f}",
            f"{error:.0e}",
        )


def whole_curves() -> None:
    table("Problem", "Last α", "Seconds")
    sgd = tl.rules.SGD(0.2)
    for name, (case, until) in {
        "AR-Hebb, perceptron": (problem(tl.rules.ARHebb(10, 0.03), "sign", 1), 1e12),
        "AR-Hebb, sign, K = M = 2, L = 5": (problem(tl.rules.ARHebb(5, 0.05), "sign", 2), 1e10),
        "The same with L = 1000": (problem(tl.rules.ARHebb(1000, 0.001), "sign", 2), 1e10),
        "AR-Hebb, sign, K = M = 4": (problem(tl.rules.ARHebb(5, 0.08), "sign", 4), 1e12),
        "AR-Hebb, erf, K = M = 2": (problem(tl.rules.ARHebb(5, 0.05), "erf", 2), 1e12),
        "SGD, erf, K = M = 16": (problem(sgd, "erf", 16, 1.0), 1e3),
        "SGD, ReLU, K = M = 4": (problem(sgd, "relu", 4, 1.0), 1e3),
        "SGD, ReLU, K = M = 8": (problem(sgd, "relu", 8, 1.0), 1e3),
    }.items():
        (seconds,) = best_seconds(partial(solve, case, until), rounds=1)
        row(name, f"{until:g}", f"{seconds:.2g}")


def users_rule() -> None:
    table("A user's SGD, K = M = 2, to α = 1000", "Seconds", "Largest error in ε", "Stated")
    for activation in ("erf", "relu"):
        job = partial(solve, problem(own_sgd(), activation, 2, 1.0), 1000)
        (seconds,), theory = best_seconds(job, rounds=1), job()
        exact = solve(problem(tl.rules.SGD(0.5), activation, 2, 1.0), 1000)
        error, stated = abs(theory.error - exact.error).max(), theory.error_uncertainty.max()
        row(activation, f"{seconds:.1f}", f"{error:.0e}", f"{stated:.0e}")


def one_evaluation() -> None:
    table("One `drift` of AR-Hebb, sign", "ms", "Monte Carlo to 1e-4, ms", "To 1e-8, extrapolated")
    for K, L in [(2, 5), (2, 50), (8, 5)]:
        sample = partial(episodes_numpy.drift_error, *solve_numpy.start(K), L, 0.05, 10**5)
        exact = partial(tl.drift, problem(tl.rules.ARHebb(L, 0.05), "sign", K))
        own, other = best_seconds(exact, sample, rounds=2)
        other *= (sample() / 1e-4) ** 2  # The standard error falls like the root of the time.
        row(
            f"K = M = {K}, L = {L}",
            f"{own * 1e3:.1f}",
            f"{other * 1e3:.0f}",
            f"{other * 1e8 / 86400:.0f} days",
        )
    average = problem(tl.rules.ARHebb(5, 0.4, feedback="average_error"), "sign", 8)
    (own,) = best_seconds(partial(tl.drift, average), rounds=2)
    row("K = M = 8, average error", f"{own * 1e3:.0f}", "", "")


if __name__ == "__main__":
    sgd_against_numpy()
    whole_curves()
    users_rule()
    one_evaluation()

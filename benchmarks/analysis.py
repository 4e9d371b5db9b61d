"""Thresholds, maps and a sweep's own cost. Run from the repository's root."""

import tempfile
import time
import tracemalloc
from functools import partial

from timing import best_seconds, row, table  # isort: skip

import numpy as np
from baselines.plane_scipy import plane_errors

import tutelage as tl

UNIT = tl.Committee()
BERGMANN = tl.Problem(UNIT, UNIT, tl.rules.ARHebb(10, 0.01), tl.Overlaps(Q=1.0, R=0.0))
WAGENAAR = tl.SequenceProblem(tl.BitGenerator([0, 0]), tl.BitGenerator([0, 0]), horizon=2)


def thresholds() -> None:
    grid = {"rule.episode_length": [3, 5, 7, 10], "start.Q": [1, 1e2, 1e4, 1e8]}
    cells = [dict(zip(grid, (L, Q), strict=True)) for L in [3, 5, 7, 10] for Q in grid["start.Q"]]
    table("Bergmann's 16 thresholds", "Seconds")
    seconds = best_seconds(
        lambda: [tl.threshold(BERGMANN.replace(cell), "rule.hebb_rate") for cell in cells],
        lambda: tl.sweep(tl.threshold, BERGMANN, grid, parameter="rule.hebb_rate"),
    )
    for name, own in zip(("A loop", "`sweep`"), seconds, strict=True):
        row(name, f"{own:.2f}")


def one_map(descent: str, until: float) -> None:
    x, problem = np.linspace(-0.995, 0.995, 200), WAGENAAR.replace({"descent": descent})
    some, times = (
        np.random.default_rng(0).integers(200, size=(200, 2)),
        tl.solve(problem, until).time.values,
    )

    def ours() -> np.ndarray:
        grid = {"teacher.x_plus": x, "teacher.x_minus": x}
        return tl.sweep(tl.solve, problem, grid, until=until).error.values[*some.T]

    def loop() -> np.ndarray:
        return np.array([plane_errors(*x[cell], 2, descent, times) for cell in some])

    own, other = best_seconds(ours, loop, rounds=2)
    other, difference = other * 200**2 / len(some), np.abs(ours() - loop()).max()
    row(
        f"{descent} to {until:g}",
        f"{own:.1f}",
        f"{other:.0f}",
        f"{other / own:.0f}",
        f"{difference:.0e}",
    )


def maps() -> None:
    table("200 × 200 flows", "Seconds", "`solve_ivp` loop", "Ratio", "Largest difference")
    for descent, until in (("natural", 200), ("natural", 1e4), ("ordinary", 1e8)):
        one_map(descent, until)


def busy(problem: tl.Problem) -> float:
    """Ten milliseconds of work, and how long they took."""
    began = time.perf_counter()
    while (spent := time.perf_counter() - began) < 0.01:
        pass
    return spent


def overhead() -> None:
    grid = {"start.Q": np.linspace(1, 2, 1000)}
    table("1000 cells of 10 ms", "Overhead")
    for workers in (1, 2):
        for is_kept in (False, True):
            tl.sweep(busy, BERGMANN, {"start.Q": range(1, 300)}, workers=workers)
            with tempfile.TemporaryDirectory() as folder:
                began = time.perf_counter()
                result = tl.sweep(
                    busy, BERGMANN, grid, workers=workers, out=folder if is_kept else None
                )
                share = (time.perf_counter() - began) * workers / result.value.sum().item() - 1
            row(f"workers = {workers}" + ", with `out`" * is_kept, f"{share:.1%}")


def memory() -> None:
    table("Cells of 134 times", "Result in MB", "Peak beyond it")
    for count in (50, 100, 200, 400):
        x = np.linspace(-0.9, 0.9, count)
        tracemalloc.start()
        result = tl.sweep(
            tl.solve, WAGENAAR, {"teacher.x_plus": x, "teacher.x_minus": x}, until=200
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row(count**2, f"{result.nbytes / 1e6:.0f}", f"{(peak - result.nbytes) / 1e6:.0f}")


def analyses() -> None:
    def committee(rule: tl.rules.SGD | tl.rules.ARHebb, activation: str, units: int) -> tl.Problem:
        network = tl.Committee(units, activation)
        return tl.Problem(network, network, rule, tl.Overlaps(Q=1.0, R=0.1))

    trap = WAGENAAR.replace({"teacher.x_plus": -0.5, "teacher.x_minus": -0.99})
    cases = {
        "AR-Hebb perceptron": (BERGMANN, "rule.hebb_rate", (1e-3, 0.1)),
        "AR-Hebb, sign, K = M = 2": (
            committee(tl.rules.ARHebb(5, 0.04), "sign", 2),
            "rule.hebb_rate",
            (0.03, 0.06),
        ),
        "SGD, erf, K = M = 2": (
            committee(tl.rules.SGD(1.0), "erf", 2),
            "rule.learning_rate",
            (1, 6),
        ),
        "SGD, erf, K = M = 4": (
            committee(tl.rules.SGD(1.0), "erf", 4),
            "rule.learning_rate",
            (1, 6),
        ),
        "Bit generator, N = 2": (trap, "teacher.x_plus", (-0.99, -0.5)),
    }
    table("Seconds", "`fate`", "`fixed_points`", "`threshold`", "`bifurcations`")
    for name, (problem, *where) in cases.items():
        jobs = (tl.fate, []), (tl.fixed_points, []), (tl.threshold, where), (tl.bifurcations, where)
        seconds = best_seconds(*(partial(job, problem, *own) for job, own in jobs), rounds=1)
        row(name, *(f"{own:.2g}" for own in seconds))


if __name__ == "__main__":
    for benchmark in (thresholds, maps, overhead, memory, analyses):
        benchmark()

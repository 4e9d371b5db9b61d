"""The speed of the bit generator's geometry, stationary distribution, generation and flows."""

from timing import best_seconds, row, table  # isort: skip

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from baselines import generate_numba, geometry_numpy

import tutelage as tl


def gaussian(order: int, beta: float = 1.0, seed: int = 0) -> tl.BitGenerator:
    weights = np.random.default_rng([order, seed]).standard_normal(order)
    return tl.BitGenerator(weights / np.linalg.norm(weights), beta)


def three_quantities(problem: tl.SequenceProblem, **options: int) -> tuple[object, ...]:
    geometry = tl.geometry(problem, **options)
    return geometry.error, geometry.gradient, geometry.metric


def largest_geometry(bias: float) -> None:
    problem = tl.SequenceProblem(gaussian(24).replace({"bias": bias}), gaussian(24, seed=1), 4)
    began = time.perf_counter()
    three_quantities(problem)
    first = time.perf_counter() - began
    (later,) = best_seconds(partial(three_quantities, problem), rounds=1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    row("With a bias" if bias else "Without a bias", f"{first:.0f}", f"{later:.2f}", f"{peak:.1f}")


def geometry_against_numpy() -> None:
    table(
        "Error, gradient and metric, n = 4", "ms", "NumPy", "Ratio", "With the natural gradient, ms"
    )
    for order in (10, 16, 20):
        problem = tl.SequenceProblem(gaussian(order), gaussian(order, seed=1), 4)
        teacher = geometry_numpy.prepare(
            np.array(problem.teacher.weights), 4, problem.teacher.stationary()
        )
        jobs = (
            partial(three_quantities, problem),
            partial(geometry_numpy.geometry, problem.start, teacher),
        )
        for ours, theirs in zip(*(job() for job in jobs), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-10)
        own, other, natural = best_seconds(
            *jobs, lambda p=problem: tl.geometry(p).natural_gradient, rounds=9
        )
        row(
            f"N = {order}",
            f"{own * 1e3:.2f}",
            f"{other * 1e3:.1f}",
            f"{other / own:.1f}",
            f"{natural * 1e3:.1f}",
        )


def stationary() -> None:
    table("Stationary distribution, N = 20", "Seconds, over three teachers")
    for beta in (1, 3, 10, 30):
        seconds = []
        for seed in (2, 3, 4):
            began = time.perf_counter()
            gaussian(20, beta, seed).stationary()
            seconds.append(time.perf_counter() - began)
        row(f"β‖w‖ = {beta}", f"{min(seconds):.1f} to {max(seconds):.1f}")


def generation() -> None:
    table("Generation", "Mbit/s", "Plain loop", "Ratio")
    for order, length in [(2, 10**7), (16, 10**7), (17, 10**7), (64, 10**7), (1000, 10**6)]:
        generator = gaussian(order)
        plain = partial(
            generate_numba.generate, np.array(generator.weights), length, np.random.default_rng(0)
        )
        own, other = best_seconds(partial(generator.generate, length, rng=0), plain, rounds=3)
        row(
            f"N = {order}",
            f"{length / own / 1e6:.0f}",
            f"{length / other / 1e6:.1f}",
            f"{other / own:.1f}",
        )


def whole_jobs() -> None:
    def learning(order: int, descent: str = "natural") -> tl.SequenceProblem:
        return tl.SequenceProblem(gaussian(order), tl.BitGenerator([0] * order), 2, descent)

    table("Job, n = 2", "Seconds")
    online = partial(tl.simulate, runs=32, rng=0, progress=False)
    for name, job in {
        "Natural flow, N = 2, to t = 10¹²": partial(tl.solve, learning(2), 1e12),
        "Ordinary flow, N = 3, to t = 10⁴⁰": partial(tl.solve, learning(3, "ordinary"), 1e40),
        "Natural flow, N = 12, to t = 1000": partial(tl.solve, learning(12), 1e3),
        "Ordinary flow, N = 16, to t = 10⁶": partial(tl.solve, learning(16, "ordinary"), 1e6),
        "Sampled error, gradient and metric, N = 1000, 10⁵ windows": partial(
            three_quantities, learning(1000), samples=10**5, rng=0
        ),
        "Online natural descent, N = 3, 32 runs of 10⁵ bits, two threads": partial(
            online, learning(3), 1e5
        ),
        "The same at N = 100": partial(online, learning(100), 1e5),
    }.items():
        row(name, f"{best_seconds(job, rounds=1)[0]:.2g}")


if __name__ == "__main__":
    geometry_against_numpy()
    stationary()
    generation()
    whole_jobs()
    table("N = 24, n = 4", "First call, s", "Later calls, s", "Peak memory, GB")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:  # each with its own peak
        list(fresh.map(largest_geometry, [0.0, 0.1]))

"""What ten times the size costs, in time and in the peak of allocated memory."""

from timing import best_seconds, row, table  # isort: skip

import tempfile
import tracemalloc
from contextlib import chdir
from functools import partial

import cases
from cases import committee, perceptron, rules, simulation

import tutelage as tl

# The smaller size, the job at a size, and the ratios of time and of memory that the job needs.
JOBS = {
    "`simulate`: N, at equal examples": (
        10**5,
        lambda n: simulation(committee(3, 2), times=[2e6 / n], size=n),
        "1, 1",
    ),
    "`simulate`: N, with ±1 inputs": (
        10**4,
        lambda n: simulation(committee(3, 2), times=[2e4 / n], size=n, inputs="binary"),
        "10, 10",
    ),
    "`simulate`: last time": (
        10**3,
        lambda n: simulation(committee(3, 2), times=[n], size=1000),
        "10, 1",
    ),
    "`simulate`: runs": (1000, lambda n: partial(cases.runs, n, 30), "10, 10"),
    "`simulate`: recorded times": (10**4, lambda n: partial(cases.runs, 4, n), "10, 10"),
    "`simulate`: K": (16, lambda n: simulation(committee(n, 5), times=[30], size=1000), "100, 100"),
    "`simulate`: L": (
        200,
        lambda n: simulation(perceptron(rules.ARHebb(n, 0.01)), times=[40], size=10**4),
        "10, 100",
    ),
    "`solve`: last time": (10**5, lambda n: partial(tl.solve, committee(3, 2), n), "1, 1"),
    "`solve`: recorded times": (10**4, lambda n: partial(cases.theory, n), "10, 10"),
    "`solve`: L": (
        200,
        lambda n: partial(tl.solve, committee(3, 2, "sign", rules.ARHebb(n, 2 / n)), 1e9),
        "1, 1",
    ),
    "`drift`: K": (8, lambda n: partial(tl.drift, committee(n, 5)), "10⁴, 100"),
    "`sweep`: cells": (
        2500,
        lambda n: partial(tl.sweep, tl.fate, perceptron(), cases.grid(n), workers=1),
        "10, 10",
    ),
    "`generate`: bits": (
        10**7,
        lambda n: partial(cases.generator(37).generate, n, rng=0),
        "10, 10",
    ),
    "`geometry`: horizon": (
        30,
        lambda n: lambda: tl.geometry(cases.sequence(14, 1.0, n)).gradient,
        "10, 10",
    ),
    "`SeriesModel.fit`: bits": (
        10**6,
        lambda n: partial(tl.SeriesModel(24).fit, cases.bits(n)),
        "10, 10",
    ),
    "`SeriesModel.fit`: order": (
        24,
        lambda n: partial(tl.SeriesModel(n).fit, cases.bits(10**5)),
        "100, 100",
    ),
    "`read_series`: rows": (
        10**5,
        lambda n: partial(tl.read_series, cases.table_file(n)),
        "10, 10",
    ),
    "`plateaus`: runs": (100, lambda n: partial(tl.plateaus, cases.runs(n, 200)), "10, 10"),
}


def peak_bytes(job) -> int:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    table("Ten times the", "From", "Seconds", "Ratio", "MB", "Ratio", "Ratios that the job needs")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, (size, make, needed) in JOBS.items():
            jobs = make(size), make(10 * size)
            (short, long), (few, many) = best_seconds(*jobs, rounds=2), map(peak_bytes, jobs)
            row(
                name,
                f"{size:g}",
                f"{short:.2g}",
                f"{long / short:.1f}",
                f"{few / 1e6:.2g}",
                f"{many / few:.1f}",
                needed,
            )

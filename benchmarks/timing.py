"""Timing for the benchmarks. Import it first: it keeps BLAS and JAX on one thread."""

import os
import time
from collections.abc import Callable

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"


def best_seconds(
    *jobs: Callable[[], object], rounds: int = 5, clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """Each job's best time, warm. The jobs take turns, so a slow spell hits them all."""
    best = [float("inf")] * len(jobs)
    for job in jobs:
        job()
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            began = clock()
            job()
            best[index] = min(best[index], clock() - began)
    return best


def table(*headings: str) -> None:
    """Start a Markdown table."""
    print()
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells: object) -> None:
    """Add a row to it."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)

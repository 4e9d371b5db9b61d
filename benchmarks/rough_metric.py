"""Does a rough metric beat none in online learning, per example and per second?

Each descent gets its default learning rate and a range of constant ones, and its best one counts.
"""

from timing import best_seconds, row, table  # isort: skip

import time
import warnings
from functools import partial

import numpy as np

import tutelage as tl

BITS, RUNS, TEACHERS = 10**5, 2, 4
simulate = partial(tl.simulate, rng=0, progress=False)


def problems(order: int, beta: float, loss: str, descent: str) -> list[tl.SequenceProblem]:
    weights = np.random.default_rng(order).standard_normal((TEACHERS, order))
    teachers = [tl.BitGenerator(w / np.linalg.norm(w), beta) for w in weights]
    student = tl.BitGenerator([0] * order)
    return [
        tl.SequenceProblem(teacher, student, loss=loss, descent=descent) for teacher in teachers
    ]


def distance(problem: tl.SequenceProblem, bits: float) -> float:
    """The loss above the best possible one, on the same held-out windows."""
    runs = simulate(problem, times=[bits], runs=RUNS, samples=20_000)
    best = problem.teacher.replace({"beta": 1e9}) if problem.loss == "error" else problem.teacher
    floor = tl.geometry(problem.replace({"student": best}), samples=20_000, rng=0).error
    return float(runs.error.mean(skipna=False).fillna(np.inf)) - floor


def medians(cases: list[tl.SequenceProblem], bits: float) -> tuple[float, float]:
    """The median distance over the teachers at the default rate, and at the best rate."""
    rates = [None, *(10 ** np.arange(-3, 2.1, 0.5) / cases[0].order)]
    values = [
        np.median([distance(case.replace({"learning_rate": rate}), bits) for case in cases])
        for rate in rates
    ]
    return values[0], min(values)


def seconds_per_bit(problem: tl.SequenceProblem) -> float:
    """From the difference between a long run and an empty one, which both pay for scoring."""
    bits = 3 * BITS if problem.descent == "natural" else 50 * BITS
    jobs = (partial(simulate, problem, times=[count]) for count in (bits, 0))
    long, empty = best_seconds(*jobs, rounds=3, clock=time.process_time)
    return (long - empty) / bits


if __name__ == "__main__":
    # Some of the rates tried diverge, and the coldest teachers do not mix. The table shows both.
    warnings.simplefilter("ignore", UserWarning)
    table(
        "Loss",
        "N",
        "β",
        "Natural: default, best",
        "Ordinary: default, best",
        "Cost of a bit, ratio",
        "Ordinary in equal time, best",
    )
    for loss in ("log", "error"):
        for order in (10, 100):
            for beta in (1, 5):
                natural, ordinary = (
                    problems(order, beta, loss, name) for name in ("natural", "ordinary")
                )
                cost = seconds_per_bit(natural[0]) / seconds_per_bit(ordinary[0])
                cells = (
                    ", ".join(f"{v:.1e}" for v in medians(cases, BITS))
                    for cases in (natural, ordinary)
                )
                row(
                    loss,
                    order,
                    beta,
                    *cells,
                    f"{cost:.1f}",
                    f"{medians(ordinary, cost * BITS)[1]:.1e}",
                )

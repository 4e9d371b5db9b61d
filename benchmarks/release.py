"""This version's answers and CPU times beside those of an earlier release.

    git worktree add ../release e7d6211
    python benchmarks/release.py ../release/src [WORD ...]

Each version runs in a process of its own, and they take turns. Words select the cases.
"""

from timing import best_seconds, row, table  # isort: skip

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np

COMPARED = ("error", "value", "dQ", "dR")


@cache
def cases():
    import tutelage as tl  # only once the process knows which version it stands for

    rules = tl.rules

    @tl.rule
    def own_sgd(unit, rate=0.5):
        return rate * (unit.label - unit.output) * unit.slope

    @tl.rule
    def margin(unit, rate=1.0, kappa=0.5):
        return rate * unit.label if unit.label * unit.field < kappa else 0.0

    @tl.rule(feedback=lambda outputs, labels: ((labels - outputs).mean() / 2) ** 2)
    def unspecific(unit, rate=0.02):
        return (rate - unit.feedback) * unit.activity

    @tl.activation
    def leaky(x):
        return (x, 1.0) if x > 0 else (0.2 * x, 0.2)

    @tl.activation(derivative=lambda x: 0.5 + 0.5 * np.tanh(x / 2))
    def softplus(x):
        return np.logaddexp(0, x)

    def problem(rule, activation="sign", K=1, M=1, spherical=False, **teacher):
        weights = None if activation == "sign" else 1.0
        R = 0.05 * np.cos(np.arange(K * M) ** 2 + 1.0).reshape(K, M) / M + 0.1 * np.eye(K, M)
        start = tl.Overlaps(np.diag(1 + np.arange(K) / 10), R)
        networks = (
            tl.Committee(M, activation, weights, **teacher),
            tl.Committee(K, activation, weights),
        )
        return tl.Problem(*networks, rule, start, spherical)

    sgd, ar_hebb = rules.SGD(0.5), rules.ARHebb(5, 0.05)
    problems = {
        "Hebb": (problem(rules.Hebb()), 1e12),
        "Rosenblatt, flips, sphere": (
            problem(rules.Rosenblatt(0.3), spherical=True, flip=0.1),
            1e4,
        ),
        "AdaTron": (problem(rules.AdaTron()), 1e8),
        "AR-Hebb, trapped": (problem(rules.ARHebb(6, 0.015)), 1e12),
        "AR-Hebb, sign, 2-2": (problem(ar_hebb, "sign", 2, 2), 1e10),
        "AR-Hebb, erf, 2-2": (problem(ar_hebb, "erf", 2, 2), 1e10),
        "AR-Hebb, tanh, 1-1": (problem(ar_hebb, "tanh"), 1e6),
        "SGD, erf, 2-2": (problem(sgd, "erf", 2, 2), 1e3),
        "SGD, erf, 4-4": (problem(sgd, "erf", 4, 4), 1e4),
        "SGD, erf, 8-8": (problem(rules.SGD(0.2), "erf", 8, 8), 1e3),
        "SGD, erf, 3-2, both layers": (problem(rules.SGD(0.5, 0, 0.3), "erf", 3, 2), 1e4),
        "SGD, erf, noise, decay": (problem(rules.SGD(0.5, 0.01), "erf", 2, 2, noise=0.3), 1e5),
        "SGD, erf, annealed": (problem(rules.SGD(lambda t: 9 / (9 + t)), "erf", noise=0.3), 1e6),
        "SGD, ReLU, 2-2": (problem(sgd, "relu", 2, 2), 1e3),
        "SGD, ReLU, 3-2": (problem(rules.SGD(0.2), "relu", 3, 2), 1e4),
        "SGD, linear, 1-1": (problem(sgd, "linear"), 1e3),
        "SGD, linear, 3-2": (problem(rules.SGD(0.2), "linear", 3, 2), 1e3),
        "SGD, square, sphere": (problem(rules.SGD(0.05), "square", spherical=True), 1e3),
        "SGD, tanh, 3-2": (problem(sgd, "tanh", 3, 2), 1e3),
        "SGD, leaky, 2-2": (problem(rules.SGD(0.3), leaky, 2, 2), 1e3),
        "SGD, softplus, 1-1": (problem(sgd, softplus), 1e3),
        "own SGD, erf, 2-2": (problem(own_sgd(), "erf", 2, 2), 1e3),
        "own SGD, ReLU, 2-2": (problem(own_sgd(), "relu", 2, 2), 1e3),
        "own margin": (problem(margin()), 1e6),
        "own feedback": (problem(unspecific(episode_length=5)), 1e6),
    }
    jobs = {}
    for name, (case, until) in problems.items():
        jobs[f"solve: {name}"] = partial(tl.solve, case, until)
        jobs[f"fate: {name}"] = partial(tl.fate, case)
    case = {name: case for name, (case, _) in problems.items()}
    teacher = tl.BitGenerator([-0.79, 0.55, 0.27], 2.0)
    for descent in ("natural", "ordinary"):
        bits = tl.SequenceProblem(teacher, tl.BitGenerator([0, 0, 0], 2.0), 2, descent)
        jobs[f"solve: bits, {descent}"] = partial(tl.solve, bits, 1e8)
        jobs[f"fate: bits, {descent}"] = partial(tl.fate, bits)
    for name, parameter, between in [
        ("AR-Hebb, trapped", "rule.hebb_rate", (0.005, 0.1)),
        ("AR-Hebb, sign, 2-2", "rule.hebb_rate", (0.02, 0.08)),
        ("SGD, erf, 2-2", "rule.learning_rate", (1.5, 2.8)),
        ("own feedback", "rule.rate", (0.01, 0.08)),
    ]:
        jobs[f"drift: {name}"] = partial(tl.drift, case[name])
        jobs[f"fixed_points: {name}"] = partial(tl.fixed_points, case[name])
        jobs[f"threshold: {name}"] = partial(tl.threshold, case[name], parameter)
        jobs[f"bifurcations: {name}"] = partial(tl.bifurcations, case[name], parameter, between)
    grid = {"start.Q": np.geomspace(1, 1e4, 40), "rule.hebb_rate": np.linspace(0.005, 0.04, 40)}
    jobs["sweep: fates"] = partial(tl.sweep, tl.fate, case["AR-Hebb, trapped"], grid, workers=1)
    jobs["basins"] = partial(tl.basins, case["AR-Hebb, trapped"])
    return jobs


def use_source(folder):
    sys.path.insert(0, folder)


def names():
    return list(cases())


def measure(name):
    """The best CPU time of a warm call, and the numbers that it gave or the error's name."""
    job, began = cases()[name], time.process_time()
    try:
        result = job()
    except (RuntimeError, ValueError) as error:
        return time.process_time() - began, type(error).__name__
    seconds = time.process_time() - began
    if seconds < 8:  # Beside a longer job, compilation hardly counts.
        (seconds,) = best_seconds(job, rounds=1 + 6 * (seconds < 0.3), clock=time.process_time)
    return seconds, np.concatenate(
        [result[key].values.ravel() for key in COMPARED if key in result]
    )


def difference(old, new):
    if isinstance(old, str) or isinstance(new, str):
        return " → ".join(x if isinstance(x, str) else "an answer" for x in (old, new))
    if old.shape != new.shape:
        return f"{old.size} → {new.size} numbers"
    return f"{np.abs(old - new).max(initial=0):.0e}"


if __name__ == "__main__":
    context, here = multiprocessing.get_context("spawn"), Path(__file__).parent.parent / "src"
    release, main = (
        ProcessPoolExecutor(1, context, use_source, (str(folder),))
        for folder in (sys.argv[1], here)
    )
    table("Job", "Release, ms", "Now, ms", "Times as fast", "Largest difference")
    for name in main.submit(names).result():
        if all(word in name for word in sys.argv[2:]):
            (before, old), (now, new) = (x.submit(measure, name).result() for x in (release, main))
            times = f"{before * 1e3:.1f}", f"{now * 1e3:.1f}", f"{before / now:.2f}"
            row(name, *times, difference(old, new))

"""The jobs that users run on a problem."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from tutelage._committee.problem import Problem
from tutelage._committee.simulation import run as simulation
from tutelage._committee.theory import solve as theory
from tutelage._core.errors import InputError
from tutelage._core.result import provenance
from tutelage._numerics.arrays import Floats

Times = Sequence[float] | Floats | None
Randomness = int | np.random.Generator | np.random.SeedSequence | None


def _require_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise InputError(
            f"The first argument should be a tl.Problem, not {type(problem).__name__}."
        )


def solve(
    problem: Problem,
    until: float | None = None,
    *,
    times: Times = None,
    size: int | None = None,
    runs: int = 1,
    rng: Randomness = None,
    method: str = "auto",
    effort: int = 1,
    progress: bool | None = None,
) -> xr.Dataset:
    """The theory for N → ∞: dR/dα = ⟨F yᵀ⟩ and dQ/dα = ⟨F xᵀ + x Fᵀ + F Fᵀ⟩.

    Args:
        problem: What to solve.
        until: The last time α = examples/N. The times before it are those of `simulate`.
        times: The times to record, instead of `until`.
        size, runs, rng: For a `RandomStart`, as in `simulate`, whose draws the theory starts from.
        method: "auto" takes exact averages where the rule has them. "general" insists on the
            general method, which averages the rule's own functions.
        effort: A factor on the general method's number of points.
        progress: Whether to show a bar. By default a long job does, in a terminal or notebook.

    Returns:
        `error`, `Q`, `R` and `output_weights` over `time`, and over `run` for a `RandomStart`.
        The attribute `method` is "exact" or "general". The general method adds a bound on each
        variable's error, such as `error_uncertainty`.

    Raises:
        FlowError: If the flow cannot be followed to the end. It carries the part before.
    """
    _require_problem(problem)
    options = theory.Solution(
        until=until, times=times, size=size, runs=runs, rng=rng, method=method, effort=effort
    )
    return theory.solve(problem, options, progress)


def drift(
    problem: Problem,
    *,
    size: int | None = None,
    runs: int = 1,
    rng: Randomness = None,
    method: str = "auto",
    effort: int = 1,
) -> xr.Dataset:
    """The right-hand side of the theory at the start: `error`, `dQ`, `dR` and `d_output_weights`.

    The arguments are those of `solve`.
    """
    _require_problem(problem)
    return theory.drift(
        problem, theory.Theory(size=size, runs=runs, rng=rng, method=method, effort=effort)
    )


def simulate(
    problem: Problem,
    until: float | None = None,
    *,
    times: Times = None,
    size: int,
    runs: int = 1,
    rng: Randomness = None,
    inputs: str = "gaussian",
    threads: int | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Independent runs of the learning algorithm at a finite number of inputs N.

    Each time is recorded after the last whole episode before it. A run depends only on the seed and
    its own number, not on `runs`, `threads` or the times.

    Args:
        problem: What to simulate.
        until: The last time α = examples/N. The times before it are evenly spaced in ln α.
        times: The times to record, instead of `until`.
        size: N.
        runs: How many runs.
        rng: A seed or a NumPy generator. Without one, a fresh seed is drawn and recorded.
        inputs: "gaussian", whose cost per example does not depend on N, or "binary" for ±1.
        threads: How many runs go at once. The default is one for each core.
        progress: Whether to show a bar. By default a long job does, in a terminal or notebook.

    Returns:
        `error`, `Q`, `R` and `output_weights` over `run` and `time`. A run's `status` is "ok" or
        "diverged", and its values are NaN from `diverged_at` on.
    """
    _require_problem(problem)
    options = simulation.Simulation(
        until=until, times=times, size=size, runs=runs, rng=rng, inputs=inputs, threads=threads
    )
    return simulation.simulate(problem, options, progress)


def rerun(result: xr.Dataset, rule: Any = None) -> xr.Dataset:
    """Repeat the job that made a result. Stored code never runs, so pass a user's `rule` again."""
    record = provenance(result)
    problem = Problem.from_json(json.dumps(record["problem"]), rule)
    jobs: dict[str, Any] = {"solve": solve, "simulate": simulate, "drift": drift}
    if record["job"] not in jobs:
        raise InputError(f"A result of {record['job']} cannot be rerun; rerun its inputs instead.")
    return jobs[record["job"]](problem, **record["arguments"])

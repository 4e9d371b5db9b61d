"""The jobs that users run on a problem."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._committee.problem import Problem
from tutelage._committee.theory import solve as theory
from tutelage._committee.theory.public_field import Field
from tutelage._core.errors import InputError
from tutelage._families import family_of

Times = Sequence[float] | np.ndarray | None
Randomness = int | np.random.Generator | np.random.SeedSequence | None


def _given(problem: object, arguments: dict[str, Any]) -> dict[str, Any]:
    """Leave out the arguments that were not given, so that a family refuses only the others."""
    given = {name: value for name, value in arguments.items() if value is not None}
    inherited = problem.start.inherited() if isinstance(problem, Problem) else {}
    for name, value in inherited.items():
        if given.setdefault(name, value) != value:
            raise InputError(
                f"{name} = {given[name]!r} differs from the {value} of the result that this "
                "problem continues; leave it out."
            )
    return given


def _run(job: str, problem: object, progress: bool | None, **arguments: Any) -> xr.Dataset:
    options, function = family_of(problem).jobs[job]
    return function(problem, options(**_given(problem, arguments)), progress)


def solve(
    problem: Problem | SequenceProblem,
    until: float | None = None,
    *,
    times: Times = None,
    size: int | None = None,
    runs: int | None = None,
    rng: Randomness = None,
    method: str | None = None,
    effort: int | None = None,
    stop_below: float | None = None,
    step: float | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """The theory of a problem.

    For a committee it is the limit N → ∞: dR/dα = ⟨F yᵀ⟩ and dQ/dα = ⟨F xᵀ + x Fᵀ + F Fᵀ⟩. For a
    bit generator it is the flow dw/dt = −α ∇E, with the natural or the ordinary gradient.

    Args:
        problem: What to solve.
        until: The last time. The times before it are those of `simulate`.
        times: The times to record, instead of `until`.
        size, runs, rng: For a `RandomStart`, as in `simulate`, whose draws the theory starts from.
            With a `size`, linear units under SGD get the exact mean over runs of that size.
        method: The default, "auto", takes exact averages where the rule has them. "general"
            insists on the general method, which averages the rule's own functions.
        effort: A factor on the general method's number of points. It rises by itself, up to 16
            times, while the curve is not resolved.
        stop_below: For a committee, end the flow where its error is first below this level.
        step: For a bit generator, take discrete steps of this length in time.
        progress: Whether to show a bar. By default a long job does, in a terminal or notebook.

    Returns:
        `error`, `Q`, `R` and `output_weights` over `time`, and over `run` for a `RandomStart`.
        The attribute `method` is "exact" or "general". The general method adds a bound on each
        variable's error, such as `error_uncertainty`. So does a spectrum of a known size, for the
        distance of the runs' mean. A bit generator has `error`, `excess` and
        `weights`. With `stop_below` the values are NaN after `stopped_at`, and the state at that
        time is in `final_error`, `final_Q` and so on.

    Raises:
        FlowError: If the flow cannot be followed to the end. It carries the part before.
    """
    committee = {"size": size, "runs": runs, "rng": rng, "method": method, "effort": effort}
    shared = {"until": until, "times": times, "stop_below": stop_below}
    return _run("solve", problem, progress, step=step, **shared, **committee)


def drift(
    problem: Problem,
    *,
    size: int | None = None,
    runs: int | None = None,
    rng: Randomness = None,
    method: str = "auto",
    effort: int = 1,
) -> xr.Dataset:
    """The right-hand side of the theory at the start: `error`, `dQ`, `dR` and `d_output_weights`.

    The arguments are those of `solve`.
    """
    if not isinstance(problem, Problem):
        raise InputError("drift takes a tl.Problem; for a bit generator, use tl.geometry.")
    arguments = {"size": size, "runs": runs, "rng": rng, "method": method, "effort": effort}
    return theory.drift(problem, theory.Theory(**_given(problem, arguments)))


def vector_field(
    problem: Problem,
    *,
    size: int | None = None,
    rng: Randomness = None,
    method: str = "auto",
    effort: int = 1,
) -> Field:
    """The right-hand side of a committee's theory, for your own tools.

    The arguments are those of `solve`. A `RandomStart` gives the start of its first run.

    Example:
        >>> import scipy.integrate
        >>> import tutelage as tl
        >>> unit = tl.Committee(activation="erf")
        >>> field = tl.vector_field(tl.Problem(unit, unit, tl.rules.SGD(1), tl.Overlaps(1, 0)))
        >>> path = scipy.integrate.solve_ivp(field, (0, 10), field.start, rtol=1e-8)
        >>> error, overlaps = field.error(path.y[:, -1]), field.unpack(path.y)
    """
    if not isinstance(problem, Problem):
        raise InputError("vector_field takes a tl.Problem; for a bit generator, use tl.geometry.")
    arguments = {"size": size, "rng": rng, "method": method, "effort": effort}
    options = theory.Theory(**_given(problem, arguments))
    options.check(problem)
    averages, origin = options.method_for(problem, options.effort), options.origins(problem)[0]
    return Field(theory.fields_of(problem, averages, origin)[0], origin)


def simulate(
    problem: Problem | SequenceProblem,
    until: float | None = None,
    *,
    times: Times = None,
    size: int | None = None,
    runs: int | None = None,
    rng: Randomness = None,
    inputs: Any = None,
    stop_below: float | None = None,
    samples: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Independent runs of the learning algorithm on one fresh example after another.

    Each time is recorded after the last whole episode before it. A run depends only on the seed and
    its own number, not on `runs`, `threads` or the times.

    Args:
        problem: What to simulate.
        until: The last time: α = examples/N for a committee, and bits for a bit generator. The
            times before it are evenly spaced in the logarithm.
        times: The times to record, instead of `until`.
        size: A committee's number of inputs N, unless its inputs decide that.
        runs: How many runs. The default is 1.
        rng: A seed or a NumPy generator. Without one, a fresh seed is drawn and recorded.
        inputs: For a committee, "gaussian" (the default), whose cost per example does not depend on
            N, or "binary" for ±1. These are the components before any covariance is applied. Or a
            matrix X, for a problem with `Spectrum.from_data(X)`: its centred rows are drawn, and
            the error is scored on them.
        stop_below: For a committee, end each run with the episode after which its error is first
            below this level.
        samples: For a bit generator, score the students on this many held-out windows. The default
            is exact up to order 14, and 4096 windows above.
        threads: How many runs go at once. The default is one for each core.
        progress: Whether to show a bar. By default a long job does, in a terminal or notebook.

    Returns:
        The variables of `solve` over `run` and `time`. A run's `status` is "ok" or "diverged", and
        its values are NaN from `diverged_at` on. With `stop_below` it may be "stopped", and they
        are NaN after `stopped_at`. Its state at that time is in `final_error`, `final_Q` and so on.
    """
    shared = {"until": until, "times": times, "runs": runs, "rng": rng, "threads": threads}
    if isinstance(problem, Problem):  # A continuation keeps its kind of inputs by default.
        inputs = getattr(problem.start, "inputs", None) if inputs is None else inputs
    committee = {"size": size, "inputs": inputs, "stop_below": stop_below}
    return _run("simulate", problem, progress, samples=samples, **shared, **committee)

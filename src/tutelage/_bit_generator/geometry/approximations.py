"""Two limits that hold at any order: high temperature, and a long horizon."""

import numpy as np
from scipy.linalg import toeplitz

from tutelage._bit_generator.geometry.sampled import require_metric_room
from tutelage._bit_generator.geometry.targets import targets_of
from tutelage._bit_generator.model import windows
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats

_MOST_STEPS = 10**6
_MOST_WORK = 2 * 10**10


def _require_plain(problem: SequenceProblem, name: str) -> None:
    if problem.teacher.bias or problem.student.bias or problem.sample is not None:
        raise InputError(f"The {name} holds without a bias or a finite sample; use tl.geometry.")


def high_temperature_metric(problem: SequenceProblem) -> Floats:
    """The metric to first order in both networks' βw (section 4.2.1).

    Two spins d apart then have the correlation βw_d of whichever generator made the later one. So
    G_ij = β² (n δ_ij + m βw_d + (n − m) β̃w̃_d), with d = abs(i − j) and m = max(0, n − min(i, j)).
    """
    _require_plain(problem, "high-temperature metric")
    student, teacher = problem.student, problem.teacher
    N, n = student.order, len(problem.horizon_weights)
    require_metric_room(N, 5)
    own, other = (
        toeplitz(beta * np.concatenate([[0], weights, np.zeros(N)])[:N])
        for beta, weights in [(student.beta, problem.start), (teacher.beta, teacher.weights)]
    )
    lags = np.arange(1, N + 1)
    m = np.maximum(0, n - np.minimum.outer(lags, lags))
    return student.beta**2 * (n * np.eye(N) + m * own + (n - m) * other)


def long_horizon_limit(problem: SequenceProblem) -> float:
    """The limit of n (½ − E) for an even horizon n → ∞ (section 4.2.3).

    E tends to ½, but this is ½ Σ_k ⟨m_k m̃_k⟩ over the two mean spins at each step, which is not
    trivial. For N = 1 it is Xx/(2(1 − Xx)).
    """
    _require_plain(problem, "long-horizon limit")
    chain, shares, *_ = targets_of(problem.replace({"horizon": 1}))
    chances, means, spare = np.empty((2, 2, chain.size)), *np.ones((2, 2, chain.size))
    pairs = (problem.teacher, problem.teacher.weights), (problem.student, problem.start)
    for (generator, weights), (p, q) in zip(pairs, chances, strict=True):
        windows.chances(generator.beta * chain.coefficients(weights, 0), p, q)
    total = 0.0
    for _ in range(min(_MOST_STEPS, _MOST_WORK // chain.size)):
        for (p, q), mean, out in zip(chances, means, spare, strict=True):
            windows.expect(p, q, mean, mean, *chain.moves, out)
        means, spare = spare, means
        total += float(shares @ means.prod(axis=0)) / 2
        if np.abs(means).max(axis=1).prod() < 1e-17:  # These maxima never grow again.
            return float(total)
    raise InputError("Both generators remember their window for too long; lower either beta.")

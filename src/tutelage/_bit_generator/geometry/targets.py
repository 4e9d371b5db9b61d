"""The teacher's part of the error, which is computed once and kept."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tutelage._bit_generator.model import windows
from tutelage._bit_generator.model.bits import parse_bits
from tutelage._bit_generator.model.generator import SAMPLED_ALTERNATIVE, BitGenerator, require_exact
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._bit_generator.model.windows import Windows
from tutelage._core.limits import require_memory
from tutelage._numerics.arrays import Floats


class Targets(NamedTuple):
    """What the student is to predict from each window.

    Attributes:
        shares: The probability of each window.
        means: For each step and window, the share times the step's horizon weight times the mean
            spin there.
        outcomes: A function that gives the same for the chances of +1 and of −1. Apart, they keep
            the digits of a tiny error.
    """

    chain: Windows
    shares: Floats
    means: Floats
    outcomes: Callable[[], Floats]

    @classmethod
    def of(cls, chain: Windows, shares: Floats, outcomes: Callable[[], Floats]) -> Targets:
        """For more than one step the outcomes are rarely needed, and too large to keep."""
        both = outcomes()
        return cls(
            chain, shares, both[0] - both[1], outcomes if both.shape[1] > 1 else lambda: both
        )


def targets_of(problem: SequenceProblem) -> Targets:
    """The targets from the problem's sample if it has one, and else from its teacher."""
    teacher, horizon = problem.teacher, tuple(problem.horizon_weights)
    if problem.sample is not None:
        require_exact(problem.order, "use fewer weights to learn from a finite sample")
        chain = Windows(max(problem.order, 2), not problem.student.bias)
        return _of_sample(problem.sample, problem.order, chain, horizon)
    require_exact(problem.order, SAMPLED_ALTERNATIVE)
    chain = Windows(max(problem.order, 2), not (teacher.bias or problem.student.bias))
    return _of_teacher(teacher, chain, horizon)


def _require_room(chain: Windows, steps: int) -> None:
    needed = 8.0 * chain.size * (4 * steps + 10)
    require_memory(needed, f"N = {chain.order} with a horizon of {steps}", SAMPLED_ALTERNATIVE)


def spin_chances(chain: Windows, p: Floats, q: Floats, steps: int) -> Floats:
    """The chances that the spin is +1 and −1, at each step and from each window."""
    up, down = both = np.empty((2, steps, chain.size))
    up[0], down[0], twist = p, q, chain.moves[0]
    for k in range(1, len(up)):
        # Where the move reverses all spins, it also exchanges the two outcomes.
        for own, other in ((up, down), (down, up)):
            after_down = other if chain.is_halved else own
            windows.expect(p, q, own[k - 1], after_down[k - 1], twist, 1.0, own[k])
    return both


@lru_cache(maxsize=2)
def _of_teacher(teacher: BitGenerator, chain: Windows, horizon: tuple[float, ...]) -> Targets:
    _require_room(chain, len(horizon))
    public = teacher.stationary()
    for order in range(teacher.order, chain.order):  # The teacher's next bit makes longer windows.
        p, q = np.empty((2, len(public)))
        whole = Windows(order, is_halved=False)
        windows.chances(teacher.beta * whole.coefficients(teacher.weights, teacher.bias), p, q)
        public = (public * np.stack([q[::-1], p[::-1]])).T.ravel()
    shares = chain.from_public(public)

    def outcomes() -> Floats:
        p, q = np.empty((2, chain.size))
        windows.chances(teacher.beta * chain.coefficients(teacher.weights, teacher.bias), p, q)
        both = spin_chances(chain, p, q, len(horizon))
        both *= shares
        both *= np.array(horizon)[:, None]
        return both

    return Targets.of(chain, shares, outcomes)


@lru_cache(maxsize=2)
def _of_sample(sample: str, order: int, chain: Windows, horizon: tuple[float, ...]) -> Targets:
    _require_room(chain, len(horizon))
    bits = parse_bits(sample)
    count = len(bits) - order - len(horizon) + 1
    reference = bits[order - 1 :][:count] if chain.is_halved else 1
    states = np.zeros(count, np.int64)
    for bit, lag in enumerate(range(chain.is_halved, order)):
        states += (bits[order - 1 - lag :][:count] != reference) * (1 << bit)

    def outcomes() -> Floats:
        both = np.empty((2, len(horizon), chain.size))
        for k, weight in enumerate(horizon):
            is_up = bits[order + k :][:count] == reference
            for counts, chosen in zip(both, (is_up, ~is_up), strict=True):
                counts[k] = np.bincount(states[chosen], minlength=chain.size) * (weight / count)
        return both

    return Targets.of(chain, np.bincount(states, minlength=chain.size) / count, outcomes)

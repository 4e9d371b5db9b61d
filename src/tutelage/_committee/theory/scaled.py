"""The equations of motion with each unit's size taken out, so that they hold at infinity too.

Unit k's weights are exp(ℓ_k) times those that U and P describe. Where the rule's steps stay of one
size as the weights grow, a unit turns at a rate of exp(−ℓ_k). The clock then follows the smallest
unit, dτ = exp(−min ℓ) dα, and a power law in α becomes an exponential in τ.
"""

from functools import cached_property

import numpy as np

from tutelage._committee.averages.method import Averages, Method, State, Teacher
from tutelage._committee.problem import Problem
from tutelage._committee.theory.coordinates import entry_views
from tutelage._committee.theory.motion import decays_of, entry_rates
from tutelage._core.errors import RuleError
from tutelage._dynamics.integration import Obstacle
from tutelage._numerics.arrays import Floats

INFINITE = 1e3  # an ℓ whose exponential overflows
SATURATED = 18.0  # Past this ℓ a rule no longer sees the norm, and a unit is as good as frozen.
PROBED_NORMS = 1e3, 1e5


def is_steady(near: float, far: float) -> bool:
    """Whether ⟨F²⟩ at the probed norms shows steps that neither vanish nor grow."""
    return bool(0 < near / 2 < far < 2 * near)


class Scaled:
    """A problem's averages in these terms."""

    def __init__(self, problem: Problem, method: Method) -> None:
        self.problem, self.method, self.teacher = problem, method, Teacher.of(problem)
        self.K, self.M = problem.student.units, problem.teacher.units
        self.readout = origin.v if (origin := problem.origin) else problem.student.readout
        self.decays = decays_of(problem)
        self.is_trained = problem.rule.parts().output_step is not None

    def views(self, entries: Floats) -> State:
        """U, P and v as views of all their entries."""
        return entry_views(entries, self.K, self.M)

    def entries(self, U: Floats, P: Floats, v: Floats) -> Floats:
        """The inverse of `views`."""
        return np.concatenate([U.reshape(*v.shape[:-1], -1), P.reshape(*v.shape[:-1], -1), v], -1)

    def on_sphere(self, state: State) -> State:
        """The state with each unit at the start's norm, if the problem keeps it there."""
        if not self.problem.spherical:
            return state
        return state.sized(
            np.sqrt(self.problem.squared_norms / (self.teacher.squares(state) + 1e-300))
        )

    def paces(self, logs: Floats) -> tuple[Floats, float]:
        """How fast each unit turns by the clock τ, and ln(dα/dτ)."""
        clock = 0.0 if self.is_trained else logs.min()  # Output weights never slow down.
        return np.exp(-np.minimum(logs - clock, SATURATED)), clock

    def averages(self, state: State, logs: Floats) -> tuple[Averages, Floats]:
        """The averages at fixed ℓ, and half the rate at which each Q_kk exp(−2ℓ_k) then grows."""
        sizes, (paces, clock) = np.exp(np.minimum(logs, SATURATED)), self.paces(logs)
        pull, noise, output = self.method.averages(0.0, state.sized(sizes))
        pull = pull * paces[:, None]
        pull[:, self.M :] /= sizes
        noise = noise * np.exp(clock - logs[:, None] - logs)
        along = ((state.U @ self.teacher.T) * pull[:, : self.M]).sum(axis=1)
        growth = along + pull[:, self.M :].diagonal() + noise.diagonal() / 2
        return Averages(pull, noise, output), growth

    def shrunk(self, averages: Averages, state: State, rates: Floats) -> Averages:
        """The averages if each unit's ℓ grows at its rate, at the expense of U and P."""
        return averages._replace(pull=averages.pull - rates[:, None] * np.hstack(state[:2]))

    def rates(self, entries: Floats, averages: Averages) -> Floats:
        """The velocity of every entry."""
        return entry_rates(self.problem, self.teacher.T, entries, averages, self.decays)

    def _generic(self, norm: float) -> Averages:
        return self.method.averages(0.0, self.teacher.generic(self.readout, norm, norm))

    @cached_property
    def can_saturate(self) -> bool:
        """Whether infinite weights have a finite error, and nothing holds them back."""
        problem, student = self.problem, self.problem.student
        is_held = problem.rule.weight_decay or problem.spherical
        return (student.is_hard or student.g.saturates) and not is_held

    @cached_property
    def can_grow(self) -> bool:
        """Whether the units can saturate, and the steps there have a finite size."""
        if not self.can_saturate or self.problem.is_scheduled:  # A schedule keeps the true clock.
            return False
        try:
            return is_steady(*(self._generic(norm).noise.trace() for norm in PROBED_NORMS))
        except (Obstacle, RuleError):  # The steps have become rare, or the activation overflows.
            return False

    @cached_property
    def balanced_norm(self) -> float:
        """About the norm at which the noise of the steps balances their pull."""
        pull, noise, _ = self._generic(1.0)
        return float(noise.trace() / (np.abs(pull).sum() + 1e-300)) or 1.0

"""Whether a student's weights can grow without bound, so that its flow has states at infinity."""

from functools import cached_property

import numpy as np

from tutelage._committee.averages.method import Averages
from tutelage._committee.theory.field import VectorField
from tutelage._core.errors import RuleError
from tutelage._dynamics.integration import Obstacle
from tutelage._numerics.arrays import Floats

PROBED_NORMS = 1e3, 1e5


def is_steady(near: float, far: float) -> bool:
    """Whether ⟨F²⟩ at the probed norms shows steps that neither vanish nor grow."""
    return bool(0 < near / 2 < far < 2 * near)


class Growth:
    """What a look at large students shows, for one row of parameters.

    Attributes:
        can_saturate: Whether infinite weights have a finite error, and nothing holds them back.
    """

    def __init__(self, field: VectorField, parameters: Floats, is_constant: bool) -> None:
        self.field, self.parameters, self.is_constant = field, parameters, is_constant
        problem, student = field.problem, field.problem.student
        is_held = problem.rule.weight_decay or problem.spherical
        self.can_saturate = (student.is_hard or student.g.saturates) and not is_held

    def _generic(self, norm: float) -> Averages:
        field = self.field
        state = field.problem.space.generic(field.readout, norm, norm)
        return field.method.averages(field.problem.start.first_time, state, self.parameters)

    @cached_property
    def is_unbounded(self) -> bool:
        """Whether the units can saturate, and the steps there have a finite size."""
        if not (self.can_saturate and self.is_constant):  # A schedule needs the true clock.
            return False
        try:
            return is_steady(*(self._generic(norm).noise.trace() for norm in PROBED_NORMS))
        except Obstacle, RuleError:  # The steps have become rare, or the activation overflows.
            return False

    @cached_property
    def balanced_norm(self) -> float:
        """About the norm at which the noise of the steps balances their drift."""
        drift, noise, _ = self._generic(1.0)
        return float(noise.trace() / (np.abs(drift).sum() + 1e-300)) or 1.0

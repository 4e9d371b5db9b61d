"""The online AdaTron rule."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from tutelage._committee.rule import Parts, Unit, stuck_at_zero
from tutelage._committee.rules.classic import ClassicRule
from tutelage._core.description import description

if TYPE_CHECKING:
    from tutelage._committee.problem import Problem


def _step(unit: Unit, learning_rate: float) -> float:
    return -learning_rate * unit.field if unit.output * unit.label <= 0 else 0.0


def _shortfall(x: float) -> float:
    """x − sin x, by its series where the difference would cancel."""
    if x > 0.3:
        return x - math.sin(x)
    return sum((-1) ** n * x ** (2 * n + 3) / math.factorial(2 * n + 3) for n in range(6))


@description
class AdaTron(ClassicRule, name="adatron"):
    """F = −η x Θ(−s t): on a mistake, a step in proportion to the wrong field.

    At η = 1 a perceptron's error falls like 3/(2α).
    """

    def parts(self) -> Parts:
        return Parts(_step)

    def objection(self, problem: Problem) -> str | None:
        return stuck_at_zero(problem)

    def perceptron_averages(self, angle: float, norm: float) -> tuple[float, float, float]:
        step = self.learning_rate * norm
        return (
            step * (2 * angle * math.sin(angle / 2) ** 2 - _shortfall(angle)) / math.pi,
            -step * angle * math.sin(angle) / math.pi,
            step**2 * _shortfall(2 * angle) / (2 * math.pi),
        )

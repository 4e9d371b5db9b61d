"""The online AdaTron rule."""

import math
from collections.abc import Sequence

from tutelage._committee.model.network import Committee
from tutelage._committee.rules.base import ClosedForm, Parts, Unit, stuck_at_zero
from tutelage._committee.rules.built_in.classic import ClassicRule
from tutelage._core.description import description


def _step(unit: Unit, learning_rate: float) -> float:
    return -learning_rate * unit.field if unit.output * unit.label <= 0 else 0.0


def _averages(angle: float, norm: float, numbers: Sequence[float]) -> tuple[float, float, float]:
    def shortfall(x: float) -> float:
        """x − sin x, by its series where the difference would cancel."""
        series = 1.0
        for n in range(12, 2, -2):
            series = 1 - series * x * x / (n * (n + 1))
        return x - math.sin(x) if x > 0.3 else series * x**3 / 6

    step = numbers[0] * norm
    return (
        step * (2 * angle * math.sin(angle / 2) ** 2 - shortfall(angle)) / math.pi,
        -step * angle * math.sin(angle) / math.pi,
        step**2 * shortfall(2 * angle) / (2 * math.pi),
    )


@description
class AdaTron(ClassicRule, name="adatron"):
    """F = −η x Θ(−s t): on a mistake, a step in proportion to the wrong field.

    At η = 1 a perceptron's error falls like 3/(2α).
    """

    def parts(self) -> Parts:
        return Parts(_step)

    def objection(self, student: Committee, squared_norms: Sequence[float]) -> str | None:
        return stuck_at_zero(self, squared_norms)

    def closed_form(self) -> ClosedForm:
        return _averages

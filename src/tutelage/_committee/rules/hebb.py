"""Supervised Hebbian learning."""

from tutelage._committee.rule import Parts, Unit
from tutelage._committee.rules.classic import ClassicRule
from tutelage._committee.theory.perceptron import MEAN_SIZE
from tutelage._core.description import description


def _step(unit: Unit, learning_rate: float) -> float:
    return learning_rate * unit.label


@description
class Hebb(ClassicRule, name="hebb"):
    """F = η t: every example is added, right or wrong.

    From Q = 0 a perceptron's error is arctan(√(π/2α))/π.
    """

    def parts(self) -> Parts:
        return Parts(_step)

    def perceptron_averages(self, angle: float, norm: float) -> tuple[float, float, float]:
        return MEAN_SIZE * self.learning_rate, 0.0, self.learning_rate**2

"""Rosenblatt's perceptron rule."""

import math

from tutelage._committee.rule import Parts, Unit
from tutelage._committee.rules.classic import ClassicRule
from tutelage._committee.theory.perceptron import MEAN_SIZE
from tutelage._core.description import description


def _step(unit: Unit, learning_rate: float) -> float:
    return learning_rate * unit.label if unit.output * unit.label <= 0 else 0.0


@description
class Rosenblatt(ClassicRule, name="rosenblatt"):
    """F = η t Θ(−s t): a Hebbian step on each mistake, and a tie counts as one.

    A perceptron's error falls like (2/3)^⅓ α^−⅓/π.
    """

    def parts(self) -> Parts:
        return Parts(_step)

    def perceptron_averages(self, angle: float, norm: float) -> tuple[float, float, float]:
        pull = MEAN_SIZE * self.learning_rate
        return (
            pull * math.sin(angle / 2) ** 2,
            -pull * math.sin(angle) / 2,
            self.learning_rate**2 * angle / math.pi,
        )

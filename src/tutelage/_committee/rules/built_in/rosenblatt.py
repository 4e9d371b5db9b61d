"""Rosenblatt's perceptron rule."""

import math
from collections.abc import Sequence

from tutelage._committee.rules.base import ClosedForm, Parts, Unit
from tutelage._committee.rules.built_in.classic import ClassicRule
from tutelage._core.description import description
from tutelage._numerics.special import MEAN_SIZE


def _step(unit: Unit, learning_rate: float) -> float:
    return learning_rate * unit.label if unit.output * unit.label <= 0 else 0.0


def _averages(angle: float, norm: float, numbers: Sequence[float]) -> tuple[float, float, float]:
    rate, gain = numbers[0], MEAN_SIZE * numbers[0]
    return gain * math.sin(angle / 2) ** 2, -gain * math.sin(angle) / 2, rate**2 * angle / math.pi


@description
class Rosenblatt(ClassicRule, name="rosenblatt"):
    """F = η t Θ(−s t): a Hebbian step on each mistake, and a tie counts as one.

    A perceptron's error falls like (2/3)^⅓ α^−⅓/π.
    """

    def parts(self) -> Parts:
        return Parts(_step)

    def closed_form(self) -> ClosedForm:
        return _averages

"""Supervised Hebbian learning."""

from collections.abc import Sequence

from tutelage._committee.rules.base import ClosedForm, Parts, Unit
from tutelage._committee.rules.built_in.classic import ClassicRule
from tutelage._core.description import description
from tutelage._numerics.special import MEAN_SIZE


def _step(unit: Unit, learning_rate: float) -> float:
    return learning_rate * unit.label


def _averages(angle: float, norm: float, numbers: Sequence[float]) -> tuple[float, float, float]:
    return MEAN_SIZE * numbers[0], 0.0, numbers[0] ** 2


@description
class Hebb(ClassicRule, name="hebb"):
    """F = η t: every example is added, right or wrong.

    From Q = 0 a perceptron's error is arctan(√(π/2α))/π.
    """

    def parts(self) -> Parts:
        return Parts(_step)

    def closed_form(self) -> ClosedForm:
        return _averages

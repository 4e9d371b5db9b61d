"""Associative reinforcement learning from delayed, unspecific feedback."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import cache
from typing import Annotated

from tutelage._committee.model.network import Committee
from tutelage._committee.model.schedule import Rate
from tutelage._committee.rules.base import (
    ClosedForm,
    EpisodeLength,
    Parts,
    Rule,
    Unit,
    stuck_at_zero,
)
from tutelage._core.description import description
from tutelage._core.fields import NonNegative, one_of
from tutelage._numerics.arrays import Floats
from tutelage._numerics.special import MEAN_SIZE


def _associate(unit: Unit, hebb_rate: float) -> float:
    return hebb_rate * unit.activity


def _unlearn(unit: Unit, unlearning_rate: float) -> float:
    return -unlearning_rate * unit.feedback * unit.activity


def _average_error(outputs: Floats, labels: Floats) -> float:
    total = 0.0
    for position in range(len(labels)):
        total += abs(labels[position] - outputs[position])
    return total / (2 * len(labels))


def _hidden_instance(outputs: Floats, labels: Floats) -> float:
    total = 0.0
    for position in range(len(labels)):
        total += labels[position] - outputs[position]
    return (total / (2 * len(labels))) ** 2


_FEEDBACKS = {"hidden_instance": _hidden_instance, "average_error": _average_error}


@cache
def _closed_form(power: int) -> ClosedForm:
    pairings = 3 if power == 2 else 1  # of two mistakes, in the mean of e²

    def averages(angle: float, norm: float, numbers: Sequence[float]) -> tuple[float, float, float]:
        L, rate, error = numbers[0], numbers[1], angle / math.pi
        cost = numbers[2] / L**power  # one mistake's mean share in a₂e
        net_rate, unlearning = rate - cost * (L - 1) * error, cost * L * error
        return (
            MEAN_SIZE * (net_rate * math.cos(angle) + cost * math.sin(angle / 2) ** 2),
            MEAN_SIZE * (net_rate - cost / 2) * math.sin(angle),
            rate**2 - 2 * rate * unlearning + cost * unlearning * (1 + pairings * (L - 1) * error),
        )

    averages.__name__ += f"_{power}"  # Compiled code is kept under this name.
    return averages


@description
class ARHebb(Rule, name="ar_hebb", title="AR-Hebb"):
    """Kühn and Stamatescu's rule, as Bergmann (2007) applies it to committees.

    Each example gives the step a₁ g(x_k) at once. After L examples, one number e says how badly
    the episode went, and each example gives the step −a₂ e g(x_k) with its stored activity.

    Args:
        episode_length: L.
        hebb_rate: a₁, which is λ when a₂ = 1.
        unlearning_rate: a₂. Either rate may be a function of the time α.
        feedback: "hidden_instance" for e = (Σ(t − s))²/4L², or "average_error" for
            e = Σ|t − s|/2L.
    """

    episode_length: EpisodeLength
    hebb_rate: Rate
    unlearning_rate: Rate = 1.0
    feedback: Annotated[str, one_of(*_FEEDBACKS)] = "hidden_instance"
    _: KW_ONLY
    weight_decay: NonNegative = 0.0
    bias_rate: NonNegative = 0.0

    def parts(self) -> Parts:
        return Parts(_unlearn, immediate=_associate, feedback=_FEEDBACKS[self.feedback])

    def objection(self, student: Committee, squared_norms: Sequence[float]) -> str | None:
        return stuck_at_zero(self, squared_norms)

    @property
    def power(self) -> int:
        """The power to which the feedback raises a mean over the episode."""
        return 2 if self.feedback == "hidden_instance" else 1

    def closed_form(self) -> ClosedForm:
        return _closed_form(self.power)

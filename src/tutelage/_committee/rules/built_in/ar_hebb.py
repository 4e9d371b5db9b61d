"""Associative reinforcement learning from delayed, unspecific feedback."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Annotated

from tutelage._committee.averages.ar_hebb import ar_hebb_method
from tutelage._committee.averages.perceptron import ClosedForm
from tutelage._committee.model.schedule import Rate, at
from tutelage._committee.rules.base import EpisodeLength, Parts, Rule, Unit, stuck_at_zero
from tutelage._core.description import description
from tutelage._core.fields import NonNegative, one_of
from tutelage._numerics.arrays import Floats
from tutelage._numerics.special import MEAN_SIZE

if TYPE_CHECKING:
    from tutelage._committee.averages.method import Method
    from tutelage._committee.problem import Problem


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


def _averages(angle: float, norm: float, numbers: Sequence[float]) -> tuple[float, float, float]:
    rate, L, cost, pairings = numbers
    error = angle / math.pi
    net_rate, unlearning = rate - cost * (L - 1) * error, cost * L * error
    return (
        MEAN_SIZE * (net_rate * math.cos(angle) + cost * math.sin(angle / 2) ** 2),
        MEAN_SIZE * (net_rate - cost / 2) * math.sin(angle),
        rate**2 - 2 * rate * unlearning + cost * unlearning * (1 + pairings * (L - 1) * error),
    )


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

    def parts(self) -> Parts:
        return Parts(_unlearn, immediate=_associate, feedback=_FEEDBACKS[self.feedback])

    def objection(self, problem: Problem) -> str | None:
        return stuck_at_zero(problem)

    @property
    def power(self) -> int:
        """The power to which the feedback raises a mean over the episode."""
        return 2 if self.feedback == "hidden_instance" else 1

    def closed_form(self, time: float = 0.0) -> ClosedForm:
        L = self.episode_length
        cost = at(self.unlearning_rate, time) / L**self.power  # one mistake's mean share in a₂e
        pairings = 3 if self.power == 2 else 1  # of two mistakes, in the mean of e²
        return ClosedForm(_averages, (at(self.hebb_rate, time), L, cost, pairings))

    def own_method(self, problem: Problem, effort: int) -> Method | None:
        return ar_hebb_method(problem, self, effort)

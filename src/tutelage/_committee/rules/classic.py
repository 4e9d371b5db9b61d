"""What the classic perceptron rules share."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import TYPE_CHECKING

from tutelage._committee.rule import EpisodeLength, Rule
from tutelage._committee.theory.perceptron import perceptron_method
from tutelage._core.description import NonNegative, description

if TYPE_CHECKING:
    from tutelage._committee.problem import Problem
    from tutelage._committee.theory.averages import Method


@description
class ClassicRule(Rule):
    """A rule with one learning rate, and closed forms for a perceptron."""

    learning_rate: NonNegative = 1.0
    _: KW_ONLY
    episode_length: EpisodeLength = 1
    weight_decay: NonNegative = 0.0

    def perceptron_averages(self, angle: float, norm: float) -> tuple[float, float, float]:
        """⟨F ŷ⟩, ⟨F ẑ⟩ and ⟨F²⟩, as `perceptron_method` defines them."""
        raise NotImplementedError

    def own_method(self, problem: Problem, effort: int) -> Method | None:
        return perceptron_method(problem, self.perceptron_averages)

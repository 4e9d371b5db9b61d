"""Stochastic gradient descent on the squared error."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

from tutelage._committee.model.network import Committee
from tutelage._committee.model.schedule import Rate
from tutelage._committee.rules.base import (
    EpisodeLength,
    Parts,
    Rule,
    Unit,
    stuck_at_zero,
)
from tutelage._core.description import description
from tutelage._core.fields import NonNegative


def _step(unit: Unit, learning_rate: float) -> float:
    return learning_rate * (unit.label - unit.output) * unit.slope


def _output_step(unit: Unit, output_rate: float) -> float:
    return output_rate * (unit.label - unit.output) * unit.activity


@description
class SGD(Rule, name="sgd"):
    """F_k = η (t − s) ∂s/∂x_k, the gradient step on (t − s)²/2 (Saad and Solla 1995).

    Args:
        learning_rate: η. Like `output_rate`, it may be a function of the time α.
        weight_decay: γ, which is not multiplied by η. It acts on the output weights too, if they
            are trained.
        output_rate: η_v, in v_k += η_v (t − s) g(x_k)/N.
        episode_length: The size of a mini-batch, whose steps are summed.
    """

    learning_rate: Rate
    weight_decay: NonNegative = 0.0
    output_rate: Rate = 0.0
    _: KW_ONLY
    episode_length: EpisodeLength = 1
    bias_rate: NonNegative = 0.0

    def parts(self) -> Parts:
        return Parts(_step, output_step=_output_step if self.output_rate else None)

    def objection(self, student: Committee, squared_norms: Sequence[float]) -> str | None:
        if student.is_scale_free:
            key = "output" if student.is_hard else "activation"
            return (
                f"SGD cannot train a student with {key} = 'sign', whose gradient is zero; use erf, "
                "tanh, relu or linear units with a linear output, or a rule such as Rosenblatt"
            )
        return stuck_at_zero(self, squared_norms) if student.g.is_flat_at_zero else None

"""What the classic perceptron rules share."""

from dataclasses import KW_ONLY

from tutelage._committee.model.schedule import Rate
from tutelage._committee.rules.base import EpisodeLength, Rule
from tutelage._core.description import description
from tutelage._core.fields import NonNegative


@description
class ClassicRule(Rule):
    """A rule with one learning rate, which is a number or a function of the time α."""

    learning_rate: Rate = 1.0
    _: KW_ONLY
    episode_length: EpisodeLength = 1
    weight_decay: NonNegative = 0.0
    bias_rate: NonNegative = 0.0

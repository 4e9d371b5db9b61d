"""What the classic perceptron rules share."""

from dataclasses import KW_ONLY

from tutelage._committee.rule import EpisodeLength, Rule
from tutelage._core.description import NonNegative, description


@description
class ClassicRule(Rule):
    """A rule with one learning rate."""

    learning_rate: NonNegative = 1.0
    _: KW_ONLY
    episode_length: EpisodeLength = 1
    weight_decay: NonNegative = 0.0

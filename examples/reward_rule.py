"""A rule of one's own: reward an episode without mistakes, and punish any other a little."""

import tutelage as tl


def all_correct(outputs, labels):
    return float((outputs == labels).all())


@tl.rule(feedback=all_correct)
def reward(unit, rate=1.0, penalty=0.2):
    return (rate * unit.feedback - penalty * (1 - unit.feedback)) * unit.activity

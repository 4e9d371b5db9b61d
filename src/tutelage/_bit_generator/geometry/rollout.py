"""One example's estimate of the error and its gradient, for sampling and for online learning.

Sequences and weights are oldest first here, so a window is a slice. Weights include β.
"""

import math

from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import inline
from tutelage._numerics.streams import Stream, uniform
from tutelage._numerics.vectors import dot

_SLIPS = 0.05
PULL, FISHER, _MEAN, _PATH_WEIGHT, NOTES = range(5)  # the rows of the notes, and their number


@inline
def mean_spin(h: float) -> tuple[float, float]:
    """tanh h and its slope."""
    odds = math.exp(-2 * abs(h))
    return math.copysign((1 - odds) / (1 + odds), h), 4 * odds / (1 + odds) ** 2


@inline
def roll_out(
    weights: Floats,
    bias: float,
    tie: float,
    path: Floats,
    labels: Floats,
    horizon: Floats,
    is_log: bool,
    notes: Floats,
    stream: Stream,
) -> tuple[float, Stream]:
    """Let the student run on from the window at the start of `path`, whose rest it overwrites.

    `labels` are the teacher's next spins, or their means. Fields up to `tie` count as 0. Returns
    the loss. `notes[PULL, k]` becomes the coefficient of window k in the loss's gradient, and
    `notes[FISHER, k]` its weight in the metric.
    """
    order, steps, loss, weight = len(weights), len(horizon), 0.5, 1.0
    for k in range(steps):
        h = bias + dot(weights, path[k : k + order])
        mean, slope = mean_spin(h if abs(h) > tie else 0.0)
        notes[FISHER, k], notes[_MEAN, k], notes[_PATH_WEIGHT, k] = weight * slope, mean, weight
        if is_log:
            notes[PULL, 0] = mean - labels[0]
            return abs(h) + math.log1p(math.exp(-2 * abs(h))) - labels[0] * h, stream
        if k + 1 < steps:
            # A cold student's gradient comes from its rare slips, so those are drawn more often,
            # and the path is reweighted.
            rare = slope / (2 + 2 * abs(mean))
            drawn = max(rare, _SLIPS / steps)
            u, stream = uniform(stream)
            path[order + k] = math.copysign(1.0, -mean if u < drawn else mean)
            weight *= rare / drawn if u < drawn else (1 - rare) / (1 - drawn)
    later = 0.0
    for k in range(steps - 1, -1, -1):
        # A field acts on its own step's mean, and through the spin drawn on all the later steps.
        mean, share = notes[_MEAN, k], -horizon[k] * labels[k] / 2
        surprise = path[order + k] - mean if k + 1 < steps else 0.0
        notes[PULL, k] = share * notes[FISHER, k] + surprise * later
        later += share * mean * notes[_PATH_WEIGHT, k]
    return loss + later, stream


@inline
def add_gradient(path: Floats, notes: Floats, scale: float, out: Floats) -> None:
    """Add a multiple of the gradient that `roll_out` noted."""
    for k in range(notes.shape[1]):
        amount, window = scale * notes[PULL, k], path[k : k + len(out)]
        for i in range(len(out)):
            out[i] += amount * window[i]

"""Examples split where a rule jumps or has a kink in t − s, as sign(t − s) does.

Such an edge is no plane in the fields, so the lines cannot be cut there. But it is a known value of
the label's noise. So each example becomes one for each piece of the noise's range, with that
piece's probability, and the averages are smooth again. A label with too little noise gets some.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from tutelage._committee.averages.sampling import Sample
from tutelage._committee.model.compiled_networks import Examples
from tutelage._numerics.arrays import Floats
from tutelage._numerics.lines import Points

# The least noise, as a share of the typical |t − s| and times √lines. Its bias falls like 1/lines,
# so the replicas show it.
_LEAST_NOISE = 1.0
_NEGLIGIBLE = 1e-9  # a piece's probability


def split_at_residuals(sample: Sample, levels: list[float], noise: float) -> Sample:
    """The sample with its examples split at these rising values of t − s.

    `noise` is the standard deviation of what was added to the labels.
    """
    (fields, responses, outputs, labels), points = sample.examples, sample.points
    added = fields[:, -2] if noise else np.zeros(len(labels))
    residuals = labels - added - outputs
    typical = points.weights @ np.abs(residuals)
    if not (width := max(noise, _LEAST_NOISE * typical / np.sqrt(sample.origins.shape[1]))):
        return sample
    # Where neither network responds, t = s has a probability of its own, which must stay.
    is_split = (residuals != 0) | (noise > 0)
    ends = np.zeros((len(labels), len(levels) + 2))
    ends[:, 1:] = 1
    ends[is_split, 1:-1] = ndtr((np.array(levels) - residuals[is_split, None]) / width)
    chances: Floats = np.diff(ends)
    rows, pieces = np.nonzero(chances > _NEGLIGIBLE)
    chances, quantiles = chances[rows, pieces], ndtr(added / (noise or 1))[rows]
    shifts = width * ndtri(np.clip(ends[rows, pieces] + chances * quantiles, 1e-300, 1 - 1e-16))
    examples = Examples(
        fields[rows], responses[rows], outputs[rows], (labels - added)[rows] + shifts
    )
    points = Points._make(array[rows] for array in points)
    return sample._replace(
        examples=examples, points=points._replace(weights=points.weights * chances)
    )

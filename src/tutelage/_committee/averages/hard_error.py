"""The error where an output is the sign of a committee's votes, which has no closed form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tutelage._committee.averages.batches import Batches
from tutelage._committee.averages.sampling import Sampler, dimensions
from tutelage._committee.problem import Problem
from tutelage._numerics.arrays import Floats
from tutelage._numerics.lines import sobol_lines
from tutelage._numerics.orthants import distinct_directions, pattern_probabilities, sign_patterns

_MOST_EXACT_UNITS = 12
_LINES = 4096


def pattern_fields(mapping: Floats) -> Floats:
    """Noise-free fields with each pattern of signs, for a mapping from `distinct_directions`."""
    signs = mapping @ sign_patterns(mapping.shape[1])
    fields = np.zeros((signs.shape[1], len(signs) + 2))
    fields[:, :-2], fields[:, -1] = signs.T, 1
    return fields


def hard_mean_square(problem: Problem, scrambling: int) -> Callable[[Floats, Floats, Any], float]:
    """The function (stacked weights, output weights, means) → ⟨(s − t)²⟩.

    It is exact for a few sign units. Otherwise it samples the disagreement along lines, to about
    0.3% of its value however small that is.
    """
    clean = problem.replace({"teacher.noise": 0, "teacher.flip": 0}) if problem.teacher else problem
    size = dimensions(clean)
    is_discrete = clean.labeller.activation == clean.student.activation == "sign"
    if is_discrete and size <= _MOST_EXACT_UNITS and not problem.has_means:
        batches = Batches(clean)

        def enumerated(weights: Floats, output_weights: Floats, means: None) -> float:
            units, mapping, _ = distinct_directions(weights)
            examples = batches.observe(pattern_fields(mapping), output_weights)
            return pattern_probabilities(units[None])[0] @ (examples.outputs - examples.labels) ** 2

        return enumerated

    sampler, lines = Sampler(clean, np.eye(size)[None]), sobol_lines(_LINES, size, 0, scrambling)

    def sampled(weights: Floats, output_weights: Floats, means: Any) -> float:
        sample = sampler.sample(lines, weights, output_weights, means)
        return float(
            sample.points.weights @ (sample.examples.outputs - sample.examples.labels) ** 2
        )

    return sampled

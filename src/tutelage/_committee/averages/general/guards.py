"""The cases in which the general method must refuse, because its answer could be quietly wrong."""

import numpy as np

from tutelage._committee.averages.batches import Cases
from tutelage._committee.averages.general.probe import repeated_feedback
from tutelage._committee.averages.sampling import Sample, Sampler
from tutelage._committee.model.compiled_networks import Examples
from tutelage._committee.problem import Problem
from tutelage._core.errors import InputError, RuleError
from tutelage._dynamics.integration import Divergence
from tutelage._numerics.arrays import Floats

_FEWEST_CONTRIBUTING = 10  # lines


def refuse_ties(problem: Problem) -> None:
    """Raise if the start sits on a jump of the drift, which a run leaves by chance."""
    student = problem.student
    is_trained = problem.rule.parts().output_step and not getattr(problem.start, "output_std", None)
    if is_trained and student.is_hard and student.activation == "sign":
        tallies = {0.0}
        for weight in (problem.origin.v if problem.origin else student.readout)[:20]:
            tallies = {round(tally + sign * weight, 12) for tally in tallies for sign in (1, -1)}
        if 0 in tallies:
            raise InputError(
                "This hard student's votes can tie. In a run its trained output weights break the "
                "tie at random, which no theory for N → ∞ follows; give it unequal output_weights."
            )


def misses_a_reward(
    sampler: Sampler, sample: Sample, cases: Cases, size: float, time: float
) -> bool:
    """Whether a feedback that hardly any episode earned could matter beside steps of `size`.

    Episodes that repeat one example show such values, as the reward for making no mistake.
    """
    if len(cases.feedbacks) != len(cases.groups) or np.isnan(cases.feedbacks[0]):
        return False  # The episodes are listed, or there is no feedback.
    few = slice(None, None, len(cases.groups) // 256 + 1)
    examples = Examples._make(array[few].copy() for array in sample.examples)
    feedbacks = repeated_feedback(sampler.problem, sampler.batches, examples)
    for value, count in zip(*np.unique(feedbacks, return_counts=True), strict=True):
        if count < len(feedbacks) / 5:
            continue
        if len(np.unique(sample.points.lines[cases.feedbacks == value])) < _FEWEST_CONTRIBUTING:
            repeated = Cases.one_each(feedbacks, np.zeros(len(feedbacks), np.int64))
            steps = sampler.batches.tally(
                examples, (feedbacks == value) / count, repeated, time
            ).steps
            if np.abs(steps).sum() * _FEWEST_CONTRIBUTING / sample.origins.shape[1] > 0.1 * size:
                return True
    return False


def rests_on_few_lines(sample: Sample, squares: Floats) -> bool:
    """Whether the effective number of lines behind ⟨F²⟩ is too small to trust."""
    by_line = np.bincount(sample.points.lines, squares)
    if not 0 < (largest := by_line.max()) < np.inf:
        return bool(largest == 0)
    shares = by_line / largest
    return bool(shares.sum() ** 2 < _FEWEST_CONTRIBUTING * (shares @ shares))


def require_numbers(problem: Problem, sample: Sample, squares: Floats, time: float) -> None:
    """Raise if the steps overflow, or if the rule returned NaN for an example."""
    if np.isfinite(squares.sum()):
        return
    row, M = np.argmax(np.isnan(squares)), problem.labeller.units
    fields, _, outputs, labels = sample.examples
    if (
        np.abs(fields).max() > 1e20
        or not np.isfinite(outputs + labels).all()
        or not np.isnan(squares).any()
    ):
        raise Divergence
    raise RuleError(
        f"The rule {problem.rule.name} returned NaN at time {time:.6g}, for the fields "
        f"{fields[row, M:-2]}, output {outputs[row]:g} and label {labels[row]:g}. Make it return a "
        "number for every unit."
    )

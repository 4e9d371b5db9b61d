"""The compiled operations of a problem, applied to many examples at once."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tutelage._committee.averages.method import parameter_values
from tutelage._committee.model.compiled_networks import Examples, compiled_networks
from tutelage._committee.problem import Problem
from tutelage._committee.rules.base import parameters_of
from tutelage._committee.rules.compiled_rule import Numbers, compiled_rule, explained_rule
from tutelage._core.errors import RuleError
from tutelage._core.user_compiler import COMPILER_ERRORS
from tutelage._numerics.arrays import Floats, Integers, Workspace
from tutelage._numerics.jit import Namespace, entry


class Cases(NamedTuple):
    """How the episode around each example may turn out.

    Attributes:
        groups: For each example, its group. A group's cases are `starts[g]` up to `starts[g + 1]`.
        feedbacks, positions, chances: For each case, the feedback, the example's position in the
            episode, and the chance of both.
    """

    groups: Integers
    starts: Integers
    feedbacks: Floats
    positions: Integers
    chances: Floats

    @classmethod
    def one_each(cls, feedbacks: Floats, positions: Integers) -> Cases:
        """One certain case for each example."""
        starts = np.arange(len(feedbacks) + 1)
        return cls(starts[:-1], starts, feedbacks, positions, np.ones(len(feedbacks)))


class Tally(NamedTuple):
    """A rule's steps on weighted examples, summed over each example's cases.

    Attributes:
        steps: The weighted F of each example and unit.
        squares: The weighted |F|² of each example.
        noise: The weighted sum of F Fᵀ.
        output: The weighted sum of the output weights' steps.
    """

    steps: Floats
    squares: Floats
    noise: Floats
    output: Floats


class Batches:
    """The very functions that the simulators call, for arrays of examples."""

    def __init__(self, problem: Problem) -> None:
        self.rule, self.units = problem.rule, problem.student.units
        self.teacher_readout = problem.labeller.readout
        K, M = problem.student.units, problem.labeller.units
        (self.parameters, self.Q, self.R), self.workspace = Numbers.of(self.rule, K, M), Workspace()
        names = list(parameter_values(problem, problem.start.first_time))
        read = [
            own for part in self.rule.parts().functions().items() for own in parameters_of(*part)
        ]
        self._places = np.array([names.index(f"rule.{own.name}") for own in read], np.int64)
        self.key = (compiled := compiled_rule(self.rule, K, M)).__name__
        self._judge, self._tally, self._history = _kernels(compiled)
        self._observe = _observer(compiled_networks(problem.labeller, problem.student))

    def use_parameters(self, parameters: Floats) -> None:
        """Give each part of the rule the parameters that it names."""
        values = parameters[self._places]
        self.parameters[len(self.parameters) - len(values) :] = values

    def feedback_numbers(self) -> tuple[float, ...]:
        """The current parameters of the feedback, which come last."""
        feedback = self.rule.parts().feedback
        count = len(parameters_of("feedback", feedback)) if feedback else 0
        return tuple(self.parameters[len(self.parameters) - count :].tolist())

    def use_weights(self, weights: Floats) -> None:
        """Let a rule that looks at the overlaps see those of the stacked weights [B; J]/√N."""
        if self.Q.size:
            overlaps = weights[-self.units :] @ weights.T
            self.R[:], self.Q[:] = overlaps[:, : -self.units], overlaps[:, -self.units :]

    def observe(
        self, fields: Floats, output_weights: Floats, workspace: Workspace | None = None
    ) -> Examples:
        """Both networks' responses to fields laid out as in `Examples`."""
        examples = Examples.of(fields, self.units, workspace)
        self._call(self._observe, examples, np.concatenate([self.teacher_readout, output_weights]))
        return examples

    def judge(
        self, own: tuple[Floats, Floats], others: Floats, rows: Integers, positions: Integers
    ) -> Floats:
        """The feedback on episodes that hold example i of `own` (outputs, labels) at positions[i].

        The rest of its episode is `others[rows[i]]`, whose two rows are L − 1 outputs and labels.
        """
        return self._call(self._judge, *own, others, rows, positions, self.parameters)

    def tally(self, examples: Examples, weights: Floats, cases: Cases, time: float) -> Tally:
        """The immediate and the delayed step together. The next tally reuses the arrays."""
        K, count, workspace = self.units, len(weights), self.workspace
        tally = Tally(
            workspace("steps", count, K), workspace("squares", count), np.zeros((K, K)), np.zeros(K)
        )
        self._call(self._tally, examples, weights, cases, time, self.parameters, tally)
        return tally

    def history(self, examples: Examples, feedbacks: Floats, length: int, times: Floats) -> Floats:
        """For each time, an arbitrary but fixed mixture of all the steps on these examples."""
        return self._call(self._history, examples, feedbacks, length, times, self.parameters)

    def _call(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        with explained_rule(self.rule):
            try:
                return kernel(*arguments)
            except COMPILER_ERRORS:
                raise
            except Exception as error:
                raise RuleError(
                    f"The rule {self.rule.name} failed with {type(error).__name__}: {error}. Make "
                    "it return a number for every unit; simulate names a unit on which it fails."
                ) from error


@cache
def _observer(networks: Namespace) -> Any:
    def observe(examples: Examples, readout: Floats) -> None:
        for row in range(len(examples.fields)):
            networks.observe(examples, row, readout)

    return entry(observe, networks.__name__, networks.cacheable)


@cache
def _kernels(rule: Namespace) -> list[Any]:
    def judge(
        outputs: Floats,
        labels: Floats,
        others: Floats,
        rows: Integers,
        positions: Integers,
        parameters: Floats,
    ) -> Floats:
        L, feedbacks = others.shape[2] + 1, np.empty(len(rows))
        s, t = np.empty(L), np.empty(L)
        for i in range(len(rows)):
            row, own = rows[i], positions[i]
            for other in range(L - 1):
                place = other + (other >= own)
                s[place], t[place] = others[row, 0, other], others[row, 1, other]
            s[own], t[own] = outputs[i], labels[i]
            feedbacks[i] = rule.feedback(s, t, parameters)
        return feedbacks

    def tally(
        examples: Examples,
        weights: Floats,
        cases: Cases,
        time: float,
        parameters: Floats,
        out: Tally,
    ) -> None:
        K = rule.student_units
        (steps, squares, noise, output), F = out, np.empty(K)
        groups, starts, feedbacks, positions, chances = cases
        for row in range(len(weights)):
            squares[row] = 0.0
            for k in range(K):
                steps[row, k] = 0.0
            for case in range(starts[groups[row]], starts[groups[row] + 1]):
                weight = weights[row] * chances[case]
                feedback = feedbacks[case]
                now = positions[case]
                for k in range(K):
                    F[k] = rule.immediate(examples, row, k, np.nan, now, time, parameters)
                    F[k] += rule.step(examples, row, k, feedback, now, time, parameters)
                    step = rule.output_step(examples, row, k, feedback, now, time, parameters)
                    output[k] += weight * step
                    steps[row, k] += weight * F[k]
                    squares[row] += weight * (F[k] ** 2 + step**2)
                for k in range(K):
                    for j in range(K):
                        noise[k, j] += weight * F[k] * F[j]

    def history(
        examples: Examples, feedbacks: Floats, length: int, times: Floats, parameters: Floats
    ) -> Floats:
        mixtures = np.zeros(len(times))
        for row in range(len(feedbacks)):
            feedback, now = feedbacks[row], row * (length - 1) // 3 % length
            for k in range(rule.student_units):
                share = np.sin(1.0 + row * row + 0.7 * k)
                for i, time in enumerate(times):
                    step = rule.immediate(examples, row, k, np.nan, now, time, parameters)
                    step += rule.step(examples, row, k, feedback, now, time, parameters)
                    step += rule.output_step(examples, row, k, feedback, now, time, parameters) / 3
                    mixtures[i] += share * step
        return mixtures

    kernels: list[Callable[..., Any]] = [judge, tally, history]
    return [entry(kernel, rule.__name__, rule.cacheable) for kernel in kernels]

"""The error and its geometry at any order, from stretches of the teacher's sequence.

The stretches come from independent random starts, and their spread gives the standard errors.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from tutelage._bit_generator.geometry.rollout import FISHER, NOTES, add_gradient, roll_out
from tutelage._bit_generator.model.generation import burn_in
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._bit_generator.model.windows import TIE
from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._numerics.arrays import Floats, Words
from tutelage._numerics.jit import kernel
from tutelage._numerics.streams import resume, run_generator, state_of, suspend

STRETCHES = 32
MOST_SAMPLED_ORDER = 10**4
_BLOCK_WORK = 2**21  # spins in the windows of one block
_COLD = 1e100  # a factor on the weights that makes a student noise-free


class Stretch(NamedTuple):
    """Consecutive spins, the teacher's mean for each after the first window, and a seed."""

    spins: Floats
    means: Floats
    state: Words


def draw_stretches(problem: SequenceProblem, samples: int, seed: int) -> list[Stretch]:
    """At least `samples` windows in all, each stretch after a burn-in as long as 100 windows."""
    teacher, order, steps = problem.teacher, problem.student.order, len(problem.horizon_weights)
    require_sampled(problem)
    count, skipped = -(-samples // STRETCHES) + steps - 1, burn_in(problem.order)
    require_memory(16.0 * STRETCHES * (count + order), f"samples = {samples}", "take fewer")
    stretches = []
    for number in range(STRETCHES):
        generator = run_generator(seed, 2**32 + number)  # apart from the streams of online runs
        spins = teacher.generate(skipped + count, generator)[-count - problem.order :].astype(float)
        h = np.convolve(spins[-count - teacher.order : -1], teacher.weights, "valid") + teacher.bias
        h[np.abs(h) <= TIE * (np.abs(teacher.weights).sum() + abs(teacher.bias))] = 0
        means = np.tanh(min(teacher.beta, _COLD) * h)
        stretches.append(Stretch(spins[-count - order :], means, state_of(generator)))
    return stretches


def remember_their_starts(stretches: list[Stretch]) -> bool:
    """Whether the stretches differ far more from each other than their own two halves do."""
    spins = np.array([stretch.spins[-len(stretch.means) :] for stretch in stretches])
    traits = np.stack(
        [spins[:, 1:], spins[:, 1:] * spins[:, :-1], np.abs([s.means[1:] for s in stretches])]
    )
    early, late = (half.mean(axis=2) for half in np.array_split(traits, 2, axis=2))
    return bool(((early + late).var(axis=1) > 10 * (early - late).var(axis=1) + 1e-3).any())


@kernel
def _visit(
    weights: Floats,
    bias: float,
    spins: Floats,
    means: Floats,
    horizon: Floats,
    is_log: bool,
    state: Words,
    work: tuple[Floats, Floats],
    gradient: Floats,
    rows: Floats,
) -> float:
    """The summed loss. Adds to any `gradient`, and fills any `rows` with the metric's factors."""
    (path, notes), order, steps = work, len(weights), len(horizon)
    stream, total, tie = resume(state), 0.0, TIE * abs(bias)
    for weight in weights:
        tie += TIE * abs(weight)
    for at in range(len(means) - steps + 1):
        window, labels = spins[at : at + order], means[at : at + steps]
        if steps > 1:
            for i in range(order):
                path[i] = window[i]
            window = path
        loss, stream = roll_out(weights, bias, tie, window, labels, horizon, is_log, notes, stream)
        total += loss
        add_gradient(window, notes, 1.0, gradient)
        for k in range(steps if len(rows) else 0):
            root, row, own = math.sqrt(notes[FISHER, k]), rows[at * steps + k], window[k:]
            for i in range(order):
                row[i] = root * own[i]
    suspend(stream, state)
    return total


class Estimate(NamedTuple):
    """A mean over the stretches, with its standard error."""

    value: Floats
    standard_error: Floats

    @classmethod
    def of(cls, values: Iterator[Floats] | Floats) -> Estimate:
        """From one value for each stretch, without holding them all."""
        mean, squares = np.zeros(()), np.zeros(())
        for count, value in enumerate(values, 1):
            step = value - mean
            mean, squares = mean + step / count, squares + step**2 * ((count - 1) / count)
        return cls(mean, np.sqrt(squares / (STRETCHES * (STRETCHES - 1))))


class SampledPoint:
    """The estimates at one student, each computed when first asked for."""

    def __init__(self, problem: SequenceProblem, stretches: list[Stretch], weights: Floats) -> None:
        self.problem, self.stretches, self.beta = problem, stretches, problem.student.beta
        self.horizon, self.order = problem.horizon_weights, len(weights)
        self.weights, self.bias = self.beta * weights[::-1], self.beta * problem.student.bias
        self.count = len(stretches[0].means) - len(self.horizon) + 1

    def _pass(
        self,
        stretch: Stretch,
        scale: float = 1.0,
        gradient: Floats | None = None,
        metric: Floats | None = None,
    ) -> float:
        """The mean loss with the weights scaled. Adds up any gradient and metric, oldest first."""
        order, steps, state, total = self.order, len(self.horizon), stretch.state.copy(), 0.0
        work = (np.zeros(order + steps), np.zeros((NOTES, steps)))
        block = max(1, _BLOCK_WORK // (order * steps))
        weights, bias, is_log = scale * self.weights, scale * self.bias, self.problem.loss == "log"
        for first in range(0, self.count, block):
            count = min(block, self.count - first)
            rows = np.empty((0 if metric is None else count * steps, order))
            spins, means = stretch.spins[first:], stretch.means[first : first + count + steps - 1]
            sums = np.empty(0) if gradient is None else gradient
            total += _visit(
                weights, bias, spins, means, self.horizon, is_log, state, work, sums, rows
            )
            if metric is not None:
                metric += rows.T @ rows
        return total / self.count

    @cached_property
    def _errors(self) -> Floats:
        return np.array([self._pass(stretch) for stretch in self.stretches])

    @cached_property
    def error(self) -> Estimate:
        """The error, or the log loss."""
        return Estimate.of(self._errors)

    @cached_property
    def excess(self) -> Estimate:
        """Against the noise-free copy or the teacher on the same windows, so most noise cancels."""
        if self.problem.loss == "error":
            return Estimate.of(self._errors - [self._pass(one, _COLD) for one in self.stretches])
        chances = (1 + np.multiply.outer([1, -1], [one.means for one in self.stretches])) / 2
        return Estimate.of(self._errors + xlogy(chances, chances).sum(axis=0).mean(axis=1))

    @cached_property
    def _gradients(self) -> Floats:
        sums = np.zeros((STRETCHES, self.order))
        for stretch, row in zip(self.stretches, sums, strict=True):
            self._pass(stretch, gradient=row)
        return sums[:, ::-1] * (self.beta / self.count)

    @cached_property
    def gradient(self) -> Estimate:
        """The derivative of the error by each weight."""
        return Estimate.of(self._gradients)

    def _metrics(self) -> Iterator[Floats]:
        require_metric_room(self.order, 8)
        for stretch in self.stretches:
            self._pass(stretch, metric=(sums := np.zeros((self.order, self.order))))
            yield sums[::-1, ::-1] * (self.beta**2 / self.count)

    @cached_property
    def metric(self) -> Estimate:
        """The Fisher information of the student's path of n steps."""
        return Estimate.of(self._metrics())

    @cached_property
    def natural_gradient(self) -> Estimate:
        """The solution v of G v = g. Each stretch's residual of that equation gives its error."""
        values, vectors = np.linalg.eigh(self.metric.value)
        if self.count * STRETCHES < 20 * self.order or not values[0] > 1e-10 * values[-1]:
            raise InputError(
                "The sampled metric is too poor to invert; take at least 20 samples for each "
                "weight, and more if the student or the teacher is cold."
            )
        inverse = vectors / values @ vectors.T
        v = inverse @ self.gradient.value
        residuals = self._gradients - [metric @ v for metric in self._metrics()]
        return Estimate(v, Estimate.of(residuals @ inverse).standard_error)


def require_sampled(problem: SequenceProblem) -> None:
    """Raise if the order is too high, since a burn-in alone takes a time of order N²."""
    if problem.order > MOST_SAMPLED_ORDER:
        raise InputError(
            f"Sampling and online learning take up to {MOST_SAMPLED_ORDER} weights, not "
            f"{problem.order}; use fewer."
        )


def require_metric_room(order: int, copies: int) -> None:
    """Raise unless some N × N matrices fit."""
    remedy = "use fewer weights, or descent = 'ordinary'"
    require_memory(8.0 * copies * order**2, f"The metric of N = {order} weights", remedy)

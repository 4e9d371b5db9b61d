"""The general method, and the estimate of its own error."""

import math
from collections.abc import Callable

import numpy as np

from tutelage._committee.error import error_of_weights
from tutelage._committee.problem import Problem
from tutelage._committee.sampling import Sample, Sampler, dimensions, symmetries
from tutelage._committee.theory.averages import Averages, Method, State, Teacher
from tutelage._committee.theory.general.episodes import Episodes, spare_coordinates
from tutelage._committee.theory.general.probe import Findings, probe
from tutelage._committee.user_code import reads
from tutelage._core.errors import InputError, RuleError
from tutelage._core.limits import require_memory
from tutelage._numerics.arrays import Floats
from tutelage._numerics.lines import Lines, sobol_lines
from tutelage._numerics.ode import Obstacle

MOST_UNITS = 64
MOST_COORDINATES = 20_000  # of SciPy's Sobol points
_POINTS = 2**14
_FEWEST_LINES = 1024
_REPLICAS = 4
_TOLERANCE = 3e-6
_FEWEST_CONTRIBUTING = 10
_NO_ERROR = 1e-13

# From a set of lines and their scrambling, the function that averages with them.
Averager = Callable[[Lines, int], Callable[[float, State], Averages]]


def sampled_method(
    name: str, sampler: Sampler, spare: int, effort: int, averager: Averager
) -> Method:
    """A method with one large set of lines, and replicas with smaller, independent sets."""
    problem, size = sampler.problem, dimensions(sampler.problem)
    if size > MOST_UNITS or size + spare > MOST_COORDINATES:
        raise InputError(
            f"The general method takes up to {MOST_UNITS} units in all, and episodes with up to "
            f"{MOST_COORDINATES} fields; use fewer units or shorter episodes, or use simulate."
        )
    wanted = effort * max(_FEWEST_LINES, _POINTS / (sampler.points_per_line + spare / size))
    count = 2 ** round(math.log2(wanted))
    needed = 8.0 * count * (sampler.points_per_line * (4 * size + 8) + 8 * spare)
    require_memory(needed, f"The general method with effort = {effort}", "lower the effort")

    def with_lines(count: int, scrambling: int, tolerance: float) -> Method:
        averages = averager(sobol_lines(count, size, spare, scrambling), scrambling)
        finest = 1e-9 if problem.student.is_binary or problem.student.activation == "sign" else 1e-3
        return Method(name, averages, tolerance, finest, scrambling)

    # Looser steps for the replicas put the integrator's error into their spread as well.
    tolerance = _TOLERANCE / effort
    replicas = [with_lines(count // _REPLICAS, i + 1, 3 * tolerance) for i in range(_REPLICAS)]
    return with_lines(count, 0, tolerance)._replace(replicas=tuple(replicas))


def pull_of(steps: Floats, sample: Sample, teacher: Teacher, weights: Floats) -> Floats:
    """`Averages.pull` from weighted steps, with a row for each example."""
    M, D = len(teacher.T), len(weights)
    along = sample.correlate(steps)
    return np.concatenate(
        [along[..., :M] @ teacher.inverse, along[..., M:D] @ weights[M:, M:].T], -1
    )


def general_method(problem: Problem, effort: int) -> Method:
    """Average the rule's own functions."""
    rule, teacher = problem.rule, Teacher.of(problem)
    sampler = Sampler(problem, symmetries(problem))
    is_scheduled = any(reads(part, "time") for part in rule.parts().functions().values())

    def look(time: float) -> Findings:
        return probe(problem, sampler.batches, problem.student.readout, time)

    levels = look(0.0).levels
    sampler.use_levels(levels)
    # Most schedules change only the size of the step, and then one look is enough.
    levels_move = is_scheduled and any(look(time).levels != levels for time in (0.7, 37.0, 1e6))

    def averager(lines: Lines, scrambling: int) -> Callable[[float, State], Averages]:
        episodes = Episodes(problem, sampler, lines, scrambling)

        def averages(time: float, state: State) -> Averages:
            if levels_move:
                sampler.use_levels(look(time).levels)
            weights = teacher.stacked(state)
            sample = sampler.sample(lines, weights, state.v)
            cases = episodes.cases(sample, weights, state.v)
            tally = sampler.batches.tally(sample.examples, sample.points.weights, cases, time)
            _require_numbers(problem, sample, tally.squares, time)
            # A replica is allowed to be poor: that is what its distance from the result shows.
            if scrambling == 0 and _contributing(sample, tally.squares) < _FEWEST_CONTRIBUTING:
                is_learnt = error_of_weights(problem, weights[None], state.v[None])[0] < _NO_ERROR
                if not is_learnt and (tally.squares.any() or look(time).is_active):
                    raise Obstacle(
                        "the rule's steps are too rare for the general method to resolve the "
                        "drift. Raise effort, or use simulate."
                    )
            return Averages(
                pull_of(tally.steps, sample, teacher, weights), tally.noise, tally.output
            )

        return averages

    return sampled_method("general", sampler, spare_coordinates(problem), effort, averager)


def _contributing(sample: Sample, squares: Floats) -> float:
    """The effective number of lines behind ⟨F²⟩."""
    by_line = np.bincount(sample.points.lines, squares)
    if not 0 < (largest := by_line.max()) < np.inf:
        return largest
    shares = by_line / largest
    return shares.sum() ** 2 / (shares @ shares)


def _require_numbers(problem: Problem, sample: Sample, squares: Floats, time: float) -> None:
    if not np.isnan(squares.sum()):
        return
    row, M = np.argmax(np.isnan(squares)), problem.teacher.units
    fields, _, outputs, labels = sample.examples
    if np.abs(fields).max() > 1e20:
        raise Obstacle("the weights diverge. A lower learning rate may help.")
    raise RuleError(
        f"The rule {problem.rule.name} returned NaN at time {time:.6g}, for the fields "
        f"{fields[row, M:-2]}, output {outputs[row]:g} and label {labels[row]:g}. Make it return a "
        "number for every unit."
    )

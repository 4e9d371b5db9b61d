"""The general method, and the estimate of its own error."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from tutelage._committee.averages.error import error_of_weights
from tutelage._committee.averages.general.episodes import Episodes, is_listed, spare_coordinates
from tutelage._committee.averages.general.guards import (
    misses_a_reward,
    refuse_ties,
    require_numbers,
    rests_on_few_lines,
)
from tutelage._committee.averages.general.probe import Findings, probe
from tutelage._committee.averages.method import Averages, Method, State, Teacher
from tutelage._committee.averages.sampling import Sample, Sampler, dimensions, symmetries
from tutelage._committee.problem import Problem
from tutelage._committee.rules.reading import may_read
from tutelage._committee.theory.turns import turns_of_rule, turns_of_schedules
from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._dynamics.integration import Obstacle
from tutelage._numerics.arrays import Floats
from tutelage._numerics.lines import Lines, lattice_lines, sobol_lines

MOST_UNITS = 64
MOST_COORDINATES = 20_000  # of SciPy's Sobol points
_POINTS = 2**14
_FEWEST_LINES = 1024
_REPLICAS = 4
_TOLERANCE = 3e-6
_NO_ERROR = 1e-13
_SOME_TIMES = (0.7, 6.1, 37.0, 530.0, 1e6)
_SOME_STATES = ((1.0, 1.0), (3.1, 0.4), (0.3, 0.05))  # a size in the teacher's span, and one across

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
    # One unit against one needs no more, unless the rest of an episode is sampled.
    in_plane = size == 2 and (spare <= 1 or is_listed(problem))
    wanted = effort * _FEWEST_LINES if in_plane else wanted
    count = 2 ** round(math.log2(wanted))
    needed = 8.0 * count * (sampler.points_per_line * (4 * size + 8) + 8 * spare)
    require_memory(needed, f"The general method with effort = {effort}", "lower the effort")

    def with_lines(count: int, scrambling: int, tolerance: float) -> Method:
        lines = (
            lattice_lines(count, spare, scrambling)
            if in_plane
            else sobol_lines(count, size, spare, scrambling)
        )
        averages = averager(lines, scrambling)
        finest = 1e-9 if problem.student.is_scale_free else 1e-3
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
    refuse_ties(problem)
    rule, teacher = problem.rule, Teacher.of(problem)
    sampler = Sampler(problem, symmetries(problem))
    is_scheduled = may_read(rule.parts(), "time")
    first_time, schedules = problem.start.first_time, rule.schedules().values()

    def look(time: float) -> Findings:
        return probe(problem, sampler.batches, problem.student.readout, time)

    def levels_at(time: float, weights: Floats) -> list[float]:
        sampler.batches.use_weights(weights)
        return look(time).levels

    # Most rules that see the time or the overlaps change only the size of their steps with them,
    # and then one look is enough.
    times = [first_time + later for later in _SOME_TIMES * is_scheduled]
    states = [teacher.stacked(teacher.generic(problem.student.readout, *x)) for x in _SOME_STATES]
    levels = levels_at(first_time, states[0])
    trials = [(time, states[0]) for time in times]
    trials += [(first_time, weights) for weights in states[1:] * rule.parts().overlaps]
    levels_move = any(levels_at(*trial) != levels for trial in trials)
    sampler.use_levels(levels)

    def averager(lines: Lines, scrambling: int) -> Callable[[float, State], Averages]:
        episodes = Episodes(problem, sampler, lines, scrambling)

        def averages(time: float, state: State) -> Averages:
            sampler.batches.use_weights(weights := teacher.stacked(state))
            for schedule in schedules:  # which says more of a bad rate than the compiled one can
                schedule(time)
            if levels_move:
                sampler.use_levels(look(time).levels)
            sample = sampler.sample(lines, weights, state.v)
            cases = episodes.cases(sample, weights, state.v)
            tally = sampler.batches.tally(sample.examples, sample.points.weights, cases, time)
            require_numbers(problem, sample, tally.squares, time)
            pull = pull_of(tally.steps, sample, teacher, weights)
            # A replica is allowed to be poor: that is what its distance from the result shows.
            if scrambling == 0:
                size = np.abs(tally.steps).sum()
                is_rare = rests_on_few_lines(sample, tally.squares)
                is_rare = is_rare and (size > 0 or look(time).is_active)
                is_poor = is_rare or misses_a_reward(sampler, sample, cases, size, time)
                if (
                    is_poor
                    and error_of_weights(problem, weights[None], state.v[None])[0] > _NO_ERROR
                ):
                    raise Obstacle(
                        "the steps that matter are too rare for the general method to resolve the "
                        "drift, or their variance is infinite. Raise effort, or use simulate."
                    )
            return Averages(pull, tally.noise, tally.output)

        return averages

    method = sampled_method("general", sampler, spare_coordinates(problem), effort, averager)
    if schedules:
        return method._replace(turns=partial(turns_of_schedules, problem, schedules))
    if is_scheduled:
        return method._replace(turns=partial(turns_of_rule, problem, sampler.batches))
    return method

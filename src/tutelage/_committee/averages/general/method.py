"""The general method, and the estimate of its own error."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from tutelage._committee.averages.error import error_of_fields
from tutelage._committee.averages.general.episodes import Episodes, is_listed, spare_coordinates
from tutelage._committee.averages.general.guards import (
    misses_a_reward,
    refuse_ties,
    require_numbers,
    rests_on_few_lines,
)
from tutelage._committee.averages.general.probe import Findings, probe
from tutelage._committee.averages.general.residuals import split_at_residuals
from tutelage._committee.averages.method import RULE, Averager, Averages, Method, parameter_values
from tutelage._committee.averages.sampling import Sample, Sampler, dimensions, symmetries
from tutelage._committee.model.fields import Fields, FieldSpace
from tutelage._committee.problem import Problem
from tutelage._committee.rules.reading import may_read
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
_TOLERANCE = 3e-6  # of a step, which keeps the integrator's error below that of the points
_NO_ERROR = 1e-13  # Below this error, steps are rare because there is nothing left to learn.
_SOME_TIMES = (0.7, 6.1, 37.0, 530.0, 1e6)
_SOME_STATES = ((1.0, 1.0), (3.1, 0.4), (0.3, 0.05))  # a size in the teacher's span, and one across


def sampled_method(
    name: str, sampler: Sampler, spare: int, effort: int, averager: Callable[[Lines, int], Averager]
) -> Method:
    """A method with one large set of lines, and replicas with smaller, independent sets.

    `averager` makes the function that averages with a set of lines and their scrambling.
    """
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


def drift_of(steps: Floats, sample: Sample, space: FieldSpace, weights: Floats) -> Floats:
    """`Averages.drift` from weighted steps, with a row for each example."""
    M, D = space.M, len(weights)
    along = sample.correlate(steps)
    parts = along[..., :M] @ space.inverse, along[..., M:D] @ weights[M:, M:].T
    return np.concatenate([*parts, sample.by_cluster(steps)], -1)


def general_method(problem: Problem, effort: int) -> Method:
    """Average the rule's own functions."""
    refuse_ties(problem)
    space, parts, readout = problem.space, problem.rule.parts(), problem.student.readout
    sampler = Sampler(problem, symmetries(problem))
    batches, first_time = sampler.batches, problem.start.first_time

    def look(time: float, weights: Floats) -> Findings:
        batches.use_weights(weights)
        return probe(problem, batches, readout, time)

    @lru_cache(maxsize=8)
    def survey(numbers: bytes) -> tuple[Findings, bool]:
        """The edges under the current parameters, and whether time or overlaps move them.

        Most rules that see those change only the size of their steps with them.
        """
        states = [space.weights(space.generic(readout, *sizes)) for sizes in _SOME_STATES]
        trials = []
        if may_read(parts, "time"):
            trials += [(first_time + later, states[0]) for later in _SOME_TIMES]
        if parts.overlaps:
            trials += [(first_time, weights) for weights in states[1:]]
        found = look(first_time, states[0])
        return found, any(look(*trial)[:2] != found[:2] for trial in trials)

    def edges_key(parameters: Floats) -> bytes:
        """A built-in rule's parameters are rates, which move no edge."""
        return b"" if problem.rule.is_built_in else parameters[RULE:].tobytes()

    first = np.array([*parameter_values(problem, first_time).values()])
    sampler.use_levels(survey(edges_key(first))[0].levels)

    def averager(lines: Lines, scrambling: int) -> Averager:
        episodes = Episodes(problem, sampler, lines, scrambling)

        def averages(time: float, fields: Fields, parameters: Floats) -> Averages:
            sampler.use_parameters(parameters)
            weights, (edges, edges_move) = space.weights(fields), survey(edges_key(parameters))
            edges = look(time, weights) if edges_move else edges
            batches.use_weights(weights)
            if edges.levels != sampler.levels:
                sampler.use_levels(edges.levels)
            sample = sampler.sample(lines, weights, fields.v, fields.means)
            if edges.residuals:
                noise = 0.0 if problem.labeller.is_binary else sampler.noise
                sample = split_at_residuals(sample, edges.residuals, noise)
            cases = episodes.cases(sample, weights, fields)
            tally = batches.tally(sample.examples, sample.points.weights, cases, time)
            require_numbers(problem, sample, tally.squares, time)
            drift = drift_of(tally.steps, sample, space, weights)
            # A replica is allowed to be poor: that is what its distance from the result shows.
            if scrambling == 0:
                size = np.abs(tally.steps).sum()
                is_rare = rests_on_few_lines(sample, tally.squares)
                is_rare = is_rare and (size > 0 or look(time, weights).is_active)
                is_poor = is_rare or misses_a_reward(sampler, sample, cases, size, time)
                if is_poor and error_of_fields(problem, fields.stacked())[0] > _NO_ERROR:
                    raise Obstacle(
                        "the steps that matter are too rare for the general method to resolve the "
                        "drift, or their variance is infinite. Raise effort, or use simulate."
                    )
            return Averages(drift, tally.noise, tally.output)

        return averages

    return sampled_method("general", sampler, spare_coordinates(problem), effort, averager)

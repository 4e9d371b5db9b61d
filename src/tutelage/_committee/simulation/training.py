"""The part of a run that all engines share: examples go in, steps come out.

An engine writes an example's fields and calls the rule through a function pointer. So the engine
is compiled once for all rules, and a new rule costs only its own small callback.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types

from tutelage._committee.model.compiled_networks import Examples, compiled_networks
from tutelage._committee.problem import Problem
from tutelage._committee.rules.compiled_rule import Numbers, compiled_rule, explained_rule
from tutelage._numerics.arrays import Floats, Integers, Words
from tutelage._numerics.intrinsics import (
    address_of,
    aligned_zeros,
    call,
    never_inline,
    pointers_are_distinct,
)
from tutelage._numerics.jit import Namespace, callee, glue, inline, routine
from tutelage._numerics.streams import normal, resume, suspend, uniform

# What the callback returns. From DIVERGED on, the run cannot continue.
STILL, MOVED, DIVERGED, NOT_A_NUMBER, RAISED = range(5)
LARGEST_STEP = 1e20


class Training(NamedTuple):
    """A problem as an engine sees it, with one thread's working arrays.

    These have a first axis for the runs that the engine takes at once, unless that is `alone`.

    Attributes:
        address: The callback.
        tick: 1/N.
        keep: 1 − γ/N, what is left of a weight after one example's decay.
        squares: On the sphere, each unit's J_k·J_k/N.
        Q, R, parameters: The rule's `Numbers`. The engine keeps Q and R current.
        readout: The teacher's output weights, then the student's.
        biases: Likewise. The callback adds them to the fields.
        ended: 0 while a run goes on, and then the episodes that it began. The callback sets it
            if the run diverges, and makes it −1 if the rule fails.
        fields, responses, outputs, labels: The current episode, as in `Examples`.
        steps: F_k for each example of the episode, where the callback leaves it.
    """

    address: int
    tick: float
    keep: float
    noise: float
    flip: float
    bias_rate: float
    squares: Floats
    Q: Floats
    R: Floats
    parameters: Floats
    readout: Floats
    biases: Floats
    ended: Floats
    fields: Floats
    responses: Floats
    outputs: Floats
    labels: Floats
    steps: Floats

    def alone(self, lane: int = 0) -> Training:
        """The arrays of one run, as views. `ended` keeps its axis."""
        own: dict[str, Any] = {
            name: x[lane] for name, x in self._asdict().items() if isinstance(x, np.ndarray)
        }
        own["ended"] = self.ended[lane : lane + 1]
        return self._replace(**own)


_FIRST_SHARED = Training._fields.index("parameters")  # The callback gets these arrays and the rest.


class Log(NamedTuple):
    """How far some runs have come, and where their records go, over (run, mark).

    An array is empty if nobody asks for it. An engine that has examples to score fills `error`.

    Attributes:
        marks: The numbers of episodes after which to record.
        cursor: The episodes done, and the marks recorded.
    """

    marks: Integers
    cursor: Integers
    Q: Floats
    R: Floats
    output_weights: Floats
    biases: Floats = np.empty((0,) * 3)
    student_centres: Floats = np.empty((0,) * 4)
    gram: Floats = np.empty((0,) * 5)
    weights: Floats = np.empty((0,) * 4)
    error: Floats = np.empty((0,) * 2)
    training_error: Floats = np.empty((0,) * 2)

    def records(self) -> dict[str, Floats]:
        """The arrays that are asked for."""
        return {name: own for name, own in zip(self._fields[2:], self[2:], strict=True) if len(own)}


@inline
def enter(Q: Floats, R: Floats, k: int, row: int, overlap: float) -> None:
    """Note the overlap of student unit k with a row of the stacked weights [B; J]."""
    M = R.shape[1]
    if row < M:
        R[k, row] = overlap
    else:
        Q[k, row - M] = Q[row - M, k] = overlap


def prepare(problem: Problem, size: int, lanes: int) -> Training:
    """Compile the rule if need be, and make the working arrays for that many runs."""
    teacher, student, rule = problem.labeller, problem.student, problem.rule
    K, M, L = student.units, teacher.units, rule.episode_length
    with explained_rule(rule):
        parts = compiled_networks(teacher, student), compiled_rule(rule, K, M)
        address = address_of(_callback(*parts, L == 1, problem.has_means))
    fields, (readout, biases) = aligned_zeros(lanes, L, M + K + 2), aligned_zeros(2, lanes, M + K)
    fields[..., -1], readout[:, :M], biases[:, :M] = 1, teacher.readout, teacher.offsets
    numbers = Numbers.of(rule, K, M, lanes)
    return Training(
        address,
        1 / size,
        1 - rule.weight_decay / size,
        teacher.noise,
        teacher.flip,
        rule.bias_rate,
        aligned_zeros(lanes, K),
        numbers.Q,
        numbers.R,
        numbers.values,
        readout,
        biases,
        aligned_zeros(lanes),
        fields,
        aligned_zeros(lanes, L, 2 * K),
        aligned_zeros(lanes, L),
        aligned_zeros(lanes, L),
        aligned_zeros(lanes, L, K),
    )


@routine
def draw_noise(row: Floats, noise: float, flip: float, state: Words) -> None:
    """Fill in the last two of an example's fields."""
    never_inline()
    size, stream = normal(resume(state))
    chance, stream = uniform(stream)
    row[-2], row[-1] = noise * size, -1.0 if chance < flip else 1.0
    suspend(stream, state)


@routine
def draw_cluster(bounds: Floats, state: Words) -> int:
    """From the clusters' cumulative probabilities."""
    chance, stream = uniform(resume(state))
    suspend(stream, state)
    cluster = 0
    for bound in bounds[:-1]:
        cluster += chance >= bound
    return cluster


def cluster_table(problem: Problem) -> tuple[Floats, Floats]:
    """The bounds for `draw_cluster`, and each cluster's centre followed by its label or 0."""
    inputs = problem.setting.inputs
    labels = 0 * inputs.chances if inputs.targets is None else inputs.targets
    return np.cumsum(inputs.chances), np.column_stack([inputs.points, labels])


@inline
def respond(training: Training, episode: int, now: int, runs: int) -> int:
    """Label the examples whose fields are in row `now`, and ask the rule.

    Inside an episode the immediate step is left in `steps[now]`. At the episode's end, every row of
    `steps` is to be applied. The outcome is `MOVED` if any run has, and `DIVERGED` once all have.
    """
    sizes = (episode, now, training.steps.shape[-2], runs, training.parameters.shape[-1])
    rates = (training.tick, training.keep, training.bias_rate)
    return call(training.address, training[_FIRST_SHARED:] + sizes + rates, RAISED)


_SIGNATURE = types.int64(
    *[types.CPointer(types.float64)] * 9, *[types.int64] * 5, *[types.float64] * 3
)


def _bind_episode(networks: Namespace, rule: Namespace, has_means: bool) -> Any:
    def take(
        examples: Examples,
        steps: Floats,
        parameters: Floats,
        readout: Floats,
        biases: Floats,
        first: int,
        now: int,
        rates: tuple[float, float, float],
    ) -> float:
        """One run's example. Returns the sum of the steps' sizes, which shows if any is wild."""
        K, M, L, (tick, keep, bias_rate) = rule.student_units, rule.teacher_units, len(steps), rates
        for unit in range(M + K if has_means else 0):
            examples.fields[now, unit] += biases[unit]
        networks.observe(examples, now, readout)
        total, time = 0.0, (parameters[0] + first + now) * tick
        for k in range(K):
            steps[now, k] = rule.immediate(examples, now, k, np.nan, now, time, parameters)
            total += abs(steps[now, k])
            if has_means:
                biases[M + k] += bias_rate * tick * steps[now, k]
            if rule.trains_outputs:
                readout[M + k] *= keep
        if now == L - 1:
            feedback = rule.feedback(examples.outputs, examples.labels, parameters)
            for past in range(L):
                time = (parameters[0] + first + past) * tick
                for k in range(K):
                    step = rule.step(examples, past, k, feedback, past, time, parameters)
                    steps[past, k] = step + steps[past, k] if past == L - 1 else step
                    total += abs(step)
                    if has_means:
                        biases[M + k] += bias_rate * tick * step
                    if rule.trains_outputs:
                        step = rule.output_step(examples, past, k, feedback, past, time, parameters)
                        readout[M + k] += step * tick
                        total += abs(step)
        return total

    return take


@cache
def _callback(networks: Namespace, rule: Namespace, single: bool, has_means: bool) -> Any:
    """The callback for episodes of one example, or of any length."""
    variant = f"{networks.__name__} {rule.__name__} {single} {has_means}"
    parts = Namespace(variant, take=glue(_bind_episode(networks, rule, has_means), variant))

    def callback(  # type: ignore[no-untyped-def]  # _SIGNATURE has the types
        values, v, biases, ended, z, g, s, t, steps, episode, now, L, runs, width, tick, keep, rate
    ):
        pointers_are_distinct()
        K, D, outcome = rule.student_units, rule.student_units + rule.teacher_units, DIVERGED
        now, L = np.uint64(0 if single else now), 1 if single else L
        for run in range(np.uint64(runs)):
            if ended[run]:
                continue
            fields, responses = carray(z, (runs, L, D + 2))[run], carray(g, (runs, L, 2 * K))[run]
            examples = Examples(
                fields, responses, carray(s, (runs, L))[run], carray(t, (runs, L))[run]
            )
            own, parameters = carray(steps, (runs, L, K))[run], carray(values, (runs, width))[run]
            layers, ended[run] = (carray(v, (runs, D))[run], carray(biases, (runs, D))[run]), -1.0
            total = parts.take(
                examples, own, parameters, *layers, episode * L, now, (tick, keep, rate)
            )
            if total < LARGEST_STEP:
                ended[run], outcome = 0.0, MOVED if total > 0 or outcome == MOVED else STILL
            elif total >= LARGEST_STEP:
                ended[run] = episode + 1.0
                for i in range(L * K):
                    own.flat[i] = 0.0
            else:
                return NOT_A_NUMBER
        return outcome

    return callee(callback, variant, networks.cacheable and rule.cacheable, _SIGNATURE)

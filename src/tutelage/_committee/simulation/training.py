"""The part of a run that both engines share: examples go in, steps come out.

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
from tutelage._numerics.jit import Namespace, callee, inline, routine
from tutelage._numerics.streams import normal, resume, suspend, uniform

# What the callback returns. From DIVERGED on, the run cannot continue.
STILL, MOVED, DIVERGED, NOT_A_NUMBER, RAISED = range(5)
LARGEST_STEP = 1e20


class Training(NamedTuple):
    """A problem as an engine sees it, with one thread's working arrays.

    Attributes:
        address: The callback.
        tick: 1/N.
        keep: 1 − γ/N, what is left of a weight after one example's decay.
        squares: On the sphere, each unit's Q_kk.
        Q, R, parameters: The rule's `Numbers`. The engine keeps Q and R current.
        readout: The teacher's output weights, then the student's.
        fields, responses, outputs, labels: The current episode, as in `Examples`.
        steps: F_k for each example of the episode, where the callback leaves it.
    """

    address: int
    tick: float
    keep: float
    noise: float
    flip: float
    squares: Floats
    Q: Floats
    R: Floats
    parameters: Floats
    readout: Floats
    fields: Floats
    responses: Floats
    outputs: Floats
    labels: Floats
    steps: Floats


_FIRST_SHARED = Training._fields.index("parameters")  # The callback gets these arrays and the rest.


class Log(NamedTuple):
    """How far one run has come, and where its records go.

    Attributes:
        marks: The numbers of episodes after which to record.
        cursor: The episodes done, and the marks recorded.
    """

    marks: Integers
    cursor: Integers
    Q: Floats
    R: Floats
    output_weights: Floats


@inline
def enter(Q: Floats, R: Floats, k: int, row: int, overlap: float) -> None:
    """Note the overlap of student unit k with a row of the stacked weights [B; J]."""
    M = R.shape[1]
    if row < M:
        R[k, row] = overlap
    else:
        Q[k, row - M] = Q[row - M, k] = overlap


def prepare(problem: Problem, size: int) -> Training:
    """Compile the rule if need be, and make the working arrays."""
    teacher, student, rule = problem.teacher, problem.student, problem.rule
    K, M, L = student.units, teacher.units, rule.episode_length
    with explained_rule(rule):
        networks = compiled_networks(teacher, student)
        address = address_of(_callback(networks, compiled_rule(rule, K, M), L == 1))
    fields, readout = aligned_zeros(L, M + K + 2), aligned_zeros(M + K)
    fields[:, -1], readout[:M] = 1, teacher.readout
    numbers = Numbers.of(rule, K, M)
    return Training(
        address,
        1 / size,
        1 - rule.weight_decay / size,
        teacher.noise,
        teacher.flip,
        aligned_zeros(K),
        numbers.Q,
        numbers.R,
        numbers.values,
        readout,
        fields,
        aligned_zeros(L, 2 * K),
        aligned_zeros(L),
        aligned_zeros(L),
        aligned_zeros(L, K),
    )


@routine
def _draw_noise(row: Floats, noise: float, flip: float, state: Words) -> None:
    never_inline()
    size, stream = normal(resume(state))
    chance, stream = uniform(stream)
    row[-2], row[-1] = noise * size, -1.0 if chance < flip else 1.0
    suspend(stream, state)


@inline
def respond(training: Training, episode: int, now: int, state: Words) -> int:
    """Label the example whose fields are in row `now`, and ask the rule.

    Inside an episode the immediate step is left in `steps[now]`. At the episode's end, every row of
    `steps` is to be applied.
    """
    if training.noise or training.flip:
        _draw_noise(training.fields[now], training.noise, training.flip, state)
    clock = (episode, now, len(training.steps), training.tick, training.keep)
    return call(training.address, training[_FIRST_SHARED:] + clock, RAISED)


_SIGNATURE = types.int64(
    *[types.CPointer(types.float64)] * 7, *[types.int64] * 3, *[types.float64] * 2
)


@cache
def _callback(networks: Namespace, rule: Namespace, single: bool) -> Any:
    """The callback for episodes of one example, or of any length."""

    def callback(  # type: ignore[no-untyped-def]  # _SIGNATURE has the types
        parameters, readout, fields, responses, outputs, labels, steps, episode, now, L, tick, keep
    ):
        pointers_are_distinct()
        K, M = rule.student_units, rule.teacher_units
        now, L = np.uint64(0 if single else now), 1 if single else L
        parameters, readout = carray(parameters, 1), carray(readout, M + K)
        fields, responses = carray(fields, (L, M + K + 2)), carray(responses, (L, 2 * K))
        examples = Examples(fields, responses, carray(outputs, L), carray(labels, L))
        steps = carray(steps, (L, K))
        total = 0.0  # of the steps' sizes, which shows at once whether any is wild
        networks.observe(examples, now, readout)
        time = (parameters[0] + episode * L + now) * tick
        for k in range(K):
            steps[now, k] = rule.immediate(examples, now, k, np.nan, now, time, parameters)
            total += abs(steps[now, k])
            if rule.trains_outputs:
                readout[M + k] *= keep
        if now == L - 1:
            feedback = rule.feedback(examples.outputs, examples.labels, parameters)
            for past in range(L):
                time = (parameters[0] + episode * L + past) * tick
                for k in range(K):
                    step = rule.step(examples, past, k, feedback, past, time, parameters)
                    steps[past, k] = step + steps[past, k] if past == L - 1 else step
                    total += abs(step)
                    if rule.trains_outputs:
                        step = rule.output_step(examples, past, k, feedback, past, time, parameters)
                        readout[M + k] += step * tick
                        total += abs(step)
        if total < LARGEST_STEP:
            return MOVED if total > 0 else STILL
        return DIVERGED if total >= LARGEST_STEP else NOT_A_NUMBER

    variant = f"{networks.__name__} {rule.__name__} {single}"
    return callee(callback, variant, networks.cacheable and rule.cacheable, _SIGNATURE)

"""The part of a run that both engines share: examples go in, steps come out.

An engine writes an example's fields and calls the rule through a C function pointer. So the engine
is compiled once for all rules, and a new rule costs only its own small callback.
"""

from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import carray, types

from tutelage._committee.compiled_rule import (
    Examples,
    explained_compilation,
    operations,
    parameter_values,
)
from tutelage._committee.problem import Problem
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.intrinsics import call
from tutelage._numerics.jit import Namespace, inline, named
from tutelage._numerics.streams import Stream, normal, uniform

# What the callback returns. From DIVERGED on, the run cannot continue.
STILL, MOVED, DIVERGED, NOT_A_NUMBER, RAISED = range(5)
LARGEST_STEP = 1e20


class Lesson(NamedTuple):
    """A problem as an engine sees it, with one thread's working arrays.

    Attributes:
        address: The callback.
        tick: 1/N.
        keep: 1 − γ/N, what is left of a weight after one example's decay.
        readout: The teacher's output weights, then the student's.
        fields, responses, outputs, labels: The current episode, as in `Examples`.
        steps: F_k for each example of the episode, where the callback leaves it.
    """

    address: int
    tick: float
    keep: float
    noise: float
    flip: float
    parameters: Floats
    readout: Floats
    fields: Floats
    responses: Floats
    outputs: Floats
    labels: Floats
    steps: Floats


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


def prepare(problem: Problem, size: int) -> Lesson:
    """Compile the rule if need be, and make the working arrays."""
    teacher, student, rule = problem.teacher, problem.student, problem.rule
    with explained_compilation(rule):
        address = _callback(operations(problem)).address
    fields = np.zeros((rule.episode_length, teacher.units + student.units + 2))
    fields[:, -1] = 1
    return Lesson(
        address,
        1 / size,
        1 - rule.weight_decay / size,
        teacher.noise,
        teacher.flip,
        parameter_values(rule),
        np.concatenate([teacher.readout, student.readout]),
        *Examples.of(fields, student.units),
        np.zeros((rule.episode_length, student.units)),
    )


@inline
def respond(
    lesson: Lesson, episode: int, position: int, length: int, stream: Stream
) -> tuple[int, Stream]:
    """Label the example whose fields are in place, and ask the rule.

    Inside an episode the immediate step is left in `steps[position]`. At the episode's end, every
    row of `steps` is to be applied.
    """
    if lesson.noise:
        noise, stream = normal(stream)
        lesson.fields[position, -2] = lesson.noise * noise
    if lesson.flip:
        chance, stream = uniform(stream)
        lesson.fields[position, -1] = -1.0 if chance < lesson.flip else 1.0
    clock = (episode * length, position, length, lesson.tick, lesson.keep)
    return call(lesson.address, lesson[5:] + clock), stream


_SIGNATURE = types.int64(
    *[types.CPointer(types.float64)] * 7, *[types.int64] * 3, *[types.float64] * 2
)


@cache
def _callback(rule: Namespace) -> Any:
    def callback(  # type: ignore[no-untyped-def]  # _SIGNATURE has the types
        parameters, readout, fields, responses, outputs, labels, steps, first, now, L, tick, keep
    ):
        K, M = rule.student_units, rule.teacher_units
        parameters, readout = carray(parameters, 0), carray(readout, M + K)
        examples = Examples(
            carray(fields, (L, M + K + 2)),
            carray(responses, (L, 2 * K)),
            carray(outputs, L),
            carray(labels, L),
        )
        steps = carray(steps, (L, K))
        total = 0.0  # of the steps' sizes, which shows at once whether any is wild
        try:  # An exception that leaves a C callback is printed and then ignored.
            rule.observe(examples, now, readout)
            for k in range(K):
                time = (first + now) * tick
                steps[now, k] = rule.immediate(examples, now, k, np.nan, now, time, parameters)
                total += abs(steps[now, k])
                if rule.trains_outputs:
                    readout[M + k] *= keep
            if now == L - 1:
                feedback = rule.feedback(examples.outputs, examples.labels, parameters)
                for past in range(L):
                    time = (first + past) * tick
                    for k in range(K):
                        step = rule.step(examples, past, k, feedback, past, time, parameters)
                        steps[past, k] = step + steps[now, k] if past == now else step
                        total += abs(step)
                        if rule.trains_outputs:
                            step = rule.output_step(
                                examples, past, k, feedback, past, time, parameters
                            )
                            readout[M + k] += step * tick
                            total += abs(step)
        except Exception:
            return RAISED
        if total < LARGEST_STEP:
            return MOVED if total > 0 else STILL
        return DIVERGED if total >= LARGEST_STEP else NOT_A_NUMBER

    return numba.cfunc(_SIGNATURE, cache=rule.cacheable)(named(callback, rule.__name__))

"""`simulate` for committees: validate, share the runs among threads, and label the records."""

import time
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import xarray as xr
from pydantic import Field

from tutelage._committee.compiled_rule import Examples
from tutelage._committee.dataset import labelled, require_room
from tutelage._committee.error import error_of_overlaps
from tutelage._committee.problem import Problem
from tutelage._committee.rule_failure import rule_failure
from tutelage._committee.simulation.chain import Chain
from tutelage._committee.simulation.lesson import DIVERGED, Log, prepare
from tutelage._committee.simulation.weights import Weights
from tutelage._committee.starts import Size, require_size
from tutelage._core.description import InputErrors, description, one_of
from tutelage._core.limits import require_memory
from tutelage._core.result import attributes
from tutelage._core.runs import Simulated, run_status
from tutelage._core.workers import progress_bar, run_tasks
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.intrinsics import aligned_zeros
from tutelage._numerics.streams import run_generator, state_of

MOST_EXAMPLES = 10**14
LONGEST_EPISODE = 10**4
# An episode cannot be interrupted, and this many weight updates take under a second.
MOST_EPISODE_WORK = 2 * 10**9
_ENGINES: dict[str, type[Chain | Weights]] = {"gaussian": Chain, "binary": Weights}
_CHUNK_SECONDS = 0.02
_SMALLEST_Q = 1e-250


@description
class Simulation(Simulated):
    """The arguments of `simulate`."""

    size: Size = Field(kw_only=True)
    inputs: Annotated[str, one_of(*_ENGINES)] = "gaussian"

    def check(self, problem: Problem) -> None:
        """Raise unless the problem can be simulated like this."""
        rule, size, times = problem.rule, self.size, self.recorded_times()
        L, units = rule.episode_length, problem.student.units + problem.teacher.units
        require_size(problem.student, problem.teacher, size)
        require_room(problem, self.runs, len(times))
        require_memory(
            self.workers * _ENGINES[self.inputs].memory(problem, size),
            f"size = {size} with {self.inputs} inputs",
            "lower size or threads, or use inputs = 'gaussian', which needs no weights",
        )
        if times[-1] * size * self.runs > MOST_EXAMPLES:
            text = f"= {size} with {self.runs} runs to time {times[-1]:g} takes more than"
            raise InputErrors(
                [("size", f"{text} {MOST_EXAMPLES:.0e} examples; lower one of the three")]
            )
        if rule.weight_decay >= size:
            text = f"= {size} is not above weight_decay = {rule.weight_decay:g}"
            raise InputErrors(
                [("size", f"{text}, so one example would wipe out the weights; raise it")]
            )
        if L > LONGEST_EPISODE:
            text = f"simulate takes episodes of up to {LONGEST_EPISODE} examples, not {L}"
            raise InputErrors([("", f"{text}; lower rule.episode_length, or use solve")])
        if self.inputs == "binary" and size * max(L, 8) * max(units, 4) > MOST_EPISODE_WORK:
            text = f"= {size} is too large for binary inputs with {units} units and episodes of {L}"
            raise InputErrors([("size", f"{text}; lower it, or use inputs = 'gaussian'")])


class _Records:
    """The arrays that the runs fill. What a diverged run does not reach stays NaN."""

    def __init__(self, problem: Problem, options: Simulation, marks: Integers) -> None:
        self.problem, self.options, self.marks = problem, options, marks
        K, M, shape = problem.student.units, problem.teacher.units, (options.runs, len(marks))
        self.Q, self.R = np.full((*shape, K, K), np.nan), np.full((*shape, K, M), np.nan)
        self.output_weights = np.full((*shape, K), np.nan)
        self.diverged_at = np.full(options.runs, np.nan)
        self.draw = problem.start.drawer(problem.student, problem.teacher, options.size)

    def compile(self) -> None:
        """Have the kernels compiled on the calling thread, where Ctrl-C can stop the compiler."""
        problem, size = self.problem, self.options.size
        engine = _ENGINES[self.options.inputs](problem, size)
        log = Log(self.marks, np.zeros(2, np.int64), self.Q[0], self.R[0], self.output_weights[0])
        engine.advance(engine.space, prepare(problem, size), np.zeros(4, np.uint64), log, 0)

    def fill(self, runs: Iterator[int]) -> Iterator[float]:
        """Simulate some runs on this thread, and yield the examples done after each chunk."""
        problem, size, marks = self.problem, self.options.size, self.marks
        lesson, engine = prepare(problem, size), _ENGINES[self.options.inputs](problem, size)
        L, budget = problem.rule.episode_length, 1
        state, cursor = aligned_zeros(4).view(np.uint64), aligned_zeros(2).view(np.int64)
        for run in runs:
            generator = run_generator(self.options.rng, run)
            factor, lesson.readout[problem.teacher.units :] = self.draw(generator)
            engine.place(factor, generator)
            state[:], cursor[:] = state_of(generator), 0
            log = Log(marks, cursor, self.Q[run], self.R[run], self.output_weights[run])
            while cursor[1] < len(marks):
                before, began = cursor[0], time.perf_counter()
                outcome = engine.advance(engine.space, lesson, state, log, budget)
                if outcome > DIVERGED:
                    episode = Examples(*lesson[7:11])
                    raise rule_failure(
                        problem, episode, [(cursor[0] * L + i) / size for i in range(L)]
                    )
                if outcome == DIVERGED:
                    self.diverged_at[run] = (cursor[0] + 1) * L / size
                    cursor[:] = marks[-1], len(marks)
                elif cursor[1] < len(marks):  # only a full chunk tells the pace
                    pace = _CHUNK_SECONDS / (time.perf_counter() - began)
                    budget = max(1, int(budget * min(pace, 8)))
                yield float((cursor[0] - before) * L)

    def drop_collapsed(self, times: Floats) -> Any:
        """End the runs whose Q is about to underflow although its direction still decides the
        error, and return which they are.
        """
        student = self.problem.student
        if student.activation != "sign" and not student.is_hard:
            return False
        norms = np.diagonal(self.Q, axis1=2, axis2=3)
        was_alive = np.logical_or.accumulate(norms > 0, axis=1)
        was_alive |= np.array(self.problem.squared_norms) > 0
        lost = np.logical_or.accumulate((was_alive & (norms < _SMALLEST_Q)).any(axis=2), axis=1)
        self.Q[lost] = self.R[lost] = self.output_weights[lost] = np.nan
        self.diverged_at[lost[:, -1]] = times[lost.argmax(axis=1)][lost[:, -1]]
        return lost[:, -1]

    def errors(self) -> Floats:
        """The error at each record, computed in slices that bound the memory."""
        T = self.problem.start.teacher_overlaps(self.problem.teacher)
        *shape, K, M = self.R.shape
        Q, R = self.Q.reshape(-1, K, K), self.R.reshape(-1, K, M)
        output_weights = self.output_weights.reshape(-1, K)
        errors = np.full(len(Q), np.nan)
        rows = max(1, 2**16 // (K + M) ** 2)
        for first in range(0, len(Q), rows):
            at = first + np.flatnonzero(~np.isnan(Q[first : first + rows, 0, 0]))
            overlaps = np.empty((len(at), M + K, M + K))
            overlaps[:, :M, :M], overlaps[:, M:, M:] = T, Q[at]
            overlaps[:, M:, :M], overlaps[:, :M, M:] = R[at], R[at].swapaxes(1, 2)
            errors[at] = error_of_overlaps(self.problem, overlaps, output_weights[at])
        return errors.reshape(shape)


def simulate(problem: Problem, options: Simulation, progress: bool | None) -> xr.Dataset:
    """Simulate independent runs of a problem."""
    options.check(problem)
    times, L = options.recorded_times(), problem.rule.episode_length
    # The nudge keeps 0.29 × 100 from counting as 28 examples.
    marks = np.floor(times * options.size / L * (1 + 1e-15)).astype(np.int64)
    records = _Records(problem, options, marks)
    records.compile()
    bar = progress_bar(float(marks[-1] * L * options.runs), "examples", progress)
    run_tasks(records.fill, options.runs, options.workers, bar)

    collapsed = records.drop_collapsed(times)
    values: dict[str, Any] = {"error": records.errors(), "Q": records.Q, "R": records.R}
    return labelled(
        problem,
        {"run": np.arange(options.runs), "time": times},
        {**values, "output_weights": records.output_weights},
        attributes(
            "simulate", problem, options.recorded_arguments(), _ENGINES[options.inputs].method
        ),
        examples=("time", marks * L),
        **run_status(records.diverged_at, collapsed),
    )

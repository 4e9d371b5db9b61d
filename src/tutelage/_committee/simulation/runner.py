"""One thread's engine, and the run that it is at."""

import time
from collections.abc import Iterator

import numpy as np

from tutelage._committee.model.compiled_networks import Examples
from tutelage._committee.problem import Problem
from tutelage._committee.rules.compiled_rule import Numbers
from tutelage._committee.simulation.chain import Chain
from tutelage._committee.simulation.rule_failure import rule_failure
from tutelage._committee.simulation.training import DIVERGED, Log, prepare
from tutelage._committee.simulation.weights import Weights
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.intrinsics import aligned_zeros
from tutelage._numerics.streams import state_of

ENGINES: dict[str, type[Chain | Weights]] = {"gaussian": Chain, "binary": Weights}
_CHUNK_SECONDS = 0.02


class Runner:
    """Episodes are counted from the run's own start.

    Attributes:
        diverged_at: The time at which the run diverged, or NaN.
    """

    def __init__(self, problem: Problem, size: int, inputs: str) -> None:
        self.problem, self.size, self.length = problem, size, problem.rule.episode_length
        self.training, self.engine = prepare(problem, size), ENGINES[inputs](problem, size)
        self.stream, self.cursor = aligned_zeros(4).view(np.uint64), aligned_zeros(2).view(np.int64)
        self.budget, self.diverged_at = 1, np.nan
        self.changing = [*self.engine.changing, self.training.readout, self.stream, self.cursor]

    def compile(self) -> None:
        """Have the kernels compiled on the calling thread, where Ctrl-C can stop the compiler."""
        log = self.blank_log(np.zeros(1, np.int64))
        self.engine.advance(self.engine.space, self.training, self.stream, log, 0)

    def blank_log(self, marks: Integers) -> Log:
        """Room for records after these numbers of episodes."""
        K, M = self.problem.student.units, self.problem.teacher.units
        arrays = (np.full((len(marks), *shape), np.nan) for shape in ((K, K), (K, M), (K,)))
        return Log(marks, self.cursor, *arrays)

    def start(
        self, factor: Floats, readout: Floats, generator: np.random.Generator, examples: float
    ) -> None:
        """Begin a run that has already seen some examples."""
        training, M = self.training, self.problem.teacher.units
        training.readout[M:], training.parameters[0] = readout, examples
        if self.problem.spherical:
            training.squares[:] = (factor[M:] ** 2).sum(axis=1)
        self.engine.place(factor, generator)
        self.stream[:], self.cursor[0], self.diverged_at = state_of(generator), 0, np.nan

    def time_after(self, episodes: float) -> float:
        """α after that many episodes."""
        return float(self.training.parameters[0] + episodes * self.length) / self.size

    def fill(self, log: Log) -> Iterator[float]:
        """Go on to the log's last mark, and yield the examples done after each chunk."""
        engine, training, cursor = self.engine, self.training, self.cursor
        cursor[1] = 0
        while cursor[1] < len(log.marks):
            before, began = cursor[0], time.perf_counter()
            outcome = engine.advance(engine.space, training, self.stream, log, self.budget)
            if outcome > DIVERGED:
                raise self._failure()
            if outcome == DIVERGED:
                self.diverged_at = self.time_after(cursor[0] + 1)
                cursor[:] = log.marks[-1], len(log.marks)
            elif cursor[1] < len(log.marks):  # only a full chunk tells the pace
                pace = _CHUNK_SECONDS / (time.perf_counter() - began)
                self.budget = max(1, int(self.budget * min(pace, 8)))
            yield float((cursor[0] - before) * self.length)

    def snapshot(self) -> list[np.ndarray]:
        """What `rewind` needs to come back to this point, random numbers included."""
        return [array.copy() for array in self.changing]

    def rewind(self, snapshot: list[np.ndarray]) -> None:
        """Go back to a snapshot."""
        for array, saved in zip(self.changing, snapshot, strict=True):
            array[:] = saved
        self.diverged_at = np.nan

    def _failure(self) -> Exception:
        training, first = self.training, self.time_after(self.cursor[0])
        return rule_failure(
            self.problem,
            Examples(training.fields, training.responses, training.outputs, training.labels),
            Numbers(training.parameters, training.Q, training.R),
            [first + position / self.size for position in range(self.length)],
        )

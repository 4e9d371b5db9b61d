"""One thread's engine, and the runs that it is at."""

import time
from collections.abc import Iterator

import numpy as np

from tutelage._committee.model.compiled_networks import Examples
from tutelage._committee.model.starts import Draw
from tutelage._committee.problem import Problem
from tutelage._committee.rules.compiled_rule import Numbers
from tutelage._committee.simulation.dense import Dense
from tutelage._committee.simulation.options import Simulation
from tutelage._committee.simulation.rule_failure import rule_failure
from tutelage._committee.simulation.training import DIVERGED, Log, prepare
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.intrinsics import aligned_zeros
from tutelage._numerics.streams import run_generator, state_of

_CHUNK_SECONDS = 0.02
_TRAINING_SET = 2**63  # names a stream, as no count of examples can


class Runner:
    """Episodes are counted from the runs' own start.

    Attributes:
        runs: How many it has in hand.
    """

    def __init__(self, problem: Problem, options: Simulation) -> None:
        self.problem, self.size, self.seed = problem, options.size_for(problem), options.rng
        self.length, self.shapes = problem.rule.episode_length, options.shapes(problem)[0]
        kind = options.engine(problem)
        self.training = training = prepare(problem, self.size, kind.lanes)
        self.engine = kind(problem, self.size, options.inputs, training)
        self.streams = aligned_zeros(kind.lanes, 4).view(np.uint64)
        self.cursor, self.budget, self.runs = aligned_zeros(2).view(np.int64), 1, 1
        own = training.readout, training.biases, training.ended, self.streams, self.cursor
        self.changing = [*self.engine.changing, *own]

    def compile(self) -> None:
        """Have the kernels compiled on the calling thread, where Ctrl-C can stop the compiler."""
        self.engine.advance(self.streams, self.blank_log(np.ones(1, np.int64)), 0)

    def blank_log(self, marks: Integers) -> Log:
        """Room for records after these numbers of episodes."""
        shapes = self.shapes.items()
        arrays = {name: np.full((self.runs, len(marks), *own), np.nan) for name, own in shapes}
        return Log(marks, self.cursor, **arrays)

    def start(self, draw: Draw, places: range, numbers: Integers, examples: float) -> None:
        """Begin the runs with these places and labels, which have already seen some examples."""
        training, engine, start = self.training, self.engine, self.problem.start
        self.runs, self.cursor[0], K = len(places), 0, self.problem.student.units
        training.parameters[:, 0], training.ended[:], training.steps[:] = examples, 0, 0
        for lane, (place, number) in enumerate(zip(places, numbers.tolist(), strict=True)):
            generator = run_generator(self.seed, number, int(examples))
            factor, training.readout[lane, -K:], training.biases[lane, -K:] = draw(generator, place)
            if self.problem.spherical:
                training.squares[lane:] = (factor[:, -K:] ** 2).sum(axis=(0, 2))
            if engine.lanes == 1 and (weights := start.explicit_weights(place)) is not None:
                engine.take_up(weights)
            else:
                engine.place(lane, factor, generator)
            self.streams[lane] = state_of(generator)
            if isinstance(engine, Dense) and self.problem.training_set:
                seed = int(getattr(start, "training_seed", None) or self.seed)
                engine.store_examples(state_of(run_generator(seed, number, _TRAINING_SET)))

    def time_after(self, episodes: Floats | float) -> Floats:
        """α after that many episodes."""
        return (self.training.parameters[0, 0] + episodes * self.length) / self.size

    @property
    def lost_after(self) -> Floats:
        """For each run, the episodes up to the one in which it diverged, or else NaN."""
        ended = self.training.ended[: self.runs]
        return np.where(ended, ended, np.nan)

    def fill(self, log: Log) -> Iterator[float]:
        """Go on to the log's last mark, and yield the examples done after each chunk."""
        cursor = self.cursor
        cursor[1] = 0
        while cursor[1] < len(log.marks):
            before, began = cursor[0], time.perf_counter()
            outcome = self.engine.advance(self.streams, log, self.budget)
            if outcome > DIVERGED:
                raise self._failure()
            if outcome == DIVERGED:
                cursor[:] = log.marks[-1], len(log.marks)
            elif cursor[1] < len(log.marks):  # only a full chunk tells the pace
                pace = _CHUNK_SECONDS / (time.perf_counter() - began)
                self.budget = max(1, int(self.budget * min(pace, 8)))
            yield float((cursor[0] - before) * self.length * self.runs)
        if self.training.ended.any():
            for array in log.records().values():
                array[log.marks >= self.lost_after[:, None]] = np.nan

    def snapshot(self) -> list[np.ndarray]:
        """What `rewind` needs to come back to this point, random numbers included."""
        return [array.copy() for array in self.changing]

    def rewind(self, snapshot: list[np.ndarray]) -> None:
        """Go back to a snapshot."""
        for array, saved in zip(self.changing, snapshot, strict=True):
            array[:] = saved

    def _failure(self) -> Exception:
        training = self.training.alone(int(self.training.ended.argmin()))
        first = float(self.time_after(self.cursor[0]))
        return rule_failure(
            self.problem,
            Examples(training.fields, training.responses, training.outputs, training.labels),
            Numbers(training.parameters, training.Q, training.R),
            [first + position / self.size for position in range(self.length)],
        )

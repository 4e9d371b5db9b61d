"""`simulate` for bit generators: online runs, scored exactly or on held-out windows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from tutelage._bit_generator.geometry.landscape import Point
from tutelage._bit_generator.geometry.result import Samples
from tutelage._bit_generator.geometry.sampled import (
    SampledPoint,
    draw_stretches,
    require_metric_room,
    require_sampled,
)
from tutelage._bit_generator.geometry.targets import Targets, targets_of
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._bit_generator.simulation.learner import Learner, Settings, learn
from tutelage._core.description import InputErrors, description
from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._core.result import attributes
from tutelage._core.runs import Simulated, run_status
from tutelage._core.workers import progress_bar, run_tasks
from tutelage._numerics.arrays import Floats, Integers, Workspace
from tutelage._numerics.streams import run_generator, state_of

MOST_BITS = 10**13
_MOST_EXACTLY_SCORED = 14
_HELD_OUT = 4096
_CHUNK_WORK = 2 * 10**7  # multiplications between two chances to interrupt


@description
class Simulation(Simulated):
    """The arguments of `simulate`."""

    samples: Samples | None = None

    def check(self, problem: SequenceProblem) -> None:
        """Raise unless the problem can be simulated like this."""
        times, N = self.recorded_times(), problem.student.order
        if problem.sample is not None:
            text = "Online learning draws fresh bits from the teacher, so it takes no finite sample"
            raise InputErrors([("", f"{text}; use solve, or leave out sample")])
        require_sampled(problem)
        if times[-1] * self.runs > MOST_BITS:
            text = f"{self.runs} runs to time {times[-1]:g} take more than {MOST_BITS:.0e} bits"
            raise InputErrors([("", f"{text}; lower until or runs")])
        purpose = f"A result with {self.runs} runs and {len(times)} times"
        require_memory(16.0 * self.runs * len(times) * (N + 4), purpose, "ask for fewer of either")
        if problem.descent == "natural":
            require_metric_room(N, 2 * self.workers)


def _exact_targets(problem: SequenceProblem, options: Simulation) -> Targets | None:
    if options.samples or problem.order > _MOST_EXACTLY_SCORED:
        return None
    try:
        return targets_of(problem)
    except InputError:  # The teacher is too cold, so its own sequences must do.
        return None


class _Records:
    """The arrays that the runs fill. What a diverged run does not reach stays NaN."""

    def __init__(self, problem: SequenceProblem, options: Simulation, marks: Integers) -> None:
        self.problem, self.options, self.marks = problem, options, marks
        self.settings, self.targets = Settings.of(problem), _exact_targets(problem, options)
        names = ["error", "excess"]
        if self.targets is None:
            self.stretches = draw_stretches(problem, options.samples or _HELD_OUT, options.rng)
            names += ["error_standard_error", "excess_standard_error"]
        self.scores = {name: np.full((options.runs, len(marks)), np.nan) for name in names}
        self.weights = np.full((options.runs, len(marks), problem.student.order), np.nan)
        self.diverged_at = np.full(options.runs, np.nan)

    def score(self, weights: Floats, room: Workspace) -> list[Any]:
        """The values for `scores`."""
        if self.targets is not None:
            point = Point(self.problem, self.targets, weights, room)
            return [point.error, point.excess]
        sampled = SampledPoint(self.problem, self.stretches, weights)
        return [value for pair in zip(sampled.error, sampled.excess, strict=True) for value in pair]

    def compile(self) -> None:
        """Have the kernels compiled on the calling thread, where Ctrl-C can stop the compiler."""
        problem, state = self.problem, np.zeros(4, np.uint64)
        task = self.settings, problem.horizon_weights, np.zeros(0), state, self.marks
        learn(Learner.starting(problem, self.settings), *task, self.weights[0])
        problem.teacher.generate(8, rng=0)
        self.score(problem.start, Workspace())

    def _pieces(self, generator: np.random.Generator) -> Iterator[Floats]:
        """Overlapping pieces of the teacher's sequence, so that each example is in exactly one."""
        problem, steps = self.problem, len(self.problem.horizon_weights)
        N, burn_in = problem.student.order, 100 * problem.order + 1000
        work = 50 + N * steps + 3 * N * N * (problem.descent == "natural")
        count, overlap = max(1, _CHUNK_WORK // work), N + steps - 1
        skipped, bits = 0, np.empty(0, np.int8)
        for more in problem.teacher.stream(burn_in + overlap + int(self.marks[-1]), generator):
            bits = np.concatenate([bits, more[max(0, burn_in - skipped) :]])
            skipped = skipped + len(more)
            while len(bits) > overlap:
                yield bits[: overlap + count].astype(float)
                bits = bits[min(count, len(bits) - overlap) :]
        yield bits.astype(float)  # no further example, but the last record may be due

    def fill(self, runs: Iterator[int]) -> Iterator[float]:
        """Simulate some runs on this thread, and yield the bits learnt after each chunk."""
        problem, marks, room = self.problem, self.marks, Workspace()
        for run in runs:
            generator = run_generator(self.options.rng, run)
            learner = Learner.starting(problem, self.settings)
            task, state = (self.settings, problem.horizon_weights), state_of(generator.spawn(1)[0])
            for spins in self._pieces(generator):
                done, recorded = learner.cursor
                is_finite = learn(learner, *task, spins, state, marks, self.weights[run])
                for mark in range(recorded, learner.cursor[1]):
                    self.weights[run, mark] /= problem.student.beta
                    values = self.score(self.weights[run, mark], room)
                    for array, value in zip(self.scores.values(), values, strict=True):
                        array[run, mark] = value
                    yield 0.0
                if not is_finite:
                    self.diverged_at[run] = learner.cursor[0]
                    yield float(marks[-1] - done)
                    break
                yield float(learner.cursor[0] - done)


def simulate(problem: SequenceProblem, options: Simulation, progress: bool | None) -> xr.Dataset:
    """Simulate independent runs of online learning."""
    options.check(problem)
    times = options.recorded_times()
    marks, places = np.unique(np.floor(times).astype(np.int64), return_inverse=True)
    records = _Records(problem, options, marks)
    records.compile()
    bar = progress_bar(float(marks[-1] * options.runs), "bits", progress)
    run_tasks(records.fill, options.runs, options.workers, bar)
    variables = {
        **{name: (("run", "time"), array[:, places]) for name, array in records.scores.items()},
        "weights": (("run", "time", "lag"), records.weights[:, places]),
        "examples": ("time", marks[places]),
        **run_status(records.diverged_at),
    }
    lags = np.arange(1, problem.student.order + 1)
    method = "online, scored " + ("on held-out windows" if records.targets is None else "exactly")
    return xr.Dataset(
        variables,
        {"run": np.arange(options.runs), "time": times, "lag": lags},
        attributes("simulate", problem, options.recorded_arguments(), method),
    )

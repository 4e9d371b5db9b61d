"""`simulate` for committees: validate, share the runs among threads, and label the records."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from tutelage._committee.averages.error import error_of_records, require_errors
from tutelage._committee.dataset import OWN_DIMENSIONS, labelled
from tutelage._committee.problem import Problem
from tutelage._committee.simulation.options import Simulation
from tutelage._committee.simulation.passage import fill_until_below
from tutelage._committee.simulation.runner import ENGINES, Runner
from tutelage._committee.simulation.training import Log
from tutelage._core.result import attributes
from tutelage._core.runs import run_status
from tutelage._core.workers import progress_bar, run_tasks
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.streams import run_generator

_SMALLEST_Q = 1e-250
_BRIEF = 10**4  # examples of a run, times K M


class _Records:
    """The arrays that the runs fill. They are NaN before a run's start and after its end."""

    def __init__(self, problem: Problem, options: Simulation) -> None:
        self.problem, self.options, start = problem, options, problem.start
        self.times = start.recorded_times(options)
        self.T = start.teacher_overlaps(problem.teacher)
        self.numbers = start.run_numbers(options.runs)
        self.draw = start.drawer(problem.student, problem.teacher, problem.spherical, options.size)
        self.first_times, self.first_examples = start.clocks(options.runs, options.size)
        K, M, runs = problem.student.units, problem.teacher.units, options.runs
        shapes = {"Q": (K, K), "R": (K, M), "output_weights": (K,)}
        self.states = {k: np.full((runs, len(self.times), *s), np.nan) for k, s in shapes.items()}
        self.finals = {
            k: np.full((runs, *s), np.nan) for k, s in shapes.items() if options.stop_below
        }
        self.diverged_at, self.stopped_at = np.full((2, runs), np.nan)

        # One row of marks serves all runs, unless they start at different times.
        seen = self.first_examples[: None if np.ptp(self.first_examples) else 1, None]
        due = self.times * options.size * (1 + 1e-15)  # or 0.29 × 100 would be 28 examples
        L = problem.rule.episode_length
        self.marks: Integers = np.maximum((due - seen) // L, 0).astype(np.int64)
        self.examples = seen.astype(np.int64) + self.marks * L

    def runner(self) -> Runner:
        return Runner(self.problem, self.options.size, self.options.inputs)

    def errors(self, Q: Floats, R: Floats, output_weights: Floats) -> Floats:
        return error_of_records(self.problem, Q, R, self.T, output_weights)

    def fill(self, runs: Iterator[int]) -> Iterator[float]:
        """Simulate some runs on this thread, and yield the examples done after each chunk."""
        runner, level = self.runner(), self.options.stop_below
        for run in runs:
            seen = self.first_examples[run]
            generator = run_generator(self.options.rng, int(self.numbers[run]), int(seen))
            runner.start(*self.draw(generator, run), generator, seen)
            arrays = (array[run] for array in self.states.values())
            log = Log(self.marks[run % len(self.marks)], runner.cursor, *arrays)
            if not level:
                yield from runner.fill(log)
            elif stop := (
                yield from fill_until_below(runner, log, level, lambda own: self.errors(*own[2:]))
            ):
                self._stop(run, runner, log, *stop)
            self.diverged_at[run] = runner.diverged_at

    def _stop(self, run: int, runner: Runner, log: Log, trial: Log, place: int) -> None:
        self.stopped_at[run] = runner.time_after(trial.marks[place])
        for name, final in self.finals.items():
            final[run] = getattr(trial, name)[place]
        self.erase((run, log.marks > trial.marks[place]))

    def erase(self, where: Any) -> None:
        for array in self.states.values():
            array[where] = np.nan

    def drop_collapsed(self) -> Any:
        """End the runs whose Q is about to underflow although its direction still decides the
        error, and return which they are.
        """
        if not self.problem.student.is_scale_free:
            return False
        norms = np.diagonal(self.states["Q"], axis1=2, axis2=3)
        was_alive = np.logical_or.accumulate(norms > 0, axis=1)
        was_alive |= np.array(self.problem.squared_norms) > 0
        lost = np.logical_or.accumulate((was_alive & (norms < _SMALLEST_Q)).any(axis=2), axis=1)
        self.lose(lost)
        return lost[:, -1]

    def lose(self, lost: Any) -> None:
        """Count the runs as diverged from their first record that is `lost`."""
        self.erase(lost)
        self.diverged_at[lost[:, -1]] = self.times[lost.argmax(axis=1)][lost[:, -1]]

    def checked_errors(self) -> Floats:
        """The errors. A run is lost from where its weights make a user's activation overflow."""
        errors = self.errors(*self.states.values())
        overflows = np.isnan(errors) & ~np.isnan(self.states["Q"][:, :, 0, 0])
        require_errors(errors[overflows & (self.marks == 0)])
        self.lose(lost := np.logical_or.accumulate(overflows, axis=1))
        return np.where(lost, np.nan, errors)

    def ends(self) -> dict[str, Floats]:
        """Each run's state where it stopped, or else at the last time."""
        goes_on = np.isnan(self.stopped_at)
        for name, final in self.finals.items():
            final[goes_on] = self.states[name][goes_on, -1]
        return {"error": self.errors(*self.finals.values()), **self.finals}


def simulate(problem: Problem, options: Simulation, progress: bool | None) -> xr.Dataset:
    """Simulate independent runs of a problem."""
    options.check(problem)
    records = _Records(problem, options)
    records.runner().compile()
    total = records.marks[:, -1].mean() * problem.rule.episode_length * options.runs
    # Runs this short are mostly Python, in which threads only get in each other's way.
    is_brief = (
        options.inputs == "gaussian"
        and total * records.states["R"][0, 0].size < _BRIEF * options.runs
    )
    run_tasks(
        records.fill,
        options.runs,
        1 if is_brief and not options.threads else options.workers,
        progress_bar(total, "examples", progress),
    )

    if np.ptp(records.first_times):
        records.erase(records.times < records.first_times[:, None])
    collapsed, errors = records.drop_collapsed(), records.checked_errors()
    others = run_status(records.diverged_at, collapsed, records.stopped_at)
    if options.stop_below:
        others["stopped_at"] = "run", records.stopped_at
        for name, array in records.ends().items():
            others[f"final_{name}"] = ("run", *OWN_DIMENSIONS.get(name, ())), array
    examples = records.examples
    return labelled(
        problem,
        {"run": records.numbers, "time": records.times},
        {"error": errors, **records.states},
        attributes(
            "simulate", problem, options.recorded_arguments(), ENGINES[options.inputs].method
        ),
        examples=(("run", "time"), examples) if len(examples) > 1 else ("time", examples[0]),
        **others,
    )

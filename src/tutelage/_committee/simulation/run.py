"""`simulate` for committees: validate, share the runs among threads, and label the records."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from tutelage._committee.averages.error import error_of_variables, require_errors
from tutelage._committee.dataset import dimensions_of, labelled
from tutelage._committee.problem import Problem
from tutelage._committee.simulation.chain import Chain
from tutelage._committee.simulation.options import Simulation
from tutelage._committee.simulation.passage import fill_until_below
from tutelage._committee.simulation.runner import Runner
from tutelage._committee.simulation.training import Log
from tutelage._core.result import attributes
from tutelage._core.runs import run_status
from tutelage._core.workers import progress_bar, run_tasks
from tutelage._numerics.arrays import Floats, Integers

_SMALLEST_Q = 1e-250
_BRIEF = 10**4  # examples of a run, times K M
_BRIEF_SIZE = 30  # the N at which explicit weights double the work


class _Records:
    """The arrays that the runs fill. They are NaN before a run's start and after its end."""

    def __init__(self, problem: Problem, options: Simulation) -> None:
        self.problem, self.options, start = problem, options, problem.start
        self.times = start.recorded_times(options)
        runs = options.runs
        size = options.size_for(problem)
        self.numbers, self.draw = start.run_numbers(runs), start.drawer(problem.setting, size)
        self.first_times, self.first_examples = start.clocks(runs, size)
        recorded, kept = options.shapes(problem)
        self.states = {k: np.full((runs, len(self.times), *s), np.nan) for k, s in recorded.items()}
        self.finals = {
            k: np.full((runs, *s), np.nan) for k, s in recorded.items() if options.stop_below
        }
        self.last_weights = np.full((runs, *kept["weights"]), np.nan) if kept else None
        self.diverged_at, self.stopped_at = np.full((2, runs), np.nan)

        # One row of marks serves all runs, unless they start at different times.
        seen = self.first_examples[: None if np.ptp(self.first_examples) else 1, None]
        due = self.times * size * (1 + 1e-15)  # or 0.29 × 100 would be 28 examples
        L = problem.rule.episode_length
        self.marks: Integers = np.maximum((due - seen) // L, 0).astype(np.int64)
        self.examples = seen.astype(np.int64) + self.marks * L
        # Runs share an engine only if they keep in step, and no thread is left without any.
        is_in_step = len(seen) == 1 and not options.stop_below
        self.together = (
            min(options.engine(problem).lanes, -(-runs // options.workers)) if is_in_step else 1
        )

    def errors(self, states: dict[str, Floats]) -> Floats:
        if "error" in states:
            return states["error"]
        return error_of_variables(self.problem, states)

    def fill(self, groups: Iterator[int]) -> Iterator[float]:
        """Simulate groups of runs on this thread, and yield the examples done in each chunk."""
        runner, level = Runner(self.problem, self.options), self.options.stop_below
        for group in groups:
            own = slice(first := group * self.together, first + self.together)
            places = range(self.options.runs)[own]
            runner.start(self.draw, places, self.numbers[own], self.first_examples[first])
            arrays = {name: array[own] for name, array in self.states.items()}
            log = Log(self.marks[first % len(self.marks)], runner.cursor, **arrays)
            if not level:
                yield from runner.fill(log)
            elif stop := (
                yield from fill_until_below(runner, log, level, lambda x: self.errors(x.records()))
            ):
                self.stopped_at[first] = runner.time_after(stop.marks[0])
                for name, final in self.finals.items():
                    final[first] = getattr(stop, name)[0, 0]
                self.erase((first, log.marks > stop.marks[0]))
                log = stop
            self.diverged_at[own] = runner.time_after(runner.lost_after)
            if self.last_weights is not None and np.isnan(self.diverged_at[first]):
                self.last_weights[first] = runner.engine.weights(log)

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
        errors = self.errors(self.states)
        overflows = np.isnan(errors) & ~np.isnan(self.states["Q"][:, :, 0, 0])
        require_errors(errors[overflows & (self.marks == 0)])
        self.lose(lost := np.logical_or.accumulate(overflows, axis=1))
        return np.where(lost, np.nan, errors)

    def ends(self) -> dict[str, Floats]:
        """Each run's state where it stopped, or else at the last time."""
        goes_on = np.isnan(self.stopped_at)
        for name, final in self.finals.items():
            final[goes_on] = self.states[name][goes_on, -1]
        return {"error": self.errors(self.finals), **self.finals}


def simulate(problem: Problem, options: Simulation, progress: bool | None) -> xr.Dataset:
    """Simulate independent runs of a problem."""
    options.check(problem)
    records = _Records(problem, options)
    Runner(problem, options).compile()
    total = records.marks[:, -1].mean() * problem.rule.episode_length * options.runs
    # Runs this short are mostly Python, in which threads only get in each other's way.
    engine, size = options.engine(problem), options.size_for(problem)
    work = (
        total * records.states["R"][0, 0].size * (1 if engine is Chain else 1 + size / _BRIEF_SIZE)
    )
    is_brief = work < _BRIEF * options.runs
    run_tasks(
        records.fill,
        -(-options.runs // records.together),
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
            others[f"final_{name}"] = ("run", *dimensions_of(name)), array
    if records.last_weights is not None:
        others["last_weights"] = ("run", *dimensions_of("weights")), records.last_weights
        others["last_time"] = "run", np.fmin(records.stopped_at, records.times[-1])
    examples, method = records.examples, engine.method(problem, size, options.inputs)
    return labelled(
        problem,
        {"run": records.numbers, "time": records.times},
        {"error": errors, **{name: own for name, own in records.states.items() if name != "error"}},
        attributes("simulate", problem, options.recorded_arguments() | {"size": size}, method),
        problem.setting.inputs.blocks.eigenvalues,
        examples=(("run", "time"), examples) if len(examples) > 1 else ("time", examples[0]),
        **others,
    )

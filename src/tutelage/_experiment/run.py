"""Running an experiment file from start to finish."""

import os
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from tutelage._core.errors import (
    DivergenceWarning,
    FlowError,
    FolderTaken,
    InputError,
    SweepWarning,
)
from tutelage._core.locks import sole_writer
from tutelage._core.options import as_seed
from tutelage._core.storage import require_writable
from tutelage._experiment import figures
from tutelage._experiment import folder as folders
from tutelage._experiment.file import Experiment, read_experiment
from tutelage._jobs import simulate, solve
from tutelage._sweep import folder as sweep_folders
from tutelage._sweep.sweep import sweep


class Outcome(NamedTuple):
    """What an experiment gave.

    Attributes:
        results: The theory, the simulation and the sweep, as far as the file has them.
        files: What was written.
        faults: Why it is not complete: the theory stopped short, or cells of the sweep failed.
        remarks: What else a user should know.
    """

    results: list[xr.Dataset]
    files: list[Path]
    faults: list[str]
    remarks: list[str]


def run_experiment(
    file: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    overlaps: bool = False,
    executor: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Outcome:
    """Do what `tutelage run` does: run a TOML file's jobs, and write their results and figures.

    Args:
        file: The experiment file.
        out: The folder for the results. The default is `results/<the file's stem>`.
        overwrite: Whether to replace the results in that folder, once the new ones are whole.
        overlaps: Whether to draw the overlaps too, or a bit generator's weights.
        executor, workers: Where a sweep runs, as in `sweep`.
        progress: Whether to show the bars of the simulation and the sweep.
    """
    path = Path(file).expanduser()
    folder = Path("results", path.stem) if out is None else Path(out).expanduser()
    experiment = read_experiment(path)
    if (executor or workers) and not experiment.sweep:
        raise InputError(
            f"{path} has no [sweep], so it needs no scheduler or workers; leave them out."
        )
    require_writable(folder)
    run = partial(_run, experiment, overlaps, executor=executor, workers=workers, progress=progress)
    with sole_writer(folder):
        if not (overwrite and folders.holds_results(folder)):
            return run(folder)
        with sole_writer(draft := folder / folders.REPLACEMENT):
            # Of an earlier attempt, only the unfinished part of the same sweep is taken up.
            folders.remove(draft, [*folders.ALL_FILES, sweep_folders.RESULT])
            try:
                outcome = run(draft)
            except FolderTaken:
                folders.remove(draft, folders.SWEEP_FILES)
                outcome = run(draft)
            if outcome.faults:
                remark = (
                    f"The new results are not whole, so they are in {draft}, and the old ones stay."
                )
                return outcome._replace(remarks=[*outcome.remarks, remark])
            folders.take_replacement(folder, bool(experiment.sweep))
        with suppress(OSError):
            draft.rmdir()
    return outcome._replace(files=[folder / path.name for path in outcome.files])


def _run(experiment: Experiment, overlaps: bool, folder: Path, **where: Any) -> Outcome:
    """Run the jobs into a folder that holds nothing of another experiment's."""
    # An unseeded file takes its seed from its own earlier results, so that they are not lost.
    seed, swept = as_seed(folders.earlier_seed(folder, experiment)), Outcome([], [], [], [])
    # The summary reports what the warnings would.
    with warnings.catch_warnings(action="ignore", category=DivergenceWarning):
        warnings.simplefilter("ignore", SweepWarning)
        if experiment.sweep:  # first, since it may refuse the folder
            swept = _sweep(experiment, folder, **where)
        results = _single_results(experiment, seed, where["progress"])
    folders.store(results, folder)
    drawn, files = list(results.values()), [folder / name for name in results]
    files += figures.write_curves(drawn, folder, overlaps) if drawn else []
    faults = [result.stopped for result in drawn if "stopped" in result.attrs]
    return Outcome(drawn + swept.results, files + swept.files, faults + swept.faults, swept.remarks)


def _single_results(
    experiment: Experiment, seed: int, progress: bool | None
) -> dict[str, xr.Dataset]:
    """The theory and the simulation, by the names of their files."""
    results: dict[str, xr.Dataset] = {}
    if "solve" in experiment.jobs:
        try:
            theory = solve(
                experiment.problem, progress=progress, **experiment.arguments("solve", seed)
            )
            results[folders.RESULT_FILES["solve"]] = theory
        except FlowError as error:
            assert error.partial is not None
            results[folders.PARTIAL_THEORY] = error.partial
    if "simulate" in experiment.jobs:
        runs = simulate(
            experiment.problem, progress=progress, **experiment.arguments("simulate", seed)
        )
        results[folders.RESULT_FILES["simulate"]] = runs
    return results


def _sweep(experiment: Experiment, folder: Path, **where: Any) -> Outcome:
    assert experiment.sweep
    job, grid, arguments, variable = experiment.sweep
    result = sweep(job, experiment.problem, grid, out=folder, **where | arguments)
    paths, remarks = figures.write_sweep(result, variable, folder)
    stored, failed = folder / sweep_folders.RESULT, int((result.status == "failed").sum())
    again = "" if stored.exists() else " The same command will try them again."
    faults = [f"{failed} of the sweep's cells failed.{again}"] * bool(failed)
    return Outcome([result], [stored] * stored.exists() + paths, faults, remarks)

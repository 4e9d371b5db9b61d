"""Running an experiment file from start to finish."""

import os
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from tutelage._core.errors import DivergenceWarning, FlowError, InputError, SweepWarning
from tutelage._core.options import as_seed
from tutelage._core.storage import require_writable, save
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
        overwrite: Whether to replace the results of a different experiment in that folder.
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
    # An unseeded file takes its seed from its own earlier results, so that they are not lost.
    seed = as_seed(None if overwrite else folders.earlier_seed(folder, experiment))
    swept = Outcome([], [], [], [])
    # The summary reports what the warnings would.
    with warnings.catch_warnings(action="ignore", category=DivergenceWarning):
        warnings.simplefilter("ignore", SweepWarning)
        if experiment.sweep:  # first, since it may refuse the folder
            swept = _sweep(
                experiment, folder, overwrite, executor=executor, workers=workers, progress=progress
            )
        results = _single_results(experiment, seed, progress)

    if not overwrite:
        folders.earlier_seed(folder, experiment)  # Another run may have written there meanwhile.
    for name, result in results.items():
        save(result, folder / name)
    for name in set(folders.ALL_FILES if overwrite else [folders.PARTIAL_THEORY]) - results.keys():
        (folder / name).unlink(missing_ok=True)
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
            theory = solve(experiment.problem, **experiment.arguments("solve", seed))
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


def _sweep(experiment: Experiment, folder: Path, overwrite: bool, **where: Any) -> Outcome:
    assert experiment.sweep
    job, grid, arguments, variable = experiment.sweep
    if overwrite:
        sweep_folders.clear(folder, "sweep.png", "sweep.pdf")
    result = sweep(job, experiment.problem, grid, out=folder, **where | arguments)
    paths, remarks = figures.write_sweep(result, variable, folder)
    stored, failed = folder / sweep_folders.RESULT, int((result.status == "failed").sum())
    again = "" if stored.exists() else " The same command will try them again."
    faults = [f"{failed} of the sweep's cells failed.{again}"] * bool(failed)
    return Outcome([result], [stored] * stored.exists() + paths, faults, remarks)

"""The folder that an experiment's results go to."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import xarray as xr

from tutelage._core.agreement import disagreement
from tutelage._core.errors import InputError
from tutelage._core.result import first_difference, provenance
from tutelage._core.storage import load, save
from tutelage._experiment.file import Experiment
from tutelage._sweep.folder import BLOCKS, IDENTITY, RESULT

RESULT_FILES = {"solve": "theory.nc", "simulate": "simulation.nc"}
PARTIAL_THEORY = "theory_partial.nc"
FIGURES = [f"{name}.{kind}" for name in ("curves", "overlaps") for kind in ("png", "pdf")]
ALL_FILES = [*RESULT_FILES.values(), PARTIAL_THEORY, *FIGURES]
SWEEP_FILES = [RESULT, IDENTITY, BLOCKS, "sweep.png", "sweep.pdf"]
REPLACEMENT = "replacement"  # the folder in which new results wait until they are whole
_REMEDY = "choose another folder with --out, or replace them with --overwrite"


def holds_results(folder: Path) -> bool:
    """Whether an experiment has written anything there."""
    return any((folder / name).exists() for name in ALL_FILES + SWEEP_FILES)


def remove(folder: Path, names: Iterable[str]) -> None:
    """Remove these files of an experiment, if they are there."""
    for name in names:
        if name == BLOCKS:
            shutil.rmtree(folder / name, ignore_errors=True)
        else:
            (folder / name).unlink(missing_ok=True)


def take_replacement(folder: Path, has_sweep: bool) -> None:
    """Put the new results in place of the old ones. An old sweep yields only to a new one."""
    names = ALL_FILES + SWEEP_FILES * has_sweep
    new = [name for name in names if (folder / REPLACEMENT / name).exists()]
    for name in new:
        (folder / REPLACEMENT / name).replace(folder / name)
    remove(folder, set(names) - set(new))


def store(results: dict[str, xr.Dataset], folder: Path) -> None:
    """Save what is not there yet. A file that is there stays, with anything added to it."""
    for name in results.keys() & RESULT_FILES.values():
        if (folder / name).exists() and (
            change := disagreement(load(folder / name), results[name])
        ):
            raise InputError(f"{folder} holds results that differ ({change}); {_REMEDY}.")
    for name, result in results.items():
        if not (folder / name).exists():
            save(result, folder / name)


def earlier_seed(folder: Path, experiment: Experiment) -> int | None:
    """The seed of this experiment's results in the folder. Raises if it holds anything else."""
    present = [name for name in ALL_FILES if (folder / name).exists()]
    stored, seed = [name for name in present if name.endswith(".nc")], None
    if present and not stored:
        raise InputError(f"{folder} holds figures of unknown origin ({present[0]}); {_REMEDY}.")
    for name in stored:
        try:
            record = provenance(load(folder / name))
        except InputError as error:
            raise InputError(
                f"{folder} holds files that cannot be read ({name}); {_REMEDY}."
            ) from error
        if difference := _difference(record, experiment):
            raise InputError(
                f"{folder} holds another experiment's results ({difference}); {_REMEDY}."
            )
        seed = record["arguments"].get("rng", seed)
    return seed


def _difference(record: dict[str, Any], experiment: Experiment) -> str | None:
    job = record["job"]
    if job not in experiment.jobs:
        return f"it has [{job}], and this file does not"
    arguments = experiment.options(job).to_dict()
    if "size" in arguments and not arguments["size"]:  # The inputs may have decided it.
        arguments["size"] = getattr(experiment.problem.inputs, "dimension", None)
    compared = [k for k in record["arguments"] if k != "rng" or k in experiment.jobs[job]]
    old = {**record["problem"], job: {key: record["arguments"][key] for key in compared}}
    wanted = {**experiment.problem.to_dict(), job: {key: arguments.get(key) for key in compared}}
    return first_difference(old, json.loads(json.dumps(wanted)))

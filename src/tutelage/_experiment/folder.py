"""The folder that an experiment's results go to."""

import json
from pathlib import Path
from typing import Any

from tutelage._core.errors import InputError
from tutelage._core.result import first_difference, provenance
from tutelage._core.storage import load
from tutelage._experiment.file import Experiment

RESULT_FILES = {"solve": "theory.nc", "simulate": "simulation.nc"}
PARTIAL_THEORY = "theory_partial.nc"
FIGURES = [f"{name}.{kind}" for name in ("curves", "overlaps") for kind in ("png", "pdf")]
ALL_FILES = [*RESULT_FILES.values(), PARTIAL_THEORY, *FIGURES]


def earlier_seed(folder: Path, experiment: Experiment) -> int | None:
    """The seed of this experiment's results in the folder. Raises if it holds anything else."""
    present = [name for name in ALL_FILES if (folder / name).exists()]
    stored, seed = [name for name in present if name.endswith(".nc")], None
    remedy = "choose another folder with --out, or replace them with --overwrite"
    if present and not stored:
        raise InputError(f"{folder} holds figures of unknown origin ({present[0]}); {remedy}.")
    for name in stored:
        try:
            record = provenance(load(folder / name))
        except InputError as error:
            raise InputError(
                f"{folder} holds files that cannot be read ({name}); {remedy}."
            ) from error
        if difference := _difference(record, experiment):
            raise InputError(
                f"{folder} holds another experiment's results ({difference}); {remedy}."
            )
        seed = record["arguments"].get("rng", seed)
    return seed


def _difference(record: dict[str, Any], experiment: Experiment) -> str | None:
    job = record["job"]
    if job not in experiment.jobs:
        return f"it has [{job}], and this file does not"
    arguments = experiment.options(job).to_dict()
    compared = [k for k in record["arguments"] if k != "rng" or k in experiment.jobs[job]]
    old = {**record["problem"], job: {key: record["arguments"][key] for key in compared}}
    wanted = {**experiment.problem.to_dict(), job: {key: arguments.get(key) for key in compared}}
    return first_difference(old, json.loads(json.dumps(wanted)))

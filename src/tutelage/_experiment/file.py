"""Reading an experiment file into a problem and the arguments of its jobs."""

import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tutelage._bit_generator.model.generator import BitGenerator
from tutelage._committee.model.inputs import Inputs
from tutelage._committee.model.network import Committee
from tutelage._committee.model.starts import Overlaps, RandomStart
from tutelage._committee.rules.base import Rule, built_in_rules
from tutelage._core.description import Description, InputErrors
from tutelage._core.errors import InputError
from tutelage._core.names import spelling, suggest
from tutelage._experiment.scripts import named_in_script
from tutelage._experiment.sweep_table import SweepTable, read_sweep
from tutelage._families import FAMILIES, family_of, family_of_data

LARGEST_FILE = 2**26
_JOBS = ("solve", "simulate")
_KINDS: dict[str, list[Any]] = {
    "teacher": [Committee, BitGenerator],
    "student": [Committee, BitGenerator],
    "rule": list(built_in_rules().values()),
    "start": [Overlaps, RandomStart],
    "inputs": list(Inputs.kinds.values()),
    **{job: [family.jobs[job][0] for family in FAMILIES] for job in _JOBS},
}
# A job takes each of these groups from the other job, unless it has some of it itself.
_SHARED = (["until", "times"], ["size"], ["runs"], ["rng"])


class Experiment(NamedTuple):
    """A validated experiment. A job's arguments have an `rng` only if the file gives one."""

    problem: Any
    jobs: dict[str, dict[str, Any]]
    sweep: SweepTable | None

    def options(self, job: str) -> Description:
        """A job's arguments with their defaults."""
        return family_of(self.problem).jobs[job][0](**self.jobs[job])

    def arguments(self, job: str, seed: int) -> dict[str, Any]:
        """A job's arguments, with this seed if the job takes one and the file gives none."""
        takes_seed = "rng" in self.options(job).arguments()
        return ({"rng": seed} if takes_seed else {}) | self.jobs[job]


def read_experiment(path: Path) -> Experiment:
    """Read a file, and report all of its faults at once."""
    tables = _respelled(_parse(path), list(_KINDS))
    family, faults = family_of_data(tables), []
    known = [*family.problem.__dataclass_fields__, *_JOBS, "sweep"]
    kinds_of_options = {job: options for job, (options, _) in family.jobs.items()}
    tables = _respelled(tables, known)
    for name, kinds in _KINDS.items():
        if isinstance(table := tables.get(name), dict):
            # A user's rule may tell its parameters apart by case.
            is_users = any(".py:" in str(value) for value in table.values())
            keys = [] if is_users else [key for kind in kinds for key in kind.__dataclass_fields__]
            tables[name] = _respelled(table, ["name", "kind", "x_plus", "x_minus", *keys])
    for key in tables.keys() - known:
        faults.append((key, f"is not a known table or key; {suggest(key, known)}"))
        del tables[key]

    def attempt(table: str, build: Callable[[], Any]) -> Any:
        try:
            return build()
        except InputErrors as found:
            faults.extend(found.under(table).faults if table else found.faults)
        except InputError as error:
            faults.append((f"{table}:", str(error)))
        return None

    sweep = tables.pop("sweep", None)
    if sweep is None and not tables.keys() & _JOBS:
        faults.append(("", "There is nothing to do; add a [solve], [simulate] or [sweep] table."))
    jobs = _job_arguments(
        {job: tables.pop(job) for job in _JOBS if job in tables}, kinds_of_options, faults
    )
    if isinstance(rule := tables.get("rule"), dict) and ".py:" in str(rule.get("name")):
        tables["rule"] = attempt("rule", lambda: _user_rule(path.parent, **rule))
    if isinstance(inputs := tables.get("inputs"), dict) and "labels" in inputs:
        tables.setdefault("teacher", None)  # which TOML cannot write
    problem = (
        attempt("", lambda: family.problem(**tables)) if tables.get("rule", 0) is not None else None
    )
    for job, arguments in jobs.items():
        options = attempt(job, partial(kinds_of_options[job], **arguments))
        if options and problem:
            attempt(job, partial(options.check, problem))
    if sweep is not None and problem:
        sweep = attempt("sweep", lambda: read_sweep(sweep, problem, jobs, path.parent))
    if faults:
        raise InputError(f"In {path}:\n{InputErrors(faults)}".replace("\n", "\n  "))
    assert problem is not None
    return Experiment(problem, jobs, sweep)


def _parse(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}; check the name.")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is over {LARGEST_FILE >> 20} MB, so it is no experiment file.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it with that encoding.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Write key = value under each [table], with text "
            "in straight quotes, numbers like 0.5 or 1e5, and # before a comment."
        ) from None


def _respelled(tables: dict[str, Any], known: list[str]) -> dict[str, Any]:
    """Accept [Teacher] for [teacher] and `q` for `Q`, unless the file has both."""
    proper = {spelling(name): name for name in known if name not in tables}
    return {proper.pop(spelling(name), name): table for name, table in tables.items()}


def _job_arguments(
    tables: dict[str, Any], options: dict[str, Any], faults: list[tuple[str, str]]
) -> dict[str, dict[str, Any]]:
    jobs = {}
    for job, table in tables.items():
        if isinstance(table, dict):
            jobs[job] = dict(table)
        else:
            faults.append((job, f"= {table!r} should be a table; put its arguments under [{job}]"))
    for (job, own), other in zip(jobs.items(), reversed(jobs.values()), strict=True):
        for keys in _SHARED:
            if keys[0] in options[job].__dataclass_fields__ and not own.keys() & keys:
                own.update({key: other[key] for key in keys if key in other})
    return jobs


def _user_rule(folder: Path, /, name: str, **parameters: Any) -> Rule:
    def is_rule(value: Any) -> bool:
        return isinstance(value, type) and issubclass(value, Rule)

    return named_in_script(folder, "name", name, is_rule, "define it there under @tl.rule")(
        **parameters
    )

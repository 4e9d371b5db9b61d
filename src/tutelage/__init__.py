"""Teacher–student learning dynamics: exact theory beside fast finite-size simulation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tutelage import closed_forms, rules
    from tutelage._analysis.compare import compare
    from tutelage._committee.network import Committee
    from tutelage._committee.problem import Problem
    from tutelage._committee.rule import Unit
    from tutelage._committee.starts import Overlaps, RandomStart
    from tutelage._committee.user_rule import rule
    from tutelage._core.errors import DivergenceWarning, FlowError, InputError, RuleError
    from tutelage._core.result import provenance
    from tutelage._core.storage import load, save
    from tutelage._core.version import __version__
    from tutelage._experiment.run import run_experiment
    from tutelage._jobs import drift, rerun, simulate, solve
    from tutelage._plot.curves import plot
    from tutelage._sequence.generator import BitGenerator
    from tutelage._sequence.geometry import geometry
    from tutelage._sequence.problem import SequenceProblem
    from tutelage._summary import summary

# Each name is imported on first use, so that `tutelage --help` loads no numerical library.
_HOMES = {
    "_analysis.compare": ["compare"],
    "_summary": ["summary"],
    "_committee.network": ["Committee"],
    "_committee.problem": ["Problem"],
    "_committee.rule": ["Unit"],
    "_committee.starts": ["Overlaps", "RandomStart"],
    "_committee.user_rule": ["rule"],
    "_core.errors": ["DivergenceWarning", "FlowError", "InputError", "RuleError"],
    "_core.result": ["provenance"],
    "_core.storage": ["load", "save"],
    "_core.version": ["__version__"],
    "_experiment.run": ["run_experiment"],
    "_jobs": ["drift", "rerun", "simulate", "solve"],
    "_plot.curves": ["plot"],
    "_sequence.generator": ["BitGenerator"],
    "_sequence.geometry": ["geometry"],
    "_sequence.problem": ["SequenceProblem"],
}

__all__ = [
    "BitGenerator",
    "Committee",
    "DivergenceWarning",
    "FlowError",
    "InputError",
    "Overlaps",
    "Problem",
    "RandomStart",
    "RuleError",
    "SequenceProblem",
    "Unit",
    "__version__",
    "closed_forms",
    "compare",
    "drift",
    "geometry",
    "load",
    "plot",
    "provenance",
    "rerun",
    "rule",
    "rules",
    "run_experiment",
    "save",
    "simulate",
    "solve",
    "summary",
]


def __getattr__(name: str) -> Any:
    if name in ("rules", "closed_forms"):
        return import_module(f"tutelage.{name}")
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"tutelage.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'tutelage' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

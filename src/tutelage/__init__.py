"""Teacher–student learning dynamics: exact theory beside fast finite-size simulation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tutelage import closed_forms, rules
    from tutelage._analysis.bifurcations import bifurcations
    from tutelage._analysis.compare import compare
    from tutelage._analysis.decay import fit_decay
    from tutelage._analysis.fate import fate
    from tutelage._analysis.fixed_points import fixed_points
    from tutelage._analysis.plateaus import escape_times, plateaus
    from tutelage._analysis.portrait import basins, portrait
    from tutelage._analysis.threshold import threshold
    from tutelage._committee.network import Committee
    from tutelage._committee.problem import Problem
    from tutelage._committee.rescoring import error
    from tutelage._committee.rule import Unit
    from tutelage._committee.starts import Overlaps, RandomStart
    from tutelage._committee.user_activation import activation
    from tutelage._committee.user_rule import rule
    from tutelage._core.errors import (
        DivergenceWarning,
        FlowError,
        InputError,
        RuleError,
        SeriesWarning,
        SweepWarning,
        Undecided,
    )
    from tutelage._core.result import provenance
    from tutelage._core.version import __version__
    from tutelage._experiment.run import run_experiment
    from tutelage._files import load, save
    from tutelage._gallery.catalogue import gallery
    from tutelage._gallery.run import run_gallery
    from tutelage._jobs import drift, simulate, solve
    from tutelage._plot.figures import panels, save_figure, style_axes
    from tutelage._plot.plot import plot
    from tutelage._plot.style import COLOURS
    from tutelage._rerun import rerun
    from tutelage._sequence.generator import BitGenerator
    from tutelage._sequence.geometry import geometry
    from tutelage._sequence.metric_field import metric_field
    from tutelage._sequence.problem import SequenceProblem
    from tutelage._series.files.read import read_series
    from tutelage._series.model import SeriesModel
    from tutelage._summary import summary
    from tutelage._sweep.sweep import sweep

# Each name is imported on first use, so that `tutelage --help` loads no numerical library.
_HOMES = {
    "_analysis.compare": ["compare"],
    "_analysis.fate": ["fate"],
    "_analysis.fixed_points": ["fixed_points"],
    "_analysis.threshold": ["threshold"],
    "_analysis.bifurcations": ["bifurcations"],
    "_analysis.decay": ["fit_decay"],
    "_analysis.plateaus": ["escape_times", "plateaus"],
    "_analysis.portrait": ["basins", "portrait"],
    "_sweep.sweep": ["sweep"],
    "_sequence.metric_field": ["metric_field"],
    "_rerun": ["rerun"],
    "_summary": ["summary"],
    "_committee.network": ["Committee"],
    "_committee.problem": ["Problem"],
    "_committee.rule": ["Unit"],
    "_committee.starts": ["Overlaps", "RandomStart"],
    "_committee.rescoring": ["error"],
    "_committee.user_activation": ["activation"],
    "_committee.user_rule": ["rule"],
    "_core.errors": [
        "DivergenceWarning",
        "FlowError",
        "InputError",
        "RuleError",
        "SeriesWarning",
        "SweepWarning",
        "Undecided",
    ],
    "_core.result": ["provenance"],
    "_files": ["load", "save"],
    "_series.files.read": ["read_series"],
    "_series.model": ["SeriesModel"],
    "_core.version": ["__version__"],
    "_experiment.run": ["run_experiment"],
    "_jobs": ["drift", "simulate", "solve"],
    "_plot.plot": ["plot"],
    "_plot.figures": ["panels", "save_figure", "style_axes"],
    "_plot.style": ["COLOURS"],
    "_gallery.catalogue": ["gallery"],
    "_gallery.run": ["run_gallery"],
    "_sequence.generator": ["BitGenerator"],
    "_sequence.geometry": ["geometry"],
    "_sequence.problem": ["SequenceProblem"],
}

__all__ = [
    "COLOURS",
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
    "SeriesModel",
    "SeriesWarning",
    "SweepWarning",
    "Undecided",
    "Unit",
    "__version__",
    "activation",
    "basins",
    "bifurcations",
    "closed_forms",
    "compare",
    "drift",
    "error",
    "escape_times",
    "fate",
    "fit_decay",
    "fixed_points",
    "gallery",
    "geometry",
    "load",
    "metric_field",
    "panels",
    "plateaus",
    "plot",
    "portrait",
    "provenance",
    "read_series",
    "rerun",
    "rule",
    "rules",
    "run_experiment",
    "run_gallery",
    "save",
    "save_figure",
    "simulate",
    "solve",
    "style_axes",
    "summary",
    "sweep",
    "threshold",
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

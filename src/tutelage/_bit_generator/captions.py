"""Words for a stored description of a sequence problem."""

from collections.abc import Mapping
from typing import Any

from tutelage._core.description import setting

Stored = Mapping[str, Any]
_MOST_SHOWN = 6


def _generator_text(generator: Stored) -> str:
    weights = [f"{weight:.4g}" for weight in generator["weights"]]
    shown = ", ".join(weights[:_MOST_SHOWN] + ["…"] * (len(weights) > _MOST_SHOWN))
    words = [f"N = {len(weights)}", f"weights = [{shown}]", setting("beta", generator["beta"])]
    return ", ".join(words + [setting("bias", generator["bias"])] * bool(generator["bias"]))


def title(problem: Stored) -> str:
    """The kind of descent and its settings."""
    words = [f"{problem['descent']} descent", setting("horizon", problem["horizon"])]
    words += [setting("learning_rate", problem["learning_rate"])] * bool(problem["learning_rate"])
    words += ["log loss"] * (problem["loss"] == "log") + ["on the sphere"] * problem["spherical"]
    return ", ".join(
        words + [f"a sample of {len(problem['sample'] or '')} bits"] * bool(problem["sample"])
    )


def overview(problem: Stored) -> list[tuple[str, str]]:
    """The rows of a summary."""
    rows = [(name.capitalize(), _generator_text(problem[name])) for name in ("teacher", "student")]
    return [*rows, ("Learning", title(problem))]


def error_label(problem: Stored) -> str:
    """The label of an axis that shows `error`."""
    return "training " * bool(problem["sample"]) + (
        "log loss" if problem["loss"] == "log" else "error $E$"
    )


def time_label(job: str) -> str:
    """The label of the time axis."""
    return "time $t$ = bits seen" if job == "simulate" else "time $t$"

"""The words and symbols on a picture."""

import math
from typing import Any

from tutelage._committee.captions import error_label, rule_text, setting
from tutelage._plot.style import literal

SYMBOLS = {"Q": "Q", "R": "R", "output_weights": "v"}
_AXIS_LABELS = {
    "Q": "student overlaps $Q$",
    "R": "teacher–student overlaps $R$",
    "output_weights": "output weights $v$",
}


def axis_labels(problems: list[dict[str, Any]], variable: str) -> dict[str, str]:
    """The labels of both axes. The error's states its conventions if the problems share them."""
    labels = {error_label(problem) for problem in problems}
    error = labels.pop() if len(labels) == 1 else r"error $\varepsilon$"
    ylabel = error if variable == "error" else _AXIS_LABELS.get(variable, literal(variable))
    return {"xlabel": r"time $\alpha$ = examples / $N$", "ylabel": ylabel}


def runs_text(record: dict[str, Any], count: int) -> str:
    """The legend entry of a simulation."""
    size = record["arguments"]["size"]
    exponent = round(math.log10(size))
    text = f"$N = 10^{{{exponent}}}$" if size == 10**exponent > 1000 else f"$N = {size}$"
    return f"{text}, one run" if count == 1 else f"{text}, {count} runs: mean and 10–90%"


def problem_names(problems: list[dict[str, Any]]) -> list[str]:
    """For each problem, the first parameters in which it differs from the others."""
    flat = [
        {
            (table, key): value
            for table, part in problem.items()
            for key, value in (part.items() if isinstance(part, dict) else [(table, part)])
            if key != "code"
        }
        for problem in problems
    ]
    shared = [key for key in flat[0] if all(key in other for other in flat)]
    differing = [key for key in shared if any(other[key] != flat[0][key] for other in flat)]
    if ("rule", "name") in differing:
        return [rule_text(problem).partition(",")[0] for problem in problems]
    names = {
        (table, key): f"{table}.{key}" if table in ("teacher", "student") else key
        for table, key in differing[:2]
    }
    return [", ".join(setting(name, own[key]) for key, name in names.items()) for own in flat]

"""The words and symbols on a picture."""

import math
from typing import Any

from tutelage._core.description import setting
from tutelage._families import family_of_data
from tutelage._plot.style import literal

SYMBOLS = {
    "Q": "Q",
    "R": "R",
    "output_weights": "v",
    "weights": "w",
    "biases": r"\theta",
    "student_centres": "m",
}
SYMBOLS |= {"gram": "G", **{f"{name}_by_eigenspace": name for name in "QR"}}
_AXIS_LABELS = {
    "Q_by_eigenspace": "each eigenspace's part of $Q$",
    "R_by_eigenspace": "each eigenspace's part of $R$",
    "gram": "each eigenspace's Gram matrix",
    "Q": "student overlaps $Q$",
    "R": "teacher–student overlaps $R$",
    "output_weights": "output weights $v$",
    "weights": "student weights $w$",
    "biases": r"student biases $\theta$",
    "student_centres": "student along the centres' axes",
    "training_error": "training error",
    "excess": "excess error",
    "generalisation_error": "generalisation error",
}
# For parameters and the axes of planes: words, and the symbol.
_PARAMETERS = {
    "rule.hebb_rate": ("Hebbian rate", "a_1"),
    "rule.unlearning_rate": ("unlearning rate", "a_2"),
    "rule.learning_rate": ("learning rate", r"\eta"),
    "rule.weight_decay": ("weight decay", r"\gamma"),
    "rule.episode_length": ("episode length", "L"),
    "start.Q": ("initial", "Q_0"),
    "start.R": ("initial", "R_0"),
    "student.units": ("student units", "K"),
    "teacher.units": ("teacher units", "M"),
    "teacher.flip": ("share of flipped labels", "p"),
    "teacher.noise": ("label noise", r"\sigma"),
    "teacher.x_plus": ("teacher", r"\tilde x^+"),
    "teacher.x_minus": ("teacher", r"\tilde x^-"),
    "x_plus": ("student", "x^+"),
    "x_minus": ("student", "x^-"),
    "horizon": ("horizon", "n"),
    "size": ("size", "N"),
    "inputs.capacity": ("capacity", "a"),
    "inputs.source": ("source", "s"),
    "angle": ("angle to the teacher", r"\theta/\pi"),
    "norm": ("norm", r"\sqrt{Q}"),
}

# What a stored problem means by leaving a parameter out.
_LEFT_OUT: dict[tuple[str, str], Any] = {
    ("inputs", "kind"): "isotropic",
    ("training_set", "training_set"): None,
    ("rule", "bias_rate"): 0,
    ("student", "biases"): 0,
    ("teacher", "biases"): 0,
}


def parameter_label(name: str) -> str:
    """The label of a parameter's axis."""
    return (
        f"{_PARAMETERS[name][0]} {parameter_symbol(name)}"
        if name in _PARAMETERS
        else literal(name.removeprefix("rule."))
    )


def parameter_symbol(name: str) -> str:
    """A parameter's name in a legend."""
    return f"${_PARAMETERS[name][1]}$" if name in _PARAMETERS else literal(name.rpartition(".")[2])


def title(problem: dict[str, Any]) -> str:
    """The rule or the kind of descent, and then its parameters."""
    return family_of_data(problem).captions.title(problem)


def axis_labels(records: list[dict[str, Any]], variable: str) -> dict[str, str]:
    """The labels of both axes. The error's states its conventions if the problems share them."""
    problems = [record["problem"] for record in records]
    labels = {family_of_data(problem).captions.error_label(problem) for problem in problems}
    error = labels.pop() if len(labels) == 1 else "error"
    ylabel = error if variable == "error" else _AXIS_LABELS.get(variable, literal(variable))
    job = min(
        str(own.get("arguments", {}).get("job", own["job"])) for own in records
    )  # "simulate", if any is
    return {"xlabel": family_of_data(problems[0]).captions.time_label(job), "ylabel": ylabel}


def runs_text(record: dict[str, Any], count: int) -> str:
    """The legend entry of a simulation."""
    text = "one run" if count == 1 else f"{count} runs: mean and 10–90%"
    inputs = record["arguments"].get("inputs")
    text = "on the data, " * isinstance(inputs, dict) + text
    if not (size := record["arguments"].get("size")):
        return text
    exponent = round(math.log10(size))
    return (
        f"$N = 10^{{{exponent}}}$, {text}"
        if size == 10**exponent > 1000
        else f"$N = {size}$, {text}"
    )


def essence(problem: dict[str, Any]) -> dict[str, Any]:
    """A problem without the states that it continues, in which a theory and its runs differ."""
    return problem | {"start": "continued"} if "time" in problem.get("start", {}) else problem


def problem_names(problems: list[dict[str, Any]]) -> list[str]:
    """For each problem, the first parameters in which it differs from the others."""
    flat = [
        _LEFT_OUT
        | {
            (table, key): value
            for table, part in essence(problem).items()
            for key, value in (part.items() if isinstance(part, dict) else [(table, part)])
            if key not in ("code", "sample")
        }
        for problem in problems
    ]
    shared = [key for key in flat[0] if all(key in other for other in flat)]
    differing = [key for key in shared if any(other[key] != flat[0][key] for other in flat)]
    if {("rule", "name"), ("descent", "descent")} & set(differing):
        return [title(problem).partition(",")[0] for problem in problems]
    names = {(table, key): _short_name(table, key) for table, key in differing[:2]}
    return [", ".join(setting(name, own[key]) for key, name in names.items()) for own in flat]


def _short_name(table: str, key: str) -> str:
    name = key if table == key else f"{table}.{key}"
    if key == "kind":
        return table
    is_ambiguous = table in ("teacher", "student") and name not in _PARAMETERS
    return name if is_ambiguous else parameter_symbol(name)

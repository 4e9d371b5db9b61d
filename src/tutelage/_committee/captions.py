"""Words for a stored description, which may hold a user's rule that cannot be rebuilt."""

from collections.abc import Mapping
from typing import Any

from tutelage._committee.rules import built_in  # noqa: F401  # so that their names are known
from tutelage._committee.rules.base import built_in_rules
from tutelage._core.description import function_text, setting

Stored = Mapping[str, Any]
_UNUSED = {"episode_length": 1, "weight_decay": 0, "output_rate": 0, "unlearning_rate": 1}


def title(problem: Stored) -> str:
    """The rule and its parameters, apart from those that are switched off."""
    rule = problem["rule"]
    name = rule["name"] if "code" in rule else built_in_rules()[rule["name"]].title
    shown = [key for key in rule if key not in ("name", "code") and rule[key] != _UNUSED.get(key)]
    sphere = ["on the sphere"] * problem["spherical"]
    return ", ".join([name, *(setting(key, rule[key]) for key in shown), *sphere])


def _network_text(network: Stored) -> str:
    """A network's units, its output weights and its noise."""
    units, weights = network["units"], network["output_weights"]
    name = g if isinstance(g := network["activation"], str) else function_text(g)
    words = [f"{units} {name} unit{'s' * (units > 1)}"]
    if weights is not None or units > 1:
        words.append(
            f"output_weights = 1/sqrt({units})"
            if weights is None
            else setting("output_weights", weights)
        )
    words += ["hard output"] * (network["output"] == "sign")
    return ", ".join(
        words
        + [setting(key, network[key]) for key in ("noise", "flip", "biases") if network.get(key)]
    )


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [_rounded(own) for own in value[:8]]  # No more are shown.
    return float(f"{value:.4g}") if isinstance(value, float) else value


def _inputs_text(inputs: Stored) -> str:
    """The kind of inputs, and their values."""
    values = [
        f"{key} = ({_inputs_text(value)})"
        if isinstance(value, dict)
        else setting(key, _rounded(value))
        for key, value in inputs.items()
        if key != "kind" and value is not None
    ]
    return ", ".join([inputs["kind"].replace("_", " "), *values])


def _start_text(problem: Stored) -> str:
    """The kind of start, and its values."""
    start = problem["start"]
    if "time" in start:
        first, last = min(start["time"]), max(start["time"])
        return f"continued from time {first:g}" + f" to {last:g}" * (last > first)
    unused = () if problem["teacher"] else ("R", "T")
    values = [setting(key, x) for key, x in start.items() if x is not None and key not in unused]
    return ", ".join(values if "R" in start else ["random", *values])


def overview(problem: Stored) -> list[tuple[str, str]]:
    """The rows of a summary, which state the conventions in force."""
    teacher = problem["teacher"]
    inputs = [_inputs_text(problem["inputs"])] if "inputs" in problem else []
    inputs += (
        [setting("training_set", problem["training_set"])] if "training_set" in problem else []
    )
    return [
        ("Teacher", _network_text(teacher) if teacher else "none: the clusters give the labels"),
        ("Student", _network_text(problem["student"])),
        *[("Inputs", "; ".join(inputs))] * bool(inputs),
        ("Rule", title(problem)),
        ("Start", _start_text(problem)),
        ("Error", f"{problem['error_scale']:g} · <(s - t)²>"),
    ]


def time_label(job: str) -> str:
    """The label of the time axis."""
    return r"time $\alpha$ = examples / $N$"


def error_label(problem: Stored) -> str:
    """An axis label that states the conventions in force."""
    scale = {0.25: r"\frac{1}{4}", 0.5: r"\frac{1}{2}", 1: ""}.get(problem["error_scale"])
    scale = rf"{problem['error_scale']:g}\," if scale is None else scale
    label = rf"error $\varepsilon = {scale}\langle (s - t)^2 \rangle$"
    student = problem["student"]
    weights = student["output_weights"]
    if problem["start"].get("output_std") or isinstance(weights, list):
        return label
    if weights is None:
        return label + r",  $v_k = 1/\sqrt{K}$" * (student["units"] > 1)
    return f"{label},  $v_k{'(0)' * bool(problem['rule'].get('output_rate'))} = {weights:g}$"

"""A few lines of text about results."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import xarray as xr

from tutelage._core.description import setting
from tutelage._core.result import provenance
from tutelage._core.text import Text
from tutelage._families import family_of_data
from tutelage._sweep.sweep import troubles_text

Rows = list[tuple[str, str]]
_MOST_ROWS = 20
_ENDS = {
    "infinity": "runs off to infinite weights",
    "border": "loses a unit",
    "kink": "is not followed along a kink",
    "lost": "is lost by Newton's method",
}


def summary(*results: xr.Dataset) -> str:
    """The problem with its conventions, and the gist of each result."""
    rows, described = [], None
    for result in results:
        record = provenance(result)
        if (problem := record["problem"]) not in (described, None):
            described = problem
            rows += family_of_data(problem).captions.overview(problem)
        if record["job"] == "simulate":
            size, seed = record["arguments"].get("size"), record["arguments"]["rng"]
            count = result.run.size
            heading = (
                f"{count} run{'s' * (count > 1)}{f' at N = {size}' if size else ''}, seed {seed}"
            )
            rows += [
                ("Simulation", f"{heading}, {result.method}"),
                *_run_rows(result, record["arguments"]),
                *_score_rows(result, record["arguments"]),
            ]
        elif record["job"] in _ROWS:
            rows += _ROWS[record["job"]](result, record["arguments"])
        elif "error" in result:
            rows += [("Theory", result.method), *_run_rows(result, record["arguments"])]
            rows += [("", result.stopped)] if "stopped" in result.attrs else []
    return Text("\n".join(f"{key:<11} {text}" for key, text in rows))


def _number(result: xr.Dataset, name: str, digits: int) -> str:
    """A number with its uncertainty, where that reaches these digits."""
    value, bound = result[name].item(), float(result.get(f"{name}_uncertainty", 0))
    if bound > 10.0**-digits * abs(value):
        return f"{value:.{min(digits, 5)}g} ± {bound:.2g}"
    return f"{value:.{digits}g}"


def _last_error(result: xr.Dataset) -> str:
    if not result.error.size:
        return "no time was reached"
    last = result.isel(time=-1) if "time" in result.dims else result
    errors = np.atleast_1d(last.error.values)
    when = f"at time {float(last.time) if 'time' in last.coords else 0:g}"
    kept = errors[~np.isnan(errors)]
    if len(kept) < len(errors):
        kinds = " or ".join(sorted(set(np.atleast_1d(last.status.values)) - {"ok"}))
        lost = f"{len(errors) - len(kept)} of {len(errors)} runs {kinds.upper()}"
        others = (
            f"; the others have errors from {kept.min():.4g} to {kept.max():.4g}"
            if len(kept)
            else ""
        )
        return f"{lost}, the first at time {float(last.diverged_at.min()):.4g}{others}"
    if len(errors) > 1:
        spread = f"{errors.std(ddof=1) / np.sqrt(len(errors)):.2g}"
        return f"error {errors.mean():.4g} ± {spread} {when} (mean and standard error over runs)"
    if "error_uncertainty" in last:
        return f"error {errors[0]:.4g} ± {last.error_uncertainty.item():.2g} {when}"
    excess = f", excess {last.excess.item():.4g}" if "excess" in last else ""
    return f"error {errors[0]:.6g}{excess} {when}"


def _run_rows(result: xr.Dataset, arguments: dict[str, Any]) -> Rows:
    if "stopped_at" not in result:
        return [("", _last_error(result))]
    if "status" not in result and "run" not in result.dims:  # one theory
        stop = f"error below {arguments['stop_below']:g} at time {_number(result, 'stopped_at', 7)}"
        return [("", _last_error(result) if result.stopped_at.isnull() else stop)]
    runs = result if "run" in result.dims else result.expand_dims("run")
    times, others = runs.stopped_at.dropna("run").values, runs.isel(run=runs.stopped_at.isnull())
    text = f"{len(times)} of {runs.run.size} runs stopped below {arguments['stop_below']:g}"
    if len(times):
        text += f", at times from {times.min():.6g} to {times.max():.6g}"
    return [("", text)] + [("", f"the others: {_last_error(others)}")] * bool(others.run.size)


def _score_rows(result: xr.Dataset, arguments: dict[str, Any]) -> Rows:
    """What the error was scored on, unless that is the Gaussian inputs that a run learns from."""
    lines, inputs = [], arguments.get("inputs")
    if isinstance(inputs, dict):
        lines.append(f"The error is scored on the {inputs['rows']} rows of the data.")
    elif inputs == "binary" and "weights" in result:
        lines.append(f"The error is scored on all {2 ** arguments['size']} inputs.")
    elif inputs == "binary":
        lines.append("The error is scored on Gaussian inputs with the same covariance.")
    if "training_error" in result and result.training_error.size:
        last = result.isel(time=-1, missing_dims="ignore").training_error.values.mean()
        lines += [f"The mean training error is {last:.4g}."] * bool(np.isfinite(last))
    return [("", line) for line in lines]


def _listed(heading: str, lines: list[str]) -> Rows:
    more = ["and more"] * (len(lines) > _MOST_ROWS)
    lines = lines[:_MOST_ROWS] + more or ["none found"]
    return [("" if number else heading, line) for number, line in enumerate(lines)]


def _state_text(point: xr.Dataset) -> str:
    values = [f"{name} = {round(x, 6) + 0:.4g}" for name, x in point.state.to_series().items()]
    return ", ".join(values[:8] + ["…"] * (len(values) > 8))


def _each(result: xr.Dataset) -> list[xr.Dataset]:
    return (
        [result.isel(point=i) for i in range(result.sizes["point"])]
        if "point" in result.dims
        else [result]
    )


def _fixed_points(result: xr.Dataset, arguments: dict[str, Any]) -> Rows:
    lines = [
        f"{'stable' if x.stable else 'unstable':<8} error {x.error.item():<11.6g} {_state_text(x)}"
        for x in _each(result)
    ]
    return _listed("Points", lines)


def _bifurcations(result: xr.Dataset, arguments: dict[str, Any]) -> Rows:
    lines = []
    for x in _each(result):
        kind, value = x.kind.item(), _number(x, "value", 8)
        text = f"at {arguments['parameter']} = {value}, error {x.error.item():.6g}"
        if kind in _ENDS:
            lines.append(f"a branch {_ENDS[kind]} {text}")
        else:
            lines.append(f"{kind} {text}" + ("" if x.changes_stability else ", between saddles"))
    return _listed("Changes", lines)


def _threshold(result: xr.Dataset, arguments: dict[str, Any]) -> Rows:
    number, doubt = result.value.item(), result.uncertainty.item()
    digits = int(np.clip(np.log10(abs(number) / (doubt + 1e-300) + 1) + 3, 3, 9))
    value = f"{number:.{digits}g} ± {doubt:.2g}"
    side = "above" if result.learns_above else "below"
    return [("Threshold", f"{arguments['parameter']} = {value}; the student learns {side} it")]


def _fate(result: xr.Dataset, arguments: dict[str, Any]) -> Rows:
    limit = f", error {_number(result, 'error', 6)}, {_state_text(result)}"
    return [("Fate", result.outcome.item() + limit * bool(np.isfinite(result.error)))]


def _decay(result: xr.Dataset, arguments: dict[str, Any]) -> Rows:
    lines = []
    for index in list(np.ndindex(result.law.shape))[: _MOST_ROWS + 1]:
        x = {str(name): values.values[index] for name, values in result.data_vars.items()}
        form = (
            f"t^-{x['exponent']:.4g}"
            if x["law"] == "power"
            else f"exp(-t/{x['time_constant']:.4g})"
        )
        law = (
            f"{x['limit']:.6g} + {x['amplitude']:.4g} {form} from t = {x['window_start']:g} "
            f"to {x['window_end']:g}"
        )
        lines.append(f"{'no law fits' if x['law'] == 'none' else law}, quality {x['quality']:.3f}")
    return _listed("Decay", lines)


def _cells(result: xr.Dataset, own: str) -> list[tuple[str, xr.Dataset]]:
    """The first parts of a result along all dimensions but one, each with its place in words."""
    names = [str(name) for name in result.dims if name != own]
    places = islice(np.ndindex(*(result.sizes[name] for name in names)), _MOST_ROWS + 1)
    cells = [result.isel(dict(zip(names, place, strict=True))) for place in places]
    return [("".join(f"{setting(n, x[n].item())}: " for n in names), x) for x in cells]


def _escapes(result: xr.Dataset, arguments: dict[str, Any]) -> Rows:
    lines = []
    for place, cell in _cells(result, "run"):
        times = np.atleast_1d(cell.escape_time)
        known = times[~np.isnan(times)]
        text = f"{place}{len(known)} of {len(times)} fell below {arguments['below']:g}"
        text += f", at time {known.mean():.5g}" if len(known) else ""
        if len(known) > 1:
            text += f" ± {known.std(ddof=1) / len(known) ** 0.5:.2g}"
        elif len(known) == len(times):
            text = text.rpartition(" ")[0] + f" {_number(cell, 'escape_time', 5)}"
        lines.append(text)
    return _listed("Escapes", lines)


def _plateaus(result: xr.Dataset, arguments: dict[str, Any]) -> Rows:
    lines = [
        f"{place}level {level:.5g} from time {start:g} to {end:g}"
        for place, cell in _cells(result, "plateau")
        for level, start, end in zip(
            cell.level.values, cell.start.values, cell.end.values, strict=True
        )
        if not np.isnan(level)
    ]
    return _listed("Plateaus", lines)


def _sweep(result: xr.Dataset, arguments: dict[str, Any]) -> Rows:
    job = arguments["job"] if isinstance(arguments["job"], str) else arguments["job"]["name"]
    grid = " × ".join(f"{size} {name}" for name, size in result.status.sizes.items())
    rows = [
        ("Sweep", f"{job} over {grid}"),
        ("", troubles_text(result) or "Every cell has a result."),
    ]
    if "value" in result and result.value.dtype.kind in "if" and result.value.notnull().any():
        rows += [
            ("", f"values from {float(result.value.min()):.6g} to {float(result.value.max()):.6g}")
        ]
    if "outcome" in result:
        outcomes, counts = np.unique(
            result.outcome.values[result.status.values == "ok"], return_counts=True
        )
        rows += [
            (
                "",
                ", ".join(
                    f"{x}: {n / result.status.size:.1%}"
                    for x, n in zip(outcomes, counts, strict=True)
                ),
            )
        ]
    return rows


_ROWS: dict[str, Callable[[xr.Dataset, dict[str, Any]], Rows]] = {
    "fixed_points": _fixed_points,
    "bifurcations": _bifurcations,
    "threshold": _threshold,
    "fate": _fate,
    "fit_decay": _decay,
    "escape_times": _escapes,
    "plateaus": _plateaus,
    "sweep": _sweep,
    "portrait": lambda result, arguments: [],
    "basins": lambda result, arguments: [],
}

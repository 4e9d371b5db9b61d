"""`tutelage fit`."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import tutelage as tl
from tutelage.cli.exits import reported_errors

_FILES = ("model.nc", "fit.png", "fit.pdf")


def _row(heading: str, text: str, is_aside: bool = False) -> None:
    typer.echo(f"{heading:<11} {text}", err=is_aside)


def _what_was_read(parts: list[Any]) -> str:
    def count(code: int) -> int:  # `value_counts` would widen each code to eight bytes.
        return sum(int((part.array.codes == code).sum()) for part in parts)

    counts = [f"{count(code)} × {label!r}" for code, label in enumerate(parts[0].cat.categories)]
    counts += [f"{count(-1)} missing"] if count(-1) else []
    return ", ".join(counts) + (f", in {len(parts)} series" if len(parts) > 1 else "")


def _as_json(model: tl.SeriesModel, notes: list[str]) -> str:
    table = model.coefficients()
    errors = [x if math.isfinite(x) else None for x in table.standard_error]
    report: dict[str, Any] = {"order": model.order_, "samples": model.samples_, "bias": model.bias_}
    report |= {"weights": model.weights_.tolist(), "standard_errors": errors[1:]}
    report |= {"bias_standard_error": errors[0], "log_likelihood": model.log_likelihood_}
    report |= {"labels": model.classes_.tolist(), "separable": model.separable_}
    return json.dumps(report | {"prior": model.prior_, "notes": notes + model.notes_})


def _if_possible(heading: str, text: Callable[[], str]) -> None:
    """The fit stands even where something that follows from it cannot be had."""
    try:
        _row(heading, text())
    except tl.InputError as error:
        _row(heading, f"not available. {error}")


def _print_report(model: tl.SeriesModel, series: Any) -> None:
    def held_out() -> str:
        scores = model.holdout(series)
        lines = [f"the last fifth, {scores.samples.iloc[0]} samples, after a fit to the rest"]
        for name, accuracy, loss, _ in scores.itertuples():
            lines.append(f"{'':<11} {name:<9} {accuracy:.1%} right, log loss {loss:.4f} bits")
        return "\n".join(lines)

    def forecast() -> str:
        chances = ", ".join(f"{chance:.3f}" for chance in model.forecast(series, 5))
        return f"the chance of +1 in the next five steps: {chances}"

    typer.echo(model.summary())
    _if_possible("Entropy", lambda: f"{model.entropy_rate():.4f} bits per step")
    if not isinstance(series, list):
        _if_possible("Forecast", forecast)
    _if_possible("Held out", held_out)


def _write(model: tl.SeriesModel, series: Any, folder: Path) -> None:
    os.environ["MPLBACKEND"] = "agg"  # No figure is shown, so no display is needed.
    model.save(folder / "model.nc")
    try:
        statistics, variables = model.compare(series), ["autocorrelation", "run_lengths"]
    except tl.InputError as error:
        typer.echo(f"Note: the figure has only the weights. {error}", err=True)
        variables = []
    figure, (first, *others) = tl.panels(1, 1 + len(variables))
    tl.plot(model, ax=first)
    for ax, variable in zip(others, variables, strict=True):
        tl.plot(statistics, variable=variable, ax=ax)
    tl.save_figure(figure, folder / "fit")


def _require_free(folder: Path, model: tl.SeriesModel) -> None:
    """Raise unless the folder's files are this same fit's, or it has none."""
    if not any((folder / name).exists() for name in _FILES):
        return
    with suppress(tl.InputError):
        if tl.SeriesModel.load(folder / "model.nc").summary() == model.summary():
            return
    raise tl.InputError(f"{folder} holds another fit; choose another --out, or add --overwrite.")


def _option(text: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


Column = Annotated[str | None, _option("A header, or a number from 1.", "C")]
Above = Annotated[float | None, _option("Numbers greater than X are +1, and the others -1.", "X")]
Bin = Annotated[float | None, _option("The values are times of events.", "WIDTH", "--bin")]
Group = Annotated[str | None, _option("A column that tells separate series apart.", "C")]
Keep = Annotated[list[str] | None, _option("One that only looks like a missing one.", "VALUE")]
Format = Annotated[str | None, _option("For eight bits to a byte.", "packed", "--format")]
Length = Annotated[int | None, _option("How many bits a packed file holds.", "BITS")]
Order = Annotated[str, _option("The number of lags. [default: auto]", "N|auto")]
MaxOrder = Annotated[int | None, _option("The highest that auto tries. [default: up to 32]", "N")]
Positive = Annotated[str | None, _option("Which is +1. [default: the greater or later]", "LABEL")]
Missing = Annotated[list[str] | None, _option("One that means missing. May be repeated.", "VALUE")]
Blank = Annotated[str | None, _option("What empty rows are, if unclear.", "missing|skip")]
Separator = Annotated[str | None, _option("Between cells, if that is unclear.", "CHARACTER")]
Decimal = Annotated[str | None, _option("Before decimals, if that is unclear.", "CHARACTER")]
Out = Annotated[Path | None, _option("Write model.nc, fit.png and fit.pdf here.", "DIR")]


def fit(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, one value a line, 0s and 1s, or .npy.")],
    column: Column = None,
    above: Above = None,
    changes: Annotated[
        bool, typer.Option("--changes", help="+1 where a number rose. A tie is no rise.")
    ] = False,
    width: Bin = None,
    group: Group = None,
    order: Order = "auto",
    max_order: MaxOrder = None,
    positive: Positive = None,
    missing: Missing = None,
    keep: Keep = None,
    blank_lines: Blank = None,
    ignore_dates: Annotated[
        bool, typer.Option("--ignore-dates", help="Take the rows as consecutive steps.")
    ] = False,
    header: Annotated[
        bool, typer.Option("--header", help="The first row that looks like data is the header.")
    ] = False,
    separator: Separator = None,
    decimal: Decimal = None,
    form: Format = None,
    length: Length = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the fit as JSON.")] = False,
    out: Out = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace another fit.")] = False,
) -> None:
    """Fit a bit generator to a binary series of your own.

    Prints what it read, the weights with their errors, and how well they predict. Where the file
    can be read in several ways, it exits with status 2 and names the option that settles it.
    """
    with reported_errors("fit a part of the file", is_piped=True):
        series = tl.read_series(
            file,
            column,
            above=above,
            changes=changes,
            bin=width,
            group=group,
            missing=missing or (),
            keep=keep or (),
            blank_lines=blank_lines,
            ignore_dates=ignore_dates,
            header=header,
            separator=separator,
            decimal=decimal,
            format=form,
            length=length,
        )
        attrs = (parts := series if isinstance(series, list) else [series])[0].attrs
        remarks = [("Read", f"{file}: {attrs['read']}"), ("", _what_was_read(parts))]
        remarks += (
            [("Passed over", f"rows: {attrs['passed_over']}")] if attrs["passed_over"] else []
        )
        for heading, text in remarks + [("Note", note) for note in attrs["notes"]]:
            _row(heading, text, is_aside=as_json)
        lags = int(order) if order.isdecimal() and len(order) < 20 else order
        model = tl.SeriesModel(lags, max_order=max_order, positive=positive).fit(series)
        if out and not overwrite:
            _require_free(out, model)
        if as_json:
            typer.echo(_as_json(model, attrs["notes"]))
        else:
            _print_report(model, series)
        if out:
            _write(model, series, out)
            _row("Written", f"{out}: {', '.join(_FILES)}", is_aside=as_json)

"""The public `read_series`."""

import os
import re
import reprlib
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tutelage._bit_generator.model.generation import Bits
from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._series.files import clocks, columns
from tutelage._series.files.cells import kind_of, number_of
from tutelage._series.files.layout import NO_SEPARATOR
from tutelage._series.files.options import Reading, blank_line
from tutelage._series.files.strings import as_column, bit_string
from tutelage._series.files.table import Table, read_table
from tutelage._series.labels import Labels, ThirdValue

LARGEST_FILE = 2 * 10**9
_COMMENT = re.compile(r"(?m)^[ \t]*#(?![A-Z]+[/!?]|[,;\t]).*$")  # but not #N/A, nor a column "#"
_MARKER = re.compile(r"-9{2,}(\.9*)?|9{3,}(\.9*)?")


class _Found(NamedTuple):
    spins: Bits
    labels: Labels
    notes: list[str]
    source: str


def _thresholded(values: np.ndarray, above: float) -> tuple[Bits, Labels, list[str]]:
    spins = (values > above).view(np.int8) - (values <= above).view(np.int8)
    if spins.any() and not spins.min() < 0 < spins.max():
        raise InputError(
            f"The series is constant: its values, from {np.nanmin(values):g} to "
            f"{np.nanmax(values):g}, are all on one side of {above:g}; choose another --above."
        )
    extremes = (f"{pick.reduce(values, initial=0):g}" for pick in (np.fmin, np.fmax))
    notes = [
        f"{text} is taken for a number. If it marks a missing value, add --missing {text}."
        for text in filter(_MARKER.fullmatch, extremes)
    ]
    return spins, Labels([f"at most {above:g}", f"above {above:g}"] * int(spins.any())), notes


def _from_array(path: Path, options: Reading) -> _Found:
    try:
        values = np.load(path, mmap_mode="r")
    except (ValueError, EOFError, SyntaxError, TokenError, TypeError, OverflowError) as error:
        raise InputError(f"{path} is not a plain NumPy array ({error}); save it again.") from None
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biufSU":
        raise InputError(f"{path} should hold one array of numbers, booleans or strings.")
    if values.ndim == 2 and options.column in [
        str(n + 1) for n in range(min(values.shape[1], 10**4))
    ]:
        values = values[:, int(str(options.column)) - 1]
    elif options.column or values.size != max(values.shape, default=0):
        raise InputError(
            f"{path} has the shape {values.shape}; --column takes a column's number from 1."
        )
    values = np.asarray(values).ravel()
    if options.missing:
        is_text = values.dtype.kind in "SU"
        marks = options.missing if is_text else [number_of(word, ".") for word in options.missing]
        values = np.where(np.isin(values, marks), "" if is_text else np.nan, values)
    if options.above is not None:
        if values.dtype.kind in "SU":
            raise InputError(f"{path} holds labels, and no numbers; leave out --above.")
        return _Found(*_thresholded(values, options.above), "an array")
    try:
        return _Found((labels := Labels()).encode(values), labels, [], "an array")
    except ThirdValue as third:
        raise columns.third_value(third.labels, f"position {third.place}") from None


def _without_comments(text: str) -> str:
    """The last comment above the data stays if it may be their header."""
    end = match.end() if (match := re.match(r"(?:[ \t]*(?:#.*)?\n){0,500}", text)) else 0
    above, _, last = text[:end].rstrip().rpartition("\n")
    if not (_COMMENT.match(last) and re.search(r"[,;\t]", last)):
        return _COMMENT.sub("", text)
    start = len(above) + bool(above)
    return _COMMENT.sub("", text[:start] + text[start:].lstrip("# "))


def _with_gaps(table: Table, options: Reading) -> Table:
    """The empty rows that are values. Without dates, only a blank line in a wide table is plain."""
    filled, is_doubtful = np.flatnonzero(~table.is_empty), table.is_empty.copy()
    is_doubtful[: filled[0]] = is_doubtful[filled[-1] :] = False
    if len(table.columns) > 1 and is_doubtful.any():
        lines = table.layout.body.split("\n")
        is_doubtful[is_doubtful] = [
            bool(lines[row].strip(" ")) for row in np.flatnonzero(is_doubtful)
        ]
    if is_doubtful.any() and not options.blank_lines:
        raise blank_line(table.lines[is_doubtful.argmax()])
    return table.rows(~table.is_empty | is_doubtful & (options.blank_lines == "missing"))


def _require_two_columns(table: Table) -> None:
    """Raise if what looks like two columns without a header could be decimal commas."""
    if table.layout.separator == "," and [own.names for own in table.columns] == [["1"], ["2"]]:
        ends = (",".join(own.cell(row) for own in table.columns) for row in (0, -1))
        if all(kind_of(line) == "number" for line in ends):
            raise InputError(
                f"Row {table.lines[0]} could be two columns or one number with a decimal comma; "
                'choose with --column, or give --separator ";" for the number.'
            )


def _from_table(text: str, options: Reading) -> _Found:
    whole = read_table(as_column(text), options)
    table, layout = whole.rows(~whole.is_empty), whole.layout
    column = columns.named(table.columns, options.column) if options.column else None
    others = [own for own in table.columns if own is not column]
    timers = clocks.clock_columns(others) if len(table.columns) > 1 else []
    if not column:
        if options.above is not None and not (timers or options.separator):
            _require_two_columns(table)
        taken = [own.names for clock in timers for own in clock]
        column = columns.only_candidate([own for own in others if own.names not in taken], options)
    if not timers:
        table = _with_gaps(whole, options)
        column = next(own for own in table.columns if own.names == column.names)
    is_alone = layout.separator == NO_SEPARATOR and len(column.names) == 1
    source = "one value a line" if is_alone else f"column {column.title}"

    def where(row: int) -> str:
        return f"row {table.lines[row]}" + f" of {source}" * (not is_alone)

    if options.above is None:
        spins, labels, notes = *columns.spins_of(column, options, where), list[str]()
    else:
        spins, labels, notes = _thresholded(
            columns.values_above(column, options, where), options.above
        )
    if layout.footer:
        notes.append(f"The rows from {reprlib.repr(layout.footer)} on are not taken for data.")
    rows = f"{source}, rows {table.lines[0]} to {table.lines[-1]}"
    if not timers:
        return _Found(spins, labels, notes, rows)
    if options.ignore_dates:
        timeline = clocks.direction(timers[0], len(spins))
    else:
        timeline = clocks.timeline(timers[0], table.lines)
        rows += f", timed by column {timers[0][0].title}"
    return _Found(timeline.spread(spins), labels, notes + timeline.notes, rows)


def _from_text(path: Path, options: Reading) -> _Found:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(
            f"{path} is not text in UTF-8; save it as CSV in that encoding, or as .npy."
        )
    text = _without_comments(text) if "#" in text else text
    if not text or text.isspace():
        raise InputError("The file has no values.")
    if (spins := bit_string(text, options)) is not None:
        labels = Labels([0, 1] if spins.min() < 0 < spins.max() else [int(spins.max() > 0)])
        return _Found(spins, labels, [], "one string of bits, however many lines it takes")
    require_memory(40.0 * len(text), f"Reading {path}", "save the series alone, as .npy")
    return _from_table(text, options)


def read_series(
    path: str | os.PathLike[str],
    column: str | int | None = None,
    *,
    above: float | None = None,
    missing: Any = (),
    blank_lines: str | None = None,
    ignore_dates: bool = False,
    header: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
) -> pd.Series:
    """A binary series from a table, a list of values, a string of 0s and 1s, or a `.npy` file.

    Whatever the file leaves open raises an error that names the option which settles it. Errors
    spell the options as the command line does.

    Args:
        path: The file.
        column: A header, or a number from 1. The default is the only column that could be meant.
        above: Turns numbers into bits: +1 where they are greater than this.
        missing: Values that stand for a missing one, beside empty cells, NA, N/A, NaN and null.
        blank_lines: "missing" or "skip", for empty rows that could be either.
        ignore_dates: Take the rows as consecutive steps. By default skipped dates are missing
            values. Descending dates are turned round in either case.
        header: Take the first row that looks like data for the header.
        separator, decimal: The characters between cells and before decimals, if they are unclear.

    Returns:
        An ordered categorical in the order of time, whose second category is +1. Its `attrs` say
        what was `read`, and hold any `notes`.
    """
    name = None if column is None else str(column)
    options = Reading(name, above, missing, blank_lines, ignore_dates, header, separator, decimal)
    path = Path(path).expanduser()
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {path}; check the name.")
    if (size := path.stat().st_size) > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE / 1e9:g} GB; fit a part of it.")
    require_memory(5.0 * size, f"Reading {path}", "fit a part of it")
    found = (_from_array if path.suffix.lower() == ".npy" else _from_text)(path, options)
    first = list(found.labels.spellings.values())[1:] if options.above is not None else []
    labels, is_inverted = found.labels.settle(*first)
    # By translation, since indexing by the spins would widen each to eight bytes.
    codes = np.array([-1, 0, 1] if is_inverted else [-1, 1, 0], np.int8)
    codes = np.frombuffer(
        found.spins.tobytes().translate(bytes.maketrans(b"\x00\x01\xff", codes.tobytes())), np.int8
    )
    series = pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels, object), ordered=True))
    series.attrs = {"read": found.source, "notes": list(found.notes)}
    return series

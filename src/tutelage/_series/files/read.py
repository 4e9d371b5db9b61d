"""The public `read_series`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._sequence.generation import Bits
from tutelage._series.files import clocks, columns
from tutelage._series.files.cells import kind_of, number_of
from tutelage._series.files.options import Reading
from tutelage._series.files.table import NO_SEPARATOR, Table, read_table
from tutelage._series.labels import Labels, ThirdValue

LARGEST_FILE = 2 * 10**9
_TITLE = re.compile(r"(?:(?:[^\n]*[^\W\d_][^\n]*|[ \t]*(?:#[^\n]*)?)\n){0,20}")
_BLANK_LINE = re.compile(r"\n[ \t]*\n")


class _Found(NamedTuple):
    spins: Bits
    labels: Labels
    source: str
    notes: Sequence[str] = ()


def _thresholded(values: np.ndarray, above: float) -> tuple[Bits, Labels]:
    spins = (values > above).view(np.int8) - (values <= above).view(np.int8)
    if spins.any() and not spins.min() < 0 < spins.max():
        raise InputError(
            f"The series is constant: its values, from {np.nanmin(values):g} to "
            f"{np.nanmax(values):g}, are all on one side of {above:g}; choose another --above."
        )
    return spins, Labels([f"at most {above:g}", f"above {above:g}"] * int(spins.any()))


def _from_array(path: Path, options: Reading) -> _Found:
    try:
        values = np.load(path, mmap_mode="r")
    except (ValueError, EOFError) as error:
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
        return _Found((labels := Labels()).encode(values), labels, "an array")
    except ThirdValue as third:
        raise columns.third_value(third.labels, f"position {third.place}") from None


def _ask_about_blank_line(line: int) -> InputError:
    return InputError(
        f"Row {line} is blank, which could be a missing value or just space; say which with "
        "--blank-lines missing or --blank-lines skip."
    )


def _from_bits(text: str, options: Reading) -> _Found | None:
    """The series, if below any title the text is 0s and 1s, with several on a line."""
    title = match.end() if (match := _TITLE.match(text)) else 0
    body = text[title:].strip()
    is_one_line = "\n" not in body
    if (
        options.above is not None
        or options.column
        or not re.search("[01]{3}" if not is_one_line else "[01].*[01].*[01]", body[:999])
    ):
        return None
    if body.encode().translate(None, b"01 \t\n" + b",;" * is_one_line) or re.search(
        r"[,;\t] *[,;\t]", body
    ):
        if (match := re.search(r"[^01\s]", body)) and re.match("[01]{16}", body):
            line = text.count("\n", 0, title + match.start()) + 1
            raise InputError(
                f"{match[0]!r} in row {line} is a third value among the 0s and 1s; correct it, or "
                "put each value on a line of its own."
            )
        return None
    if (blank := _BLANK_LINE.search(body)) and not options.blank_lines:
        raise _ask_about_blank_line(text.count("\n", 0, title + blank.start()) + 2)
    if blank and options.blank_lines == "missing":
        body = re.sub(r"\n(?=[ \t]*\n)", "?", body)
    table = bytes.maketrans(b"01?", b"\xff\x01\x00")
    spins = np.frombuffer(body.encode().translate(table, b" \t\n,;"), np.int8)
    labels = Labels([0, 1] if spins.min() < 0 < spins.max() else [int(spins.max() > 0)])
    return _Found(spins, labels, "a string of bits" + ", with its lines joined" * (not is_one_line))


def _as_column(text: str) -> str:
    """A series that is written along one line, with a line for each value instead."""
    *title, line = text.strip("\n").rsplit("\n", 1)
    separator = next((own for own in "\t;," if line.count(own) > 8), None)
    cells = line.split(separator)
    if len(cells) < 10 or any(
        len(own.split(separator)) > len(cells) / 2 for own in "".join(title).split("\n")[-2:]
    ):
        return text
    return "\n".join([*title, *(cell.strip() or "NA" for cell in cells)])


def _without_empty_rows(table: Table, options: Reading) -> Table:
    """Beside other columns an empty row is just space. In a single one it may be a value."""
    is_kept, filled = ~table.is_empty, np.flatnonzero(~table.is_empty)
    if len(table.columns) == 1 and filled[-1] - filled[0] >= len(filled):
        if not options.blank_lines:
            raise _ask_about_blank_line(
                table.lines[filled[0] + table.is_empty[filled[0] :].argmax()]
            )
        is_kept[filled[0] : filled[-1]] |= options.blank_lines == "missing"
    kept = [own._replace(places=own.places[is_kept]) for own in table.columns]
    return table._replace(columns=kept, lines=table.lines[is_kept])


def _from_table(text: str, options: Reading) -> _Found:
    table = read_table(_as_column(text), options.separator)
    if not table.columns:
        raise InputError("The file has no values.")
    table = _without_empty_rows(table, options)
    column = columns.named(table.columns, options.column) if options.column else None
    others = [own for own in table.columns if own is not column]
    timers = clocks.clock_columns(others) if len(table.columns) > 1 else []
    if not column:
        is_pair = [own.names for own in others] == [["1"], ["2"]] and table.separator == ","
        if (
            is_pair
            and not (timers or options.separator)
            and all(
                kind_of(f"{others[0].cell(row)},{others[1].cell(row)}") == "number"
                for row in (0, -1)
            )
            and options.above is not None
        ):
            raise InputError(
                f"Row {table.lines[0]} could be two columns or one number with a decimal comma; "
                'choose with --column, or give --separator ";" for the number.'
            )
        taken = [own.names for clock in timers for own in clock]
        column = columns.only_candidate([own for own in others if own.names not in taken], options)
    is_alone = table.separator == NO_SEPARATOR and len(column.names) == 1
    source = "one value a line" if is_alone else f"column {column.title}"

    def where(row: int) -> str:
        return f"row {table.lines[row]}" + f" of {source}" * (not is_alone)

    if options.above is None:
        spins, labels = columns.spins_of(column, options, where)
    else:
        spins, labels = _thresholded(columns.values_above(column, options, where), options.above)
    rows = f"{source}, rows {table.lines[0]} to {table.lines[-1]}"
    if options.ignore_dates or not timers:
        return _Found(spins, labels, rows)
    timeline = clocks.timeline(timers[0], table.lines)
    rows += f", timed by column {timers[0][0].title}"
    return _Found(timeline.spread(spins), labels, rows, timeline.notes)


def _from_text(path: Path, options: Reading) -> _Found:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(
            f"{path} is not text in UTF-8; save it as CSV in that encoding, or as .npy."
        )
    if found := _from_bits(text, options):
        return found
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
        blank_lines: "missing" or "skip", for blank lines between the values of a single column.
        ignore_dates: Take the rows as they stand. By default descending dates are turned round,
            and skipped ones are missing values.
        separator, decimal: The characters between cells and before decimals, if they are unclear.

    Returns:
        An ordered categorical in the order of time, whose second category is +1. Its `attrs` say
        what was `read`, and hold any `notes`.
    """
    name = None if column is None else str(column)
    options = Reading(name, above, missing, blank_lines, ignore_dates, separator, decimal)
    path = Path(path).expanduser()
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {path}; check the name.")
    if (size := path.stat().st_size) > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE / 1e9:g} GB; fit a part of it.")
    require_memory(5.0 * size, f"Reading {path}", "fit a part of it")
    found = (_from_array if path.suffix.lower() == ".npy" else _from_text)(path, options)
    first = list(found.labels.spellings.values())[1:] if options.above is not None else []
    labels, is_inverted = found.labels.settle(*first)
    codes = np.array([-1, 0, 1] if is_inverted else [-1, 1, 0], np.int8)
    codes = np.frombuffer(
        found.spins.tobytes().translate(bytes.maketrans(b"\x00\x01\xff", codes.tobytes())), np.int8
    )
    series = pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels, object), ordered=True))
    series.attrs = {"read": found.source, "notes": list(found.notes)}
    return series

"""From a text to its columns, whatever its separator and whatever stands above its header."""

import csv
import io
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Integers
from tutelage._series.files.cells import kind_of

SPACES, NO_SEPARATOR = " ", "\x1f"
_HEAD = 500  # lines from which the layout is judged
_MOST_COLUMNS = 10_000
_DECIMAL_COMMA = re.compile(r"[+-]?\d+(,\d+)?")


class Column(NamedTuple):
    """One column of the rows with data.

    Attributes:
        names: Its number from 1, and then whatever stands above it, the header last.
        cells, places: Its distinct cells, and for each row which it has.
        kind: What most of its first cells are: "number", "date", "word" or "missing".
    """

    names: list[str]
    cells: pd.Index
    places: Integers
    kind: str

    @property
    def title(self) -> str:
        """How messages call it."""
        return repr(self.names[-1]) if len(self.names) > 1 else self.names[0]

    def cell(self, row: int) -> str:
        """The text in one row."""
        return str(self.cells[self.places[row]])


class Table(NamedTuple):
    """The columns that hold anything, each row's line in the file, and which rows are empty."""

    columns: list[Column]
    lines: Integers
    is_empty: np.ndarray
    separator: str


def _split(lines: list[str], separator: str) -> list[list[str]]:
    lines = [" ".join(line.split()) for line in lines] if separator == SPACES else lines
    rows = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines
    )
    return [[cell.strip() for cell in row] for row in rows]


def _width(rows: list[list[str]]) -> int:
    """The commonest number of cells. In a tie the later rows count, since titles come first."""
    return Counter(len(row) for row in reversed(rows) if row).most_common(1)[0][0]


def _separator(lines: list[str]) -> str:
    lines = [line for line in lines if line.strip()]
    body = lines[len(lines) // 2 :]
    if all(_DECIMAL_COMMA.fullmatch(line.strip()) for line in body):
        header = [line for line in lines if kind_of(line.strip().split(",")[0]) == "word"][-1:]
        if not all("," in line for line in body + header):
            return NO_SEPARATOR
    for separator in "\t;|,":
        if _width(_split(body, separator)) > 1:
            return separator
    rows = _split(body, SPACES)
    is_even = len({len(row) for row in rows}) == 1 < len(rows[0])
    is_one_number = all(
        kind_of(line.strip()) == "number" and len(line.split()[-1]) > 2 for line in body
    )
    is_one_number |= all(kind_of(row[-1]) == "word" and not row[-1].isalpha() for row in rows)
    return SPACES if is_even and not is_one_number else NO_SEPARATOR


def _first_row(rows: list[list[str]], kinds: list[str]) -> int:
    """The first row that is like the later ones: numbers under numbers, and words that recur."""
    words = [Counter(cell.casefold() for cell in column) for column in zip(*rows, strict=True)]
    has_labels = [2 * len(own) <= max(len(rows), 8) for own in words]

    def fits(place: int, cell: str) -> bool:
        if kinds[place] == "word":
            return words[place][cell.casefold()] > 1 or not has_labels[place]
        return kind_of(cell) == kinds[place] or kinds[place] == "missing"

    for number, row in enumerate(rows):
        filled = [(place, cell) for place, cell in enumerate(row) if kind_of(cell) != "missing"]
        # The header of a pandas Series is ",0".
        if not filled or (
            not row[0]
            and len(row) > 1
            and all(own[0] for own in rows[number + 1 :][:9])
            and row[1:] == ["0"]
        ):
            continue
        has_date = any(kinds[place] == "date" == kind_of(cell) for place, cell in filled[:1])
        is_telling = any(kinds[place] != "word" or has_labels[place] for place, _ in filled)
        if (has_date and len(filled) > 1) or (is_telling and all(fits(*own) for own in filled)):
            return number
    return 0


def _kind(cells: tuple[str, ...]) -> str:
    kinds = Counter(kind for kind in map(kind_of, cells) if kind != "missing")
    return kinds.most_common(1)[0][0] if kinds else "missing"


def read_table(text: str, separator: str | None) -> Table:
    """Raises if a row has more cells than the others, since its values may then have moved."""
    text = re.sub(r"(?m)^[ \t]*#(?!N/A).*$", "", text) if "#" in text else text
    text = re.sub(r'(?m)^""$', "NA", text) if '""' in text else text  # an empty cell, all alone
    blank = text.count("\n", 0, len(text) - len(text.lstrip()))
    head = text.split("\n", blank + _HEAD)[blank : blank + _HEAD]
    if not any(map(str.strip, head)):
        raise InputError("The file has no values.")
    try:
        rows = _split(head, separator := separator or _separator(head))
    except csv.Error as error:
        raise InputError(f"The file is not a table ({error}); save it as CSV.") from None
    if (widest := max(map(len, rows))) > _MOST_COLUMNS:
        raise InputError(
            f"The file has over {_MOST_COLUMNS} columns; put the series in one column."
        )
    lengths, rows = list(map(len, rows)), [row + [""] * (widest - len(row)) for row in rows]
    filled = [row for row in rows if any(row)] or rows
    kinds = [_kind(cells) for cells in zip(*filled[len(filled) // 3 :], strict=True)]
    first = _first_row(rows, kinds)
    above = [(row, n) for row, n in zip(rows[:first], lengths, strict=False) if any(row)]
    width = max(
        [
            _width([[""] * n for n in lengths[first:]] + [[""]] * (not any(lengths[first:]))),
            *(n for _, n in above[-1:] if separator != SPACES),
        ]
    )
    try:
        frame = pd.read_csv(
            io.StringIO(text.split("\n", blank + first)[-1]),
            sep=r"\s+" if separator == SPACES else separator,
            names=range(widest + 1),
            index_col=False,
            dtype="category",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        cause = re.sub(
            r"(?<=line )\d+", lambda n: str(int(n[0]) + blank + first), str(error).strip()
        )
        raise InputError(
            f"The file is not an even table ({cause}); fix it, or give --separator."
        ) from None
    lines, columns = blank + first + 1 + np.arange(len(frame)), []
    counts = np.zeros(len(frame), np.int16)
    for place, (_, values) in enumerate(frame.items()):
        places, cells = pd.factorize(
            values.cat.categories.astype(str).str.strip().append(pd.Index([""]))
        )
        places = places.astype(np.int32)[values.cat.codes.to_numpy()]
        counts += (is_filled := (cells != "")[places])
        if place >= width and is_filled.any():
            raise InputError(
                f"Row {lines[is_filled.argmax()]} has more cells than the others; fix it, or give "
                "--separator."
            )
        if is_filled.any():
            names = [str(place + 1), *(row[place] for row, _ in above if row[place])]
            columns.append(Column(names, cells, places, kinds[place]))
    if separator == SPACES and (is_short := (counts > 0) & (counts < width)).any():
        raise InputError(
            f"Row {lines[is_short.argmax()]} lacks a cell, and spaces do not show which; write NA."
        )
    return Table(columns, lines, counts == 0, separator)

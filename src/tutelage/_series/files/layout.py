"""Which lines of a text are data, and how they divide into cells. The first lines decide."""

import csv
import itertools
import re
from collections import Counter
from typing import NamedTuple

from tutelage._core.errors import InputError
from tutelage._series.files.cells import kind_of
from tutelage._series.files.options import Reading

SPACES, NO_SEPARATOR = " ", "\x1f"
_HEAD = 500  # lines
_MOST_COLUMNS = 10_000
_LONGEST_FOOTER = 20
_DECIMAL_COMMA = re.compile(r"[+-]?\d+(,\d+)?")
_SUMMARY = re.compile(r"(totals?|sum|mean|average)\b", re.IGNORECASE)

Row = list[str]


class Layout(NamedTuple):
    """A text's table.

    Attributes:
        body: Its lines with data, the first of which is line number `first` of the text.
        names: For each column, whatever stands above it, the header last.
        kinds: For each column, what most of its cells are.
        width: How many cells a row may fill.
        footer: The first text below the data, if there is any.
    """

    body: str
    first: int
    separator: str
    names: list[list[str]]
    kinds: list[str]
    width: int
    footer: str


def _split(lines: list[str], separator: str) -> list[Row]:
    lines = [" ".join(line.split()) for line in lines] if separator == SPACES else lines
    try:
        rows = [
            next(csv.reader([x], delimiter=separator, skipinitialspace=True), []) for x in lines
        ]
    except csv.Error as error:
        raise InputError(f"The file is not a table ({error}); save it as CSV.") from None
    return [[cell.strip() for cell in row] for row in rows]


def _width(rows: list[Row]) -> int:
    """The commonest number of cells. In a tie the later rows count, since titles come first."""
    return max(
        widths := Counter(len(x) for x in reversed(rows) if x), key=widths.__getitem__, default=1
    )


def _separator(lines: list[str]) -> str:
    lines = [line.strip(" ") for line in lines if line.strip()]
    body = lines[len(lines) // 3 : len(lines) - min(len(lines) // 4, _LONGEST_FOOTER)]
    if all(map(_DECIMAL_COMMA.fullmatch, body)):
        header = [
            line for line in lines[: len(lines) // 3] if kind_of(line.split(",")[0]) == "word"
        ]
        if not all("," in line for line in body + header[-1:]):
            return NO_SEPARATOR
    for separator in "\t;|,":
        if _width(_split(body, separator)) > 1:
            return separator
    rows = _split(body, SPACES)
    is_even = sum(len(row) == _width(rows) > 1 for row in rows) > 0.9 * len(rows)
    is_one_number = all(kind_of(line) == "number" and len(line.split()[-1]) > 2 for line in body)
    return SPACES if is_even and not is_one_number else NO_SEPARATOR


def _kind(cells: tuple[str, ...]) -> str:
    kinds = Counter(kind for kind in map(kind_of, cells) if kind != "missing")
    return kinds.most_common(1)[0][0] if kinds else "missing"


def _is_numbered_header(row: Row, below: list[Row]) -> bool:
    """Such as pandas writes for columns without names, or a table with a column for each year."""
    numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 5]
    if len(numbers) < len(row) - (not row[0]) or any(
        b != a + 1 for a, b in itertools.pairwise(numbers)
    ):
        return False
    if not row[0]:
        return numbers[:1] == [0] and all(own[0] for own in below)
    is_unlike = bool(below) and all("." in own[-1] for own in below if own[-1])
    return len(numbers) > 2 + (numbers[0] < 1000) or (numbers[0] == 0 and is_unlike)


def _first_row(rows: list[Row], kinds: list[str], text: str, options: Reading) -> int:
    """The first row that is like the later ones: numbers under numbers, and words that recur."""
    words = [Counter(cell.casefold() for cell in column) for column in zip(*rows, strict=True)]
    has_labels = [2 * len(own) <= max(len(rows), 8) for own in words]

    def fits(place: int, cell: str) -> bool:
        if kinds[place] != "word":
            return kinds[place] in (kind_of(cell), "missing")
        if words[place][cell.casefold()] > 1 or not has_labels[place]:
            return True
        is_rare = len(words[place]) < 5 and len(kinds) == 1  # Its next turn may come much later.
        return is_rare and text.count(f"\n{cell}\n") > 1

    for number, row in enumerate(rows):
        filled = [(place, cell) for place, cell in enumerate(row) if not options.is_missing(cell)]
        if not filled or _is_numbered_header(row, rows[number + 1 : number + 30]):
            continue
        has_date = len(filled) > 1 and kinds[filled[0][0]] == "date" == kind_of(filled[0][1])
        is_telling = any(kinds[place] != "word" or has_labels[place] for place, _ in filled)
        if has_date or (is_telling and all(itertools.starmap(fits, filled))):
            while (
                number and any(rows[number - 1]) and all(map(options.is_missing, rows[number - 1]))
            ):
                number -= 1
            return number + options.header
    return int(options.header)


def _footer_length(rows: list[Row], kinds: list[str], width: int) -> int:
    """How many of the last rows are sums or remarks. A faulty value in the last row is neither."""
    length = 0
    for count, row in enumerate(reversed(rows), 1):
        if not (cells := list(filter(None, row))):
            continue
        is_prose = len(cells[0].split()) > 1 and kind_of(cells[0]) != kinds[0]
        is_prose |= kinds[0] == "word" and len(cells[0].split()) > 2 and rows.count(row) == 1
        is_unlike = width > 1 and kind_of(row[0]) == "word" != kinds[0]
        is_unlike |= kinds[0] == "date" and not row[0]
        if not (is_prose or is_unlike or (_SUMMARY.match(cells[0]) and rows.count(row) == 1)):
            break
        length = count
    return length * (length < len(rows))


def _aligned(header: Row, data: list[Row], is_quoted: bool, separator: str) -> Row:
    """A header with a name for each column, or none if it is unclear which name is whose."""
    filled = max((place + 1 for row in data for place, cell in enumerate(row) if cell), default=0)
    if len(header) == filled or (len(header) > filled and separator != SPACES):
        return header
    # R and pandas leave the rows' own names without a header, and a date may hold a space.
    starts = [row[0] for row in data[:3]]
    has_names = (is_quoted or separator == SPACES) and starts in (list("012"), list("123"))
    has_time = separator == SPACES and kind_of(data[0][0]) == "date"
    return ["", *header] if len(header) == filled - 1 and (has_names or has_time) else []


def layout_of(text: str, options: Reading) -> Layout:
    """Find the table in a text that has some values."""
    blank = text.count("\n", 0, len(text) - len(text.lstrip()))
    head = text.split("\n", blank + _HEAD)[blank : blank + _HEAD]
    cells = _split(head, separator := options.separator or _separator(head))
    if (widest := max(map(len, cells))) > _MOST_COLUMNS:
        raise InputError(
            f"The file has over {_MOST_COLUMNS} columns; put the series in one column."
        )
    usual = _width(cells[len(cells) // 3 :])
    rows = [row + [""] * (widest - len(row)) for row in cells]
    filled = [row for row in rows if any(row)] or rows
    kinds = [_kind(column) for column in zip(*filled[len(filled) // 3 :], strict=True)]
    first = _first_row(rows, kinds, text, options)

    above = [row for row in cells[:first] if any(row)]
    data = [x for x in cells[first:] if len(x) == usual]
    if above and data:
        above = [_aligned(row, data, head[first].startswith('"'), separator) for row in above]
    names = [[row[i] for row in above if row[i:] and row[i]] for i in range(widest)]

    *body, tail = text.split("\n", blank + first)[-1].rstrip().rsplit("\n", _LONGEST_FOOTER)
    lines = [*body, tail]
    last = _split(lines[-_LONGEST_FOOTER:], separator)
    kept = len(lines) - _footer_length(last, kinds, usual)
    width = max(usual, *map(len, above[-1:] or [[]]))
    footer = "".join(lines[kept : kept + 1])
    return Layout(
        "\n".join(lines[:kept]), blank + first + 1, separator, names, kinds, width, footer
    )

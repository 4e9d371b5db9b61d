"""Which lines of a text are data, and how they divide into cells. The first lines decide.

A line that looks like data is never passed over. If it is faulty, reading its cells will say so.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import takewhile, zip_longest

from tutelage._core.errors import InputError
from tutelage._series.files.cells import kind_of
from tutelage._series.files.options import Reading

SPACES, NO_SEPARATOR = " ", "\x1f"
COMMENT = re.compile(r"^[ \t]*#(?![A-Z]+[/!?]|[,;\t])")  # but not #N/A, nor a column "#"
_HEAD, _PREAMBLE, _LONGEST_FOOTER = 500, 100, 20  # lines
_MOST_COLUMNS, _MOST_LABELS = 10_000, 8
# How unlike its column a cell may be. Directly below a header, even a faulty one is data.
_EXACT, _MISTYPED, _FAULTY = range(3)
_SIMILARITY = 1.0, 1.0, 0.6  # of a word to a label, at each of those
_FAULT = re.compile(r"^(\w|#.*|[+-]?inf|\D+ \d+)$|\d[.,]\d")
_SUMMARY = re.compile(r"(totals?|sum|mean|average)\b", re.IGNORECASE)

type Row = list[str]


def _split(lines: list[str], separator: str) -> list[Row]:
    lines = [" ".join(line.split()) for line in lines] if separator == SPACES else lines
    try:
        rows = [next(csv.reader([x], delimiter=separator, skipinitialspace=True)) for x in lines]
    except csv.Error as error:
        raise InputError(f"The file is not a table ({error}); save it as CSV.") from None
    return [[cell.strip() for cell in row] for row in rows]


def _width(rows: list[Row]) -> int:
    """The commonest number of cells. In a tie the later rows count, since titles come first."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _separator(lines: list[str]) -> str:
    """The first that divides most lines of the body."""
    body = lines[len(lines) // 3 : len(lines) - min(len(lines) // 4, _LONGEST_FOOTER)]
    header = [line for line in lines[: len(lines) // 3] if kind_of(line.split(",")[0]) == "word"]
    has_decimals = all(re.fullmatch(r"[+-]?\d+(,\d+)?", line) for line in body)
    is_spaced_number = all(re.fullmatch(r"[+-]?\d{1,3}( \d{3})*([.,]\d+)?", x) for x in body)
    if not (has_decimals and not all("," in line for line in body + header[-1:])):
        for separator in "\t;|,":
            if _width(_split(body, separator)) > 1:
                return separator
    is_even = sum(len(line.split()) > 1 for line in body) > 0.9 * len(body)
    return SPACES if is_even and not is_spaced_number else NO_SEPARATOR


def _commonest_kind(cells: Iterable[str]) -> str:
    kinds = Counter(kind for kind in map(kind_of, cells) if kind != "missing")
    return max(kinds, key=kinds.__getitem__, default="missing")


def _is_numbering(row: Row, below: list[Row]) -> bool:
    """Whether a header is numbers: those that pandas gives to nameless columns, or years."""
    names = row[1:] if kind_of(row[0]) != "number" else row
    numbers = [int(name) for name in names if name.isdecimal() and len(name) < 5]
    if not numbers or numbers != list(range(numbers[0], numbers[0] + len(names))):
        return False
    last = {own[-1] for own in below if own and kind_of(own[-1]) != "missing"}
    is_unlike = all("." in cell for cell in last) or (len(last) == 2 and row[-1] not in last)
    is_pandas = numbers[0] == 0 and (not row[0] or (is_unlike and names == row))
    return is_pandas or len(numbers) > (2 if numbers[0] >= 1000 else 3)


class Layout:
    """The table in a text's lines.

    Attributes:
        first, end: The first line of data, and the one after the last, counted from 0.
        width, widest: The number of cells in most rows, and the most that was seen.
        kinds: For each column, what most of its cells are.
        labels: For each column of a few words, those that recur.
        headers: The rows above the data, each with a name for each column or with none.
    """

    def __init__(self, lines: list[str], options: Reading) -> None:
        start = next((row for row, line in enumerate(lines) if line.strip()), 0)
        head, self.options = lines[start : start + _HEAD], options
        if not (plain := [x.strip(" ") for x in head if x.strip() and not COMMENT.match(x)]):
            raise InputError("The file has no values.")
        self.separator = options.separator or _separator(plain)
        body = (sample := _split(plain, self.separator))[len(sample) // 3 :]
        self.width, self.widest = _width(body), max(map(len, sample))
        if self.widest > _MOST_COLUMNS:
            raise InputError(f"The file has over {_MOST_COLUMNS} columns; put the series in one.")
        self.kinds = [*map(_commonest_kind, zip_longest(*body, [""] * self.widest, fillvalue=""))]
        # A header that is repeated must not pass for a label.
        sample = [x for x in sample if self.kinds[0] == "word" or kind_of(x[0]) != "word"]
        counts = [Counter(map(str.casefold, own)) for own in zip_longest(*sample, fillvalue="")]
        if self.kinds == ["word"]:  # The next turn of a rare label may come much later.
            counts = [
                Counter({x.strip().casefold(): n for x, n in Counter(lines).items() if n > 1})
            ]
        self.labels = [[word for word, n in own.items() if n > 1 and word] for own in counts] + [[]]
        rows = _split([COMMENT.sub("", line) for line in head], self.separator)
        first = self._first(rows, head) + options.header
        self.first, data = start + first, [row for row in rows[first:] if len(row) == self.width]
        self.headers = [self._aligned(row, data) for row in rows[:first] if any(row) and data]
        last = lines[max(self.first + 1, len(lines) - _LONGEST_FOOTER) :]
        self.end = len(lines) - len([*takewhile(self._is_footer, last[::-1])])

    def _likeness(self, row: Row, leniency: int) -> list[bool]:
        """Whether each cell is like its column, wherever that can be told."""
        votes = []
        for cell, kind, labels in zip(row, self.kinds, self.labels, strict=False):
            if self.options.is_missing(cell) or kind == "missing":
                continue
            if kind != "word":
                is_typo = 2 * len(re.findall(r"\d", cell)) > len(cell) or cell in set("OolI")
                is_typo |= leniency == _FAULTY and self.width == 1 and bool(_FAULT.search(cell))
                votes.append(kind_of(cell) == kind or (is_typo and leniency != _EXACT))
            elif 0 < len(labels) <= _MOST_LABELS:
                is_near = get_close_matches(cell.casefold(), labels, 1, _SIMILARITY[leniency])
                votes.append(bool(is_near) or sorted(cell.casefold()) in map(sorted, labels))
        return votes

    def _first(self, rows: list[Row], lines: list[str]) -> int:
        """The first row that is like the later ones, or the mistyped ones just above that."""
        places = [n for n, x in enumerate(lines) if x.strip(" \t,;") and not COMMENT.match(x)]
        places = [n for n in places if n > _PREAMBLE or not _is_numbering(rows[n], rows[n + 1 :])]
        sure = (
            n
            for n in places
            if len(rows[n]) >= self.width and all(self._likeness(rows[n], _EXACT) or [False])
        )
        first = next(sure, 0)
        for number in reversed([n for n in places if n < first]):
            above, row = rows[number - 1] if number else [], rows[number]
            has_header = len(above) >= self.width and not any(self._likeness(above, _EXACT))
            has_header &= any(above) and (self.width > 1 or " " not in above[0])  # or else a title
            votes = self._likeness(row, _FAULTY if has_header else _MISTYPED)
            is_part = lines[number].count('"') % 2  # of a row with a line break in a cell
            is_long = is_part or 2 * len(row) > self.width
            is_data = any(votes) if has_header else any(votes[:1]) and is_long
            if is_data or all(map(self.options.is_missing, row)):
                first = number
            elif not is_part:
                break
        return first

    def _is_footer(self, line: str) -> bool:
        """Whether a last line is a sum or a remark. A faulty value is neither."""
        (row,), kind = _split([line], self.separator), self.kinds[0]
        if not any(row) or COMMENT.match(line) or (kind == "date" and not row[0]):
            return True
        if not row[0] or kind_of(row[0]) == kind != "word" or row[0].casefold() in self.labels[0]:
            return False
        is_prose = len(row[0].split()) > 1 and (kind != "word" or not any(row[1:]))
        is_unlike = self.width > 1 and kind != "word" and not any(self._likeness(row[:1], _FAULTY))
        return is_prose or is_unlike or bool(_SUMMARY.match(row[0]))

    def _aligned(self, header: Row, data: list[Row]) -> Row:
        """A header with a name for each column, or none if it is unclear which name is whose."""
        filled = max((n + 1 for row in data for n, cell in enumerate(row) if cell), default=0)
        if len(header) == filled or (len(header) > filled and self.separator != SPACES):
            return header
        # R and pandas leave the rows' own names without a header, and a date may hold a space.
        is_numbered = [row[0] for row in data[:3]] in (list("012"), list("123"))
        has_time = self.separator == SPACES and self.kinds[0] == "date"
        return ["", *header] if len(header) == filled - 1 and (is_numbered or has_time) else []

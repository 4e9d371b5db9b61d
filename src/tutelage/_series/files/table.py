"""From a text to its columns, with an account of every line."""

import io
import re
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Integers
from tutelage._series.files.cells import kind_of
from tutelage._series.files.layout import COMMENT, SPACES, Layout


@dataclass(eq=False)
class Column:
    """`names` are its number from 1, and then whatever stands above it, the header last."""

    names: list[str]
    kind: str
    cells: np.ndarray
    rows: Integers  # of the file, counted from 1

    @property
    def title(self) -> str:
        """How messages call it."""
        return repr(self.names[-1]) if len(self.names) > 1 else self.names[0]

    @property
    def name(self) -> str:
        """Its header in lower case, with any unit below it."""
        return " ".join(self.names[1:][-2:]).lower().replace("_", " ")

    def where(self, place: int | np.integer) -> str:
        """How messages call one cell."""
        return f"{self.cells[place].strip()!r} in row {self.rows[place]} of column {self.title}"

    def take(self, places: np.ndarray | slice) -> Column:
        """Some of the cells."""
        return replace(self, cells=self.cells[places], rows=self.rows[places])


def _cells(body: list[str], rows: Integers, layout: Layout) -> np.ndarray:
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.StringIO("\n".join(body) + "\n"),
                sep=r"\s+" if layout.separator == SPACES else layout.separator,
                names=range(layout.widest + 4),
                index_col=False,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
            )
    except (pd.errors.ParserError, pd.errors.EmptyDataError, pd.errors.ParserWarning) as error:
        cause = re.sub(r"(?<=line )\d+", lambda n: str(rows[int(n[0]) - 1]), str(error)).strip()
        raise InputError(
            f"The file is no even table ({cause}); fix it, or give --separator."
        ) from None
    if len(frame) < len(body):  # A quoted remark may have several lines, but must swallow no row.
        is_quoted = np.cumsum([0, *(line.count('"') for line in body[:-1])]) % 2
        for place in np.flatnonzero(is_quoted):
            cells = body[place].split(layout.separator)
            if len(cells) >= layout.width and kind_of(cells[0]) == layout.kinds[0]:
                raise InputError(f"A quote joins row {rows[place]} to an earlier one; remove it.")
    return frame.to_numpy().T


def read_table(lines: list[str], layout: Layout) -> tuple[list[Column], np.ndarray]:
    """The columns that hold anything, and which of their rows are empty.

    Comments and repeats of the header are left out. A row with a cell too many is refused, since
    its values may have moved, unless that cell is a remark after a number.
    """
    body, rows = lines[layout.first : layout.end], np.arange(layout.first, layout.end) + 1
    titles = {line for line in lines[: layout.first] if line.strip(" \t,;")}
    titles = titles if layout.width > 1 else set()
    if "#" in "".join(body) or not titles.isdisjoint(body):
        is_kept = [not (line in titles or COMMENT.match(line)) for line in body]
        body, rows = np.array(body, object)[is_kept].tolist(), rows[is_kept]
    if not body:
        raise InputError("The file has no values.")
    cells = _cells(["NA" if x == '""' else x for x in body] if '""' in body else body, rows, layout)
    is_filled, rows = cells != "", rows[: cells.shape[1]]
    width = max([layout.width, *map(len, layout.headers[-1:])])
    for place in np.flatnonzero(is_filled[width:].any(axis=0)):
        last, extra = (kind_of(cell.strip()) for cell in cells[width - 1 : width + 1, place])
        may_have_moved = last == "word" and layout.separator != SPACES
        if extra in ("number", "missing") or may_have_moved:
            raise InputError(
                f"Row {rows[place]} has more cells than the others; fix it, or give --separator."
            )
    counts = is_filled.sum(axis=0)
    if layout.separator == SPACES and (is_short := (counts > 0) & (counts < width)).any():
        raise InputError(
            f"Row {rows[is_short.argmax()]} lacks a cell, and spaces do not show which; write NA."
        )
    columns = [
        Column(
            [str(n + 1), *(own[n] for own in layout.headers if own[n:] and own[n])],
            kind,
            cells[n],
            rows,
        )
        for n, kind in enumerate(layout.kinds[:width])
        if is_filled[n].any()
    ]
    if not columns:
        raise InputError("The file has no values.")
    return columns, counts == 0

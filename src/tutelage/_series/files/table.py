"""From a text to its columns."""

import io
import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Integers
from tutelage._series.files.layout import SPACES, Layout, layout_of
from tutelage._series.files.options import Reading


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
    layout: Layout

    def rows(self, is_kept: np.ndarray) -> Table:
        """Some of the rows."""
        columns = [own._replace(places=own.places[is_kept]) for own in self.columns]
        return Table(columns, self.lines[is_kept], self.is_empty[is_kept], self.layout)


def _frame(layout: Layout) -> pd.DataFrame:
    try:
        return pd.read_csv(
            io.StringIO(layout.body + "\n"),
            sep=r"\s+" if layout.separator == SPACES else layout.separator,
            names=range(len(layout.kinds) + 1),
            index_col=False,
            dtype="category",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError, pd.errors.ParserWarning) as error:
        cause = re.sub(r"(?<=line )\d+", lambda n: str(int(n[0]) + layout.first - 1), str(error))
        raise InputError(
            f"The file is not an even table ({cause.strip()}); fix it, or give --separator."
        ) from None


def read_table(text: str, options: Reading) -> Table:
    """Raises if a row has more cells than the others, since its values may then have moved."""
    text = re.sub(r'(?m)^""$', "NA", text) if '""' in text else text  # an empty cell, all alone
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):  # cells lost
        frame = _frame(layout := layout_of(text, options))
    lines = layout.first + np.arange(len(frame))
    counts = np.zeros(len(frame), np.int16)
    columns = []
    for place, (_, values) in enumerate(frame.items()):
        stripped = values.cat.categories.astype(str).str.strip().append(pd.Index([""]))
        places, cells = pd.factorize(stripped)
        places = places.astype(np.int32)[values.cat.codes.to_numpy()]
        counts += (is_filled := (cells != "")[places])
        if not is_filled.any():
            continue
        if place >= min(layout.width, len(layout.kinds)):
            raise InputError(
                f"Row {lines[is_filled.argmax()]} has more cells than the others; fix it, or give "
                "--separator."
            )
        names = [str(place + 1), *layout.names[place]]
        columns.append(Column(names, cells, places, layout.kinds[place]))
    if not columns:
        raise InputError("The file has no values.")
    if layout.separator == SPACES and (is_short := (counts > 0) & (counts < layout.width)).any():
        raise InputError(
            f"Row {lines[is_short.argmax()]} lacks a cell, and spaces do not show which; write NA."
        )
    return Table(columns, lines, counts == 0, layout)

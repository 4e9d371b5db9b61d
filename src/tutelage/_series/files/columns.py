"""Which column of a table is the series, and its values."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from tutelage._core.errors import InputError
from tutelage._core.names import spelling
from tutelage._numerics.arrays import Floats
from tutelage._series.files.cells import date_readings, kind_of, number_of, numbers_of
from tutelage._series.files.options import Reading
from tutelage._series.files.table import Column
from tutelage._series.labels import meaning


def _listed(columns: list[Column]) -> str:
    return ", ".join([own.title for own in columns[:12]] + ["…"] * (len(columns) > 12))


def named(columns: list[Column], name: str) -> Column:
    """The column with that header, whatever its case, or else with that number."""
    found = (
        [own for own in columns if name in own.names[1:]]
        or [own for own in columns if spelling(name) in filter(None, map(spelling, own.names[1:]))]
        or [own for own in columns if name == own.names[0]]
    )
    if len(found) > 1:
        numbers = " and ".join(own.names[0] for own in found)
        raise InputError(f"Columns {numbers} are all {name!r}; give its number.")
    if not found:
        raise InputError(
            f"There is no column {name!r} with values; choose from {_listed(columns)}."
        )
    return found[0]


def label_of(cell: str, options: Reading) -> Any:
    """A cell with one spelling for each number, or None if it is missing."""
    if options.is_missing(cell):
        return None
    values = [number_of(cell, mark) for mark in (options.decimal or ".,")]
    value = next((x for x in values if not np.isnan(x)), None)
    return cell if value is None else int(value) if value.is_integer() else value


def refuse_decimal_commas(columns: list[Column]) -> None:
    """Raise if what looks like two columns without a header could be one with decimal commas."""
    if [own.names for own in columns] == [["1"], ["2"]]:
        ends = (",".join(own.cells[row] for own in columns) for row in (0, -1))
        if all(kind_of(line) == "number" for line in ends):
            raise InputError(
                f"Row {columns[0].rows[0]} could be two columns or one number with a decimal "
                'comma; choose with --column, or give --separator ";" for the number.'
            )


def only_candidate(columns: list[Column], options: Reading) -> Column:
    """The one column that can be the series, perhaps with faulty cells."""
    likely, varying = [], []
    for column in columns if len(columns) > 1 else ():
        totals = Counter[Any]()
        for cell, count in pd.Series(column.cells).value_counts()[:50].items():
            totals[meaning(label_of(cell, options))] += count
        known = len(column.cells) - totals.pop(None, 0)
        is_binary = len(totals) <= 3 or sum(n for _, n in totals.most_common(2)) > 0.9 * known
        is_fit = column.kind in ("number", "date") if options.needs_numbers else is_binary
        varying += [column] * (len(totals) > 1)
        likely += [column] * (len(totals) > 1 and is_fit)
    found = [own for own in likely or varying or columns if own.kind != "date" or options.bin]
    if len(found) == 1:
        return found[0]
    if not found:
        raise InputError("The file has only dates or counters; name the series with --column.")
    if likely:
        raise InputError(
            f"Several columns could be the series: {_listed(found)}; choose with --column."
        )
    raise InputError(
        f"No column has {'numbers' if options.needs_numbers else 'just two values'}; choose one of "
        f"{_listed(found)} with --column, and turn numbers into bits with --above X or --changes."
    )


def numbers_in(column: Column, options: Reading) -> Floats:
    """Each row's number, or NaN if it is missing. The dates of events are seconds."""
    places, cells = pd.factorize(column.cells)
    if column.kind == "date" and options.bin:
        dates = min(
            date_readings([cell.strip() for cell in cells]), key=lambda own: np.ptp(own.asi8)
        )
        readings = [(dates - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy()]
    else:
        marks = options.decimal or (".," if any("," in cell for cell in cells) else ".")
        readings = sorted(
            (numbers_of(cells, mark) for mark in marks), key=lambda x: np.isnan(x).sum()
        )
    values, other = readings[0], readings[-1]
    is_faulty = np.isnan(values)
    is_faulty[is_faulty] = [not options.is_missing(cell) for cell in cells[is_faulty]]
    if is_faulty.any():
        raise InputError(
            f"{column.where(is_faulty[places].argmax())} is not a number; correct it, mark it with "
            "--missing, or leave out --above if the values are labels."
        )
    if (np.isnan(values) == np.isnan(other)).all() and (
        differs := np.abs(values - other) > 0
    ).any():
        raise InputError(
            f"The comma of {column.where(differs[places].argmax())} could mark decimals or "
            "thousands; say which mark is the decimal one with --decimal , or --decimal ."
        )
    return values[places]

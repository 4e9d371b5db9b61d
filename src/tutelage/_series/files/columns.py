"""Which column of a table is the series, and its values as spins."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tutelage._bit_generator.model.generation import Bits
from tutelage._core.errors import InputError
from tutelage._core.names import spelling
from tutelage._series.files.cells import decimal_marks, kind_of, number_of, numbers_of
from tutelage._series.files.options import Reading
from tutelage._series.files.table import Column
from tutelage._series.labels import Labels, ThirdValue, meaning

_MOST_LISTED = 12


def _listed(columns: list[Column]) -> str:
    titles = [own.title for own in columns[:_MOST_LISTED]]
    return ", ".join(titles + ["…"] * (len(columns) > _MOST_LISTED))


def named(columns: list[Column], name: str) -> Column:
    """The column with that header, whatever its case, or else with that number."""
    tests: list[Callable[[Column], bool]] = [
        lambda own: name in own.names[1:],
        lambda own: bool(spelling(name)) and spelling(name) in map(spelling, own.names[1:]),
        lambda own: name == own.names[0],
    ]
    for test in tests:
        if len(found := list(filter(test, columns))) == 1:
            return found[0]
        if found:
            numbers = " and ".join(own.names[0] for own in found)
            raise InputError(f"Columns {numbers} are all {name!r}; give --column its number.")
    raise InputError(f"There is no column {name!r} with values; choose from {_listed(columns)}.")


def _label(cell: str, options: Reading) -> Any:
    """A cell with one spelling for each number, or None if it is missing."""
    if options.is_missing(cell):
        return None
    values = [number_of(cell, mark) for mark in (options.decimal or ".,")]
    value = next((x for x in values if not np.isnan(x)), None)
    return cell if value is None else int(value) if value.is_integer() else value


def _may_be_series(column: Column, options: Reading) -> tuple[bool, bool]:
    """Whether it could be what is meant, perhaps with some faulty cells, and whether it varies."""
    counts, totals = np.bincount(column.places), Counter[Any]()
    for place in np.argsort(-counts, kind="stable")[:50]:
        totals[meaning(_label(str(column.cells[place]), options))] += counts[place]
    known = len(column.places) - totals.pop(None, 0)
    varies = len(totals := +totals) > 1
    if options.above is not None:
        return varies and column.kind == "number", varies
    is_nearly_binary = sum(count for _, count in totals.most_common(2)) > 0.9 * known
    return varies and (len(totals) <= 3 or is_nearly_binary), varies


def only_candidate(columns: list[Column], options: Reading) -> Column:
    """The one column that can be the series. Raises if that is not plain."""
    verdicts = [_may_be_series(own, options) for own in columns]
    likely, varying = (
        [own for own, x in zip(columns, verdicts, strict=True) if x[i]] for i in (0, 1)
    )
    if not (found := [own for own in likely or varying or columns if own.kind != "date"]):
        raise InputError(
            "The file has only dates or counters; fill in or name the series' --column."
        )
    if len(found) == 1:
        return found[0]
    if len(found[0].places) == 1:
        raise InputError("The file has only one row; give it a row for each step.")
    if likely:
        raise InputError(
            f"Several columns could be the series: {_listed(found)}; choose with --column."
        )
    wanted = "numbers" if options.above is not None else "just two values"
    raise InputError(
        f"No column has {wanted}; choose one of {_listed(found)} with --column, and turn numbers "
        "into bits with --above X."
    )


def _decimal(column: Column, where: Callable[[int], str]) -> str:
    marked = column.cells[column.cells.str.contains(",", regex=False)]
    if not len(marked):
        return "."
    if len(marks := decimal_marks(column.cells)) == 1:
        return marks.pop()
    if not (numbers := [cell for cell in marked if kind_of(cell) == "number"]):
        return "."
    row = int((column.places == column.cells.get_loc(numbers[0])).argmax())
    raise InputError(
        f"In {where(row)}, the comma of {numbers[0]!r} could mark decimals or thousands; say which "
        "mark is the decimal one with --decimal , or --decimal ."
    )


def values_above(column: Column, options: Reading, where: Callable[[int], str]) -> np.ndarray:
    """Each row's number, or NaN if it is missing."""
    values = numbers_of(column.cells, options.decimal or _decimal(column, where))
    is_faulty = np.isnan(values)
    is_faulty[is_faulty] = [not options.is_missing(cell) for cell in column.cells[is_faulty]]
    if (rows := np.flatnonzero(is_faulty[column.places])).size:
        raise InputError(
            f"{column.cell(rows[0])!r} in {where(rows[0])} is not a number; correct it, mark it "
            "with --missing, or leave out --above if the values are labels."
        )
    values[
        np.isin(values, [number_of(word, options.decimal or ".") for word in options.missing])
    ] = np.nan
    return values[column.places]


def spins_of(column: Column, options: Reading, where: Callable[[int], str]) -> tuple[Bits, Labels]:
    """The spins of a column with two labels."""
    places, firsts = pd.factorize(column.places)  # in the order of their first rows
    labels, spins = Labels(), np.empty(len(firsts), np.int8)
    for number, first in enumerate(firsts):
        try:
            label = _label(column.cells[first], options)
            spins[number] = labels.encode(np.array([label], object))[0]
        except ThirdValue as third:
            raise third_value(third.labels, where(int((places == number).argmax()))) from None
    return spins[places], labels


def third_value(labels: list[Any], place: str) -> InputError:
    """The error for a label too many, with the options that may settle it."""
    are_numbers = not any(isinstance(label, str) for label in labels)
    remedy = "turn numbers into bits with --above X" if are_numbers else "correct it"
    return InputError(
        f"{labels[2]!r} in {place} is a third value beside {labels[0]!r} and {labels[1]!r}; "
        f"{remedy}, or name one that stands for a missing value with --missing."
    )

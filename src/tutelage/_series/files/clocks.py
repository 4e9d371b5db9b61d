"""The columns of a table that tell the time: dates, and counters such as years."""

import re
from collections.abc import Iterator

import numpy as np

from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats, Integers
from tutelage._series.files.cells import TIME_OF_DAY, date_readings, decimal_marks, numbers_of
from tutelage._series.files.table import Column
from tutelage._series.timeline import Timeline, ticks_of, timeline_of

REMEDY = "take the rows as they stand with --ignore-dates"
_DATE_NAMES = re.compile(r"\b(dates?|datum|datetime|timestamp|fecha)\b")
_COUNTER_NAMES = re.compile(r"\b(years?|days?|weeks?|t|time|steps?|index|trial|bin|frame|epoch)\b")
_DIGITS_OF_A_DATE = r"(1[6-9]|2[01])\d\d(0[1-9]|1[0-2])([0-3]\d)?"
_PARTS = ("year", "month", "day", "hour")


def _name(column: Column) -> str:
    return " ".join(column.names[1:][-2:]).lower().replace("_", " ")


def _numbers(column: Column) -> Floats:
    return numbers_of(column.cells, max(decimal_marks(column.cells[:200]), default="."))[
        column.places
    ]


def _is_counter(column: Column, is_first: bool) -> bool:
    if _DATE_NAMES.search(_name(column)):
        return True
    if column.kind != "number" or len(column.cells) < max(4, len(column.places) / 20):
        return False
    steps = np.diff(_numbers(column))
    is_monotone = max((steps > 0).mean(), (steps < 0).mean()) > 0.9
    is_unit = (np.abs(steps) == 1).mean() > 0.5
    return bool(is_monotone and (_COUNTER_NAMES.search(_name(column)) or (is_unit and is_first)))


def clock_columns(columns: list[Column]) -> list[list[Column]]:
    """Each way to tell the time, as the columns that it takes. The most telling comes first."""
    dates = [own for own in columns if own.kind == "date" and len(own.cells) > 3]
    times = [own for own in dates if TIME_OF_DAY.fullmatch(own.cell(0))]
    days = [[own, *times[:1]] for own in dates if own.names not in [x.names for x in times]]
    by_name = {own.names[-1].lower(): own for own in columns}
    parts = [by_name[name] for name in _PARTS if name in by_name]
    counters = [
        [own] for own in columns if own.kind != "date" and _is_counter(own, own is columns[0])
    ]
    counters.sort(key=lambda own: not _DATE_NAMES.search(_name(own[0])))
    return (
        (days or [[own] for own in times])
        + [parts] * ({"year", "month"} <= by_name.keys())
        + counters
    )


def _readings(clock: list[Column]) -> Iterator[Floats]:
    """The times of the rows, under each way to read them."""
    texts = [own.cells[own.places] for own in clock]
    if len(clock) > 1 and clock[0].kind != "date":
        parts = {own.names[-1].lower(): text for own, text in zip(clock, texts, strict=True)}
        texts = [parts["year"] + "-" + parts["month"] + "-" + parts.get("day", "1")]
        texts += [parts["hour"] + ":00"] if "hour" in parts else []
    elif clock[0].kind == "number" and not texts[0].str.fullmatch(_DIGITS_OF_A_DATE).all():
        yield _numbers(clock[0])
        return
    for dates in date_readings(texts[0] + " " + texts[1] if len(texts) > 1 else texts[0]):
        yield np.where(dates.isna(), np.nan, 0) if dates.hasnans else ticks_of(dates)


def timeline(clock: list[Column], lines: Integers) -> Timeline:
    """The reading with the fewest gaps, since day and month mixed up make many."""

    def where(row: int) -> str:
        return f"row {lines[row]} ({' '.join(own.cell(row) for own in clock)!r})"

    found, faults = [], []
    for number, ticks in enumerate(_readings(clock)):
        try:
            found.append(timeline_of(ticks, where, REMEDY))
        except InputError as fault:
            faults.append(
                (
                    np.isnan(ticks).sum(),
                    min((np.diff(ticks) <= 0).sum(), (np.diff(ticks) >= 0).sum()),
                    number,
                    fault,
                )
            )
        if found and (number or not found[0].gaps):
            break
    if not found:
        raise min(faults)[-1]
    return min(found, key=lambda own: own.gaps)

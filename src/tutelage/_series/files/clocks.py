"""The columns of a table that tell the time: dates, their parts, and counters such as years."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats, Integers
from tutelage._series.files.cells import TIME_OF_DAY, date_readings, decimal_marks, numbers_of
from tutelage._series.files.table import Column
from tutelage._series.timeline import DESCENDING, Timeline, is_falling, ticks_of, timeline_of

Clock = list[Column]
REMEDY = "take the rows as consecutive with --ignore-dates"
_DATE_NAME = re.compile(r"\b(dates?|datum|datetime|timestamp|fecha)\b")
_COUNTER_NAME = re.compile(r"time|\b(years?|days?|weeks?|t|when|steps?|index|trial|bin|epoch)\b")
_DIGIT_FORMATS = {
    6: ["%Y%m", "%y%m%d"],
    8: ["%Y%m%d", "%d%m%Y", "%m%d%Y"],
    10: ["%Y%m%d%H"],
    12: ["%Y%m%d%H%M"],
}
_JUDGED_ROWS = 2000


def _name(column: Column) -> str:
    return " ".join(column.names[1:][-2:]).lower().replace("_", " ")


def _numbers(column: Column, rows: int | None = _JUDGED_ROWS) -> Floats:
    used, places = np.unique(column.places[:rows], return_inverse=True)
    cells = column.cells[used]
    return numbers_of(cells, max(decimal_marks(cells[:200]), default="."))[places]


def _is_counter(column: Column) -> bool:
    """Whether it is named as a date, or runs one way and is either even or named as a time."""
    if _DATE_NAME.search(_name(column)):
        return True
    if column.kind != "number" or len(column.cells) < 5:
        return False
    steps = np.diff(_numbers(column))
    is_even = np.isclose(steps, np.sort(steps)[len(steps) // 2], rtol=0.01, atol=0).mean() > 0.5
    is_monotone = max((steps > 0).mean(), (steps < 0).mean()) > 0.9
    return bool(is_monotone and (is_even or _COUNTER_NAME.search(_name(column))))


def _is_part(column: Column, low: int = 0, high: int = 366) -> bool:
    """Whether it counts slowly, as months and days do. A series with two values does not."""
    values = _numbers(column) if column.kind == "number" else np.array([np.nan])
    if not ((low <= values) & (values <= high) & (values % 1 == 0)).all() or len(values) < 5:
        return False
    steps, distinct = np.diff(values), len(np.unique(values))
    is_slow = max(np.isin(steps, (0, way)).mean() for way in (1, -1)) > 0.8
    return bool(is_slow and (distinct > 2 or (np.count_nonzero(steps) < 2 and values.min() > 0)))


def _parts(columns: list[Column]) -> Clock:
    """A year, and beside it the month, the day and the hour, or the day of the year."""
    for place, year in enumerate(columns):
        if _is_part(year, 1600, 2200) and not _is_counter(year):
            for side in (columns[place + 1 :], columns[:place][::-1]):
                if parts := list(itertools.takewhile(_is_part, side[:3])):
                    return [year, *parts]
    return []


def clock_columns(columns: list[Column]) -> list[Clock]:
    """Each way to tell the time, as the columns that it takes. The most telling comes first."""
    dates = [own for own in columns if own.kind == "date"]
    times = [own for own in dates if TIME_OF_DAY.fullmatch(own.cell(0))]
    hours = [own for own in columns if _name(own) in ("hour", "hr", "hh", "stunde")]
    days = [own for own in dates if not TIME_OF_DAY.fullmatch(own.cell(0))]
    clocks = [[own, *(times + hours)[:1]] for own in days if times or len(own.cells) > 3]
    clocks = clocks or [[own] for own in times if len(own.cells) > 3]
    counters = [own for own in columns if own.kind != "date" and _is_counter(own)]
    # A row number says the least, since it is written after rows were dropped or turned round.
    counters.sort(key=lambda own: (np.diff(_numbers(own, None)) == 1).all())
    return [*clocks, *filter(None, [_parts(columns)]), *([own] for own in counters)]


def _dates(clock: Clock) -> Iterator[pd.DatetimeIndex]:
    texts = [own.cells[own.places] for own in clock]
    if clock[0].kind != "number":
        if len(clock) > 1:
            texts[0] += " " + texts[1] + ":00" * (clock[1].kind == "number")
        yield from date_readings(texts[0])
        return
    if len(clock) == 1:
        formats = _DIGIT_FORMATS.get(len(texts[0][0]), [])
    elif len(clock) == 2:
        formats = ["%Y %m", "%Y %j"]
    else:
        formats = [
            " ".join([*order, "%H"][: len(clock)])
            for order in (["%Y", "%m", "%d"], ["%Y", "%d", "%m"])
        ]
    for form in formats:
        yield pd.to_datetime(
            texts[0].str.cat(texts[1:], " ") if texts[1:] else texts[0],
            format=form,
            errors="coerce",
        )


def _readings(clock: Clock) -> Iterator[Floats]:
    """The times of the rows, under each way to read them."""
    for dates in _dates(clock):
        yield (dates - dates.min()).total_seconds().to_numpy() if dates.hasnans else ticks_of(dates)
    if len(clock) == 1 and clock[0].kind == "number":
        yield _numbers(clock[0], None)


def _disorder(ticks: Floats) -> tuple[int, int]:
    steps = np.diff(ticks)
    return int(np.isnan(ticks).sum()), int(min((steps <= 0).sum(), (steps >= 0).sum()))


def timeline(clock: Clock, lines: Integers) -> Timeline:
    """The reading with the fewest gaps, since day and month mixed up make many."""

    def where(row: int) -> str:
        return f"row {lines[row]} ({' '.join(own.cell(row) for own in clock)!r})"

    found, faults = [], []
    for ticks in _readings(clock):
        try:
            found.append(timeline_of(ticks, where, REMEDY))
        except InputError as fault:
            faults.append((_disorder(ticks), fault))
        if found and not found[-1].gaps:
            break
    if not found:
        raise min(faults, key=lambda own: own[0])[1]
    return min(found, key=lambda own: own.gaps)


def direction(clock: Clock, count: int) -> Timeline:
    """Consecutive steps, for which the times only say which end is the earlier."""
    ticks = min(_readings(clock), key=_disorder)
    if is_falling(ticks):
        return Timeline(np.arange(count)[::-1], [DESCENDING])
    notes = ["The dates cannot be read, so the first row is taken for the earliest."]
    return Timeline(np.arange(count), notes * bool(np.isnan(ticks).mean() > 0.5))

"""The columns of a table that tell the time: dates, their parts, and counters such as years."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats, Integers
from tutelage._series.files.cells import date_readings, numbers_of
from tutelage._series.files.table import Column
from tutelage._series.timeline import DESCENDING, Timeline, ticks_of, timeline_of

_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?\s*([ap]m)?", re.IGNORECASE)
_DIGITS_OF_DATE = re.compile(r"(1[6-9]|20)\d\d(0[1-9]|1[0-2])(\d\d){0,3}")
_DATE_NAME = re.compile(r"\b(dates?|datum|datetime|timestamp|fecha)\b")
_HOUR_NAME = re.compile(r"\b(hour|hr|hh|stunde)$")
_COUNTER_NAME = re.compile(r"time|\b(years?|days?|weeks?|t|when|steps?|index|trial|bin|epoch)\b")
_JUDGED_ROWS = 2000
_REMEDY = "take the rows as consecutive with --ignore-dates"


class Clock(NamedTuple):
    """A counter, a date or a date's parts, and the column that divides a day if dates repeat."""

    parts: list[Column]
    hours: list[Column]


def _numbers(column: Column, rows: int | None = _JUDGED_ROWS) -> Floats:
    cells = column.cells[:rows]
    return numbers_of(cells, "," if any("," in cell for cell in cells[:200]) else ".")


def _trend(values: Floats) -> float:
    """The share of the steps that go the commoner way."""
    return max(np.sum(way * np.diff(values) > 0) for way in (1, -1)) / max(len(values) - 1, 1)


def _is_counter(column: Column) -> bool:
    """Whether it runs one way, and is either even or named as a time."""
    if column.kind != "number" or len(np.unique(values := _numbers(column))) < 4:
        return False
    steps, is_named = np.diff(values), bool(_COUNTER_NAME.search(column.name))
    is_even = np.isclose(steps, np.sort(steps)[len(steps) // 2], rtol=0.01, atol=0).mean() > 0.5
    return _trend(values) > (0.7 if is_even and is_named else 0.9) and (is_even or is_named)


def _is_part(column: Column, low: int = 0, high: int = 366) -> bool:
    """Whether it counts slowly, as months and days do. A series with two values does not."""
    values = _numbers(column) if column.kind == "number" else np.array([np.nan])
    if not ((low <= values) & (values <= high) & (values % 1 == 0)).all() or len(values) < 5:
        return False
    steps, distinct = np.diff(values), len(np.unique(values))
    is_slow = max(np.isin(steps, (0, way)).mean() for way in (1, -1)) > 0.8
    return bool(is_slow and (distinct > 2 or (np.count_nonzero(steps) < 2 and values.min() > 0)))


def _is_date(column: Column) -> bool:
    cells = {cell.strip() for cell in column.cells[:_JUDGED_ROWS]} | {column.cells[-1].strip()}
    is_digits = column.kind == "number" and all(map(_DIGITS_OF_DATE.fullmatch, cells))
    return len(cells) > 1 and bool(
        column.kind == "date" or is_digits or _DATE_NAME.search(column.name)
    )


def _dates_in(columns: list[Column]) -> Iterator[list[Column]]:
    """Whole dates, and then a year beside the month and the day, or the day of the year."""
    yield from ([own] for own in columns if _is_date(own))
    for place, year in enumerate(columns):
        if _is_part(year, 1600, 2200) and not _is_counter(year):
            sides = columns[place + 1 : place + 3], columns[:place][:-3:-1]
            if parts := [*takewhile(_is_part, sides[0])] or [*takewhile(_is_part, sides[1])]:
                yield [year, *parts]


def clocks_in(columns: list[Column]) -> list[Clock]:
    """Each way to tell the time. The most telling comes first."""
    times = [own for own in columns if _TIME_OF_DAY.fullmatch(own.cells[0].strip())]
    rest, clocks = [own for own in columns if own not in times], []
    for parts in _dates_in(rest):
        hours = [own for own in rest if _HOUR_NAME.search(own.name)] + times
        hours += [own for own in rest if own not in parts and _is_part(own, 0, 24)]
        days = list(zip(*(own.cells[:_JUDGED_ROWS] for own in parts), strict=True))
        clocks.append(Clock(parts, hours[:1] if len(set(days)) < 0.7 * len(days) else []))
    # A time that does not run one way is a duration.
    counters = [own for own in times if _trend(_hours(own.take(slice(_JUDGED_ROWS)))) > 0.7]
    # A row number says the least, since it is written after rows were dropped or turned round.
    counters += sorted(
        filter(_is_counter, rest), key=lambda x: np.ptp(np.diff(_numbers(x, None))) == 0
    )
    return clocks + [Clock([own], []) for own in counters]


def _hours(column: Column) -> Floats:
    places, cells = pd.factorize(column.cells)
    if column.kind == "number":
        return numbers_of(cells, ".")[places]
    times = pd.to_datetime(cells, format="mixed", errors="coerce")
    hours = ((times - times.normalize()).total_seconds() / 3600).to_numpy()
    return np.where([cell.startswith("24:00") for cell in cells], 24, hours)[places]


def _readings(clock: Clock) -> Iterator[Floats]:
    """The times of the rows, under each way to read them."""
    (first, *others), columns = clock.parts, (map(str.strip, own.cells) for own in clock.parts)
    texts = [*map(" ".join, zip(*columns, strict=True))] if others else [*next(columns)]
    if others or first.kind != "number" or (texts[0].isdecimal() and len(texts[0]) > 5):
        for dates in date_readings(texts):
            for column in clock.hours:
                dates += pd.to_timedelta(np.round(3600 * _hours(column), 3), "s")
            yield ticks_of(dates)
    if not others and first.kind == "number":
        yield _numbers(first, None) + sum(_hours(own) / 24 for own in clock.hours)


def timeline(clock: Clock, order: Any, starts: Integers, is_ignored: bool = False) -> Timeline:
    """The reading with the fewest gaps, since day and month mixed up make many.

    `order` sorts the rows by their series, and `starts` are where the later series then begin.
    Dates that are ignored only say which end is the earlier.
    """
    columns, found = [own.take(order) for own in clock.parts + clock.hours], list[Timeline]()

    def where(place: int) -> str:
        cells = " ".join(own.cells[place].strip() for own in columns)
        return f"row {columns[0].rows[place]} ({cells!r})"

    def disorder(ticks: Floats) -> tuple[int, float]:
        return int(np.isnan(ticks).sum()), -_trend(ticks)

    readings = [np.full(len(columns[0].cells), np.nan)]
    for ticks in _readings(clock._replace(hours=[]) if is_ignored else clock):
        readings.append(ticks[order])
        with suppress(InputError):
            found.append(timeline_of(readings[-1], where, _REMEDY, starts))
            if not found[-1].gaps:
                break
    ticks, rows = min(readings, key=disorder), np.arange(len(readings[0]))
    if is_ignored:
        is_falling = (np.diff(ticks) < 0).sum() > 2 * (np.diff(ticks) > 0).sum()
        return Timeline(rows[::-1], [DESCENDING]) if is_falling else Timeline(rows, [])
    return min(found or [timeline_of(ticks, where, _REMEDY, starts)], key=lambda own: own.gaps)

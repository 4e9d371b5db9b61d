"""One series or several, in any of the forms that users have them, as one array of spins."""

import datetime
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from tutelage._bit_generator.model.generation import Bits
from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._numerics.arrays import Integers
from tutelage._series.files.cells import kind_of
from tutelage._series.labels import Labels
from tutelage._series.timeline import MOST_ORDER, Timeline, ticks_of, timeline_of

_BITS = re.compile(r"[01\s]*")


class Series(NamedTuple):
    """All values in the order of time.

    Attributes:
        spins: Each series follows so many missing values that no window or lag spans two.
        spans: Where each series lies in them.
        places: For each series, where in its span each given value lies.
        labels: Those of −1 and of +1.
    """

    spins: Bits
    spans: list[slice]
    places: list[Integers | slice]
    labels: list[Any]
    is_several: bool
    notes: list[str]


def _is_series(item: Any) -> bool:
    if isinstance(item, str):
        return len(item) >= 8 and bool(_BITS.fullmatch(item))
    return isinstance(item, list | tuple | np.ndarray | pd.Series | pd.Categorical) and np.iterable(
        item
    )


def _separate(data: Any) -> list[Any] | None:
    """The several series in the data, or None if it is one."""
    if isinstance(data, pd.DataFrame):
        return [column for _, column in data.items()]
    if isinstance(data, list | tuple):
        return list(data) if data and all(map(_is_series, data)) and not _is_column(data) else None
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.shape[1] > 1:
        if len(data) > data.shape[1]:
            raise InputError(
                f"An array of shape {data.shape} could hold a series in each row or column; "
                "pass list(array) for rows, or list(array.T) for columns."
            )
        return list(data)
    return None


def _is_column(rows: Sequence[Any]) -> bool:
    return all(len(row) == 1 for row in rows)


def _values(series: Any) -> Any:
    """A flat NumPy or pandas array."""
    if isinstance(series, str):
        if not _BITS.fullmatch(series):
            raise InputError(
                "A string should hold only 0s and 1s; give other labels as a list, and read a file "
                "with tl.read_series."
            )
        return np.frombuffer("".join(series.split()).encode(), np.uint8) - ord("0")
    if isinstance(series, pd.Series) and not isinstance(series.dtype, np.dtype):
        return series.array
    if isinstance(series, pd.Categorical | pd.CategoricalIndex):
        return pd.Categorical(series)
    if isinstance(series, np.ma.MaskedArray):
        series = np.ma.filled(
            series.astype(float if series.dtype.kind in "biuf" else object), np.nan
        )
    try:
        values = np.asarray(series)
    except ValueError:
        raise InputError("The data mix values and series; give a list of either.") from None
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise InputError(
            f"A series should be a list, an array or a pandas Series of labels, not a "
            f"{type(series).__name__} of shape {values.shape}."
        )
    return values.ravel()


def _time_index(series: Any) -> pd.Index | None:
    """The index, if it holds times in any form."""
    series = series.to_series() if isinstance(series, xr.DataArray) and series.ndim == 1 else series
    if not isinstance(series, pd.Series) or not len(index := series.index):
        return None
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return index
    if isinstance(index[0], datetime.date):
        return pd.to_datetime(index, errors="coerce")
    if not (isinstance(index[0], str) and kind_of(index[0]) == "date"):
        return None
    if (dates := pd.to_datetime(index, format="ISO8601", errors="coerce", utc=True)).hasnans:
        raise InputError(
            f"The index has dates such as {index[0]!r}, whose order is unclear; convert it with "
            "pd.to_datetime, or pass series.to_numpy()."
        )
    return dates


def _timeline(series: Any) -> Timeline | None:
    if (index := _time_index(series)) is None:
        return None
    if isinstance(index, pd.PeriodIndex):
        ticks = np.where(index.isna(), np.nan, index.astype("int64"))
    elif index.freq is not None:  # Business days, for one, follow each other by their own word.
        ticks = np.arange(len(index)) * np.sign(index.freq.n)
    elif isinstance(index, pd.DatetimeIndex):
        ticks = ticks_of(index)
    else:
        ticks = index.total_seconds().to_numpy()
    return timeline_of(
        ticks, lambda place: str(index[place]), "pass series.sort_index().to_numpy()"
    )


def gather(data: Any, known: Sequence[Any] = (), positive: Any = None) -> Series:
    """Encode the data. `known` are the labels of −1 and +1, if a fit has settled them."""
    several, labels, notes = _separate(data), Labels(known), list[str]()
    gap, parts, spans, places, end = np.zeros(MOST_ORDER, np.int8), [], [], [], 0
    for series in several or [data]:
        values, timeline = _values(series), _timeline(series)
        require_memory(4.0 * (end + len(values)), "These series", "fit fewer or shorter ones")
        if positive is None and isinstance(values, pd.Categorical) and values.ordered:
            positive = values.categories[-1] if len(values.categories) == 2 else values.max()
        spins = labels.encode(values)
        if timeline:
            spins, notes = timeline.spread(spins), notes + timeline.notes
        parts += [gap, spins]
        spans.append(slice(end + len(gap), end := end + len(gap) + len(spins)))
        places.append(timeline.places if timeline else slice(None))
    ordered, is_inverted = labels.settle(known[1] if len(known) else positive)
    spins = np.concatenate(parts)
    if is_inverted:
        np.negative(spins, out=spins)
    return Series(spins, spans, places, ordered, several is not None, list(dict.fromkeys(notes)))

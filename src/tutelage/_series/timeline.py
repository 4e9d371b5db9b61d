"""What the dates of a series say about which values are neighbours."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._numerics.arrays import Floats, Integers

MOST_ORDER = 256  # No window and no lag reaches across so many missing values.
_DAY = 86_400  # seconds
DESCENDING = "The dates descend, so the values are taken from last to first."


class Timeline(NamedTuple):
    """Each value's place in the series that runs forward in even steps, and what that changed."""

    places: Integers
    notes: list[str]

    @property
    def gaps(self) -> int:
        """How often steps are skipped."""
        return int((np.abs(np.diff(self.places)) > 1).sum())

    def spread(self, values: np.ndarray, missing: float = 0) -> np.ndarray:
        """The values at their places, counted from the earliest."""
        places = self.places - self.places.min()
        require_memory(
            4.0 * values.itemsize * places.max(), "The skipped steps", "ignore the dates"
        )
        series = np.full(places.max() + 1, missing, values.dtype)
        series[places] = values
        return series


def ticks_of(dates: pd.DatetimeIndex) -> Floats:
    """Months or business days if the dates are whole numbers of those apart, and else seconds."""
    seconds, local = (dates - dates.min()).total_seconds().to_numpy(), dates.tz_localize(None)
    if (
        dates.hasnans
        or np.abs(np.diff(seconds))[np.diff(seconds) != 0].min(initial=np.inf) < 0.9 * _DAY
    ):
        return seconds
    days = local.to_numpy().astype("datetime64[D]")
    if (local.day == local.day[0]).all() or local.is_month_end.all():
        return (12.0 * local.year + local.month).to_numpy()
    if np.is_busday(days).all() and (np.diff(np.unique(days)).astype(int) == 1).mean() > 0.5:
        return np.busday_count(days.min(), days).astype(float)
    return seconds


def timeline_of(
    ticks: Floats, where: Callable[[Any], str], remedy: str, starts: Any = ()
) -> Timeline:
    """Put falling times in order, and make room for skipped steps. Raises on any other disorder.

    `where` names a value's row for a message, and `remedy` says how to ignore the times. A new
    series begins at each of the `starts`, so the step to there means nothing.
    """
    if (is_unknown := ~np.isfinite(ticks)).any():
        raise InputError(
            f"There is no valid date at {where(int(is_unknown.argmax()))}; fix it, or {remedy}."
        )
    if len(ticks) < 2 + len(starts):
        return Timeline(np.arange(len(ticks)), [])
    steps = np.diff(ticks).astype(float)
    steps[np.array(starts, int) - 1] = np.nan
    steps = -steps if (falls := bool((steps < 0).sum() > (steps > 0).sum())) else steps
    if (steps <= 0).any():
        first = int((steps <= 0).argmax())
        fault = "are out of order" if steps[first] else "repeat"
        raise InputError(
            f"The dates {fault} at {where(first + 1)}; sort them, one value each, or {remedy}."
        )
    # The median, since a day has 23 hours when the clocks change.
    counts = np.nan_to_num(steps / np.median(steps[steps < 1.25 * np.nanmin(steps)]), nan=1)
    if (is_uneven := np.abs(counts - counts.round()) > 0.2).any():
        raise InputError(
            f"The dates are not evenly spaced at {where(is_uneven.argmax() + 1)}; fix them, or "
            f"{remedy}."
        )
    places = np.append(0, counts.round().clip(1, MOST_ORDER + 1).astype(int).cumsum())
    notes = [DESCENDING] * falls
    if gaps := (counts > 1.5).sum():
        notes.append(
            f"The dates skip {'once' if gaps == 1 else f'{gaps} times'}, first at "
            f"{where((counts > 1.5).argmax() + 1)}. The skipped steps count as missing values. If "
            f"the values do follow each other, as across a market's holidays, {remedy}."
        )
    return Timeline(places[-1] - places if falls else places, notes)

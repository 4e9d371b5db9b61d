"""What the dates of a series say about which values are neighbours."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tutelage._bit_generator.model.generation import Bits
from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._numerics.arrays import Floats, Integers

MOST_ORDER = 256  # No window and no lag reaches across so many missing values.
DESCENDING = "The dates descend, so the values are taken from last to first."


class Timeline(NamedTuple):
    """Each value's place in the series that runs forward in even steps, and what that changed."""

    places: Integers
    notes: list[str]

    @property
    def gaps(self) -> int:
        """How often steps are skipped."""
        return int((np.abs(np.diff(self.places)) > 1).sum())

    def spread(self, spins: Bits) -> Bits:
        """The spins at their places, with 0 between."""
        require_memory(4.0 * self.places.max(), "The skipped steps", "ignore the dates")
        series = np.zeros(self.places.max() + 1, np.int8)
        series[self.places] = spins
        return series


def ticks_of(dates: pd.DatetimeIndex) -> Floats:
    """Months if the dates are a whole number of them apart, and else seconds."""
    local = dates.tz_localize(None)
    if (local.day == local.day[0]).all() or local.is_month_end.all():
        months = (12.0 * local.year + local.month).to_numpy()
        if np.diff(months).all():
            return months
    return (dates - dates[0]).total_seconds().to_numpy()


def is_falling(ticks: Floats) -> bool:
    """Whether most steps go back in time."""
    return bool((np.diff(ticks) < 0).sum() > (np.diff(ticks) > 0).sum())


def timeline_of(ticks: Floats, where: Callable[[Any], str], remedy: str) -> Timeline:
    """Put falling times in order, and make room for skipped steps. Raises on any other disorder.

    `where` names a value's row for a message, and `remedy` says how to ignore the times.
    """
    if (is_unknown := ~np.isfinite(ticks)).any():
        raise InputError(
            f"There is no valid date at {where(int(is_unknown.argmax()))}; fix it, or {remedy}."
        )
    if len(ticks) < 2:
        return Timeline(np.arange(len(ticks)), [])
    steps = np.diff(ticks)
    steps = -steps if (falls := is_falling(ticks)) else steps
    if (steps <= 0).any():
        first = int((steps <= 0).argmax())
        fault = "are out of order" if steps[first] else "repeat"
        raise InputError(
            f"The dates {fault} at {where(first + 1)}; sort them, one value each, or {remedy}."
        )
    # The median, since a day has 23 hours when the clocks change.
    counts = steps / np.median(steps[steps < 1.25 * steps.min()])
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
            f"the values do follow each other, as trading days do, {remedy}."
        )
    return Timeline(places[-1] - places if falls else places, notes)

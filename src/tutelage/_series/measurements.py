"""From measured numbers to spins: by a level, by their changes, or as events in bins."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tutelage._bit_generator.model.generation import Bits
from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._numerics.arrays import Floats

_NINES = re.compile(r"-9+(\.9+)?|9{2,}(\.9+)?")
# An extreme value may be a code if its gap to the others is this many times their spread.
_GAP, _GAP_OF_NINES = 10.0, 0.25


def check_codes(values: Floats, kept: Sequence[float]) -> list[str]:
    """Raise at a repeated value that may stand for a missing one. A single one gets a note."""
    distinct, notes = np.sort(pd.unique(values[~np.isnan(values)])), []
    for code, *others in (distinct[:3], distinct[:-4:-1]) if len(distinct) > 2 else ():
        text, rest = f"{code:.10g}", distinct[distinct != code]
        spread = np.ptp(np.quantile(rest, [0.1, 0.9]))
        is_nines, gap = bool(_NINES.fullmatch(text)), abs(code - others[0])
        is_far = gap > (_GAP_OF_NINES * spread + 1 if is_nines else _GAP * spread)
        if code == 0 or code in kept or not is_far or (len(rest) < 5 and not is_nines):
            continue
        if (count := int((values == code).sum())) > 1:
            raise InputError(
                f"{text} occurs {count} times, far outside the other values. If it marks a missing "
                f"value, add --missing {text}. If it is a measurement, add --keep {text}."
            )
        advice = f"If it marks a missing value, add --missing {text}."
        notes += [f"{text} is taken for a number. {advice}"] * is_nines
    return notes


def above(values: Floats, level: float) -> Bits:
    """+1 above the level, and 0 where a value is NaN."""
    return (values > level).view(np.int8) - (values <= level).view(np.int8)


def binned(times: Floats, width: float) -> Bits:
    """+1 for each bin with an event, from the first such bin to the last."""
    bins = np.floor(np.round(times[~np.isnan(times)] / width, 8))  # 0.3/0.1 is just below 3.
    bins -= bins.min(initial=np.inf)
    require_memory(6.0 * bins.max(initial=0), f"Bins of width {width:g}", "make them wider")
    spins = np.full(int(bins.max(initial=0)) + 1, -1, np.int8)
    spins[bins.astype(int)] = 1
    return spins

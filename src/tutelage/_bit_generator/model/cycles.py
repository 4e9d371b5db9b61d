"""The cycles of a noise-free generator."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import xarray as xr

from tutelage._bit_generator.model import windows
from tutelage._bit_generator.model.generation import Bits
from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats
from tutelage._numerics.markov import basins

_LONGEST_SEARCH = 2**26


def _table(periods: np.ndarray, shares: Floats, first_windows: np.ndarray) -> xr.Dataset:
    order = np.lexsort([periods, -shares])
    variables = {
        "period": ("cycle", periods[order]),
        "basin": ("cycle", shares[order]),
        "window": (("cycle", "lag"), first_windows[order].astype(np.int8)),
    }
    lags = np.arange(1, first_windows.shape[1] + 1)
    return xr.Dataset(variables, {"cycle": np.arange(len(order)), "lag": lags})


def all_cycles(weights: Floats, bias: float) -> xr.Dataset:
    """Every cycle, from the map of all 2^N windows."""
    chain = windows.Windows(len(weights), is_halved=False)
    h = windows.fields(chain.coefficients(weights, bias))
    if not h.all():
        tied = chain.spins(np.flatnonzero(h == 0)[:1], chain.order)[0].astype(int).tolist()
        raise InputError(
            f"The window {tied} has a field of 0, so its next bit is a coin toss and there are no "
            "fixed cycles; change a weight or the bias a little."
        )
    order, starts, labels = basins(
        (2 * np.arange(chain.size, dtype=np.int32) + (h < 0)) % chain.size
    )
    first_windows = chain.spins(order[starts[:-1]].astype(np.int64), chain.order)
    return _table(np.diff(starts).astype(np.int64), np.bincount(labels) / chain.size, first_windows)


def sampled_cycles(follow: Callable[[Bits, int], Bits], starts: Bits) -> xr.Dataset:
    """The cycles that some windows lead to. `follow` gives the bits after a window."""
    order, found = starts.shape[1], Counter[tuple[int, bytes]]()
    for window in starts:
        length, earlier = 16 * order, -1
        while earlier < 0:
            if (length := 2 * length) > _LONGEST_SEARCH:
                raise InputError(
                    f"A start found no cycle in {_LONGEST_SEARCH} bits; lower the order."
                )
            text = follow(window, length).tobytes()
            earlier = text.rfind(text[-order:], 0, -1)
            window = np.frombuffer(text, np.int8)[: -order - 1 : -1]
        period = length - order - earlier
        found[period, min(text[i : i + order] for i in range(earlier, earlier + period))] += 1
    first_windows = np.array([np.frombuffer(text, np.int8)[::-1] for _, text in found])
    shares = np.array(list(found.values())) / len(starts)
    table = _table(np.array([period for period, _ in found]), shares, first_windows)
    return table.assign(basin_standard_error=(table.basin * (1 - table.basin) / len(starts)) ** 0.5)

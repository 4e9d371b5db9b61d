"""Where a flow ends. No horizon in the problem's own time enters, so none can bias the answer."""

from typing import NamedTuple

import numpy as np

from tutelage._dynamics.flow import Flow
from tutelage._numerics.arrays import Floats, Integers

_SETTLED = 1e-3  # the relative change of the error over the last thousandfold of time
_AGREED = 1e-2  # the relative spread of extrapolated limits


class Ends(NamedTuple):
    """The last states, and the error's limits: infinite if it diverges, and NaN if undecided."""

    states: Floats
    errors: Floats


def ends(flow: Flow, starts: Floats, cells: Integers) -> Ends:
    """Follow each start by the flow's own clock, which reaches even the slowest power law's end."""
    # A flow that is not compiled looks often whether it has arrived, to save the rest of the way.
    early = np.empty(0) if flow.is_compiled else np.geomspace(0.1, flow.horizon * 1e-7, 50)
    times = np.append(early, flow.horizon * np.array([1e-6, 1e-3, 0.3, 1]))
    paths = flow.trajectories(starts, cells, times)
    states = paths[:, -4:]
    is_finite, errors = np.isfinite(states).all(axis=2), np.full(states.shape[:2], np.nan)
    if is_finite.any():
        errors[is_finite] = flow.errors(states[is_finite], cells[np.nonzero(is_finite)[0]])
    first, second, recent, last = errors.T
    is_settled = np.maximum(np.abs(second - last), np.abs(recent - last)) <= _SETTLED * last
    limits = np.where(is_settled, last, np.nan)
    if flow.goal_is_zero:
        limits[(last < flow.resolution) | ((last < second / 2) & (second < first / 2))] = 0
    limits[np.isinf(states[:, -1]).any(axis=1) | ((last > 2 * second) & (second > 2 * first))] = (
        np.inf
    )
    for row in np.flatnonzero(np.isnan(limits)) if len(early) else ():
        passed = paths[row, : len(early)][np.isfinite(paths[row, : len(early)]).all(axis=1)]
        if len(passed) > 0.7 * len(early):
            limits[row] = _extrapolated(flow.errors(passed[-13::3], cells[row].repeat(5)))
            states[row, -1] = passed[-1]
    return Ends(states[:, -1], limits)


def _extrapolated(errors: Floats) -> float:
    """The limit of errors at times in a geometric series, if they plainly near it as a power.

    Saturating units can grow so slowly that rounding ends their flow before the error settles.
    Each three errors give a limit (Aitken), and all those must agree.
    """
    steps = np.diff(errors)
    with np.errstate(all="ignore"):
        ratios = steps[1:] / steps[:-1]
        limits = errors[2:] + steps[1:] * ratios / (1 - ratios)
    is_plain = ((ratios > 0) & (ratios < 0.9)).all() and limits[-1] > errors[-1] / 2
    return limits[-1] if is_plain and np.ptp(limits) < _AGREED * limits[-1] else np.nan

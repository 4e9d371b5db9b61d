"""The one test of whether a flow has ended, and of where.

The error is looked at over times in a geometric series, so no horizon in the problem's own time
biases the answer. Under the parameters that hold from then on, a flow has ended if

- its error has fallen a long way, to below the resolution, so that the limit 0 attracts it; or
- its error converges, its state slows down, and its least stable mode has had time to show itself.

A small error or a slow step alone is not an end.
"""

from typing import NamedTuple

import numpy as np

from tutelage._dynamics.flow import Flow, Visit
from tutelage._dynamics.integration import Divergence, Obstacle
from tutelage._numerics.arrays import Floats, Integers

_FIRST_LOOK, _LOOKS_PER_DECADE = 0.1, 4
_WINDOW = 5  # looks that are judged together. Each three of them give a limit.
_ROUNDING = 1e-3  # of the flow's resolution
_LONG_FALL = 1e3  # A passing dip on the way out of an unstable point is shallower than this factor.
_SLOWEST = 0.97  # ratio of successive changes, which is the power law t^−0.05
# In so many of its time constants a mode has died out, or has grown from any size that is held.
_DYING, _GROWING = 20.0, 100.0
_STILL = 1e-7  # a change of the signature that may be the integrator's error
# The relative uncertainty of a limit at which to stop following an exact flow and an inexact one,
# and the most that is accepted where the flow can be followed no further.
_WANTED_EXACT, _WANTED_INEXACT, _ACCEPTED = 1e-6, 1e-3, 1e-2
_VANISHING = 0.05  # An extrapolated limit below this share of the last error is 0.


class Ends(NamedTuple):
    """The last states, and the error's limits: infinite if it diverges, and NaN if undecided."""

    states: Floats
    errors: Floats
    uncertainties: Floats


class Approach(NamedTuple):
    """One flow's way to its end: the states at the looks, the last look's time, and the limit."""

    states: Floats
    time: float
    error: float
    uncertainty: float


def ends(flow: Flow, starts: Floats, cells: Integers) -> Ends:
    """Follow each start to its end."""
    if not flow.is_compiled:
        found = [approach(flow, start) for start in starts]
        states = np.reshape([own.states[-1] for own in found], starts.shape)
        return Ends(states, *np.reshape([own[2:] for own in found], (-1, 2)).T)
    # The whole way costs little here, and by the horizon every unstable mode has shown itself.
    paths = flow.trajectories(starts, cells, flow.horizon * np.geomspace(1e-4, 1, _WINDOW))
    errors, is_kept = np.full(paths.shape[:2], np.nan), np.isfinite(paths).all(axis=2)
    if is_kept.any():
        errors[is_kept] = flow.errors(paths[is_kept], cells[np.nonzero(is_kept)[0]])
    return Ends(paths[:, -1], *_last_limits(flow, errors))


def approach(flow: Flow, start: Floats) -> Approach:
    """Follow one start of the first cell until it has ended, or as far as it can be followed."""
    count = round(_LOOKS_PER_DECADE * np.log10(flow.horizon / _FIRST_LOOK)) + 1
    times = np.geomspace(min(_FIRST_LOOK, flow.horizon / 1e6), flow.horizon, max(count, _WINDOW))
    watch, time, has_diverged = _Watch(flow), 0.0, False
    try:
        for time, visit in zip(times.tolist(), flow.trajectory(start, times), strict=True):
            if limit := watch.look(time, visit):
                return Approach(np.array(watch.states), time, *limit)
    except Obstacle as obstacle:
        has_diverged = isinstance(obstacle, Divergence)
    error = uncertainty = np.nan
    # An obstacle before the parameters' last change leaves open what that would have done.
    if len(watch.errors) >= _WINDOW and (time >= flow.constant_from or time == flow.horizon):
        errors = np.array([watch.errors[-_WINDOW:]])
        (error,), (uncertainty,) = _last_limits(flow, errors)
        if time < flow.horizon and 0 < error < np.inf and not watch.is_slowing():
            error = np.nan
    error = np.inf if has_diverged and np.isnan(error) else error
    return Approach(np.array(watch.states or [start]), time, error, uncertainty)


class _Watch:
    """The looks at one trajectory."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.states: list[Floats] = []
        self.errors: list[float] = []
        self.constant = 0  # the first look under the final parameters
        self.patience = 0.0  # the time before which the stability need not be checked again

    def look(self, time: float, visit: Visit) -> tuple[float, float] | None:
        """The limit and its uncertainty, if the flow has ended."""
        flow, error = self.flow, visit.error()
        self.states.append(visit.state())
        self.errors.append(error)
        self.constant += time < flow.constant_from
        errors = self.errors[self.constant :]
        rounding = _ROUNDING * flow.resolution
        e_folds = visit.growth() * (time - max(flow.constant_from, 0))
        if flow.can_reach_zero and error < flow.resolution and len(errors) > 1:
            has_fallen = error <= errors[-2] and error + rounding < max(errors) / _LONG_FALL
            if (has_fallen and e_folds <= 0) or e_folds < -_DYING:
                return 0.0, 0.0
        if len(errors) < _WINDOW or (e_folds and error < flow.resolution):  # still on its way
            return None
        (limit,), (uncertainty,) = _limits(flow, np.array([errors[-_WINDOW:]]))
        wanted = _WANTED_EXACT if flow.is_exact else _WANTED_INEXACT
        if not uncertainty <= wanted * limit + rounding:
            self.patience = 0.0
            return None
        if time < self.patience or not self.is_slowing():
            return None
        rate, least = visit.leading_rate()
        if abs(rate) > least:
            self.patience = (_GROWING if rate > 0 else _DYING) / abs(rate)
        else:  # A mode too slow to be told from 0 gets the time in which it could be.
            self.patience = 1 / (least + 1e-300)
        # On an unstable point, only a state that is exactly there stays.
        is_leaving = rate > least and np.ptp(flow.signature(self._window()), axis=0).max() > _STILL
        return None if time < self.patience or is_leaving else (limit, uncertainty + wanted * limit)

    def _window(self) -> Floats:
        return np.array(self.states[-_WINDOW:])

    def is_slowing(self) -> bool:
        """Whether the state moves no farther from look to look than it did, as by a power law."""
        moves = np.abs(np.diff(self.flow.signature(self._window()), axis=0)).max(axis=1)
        return bool(moves[-1] <= max(moves[0] / _SLOWEST**_WINDOW, _STILL))


def _limits(flow: Flow, errors: Floats) -> tuple[Floats, Floats]:
    """The limit of each row of errors, and its uncertainty.

    If the changes shrink by a steady ratio, as for a power law, the limit is extrapolated (Aitken).
    Otherwise it is the last error, and is as uncertain as ten more such windows could make it.
    """
    changes, rounding = np.diff(errors), _ROUNDING * flow.resolution
    with np.errstate(all="ignore"):
        ratios = changes[:, 1:] / changes[:, :-1]
        estimates = errors[:, 2:] + changes[:, 1:] * ratios / (1 - ratios)
        spreads = np.ptp(estimates, axis=1) / (1 - ratios[:, -1])
    is_steady = ((ratios > 0) & (ratios < _SLOWEST)).all(axis=1)
    limits = np.where(is_steady, estimates[:, -1], errors[:, -1])
    scatter = np.maximum(np.ptp(errors, axis=1) - rounding, 0)
    uncertainties = np.where(is_steady, spreads, 10 * scatter)
    if flow.can_reach_zero:
        limits[(limits <= rounding) & (is_steady | (scatter == 0))] = 0
    elif flow.goal_is_zero:
        limits = np.maximum(limits, rounding)
    return limits, uncertainties


def _last_limits(flow: Flow, errors: Floats) -> tuple[Floats, Floats]:
    """The same for flows that can be followed no further, with NaN where they are undecided."""
    (limits, uncertainties), last = _limits(flow, errors), errors[:, -1]
    rounding = _ROUNDING * flow.resolution
    is_vanishing = flow.can_reach_zero & ((limits < _VANISHING * last) | (last <= rounding))
    is_known = uncertainties <= _ACCEPTED * limits + rounding
    limits = np.where(is_vanishing, 0, np.where(is_known, limits, np.nan))
    changes = np.diff(errors)
    is_exploding = (changes[:, 0] > 0) & (np.diff(changes) > 0).all(axis=1)
    limits[is_exploding & (last > _LONG_FALL * errors[:, 0]) & (last > 1)] = np.inf
    return limits, np.where(is_vanishing, 0, uncertainties)

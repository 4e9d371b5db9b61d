"""The value of a parameter that separates learning from failure."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import islice, pairwise
from typing import Any

import numpy as np
import xarray as xr

from tutelage._analysis.fate import Goal, learns
from tutelage._analysis.parameter import Parameter
from tutelage._core.description import description
from tutelage._core.errors import Undecided
from tutelage._core.fields import Interval
from tutelage._core.result import attributes
from tutelage._core.workers import progress_bar
from tutelage._dynamics.ends import ends
from tutelage._dynamics.flow import Flow
from tutelage._families import AnyProblem, flow_of
from tutelage._numerics.arrays import Floats

# Factors on the problem's own value, between which the fate is looked at.
_LADDER = (1.5, 3, 10, 30, 1e2, 1e3, 1e4, 1e6, 1e8)
# The relative width at which bisection stops. Each is about the accuracy of that kind of flow.
_COMPILED_WIDTH, _EXACT_WIDTH, _INEXACT_WIDTH = 1e-9, 1e-6, 2e-3
_FADED = 100.0  # resolutions. A smaller error, well past the threshold, shows that there is none.


@description
class Bracket(Goal):
    """The arguments of `threshold`."""

    parameter: str = ""
    between: Interval | None = None


def _limits(flow: Flow) -> Floats:
    return ends(flow, flow.start(), np.zeros(1, int)).errors


class _Fates:
    """Whether a problem learns at each value of one parameter: True, False or None if undecided."""

    def __init__(self, problem: AnyProblem, options: Bracket, bar: Any) -> None:
        self.parameter, self.options, self.bar = Parameter(problem, options.parameter), options, bar
        self.own, self.is_whole = self.parameter.own, self.parameter.is_whole
        self.flow, self.is_allowed = self.parameter.flow, self.parameter.allows
        self.at = cache(lambda value: self.of(self.flow(value)))

    def of(self, flow: Flow) -> bool | None:
        limits = _limits(flow)
        self.bar.update()
        return None if np.isnan(limits[0]) else bool(learns(flow, limits, self.options.below)[0])

    def middle(self, one: float, other: float) -> float:
        if self.is_whole:
            return (one + other) // 2
        is_wide = one * other > 0 and not 0.5 < one / other < 2
        return math.copysign(math.sqrt(one * other), one) if is_wide else (one + other) / 2

    def _ladder(self, own: float, upward: bool) -> Iterator[float]:
        """Values ever farther from the problem's own, and ever closer to the end of their range."""
        if own and (own > 0) != upward:
            rungs = [own / factor for factor in _LADDER] + [-own * x for x in (0.1, 1, 10, 100)]
        else:
            first = own or (1 if self.is_whole else 0.01) * (1 if upward else -1)
            rungs = [first * factor for factor in _LADDER]
        last = own
        for rung in map(round, rungs) if self.is_whole else rungs:
            if not self.is_allowed(rung):
                for _ in range(8 if last * rung >= 0 and abs(last) > 1e-6 * abs(own) else 0):
                    if self.is_allowed(value := self.middle(last, rung)):
                        yield (last := value)
                    else:
                        rung = value
                return
            yield (last := rung)

    def bracket(self) -> tuple[float, float]:
        """The two values with different fates that are nearest to the problem's own."""
        own, name = self.own or 0, self.options.parameter
        tried = [own] if self.is_allowed(own) else []
        ladders = [self._ladder(own, upward) for upward in (False, True)]
        while ladders:
            for ladder in list(ladders):
                # Past two undecided values in a row lie slower and worse ones.
                decided = (x for x in islice(ladder, 2) if self.at(x) is not None)
                if (value := next(decided, None)) is None:
                    ladders.remove(ladder)
                    continue
                tried = sorted(x for x in {*tried, value} if self.at(x) is not None)
                for low, high in pairwise(tried):
                    if self.at(low) != self.at(high):
                        return low, high
        if not tried:
            raise Undecided(
                f"The flow does not settle for any {name} near {own:g}; look at tl.solve."
            )
        raise Undecided(self.no_change(tried[0], tried[-1]))

    def no_change(self, low: float, high: float) -> str:
        name = self.options.parameter
        text = f"{'learns' if self.at(low) else 'fails'} at {name} = {low:g} and at {high:g}"
        remedy = "" if self.at(low) else ". If its error cannot reach 0, give a level as below="
        return (
            f"No threshold was found: the student {text}. Give another range as between={remedy}."
        )

    def narrow(self, low: float, high: float, width: float) -> tuple[float, float]:
        """Bisect down to a relative width, or as far as the fates are decided."""
        least = 1e-9 * width * (high - low)  # for a threshold at 0
        while high - low > max(width * max(abs(low), abs(high)), least, self.is_whole):
            middle = self.middle(low, high)
            trials = middle, self.middle(low, middle), self.middle(middle, high)
            value = next((x for x in trials if low < x < high and self.at(x) is not None), None)
            if value is None:
                break
            low, high = (value, high) if self.at(value) == self.at(low) else (low, value)
        return low, high

    def require_real(self, failing: float, is_below: bool) -> None:
        """Raise if the student only seems to learn, because its final error is too small to see."""
        farther, name = failing * (0.5 if is_below == (failing > 0) else 2), self.options.parameter
        if self.options.below or self.is_whole or not self.flow(failing).goal_is_zero:
            return
        if self.is_allowed(farther):
            flow = self.flow(farther)
            if 0 < _limits(flow)[0] < _FADED * flow.resolution:
                raise Undecided(
                    f"No threshold was found: the final error only fades with {name}, and is too "
                    f"small to resolve beyond {failing:.2g}. Give a level as below=."
                )

    def reach(self, value: float, distance: float, sign: int, expected: bool, most: float) -> float:
        """How far from the value the cruder versions of the flow all agree on the fate."""
        for number in range(len(self.flow(value).replicas())):
            while distance < most and self.is_allowed(trial := value + sign * distance):
                if self.of(self.flow(trial).replicas()[number]) == expected:
                    break
                distance *= 2 if not self.flow(value).is_exact else 4
        return distance


def threshold(
    problem: AnyProblem,
    parameter: str,
    between: tuple[float, float] | None = None,
    *,
    below: float | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """The value of a parameter that separates learning from failure, for the problem's start.

    It bisects on `fate`, which follows each flow to its end and so has no horizon to bias it.

    Args:
        problem: Whose start and other parameters to keep.
        parameter: A dotted name, such as "rule.hebb_rate" or "start.Q".
        between: Two values with different fates. By default the search goes outward from the
            problem's own value, and takes the first change that it meets.
        below: As in `fate`.
        progress: Whether to show a bar, as in `solve`.

    Returns:
        The `value`, a bound on its error as `uncertainty`, and whether it `learns_above`. For a
        whole number, the value lies halfway between two.

    Raises:
        Undecided: If no change of fate is found.
    """
    options, own = Bracket(below, parameter, between), flow_of(problem)
    with progress_bar(None, "flows", progress) as bar:
        fates = _Fates(problem, options, bar)
        low, high = options.between or fates.bracket()
        for end in (low, high):
            fates.parameter.require(end)
            if fates.at(end) is None:
                raise Undecided(
                    f"The flow does not settle at {parameter} = {end:g}; move that end."
                )
        if fates.at(low) == fates.at(high):
            raise Undecided(fates.no_change(low, high))
        width = (
            _COMPILED_WIDTH if own.is_compiled else _EXACT_WIDTH if own.is_exact else _INEXACT_WIDTH
        )
        is_above = bool(fates.at(high))
        most, (low, high) = high - low, fates.narrow(low, high, width)
        fates.require_real(low if is_above else high, is_above)
        value, uncertainty = (low + high) / 2, (high - low) / 2
        if not fates.is_whole:
            uncertainty = fates.reach(value, 2 * uncertainty, 1, is_above, most)
            uncertainty = fates.reach(value, uncertainty, -1, not is_above, most)
    return xr.Dataset(
        {"value": value, "uncertainty": uncertainty, "learns_above": is_above},
        attrs=attributes("threshold", problem, options.to_dict(), own.method),
    )

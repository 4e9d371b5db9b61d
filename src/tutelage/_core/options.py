"""The arguments that jobs share: the recorded times and the seed."""

import math
import numbers
import secrets
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainValidator

from tutelage._core.description import Description, InputErrors, description
from tutelage._core.fields import Finite
from tutelage._numerics.arrays import Floats

MOST_TIMES = 10**6
LATEST = 1e60
_TIMES_PER_DECADE = 40
_TOO_EARLY = "should come after {:g}, since the clock goes on from the earlier result"


def _increasing(value: Any) -> tuple[float, ...]:
    is_long = isinstance(value, Sequence) and len(value) > MOST_TIMES  # A range has no array yet.
    times = np.atleast_1d(np.asarray([] if is_long else value))
    if times.dtype.kind not in "iuf" or times.ndim != 1 or not 0 < times.size <= MOST_TIMES:
        raise ValueError(f"should be a list of 1 to {MOST_TIMES} numbers")
    times = times.astype(float)
    if not ((times >= 0) & (times <= LATEST)).all():
        raise ValueError(f"should lie between 0 and {LATEST:g}")
    if (np.diff(times) <= 0).any():
        raise ValueError("should increase; sort the times and drop repeats")
    return tuple(times.tolist())


def as_seed(rng: Any) -> int:
    """The integer that a result records, so that even an unseeded job can be repeated."""
    if rng is None:
        return secrets.randbits(63)
    if isinstance(rng, np.random.Generator | np.random.SeedSequence | np.random.BitGenerator):
        return int(np.random.default_rng(rng).integers(2**63))
    if isinstance(rng, numbers.Integral) and not isinstance(rng, bool) and int(rng) >= 0:
        return int(rng)
    raise ValueError("should be a whole number from 0 up, or a NumPy generator")


Seed = Annotated[Any, PlainValidator(as_seed)]


@description
class Timed(Description):
    """Arguments of a job that records at given times."""

    until: Annotated[Finite, Field(gt=0, le=LATEST)] | None = None
    times: Annotated[Any, PlainValidator(_increasing)] | None = None

    def __post_init__(self) -> None:
        if (self.until is None) == (self.times is None):
            raise ValueError("give either until (the last time) or times (a list), and not both")

    def recorded_times(self, start: float = 0.0) -> Floats:
        """`times`, or else the start, round steps from it evenly spaced in the log, and `until`."""
        if self.until is None:
            if self.times[0] < start:  # type: ignore[index]
                raise InputErrors([("times", _TOO_EARLY.format(start))])
            return np.array(self.times)
        if self.until <= start:
            raise InputErrors([("until", _TOO_EARLY.format(start))])
        return _spaced(start, self.until).copy()


@lru_cache(maxsize=8)
def _spaced(start: float, until: float) -> Floats:
    last = math.log10(until - start)
    first = min(-1, math.floor(last) - 2)
    steps = range(first * _TIMES_PER_DECADE, math.ceil(last * _TIMES_PER_DECADE))
    grid = (float(f"{10 ** (step / _TIMES_PER_DECADE):.3g}") for step in steps)
    times = {float(f"{start + step:.14g}") for step in grid}
    return np.array([start, *sorted(time for time in times if start < time < until), until])

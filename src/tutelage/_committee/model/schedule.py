"""A built-in rule's rate: a number, or a function of the time."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import WrapValidator

from tutelage._core.errors import RuleError
from tutelage._core.fields import LARGEST, NonNegative
from tutelage._core.user_function import UserFunction
from tutelage._numerics.arrays import Floats


class Schedule(UserFunction):
    """A function of the time α, with values for its further parameters."""

    kind, argument = "schedule", "the time"

    @cached_property
    def numbers(self) -> tuple[float, ...]:
        """The function's arguments after the time."""
        return self.values_for(self.functions[0])

    def __call__(self, time: float) -> float:
        try:
            rate = float(self.functions[0](time, *self.numbers))
        except Exception as error:
            rate, outcome = math.nan, f"raised {type(error).__name__} ({error})"
        else:
            outcome = f"gave {rate:g}"
        if not 0 <= rate <= LARGEST:
            raise RuleError(
                f"The schedule {self.name} {outcome} at time {time:.6g}; make it return a finite "
                "number from 0 up at every time."
            )
        return rate

    def table(self, times: Floats) -> Floats:
        """The rates at many times."""
        function, numbers = self.functions[0], self.numbers
        with suppress(Exception):  # Most schedules are arithmetic, which takes an array too.
            with np.errstate(all="raise"):
                rates = np.broadcast_to(function(times.copy(), *numbers), times.shape)
            if ((rates >= 0) & (rates <= LARGEST)).all():
                return rates
        return np.array([self(time) for time in times.tolist()])


def _rate(value: Any, as_number: Callable[[Any], float]) -> Any:
    if isinstance(value, Mapping) and "code" in value:
        return Schedule.from_dict(value)
    if callable(value):
        return value if isinstance(value, Schedule) else Schedule.of(value)
    return as_number(value)


Rate = Annotated[NonNegative, WrapValidator(_rate)]


def at(rate: float | Schedule, time: float) -> float:
    """A rate's value at a time."""
    return rate(time) if isinstance(rate, Schedule) else rate

"""The public view of the error's geometry at a problem's student."""

import threading
import warnings
from typing import Annotated, Any

from pydantic import Field

from tutelage._bit_generator.geometry.landscape import Point
from tutelage._bit_generator.geometry.sampled import (
    SampledPoint,
    draw_stretches,
    remember_their_starts,
)
from tutelage._bit_generator.geometry.targets import targets_of
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._core.description import Description, description
from tutelage._core.errors import InputError
from tutelage._core.fields import Count
from tutelage._core.options import Seed
from tutelage._numerics.arrays import Floats, Workspace

Samples = Annotated[Count, Field(ge=1000, le=10**9)]
_QUANTITIES = ("error", "excess", "gradient", "metric", "natural_gradient")
_SLOW_TEACHER = (
    "The teacher keeps to the cycle that it starts near, so these are averages over random starts "
    "and not over the stationary distribution. More samples or a lower beta let it mix."
)


@description
class _Sampling(Description):
    samples: Samples | None = None
    rng: Seed = None


class _Latest(threading.local):
    """Each thread's working arrays, and the one point that they now hold."""

    def __init__(self) -> None:
        self.room, self.owner = Workspace(), object()
        self.point: Point | None = None


_latest = _Latest()


class Geometry:
    """The error and its derivatives at one student. Each is computed when first asked for.

    Attributes:
        method: "exact" or "sampled".
        rng: The seed of a sampled geometry.
    """

    def __init__(self, problem: SequenceProblem, options: _Sampling) -> None:
        self._problem, self._token, self._sampled = problem, object(), None
        self._values: dict[str, Any] = {}
        if options.samples is None:
            self.method, self.rng, self._targets = "exact", None, targets_of(problem)
        elif problem.sample is not None:
            raise InputError("A problem with a finite sample is summed exactly; leave out samples.")
        else:
            self.method, self.rng = "sampled", options.rng
            stretches = draw_stretches(problem, options.samples, options.rng)
            if remember_their_starts(stretches):
                warnings.warn(_SLOW_TEACHER, stacklevel=3)
            self._sampled = SampledPoint(problem, stretches, problem.start)

    def _value(self, name: str) -> Any:
        if self._sampled:
            return getattr(self._sampled, name).value[()]
        if name not in self._values:
            if _latest.owner is not self._token:
                _latest.point = Point(
                    self._problem, self._targets, self._problem.start, _latest.room
                )
                _latest.owner = self._token
            self._values[name] = getattr(_latest.point, name)
        return self._values[name]

    @property
    def error(self) -> float:
        """The error (3.1), a sample's training error (1.7), or the log loss."""
        return self._value("error")

    @property
    def excess(self) -> float:
        """The error less that of the student's own noise-free copy, so it may be negative.

        For the log loss it is the loss less the teacher's entropy rate.
        """
        return self._value("excess")

    @property
    def gradient(self) -> Floats:
        """The derivative of the error by each of the student's weights."""
        return self._value("gradient")

    @property
    def metric(self) -> Floats:
        """The Fisher information (4.1) of the student's path of n steps. It is not divided by n."""
        return self._value("metric")

    @property
    def natural_gradient(self) -> Floats:
        """The inverse metric times the gradient, also where the metric is singular to rounding."""
        return self._value("natural_gradient")

    def standard_error(self, name: str) -> Any:
        """The standard error of a sampled quantity, such as "gradient". An exact one has none."""
        if name not in _QUANTITIES:
            raise InputError(
                f"There is no quantity {name!r}; choose from {', '.join(_QUANTITIES)}."
            )
        return (
            getattr(self._sampled, name).standard_error[()]
            if self._sampled
            else 0 * self._value(name)
        )

    def __repr__(self) -> str:
        return f"<{self.method} geometry: {', '.join(_QUANTITIES)}>"


def geometry(problem: SequenceProblem, samples: int | None = None, rng: Any = None) -> Geometry:
    """The `error`, `excess`, `gradient`, `metric` and `natural_gradient` at a problem's student.

    They are exact up to order 24, and the natural gradient up to 20. The teacher's part is kept for
    the next call.

    Args:
        problem: A `SequenceProblem`.
        samples: If given, estimate from this many of the teacher's windows, up to order 10⁴.
        rng: The seed for that.
    """
    if not isinstance(problem, SequenceProblem):
        raise InputError("geometry takes a tl.SequenceProblem; for a committee, use tl.drift.")
    return Geometry(problem, _Sampling(samples, 0 if samples is None else rng))

"""The description of a student that learns to predict a bit generator."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from tutelage._bit_generator.model.bits import as_text, parse_bits
from tutelage._bit_generator.model.generator import BitGenerator
from tutelage._core.description import Description, InputErrors, description, part
from tutelage._core.fields import Positive, one_of
from tutelage._numerics.arrays import Floats

LONGEST_HORIZON = 10**5
_Generator = Annotated[BitGenerator, part(BitGenerator, "tl.BitGenerator([0.9, -0.4], beta=2.0)")]


def _horizon(value: Any) -> int | tuple[float, ...]:
    if type(value) is int and 1 <= value <= LONGEST_HORIZON:  # at once, for the sake of sweeps
        return value
    is_nested = isinstance(value, list | tuple) and not all(map(np.isscalar, value))
    array = np.asarray(None if is_nested else value)
    if array.dtype.kind not in "iuf" or array.ndim > 1 or not 0 < array.size <= LONGEST_HORIZON:
        raise ValueError("should be a number of bits, or a list with a weight for each bit")
    if array.ndim == 0:
        if not 1 <= array <= LONGEST_HORIZON or array % 1:
            raise ValueError(f"should be a whole number from 1 to {LONGEST_HORIZON}")
        return int(array)
    if not (array >= 0).all():
        raise ValueError("has weights that are not numbers from 0 up; give each bit a share")
    if not abs(array.sum() - 1) <= 1e-9:
        raise ValueError(f"has weights that sum to {array.sum():.10g}; scale them to sum to 1")
    return tuple(array.astype(float).tolist())


@description
class SequenceProblem(Description):
    """A student generator that descends its error in predicting a teacher's next bits.

    Both run freely for n steps from one of the teacher's windows. The error is the weighted chance
    that they differ at each step (Wagenaar's equation 3.1).

    Args:
        teacher: The generator of the sequence. It may differ from the student in order and in β.
        student: Where learning starts. Its β and its bias stay fixed.
        horizon: n, or a weight for each predicted bit, with the sum 1.
        descent: "natural", which follows the Fisher metric, or "ordinary".
        learning_rate: The default is 1 for `solve`, and a stable choice for `simulate`.
        loss: "error", or "log" for the next bit's negative log-likelihood.
        sample: A finite sequence to learn from, in place of the teacher's infinite one. The error
            is then the training error (1.7). It is stored as a string of 0s and 1s.
        spherical: Whether to learn on the sphere Σw² = 1, onto which the start is scaled.
    """

    teacher: _Generator
    student: _Generator
    horizon: Annotated[Any, PlainValidator(_horizon)] = 1
    descent: Annotated[str, one_of("natural", "ordinary")] = "natural"
    learning_rate: Positive | None = None
    loss: Annotated[str, one_of("error", "log")] = "error"
    sample: Annotated[Any, PlainValidator(lambda bits: as_text(parse_bits(bits)))] | None = None
    spherical: bool = False

    def __post_init__(self) -> None:
        student, steps, faults = self.student, len(self.horizon_weights), []
        if not 0 < student.beta < math.inf:
            faults.append(
                ("student.beta", f"= {student.beta} leaves no gradient; use one such as 1")
            )
        if self.loss == "log" and steps > 1:
            faults.append(("horizon", "must be 1 for the log loss, which scores one bit at a time"))
        if self.spherical and not any(student.weights):
            faults.append(("student.weights", "are all 0, so they have no direction on the sphere"))
        if self.sample is not None and len(self.sample) < student.order + steps:
            text = f"has {len(self.sample)} bits, and one example needs {student.order + steps}"
            faults.append(("sample", f"{text}; give a longer one"))
        if faults:
            raise InputErrors(faults)

    @property
    def horizon_weights(self) -> Floats:
        """The weight of each predicted bit."""
        is_even = isinstance(self.horizon, int)
        return np.full(self.horizon, 1 / self.horizon) if is_even else np.array(self.horizon)

    @property
    def start(self) -> Floats:
        """The student's first weights."""
        weights = np.array(self.student.weights)
        return weights / math.hypot(*weights) if self.spherical else weights

    @property
    def order(self) -> int:
        """The length of the windows that matter."""
        return max(self.student.order, self.teacher.order if self.sample is None else 0)

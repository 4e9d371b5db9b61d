"""The description of a teacher or a student."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainValidator

from tutelage._committee.model.activations import ACTIVATIONS, Activation
from tutelage._committee.model.hermite import Hermite
from tutelage._committee.model.user_activation import UserActivation
from tutelage._core.description import Description, InputErrors, description
from tutelage._core.fields import Count, NonNegative, choose, numbers, one_of
from tutelage._numerics.arrays import Floats

MOST_UNITS = 1024


def _activation(value: Any) -> str | Hermite | UserActivation:
    if isinstance(value, Hermite | UserActivation):
        value.prepared()
        return value
    if isinstance(value, Mapping):
        return (
            Hermite if "coefficients" in value and "code" not in value else UserActivation
        ).from_dict(value)
    if callable(value):
        raise ValueError("is a plain function; give it and its derivative to @tl.activation")
    return choose(value, ACTIVATIONS)


@description
class Committee(Description):
    """A network with output s = f(Σ_k v_k g(x_k)) and fields x_k = J_k·ξ/√N.

    Args:
        units: The number of hidden units. One unit is a perceptron.
        activation: g, one of "sign", "erf" (which is erf(x/√2)), "tanh", "relu", "linear" and
            "square", a polynomial from `tutelage.hermite`, or a function under
            `@tutelage.activation`.
        output_weights: v, a number or one for each unit. The default is 1/√units.
        output: f, either "linear", or "sign" for a hard committee.
        noise: For a teacher, the standard deviation of Gaussian noise. It is added to a real
            label, or before the last sign of a binary one.
        flip: For a teacher with binary labels, the chance that a label is inverted.
        biases: θ in x_k = J_k·ξ/√N + θ_k, a number or one for each unit. A student's are trained
            if the rule has a `bias_rate`.
    """

    _optional = ("biases",)

    units: Annotated[Count, Field(le=MOST_UNITS)] = 1
    activation: Annotated[str | Hermite | UserActivation, PlainValidator(_activation)] = "sign"
    output_weights: Annotated[Any, numbers(1, "a number, or a list of numbers")] | None = None
    output: Annotated[str, one_of("linear", "sign")] = "linear"
    noise: NonNegative = 0.0
    flip: Annotated[NonNegative, Field(le=1)] = 0.0
    biases: Annotated[Any, numbers(1, "a number, or a list of numbers")] = 0.0

    def __post_init__(self) -> None:
        for name in ("output_weights", "biases"):
            if isinstance(own := getattr(self, name), tuple) and len(own) != self.units:
                text = f"has {len(own)} entries for units = {self.units}"
                raise InputErrors([(name, f"{text}; give one number, or one for each unit")])
        if self.flip and not self.is_binary:
            text = f"= {self.flip} needs binary labels, and these are real"
            raise InputErrors([("flip", f"{text}; use noise instead, or set output = 'sign'")])

    @property
    def g(self) -> Activation:
        """The activation, compiled."""
        own = self.activation
        return ACTIVATIONS[own] if isinstance(own, str) else own.prepared()

    @property
    def readout(self) -> Floats:
        """The output weights, one for each unit."""
        default = self.output_weights is None
        return np.full(self.units, self.units**-0.5 if default else self.output_weights)

    @property
    def offsets(self) -> Floats:
        """The biases, one for each unit."""
        return np.full(self.units, self.biases)

    @property
    def is_hard(self) -> bool:
        """Whether the output is the sign of the units' votes."""
        return self.output == "sign"

    @property
    def is_scale_free(self) -> bool:
        """Whether the output still depends on the weights' directions as they shrink to 0."""
        return self.is_hard or self.activation == "sign"

    @property
    def is_smooth_at_zero(self) -> bool:
        """Whether a unit's step and output have limits as its norm goes to 0."""
        return not self.is_hard and 0 not in self.g.edges

    @property
    def is_sign_unit(self) -> bool:
        """Whether the last operation is the sign of a single field."""
        return self.units == 1 and self.activation == "sign" and not self.is_hard

    @property
    def is_binary(self) -> bool:
        """Whether the output takes two values, ties aside."""
        return self.is_hard or self.is_sign_unit

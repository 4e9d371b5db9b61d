"""Where the components of a simulation's inputs come from: a distribution, or a user's matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tutelage._committee.model.inputs import principal_components
from tutelage._committee.problem import Problem
from tutelage._core.description import Description, InputErrors
from tutelage._core.errors import InputError
from tutelage._core.fields import choose
from tutelage._core.identity import record_of_matrix

MOST_ENUMERATED = 16  # ±1 components, up to which the error is scored on all inputs


class Data(Description):
    """The centred rows of a matrix in its eigenbasis. A result records only its shape and hash."""

    def __init__(self, X: Any) -> None:
        self.eigenvalues, self.rows = principal_components(X)
        self._record = record_of_matrix(np.asarray(X, float))

    def to_dict(self) -> dict[str, Any]:
        return self._record

    def require_spectrum(self, problem: Problem) -> None:
        """Raise unless the problem's inputs are the Gaussian twin of these."""
        inputs, own = problem.setting.inputs, self.eigenvalues
        given = inputs.blocks.eigenvalues
        is_alike = (
            given.shape == own.shape and inputs.dimension == len(own) and not inputs.points.size
        )
        if not (is_alike and np.allclose(given, own, 1e-6, 1e-12 * own[0])):
            text = "is a matrix X whose spectrum the problem lacks; give the problem"
            raise InputErrors([("inputs", f"{text} inputs=tl.Spectrum.from_data(X)")])


type Source = str | Data


def source_of(value: Any) -> Source:
    """Validation of `simulate`'s argument `inputs`."""
    if isinstance(value, Mapping) or (isinstance(value, str) and value == "matrix"):
        raise ValueError("was a matrix, which results do not store; pass it again as inputs=X")
    if isinstance(value, str):
        return choose(value, ("gaussian", "binary"))
    if isinstance(value, Description) and not isinstance(value, Data):
        raise ValueError("belongs to the problem; write tl.Problem(..., inputs=...)")
    try:
        return value if isinstance(value, Data) else Data(value)
    except InputError as error:
        raise InputErrors([("", str(error))]) from None


def is_enumerated(source: Source, size: int) -> bool:
    """Whether the error is scored on all ±1 inputs."""
    return source == "binary" and size <= MOST_ENUMERATED

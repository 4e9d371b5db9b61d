"""What the flow needs to know of a rule: three Gaussian averages.

The student is split into its part in the teacher's span and the rest, J = U B + J⊥, with
P = J⊥ J⊥ᵀ/N. The fields split alike, x = U y + x⊥, where x⊥ is independent of y. As N → ∞,

    dU/dα = ⟨F yᵀ⟩ T⁻¹ − γ U
    dP/dα = ⟨F x⊥ᵀ⟩ + ⟨x⊥ Fᵀ⟩ + ⟨F Fᵀ⟩ − 2γ P

These are the usual equations for R = U T and Q = U T Uᵀ + P. But P is not a difference of large
numbers, so small angles stay accurate, and the overlaps are possible as long as P ≥ 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tutelage._numerics.arrays import Floats


class State(NamedTuple):
    """The student, with output weights v."""

    U: Floats
    P: Floats
    v: Floats


class Averages(NamedTuple):
    """A rule's averages at one state.

    Attributes:
        pull: ⟨F yᵀ⟩ T⁻¹ beside ⟨F x⊥ᵀ⟩, of shape (K, M + K).
        noise: ⟨F Fᵀ⟩.
        output: The mean step of the output weights.
    """

    pull: Floats
    noise: Floats
    output: Floats


@dataclass(frozen=True)
class Method:
    """A way to compute the averages for one problem.

    Attributes:
        name: What results call it.
        averages: (time, state) → averages.
        tolerance: The relative error of a step that the averages are smooth enough to allow.
        finest_angle: Below this angle to the teacher's span, errors are controlled absolutely,
            because the averages' rounding is all that is left.
    """

    name: str
    averages: Callable[[float, State], Averages]
    tolerance: float = 1e-11
    finest_angle: float = 1e-2

"""What the theory needs to know of a rule: three Gaussian averages, and how accurate they are."""

from collections.abc import Callable
from typing import Any, NamedTuple

from tutelage._committee.model.fields import Fields
from tutelage._committee.problem import Problem
from tutelage._numerics.arrays import Floats
from tutelage._numerics.jit import Namespace

# Places in the array of parameters. The rule's `numbers` fill it from RULE on.
NOISE, FLIP, DECAY, BIAS_RATE, RULE = range(5)


def parameter_values(problem: Problem, time: float) -> dict[str, float]:
    """The array of parameters at a time, by their dotted names."""
    return {
        "teacher.noise": problem.labeller.noise,
        "teacher.flip": problem.labeller.flip,
        "rule.weight_decay": problem.rule.weight_decay,
        "rule.bias_rate": problem.rule.bias_rate,
        **{f"rule.{name}": value for name, value in problem.rule.numbers(time).items()},
    }


class Averages(NamedTuple):
    """A rule's averages at one state. The student's fields are x = U y + x⊥.

    Attributes:
        drift: ⟨F yᵀ⟩ T⁻¹ beside ⟨F x⊥ᵀ⟩, of shape (K, M + K), where the fields count from their
            cluster's means. If there are means, a further column for each cluster has p_c ⟨F⟩_c.
        noise: ⟨F Fᵀ⟩.
        output: The mean step of the output weights.
    """

    drift: Floats
    noise: Floats
    output: Floats


Averager = Callable[[float, Fields, Floats], Averages]  # from the time, a state and the parameters


class Method(NamedTuple):
    """A way to compute the averages for one problem, at any values of its parameters.

    Attributes:
        name: What results call it, "exact" or "general".
        averages: Its arrays may be overwritten, by the caller or by the next call.
        tolerance: The relative error of a step that the averages are smooth enough to allow.
        finest_angle: Below this angle to the teacher's span, errors are controlled absolutely,
            because the averages' rounding is all that is left.
        scrambling: Which set of Sobol points it uses, if any.
        replicas: Cruder, independent versions of an inexact method, which show its error.
        step_square: The size of the terms that cancel in ⟨F²⟩, for an output weight of 1. Their
            rounding limits how well P can be known.
        cancels: Whether ⟨F²⟩ is such a difference of large terms even near perfect learning.
        kernel, constants: If the averages are compiled, they are also
            `kernel.averages(time, U, P, v, means, T, parameters, constants)`.
    """

    name: str
    averages: Averager
    tolerance: float = 1e-11
    finest_angle: float = 1e-2
    scrambling: int = 0
    replicas: tuple[Any, ...] = ()
    step_square: float = 0.0
    cancels: bool = False
    kernel: Namespace | None = None
    constants: Any = None


def compiled_method(kernel: Namespace, T: Floats, constants: Any, **accuracy: Any) -> Method:
    """The exact method whose averages are a kernel's."""

    def averages(time: float, fields: Fields, parameters: Floats) -> Averages:
        return Averages(*kernel.averages(time, *fields, T, parameters, constants))

    return Method("exact", averages, kernel=kernel, constants=constants, **accuracy)

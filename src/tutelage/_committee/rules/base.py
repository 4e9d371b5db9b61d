"""What a learning rule is made of."""

import inspect
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field

from tutelage._committee.model.network import Committee
from tutelage._committee.model.schedule import at
from tutelage._core.description import Description, InputErrors, kind_named
from tutelage._core.fields import Count

EpisodeLength = Annotated[Count, Field(le=10**9)]
# (θ, q, a rule's numbers) → ⟨F ŷ⟩, ⟨F ẑ⟩ and ⟨F²⟩ for one sign unit that learns from one sign unit.
# θ is their angle, q = √Q, and x = q (ŷ cos θ + ẑ sin θ) for unit Gaussians ŷ and ẑ.
ClosedForm = Callable[[float, float, Sequence[float]], tuple[float, float, float]]
_BUILT_IN: dict[str, type[Rule]] = {}


def built_in_rules() -> dict[str, type[Rule]]:
    """The built-in rules by name. Defining one registers it."""
    return _BUILT_IN


class Unit(NamedTuple):
    """What a rule knows of one hidden unit on one example.

    Attributes:
        field: x_k.
        activity: g(x_k).
        slope: ∂s/∂x_k, which is 0 for sign units and hard committees.
        output: The student's output s.
        label: The teacher's label t, with its noise.
        feedback: What the rule's feedback function returned for this episode.
        index: k, from 0.
        position: The example's place in its episode, from 0.
        time: α, the number of earlier examples divided by N.

    With `@rule(overlaps=True)` it also has the current matrices `Q` and `R`.
    """

    field: float
    activity: float
    slope: float
    output: float
    label: float
    feedback: float
    index: int  # type: ignore[assignment]  # hides tuple.index
    position: int
    time: float


# The unit of a rule that is made with overlaps=True.
UnitWithOverlaps = namedtuple("UnitWithOverlaps", [*Unit._fields, "Q", "R"])  # type: ignore[misc]


@dataclass(frozen=True)
class Parts:
    """The plain functions that make up a rule. Each also takes the parameters that it names.

    Attributes:
        step: unit → F_k, applied when the episode ends.
        immediate: unit → a further step, applied at once.
        output_step: unit → N times the change of v_k, applied when the episode ends.
        feedback: (outputs, labels) → one number for the episode.
        overlaps: Whether the units carry Q and R.
    """

    step: Callable[..., float]
    immediate: Callable[..., float] | None = None
    output_step: Callable[..., float] | None = None
    feedback: Callable[..., float] | None = None
    overlaps: ClassVar[bool] = False

    def functions(self) -> dict[str, Callable[..., float]]:
        """The functions that are present, by role."""
        return {role: function for role, function in vars(self).items() if function is not None}


class PartsWithOverlaps(Parts):
    """Those of a rule whose units carry Q and R."""

    overlaps = True


@lru_cache(maxsize=256)
def parameters_of(role: str, function: Callable[..., float]) -> list[inspect.Parameter]:
    """The arguments of a part that are parameters of the rule."""
    return list(inspect.signature(function).parameters.values())[2 if role == "feedback" else 1 :]


class Rule(Description):
    """A learning rule J_k += F_k ξ/√N, with values for its parameters.

    Attributes:
        episode_length: The examples between two applications of the rule's step.
        weight_decay: γ. Each example multiplies all trained weights by 1 − γ/N.
        bias_rate: η_θ, in θ_k += η_θ F_k/N. The biases do not decay.
    """

    _optional = ("bias_rate",)

    name: ClassVar[str]
    title: ClassVar[str]
    episode_length: int
    weight_decay: float
    bias_rate: float

    def __init_subclass__(cls, name: str = "", title: str = "") -> None:
        if name:
            cls.name, cls.title = name, title or cls.__name__
            _BUILT_IN[name] = cls

    @property
    def is_built_in(self) -> bool:
        """False for a user's rule, whatever its name."""
        return _BUILT_IN.get(self.name) is type(self)

    def parts(self) -> Parts:
        """The functions from which the simulators and the general theory work."""
        raise NotImplementedError

    def schedules(self) -> dict[str, Any]:
        """The rates that are functions of the time, by name."""
        return {name: value for name, value in self.arguments().items() if callable(value)}

    def numbers(self, time: float) -> dict[str, float]:
        """The numeric parameters that a step may read, at a time, in their defined order."""
        return {
            name: at(value, time)
            for name, value in self.arguments().items()
            if name not in ("weight_decay", "bias_rate") and not isinstance(value, str)
        }

    def objection(self, student: Committee, squared_norms: Sequence[float]) -> str | None:
        """Why this rule cannot train a student that starts with these Q_kk, with the remedy."""
        return None

    def closed_form(self) -> ClosedForm | None:
        """The averages for a perceptron, if they are known, as a function for Numba to compile."""
        return None

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **super().to_dict()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        values = dict(data)
        name = values.pop("name", None)
        if name is None:
            raise InputErrors([("name", f"is missing; choose from {', '.join(built_in_rules())}")])
        if "code" in values:
            text = f"= {name!r} is a user's rule, and stored code is never run"
            raise InputErrors([("name", f"{text}; pass the rule again with rule={name}")])
        advice = ", or name your own as file.py:function"
        return kind_named("name", name, built_in_rules(), advice)(**values)


def stuck_at_zero(rule: Rule, squared_norms: Sequence[float]) -> str | None:
    """The objection of a rule whose step vanishes with the field."""
    if all(squared_norms):
        return None
    return f"{rule.title} never moves a unit whose Q is 0; start with Q > 0"

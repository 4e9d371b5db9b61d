"""The description of a whole learning problem."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

import xarray as xr

from tutelage._committee.model.continuation import continuation
from tutelage._committee.model.layout import Layout
from tutelage._committee.model.network import Committee
from tutelage._committee.model.starts import Origin, Start
from tutelage._committee.rules import built_in  # noqa: F401  # so that their names are known
from tutelage._committee.rules.base import Rule
from tutelage._core.description import Description, InputErrors, description, part, read_json
from tutelage._core.errors import InputError
from tutelage._core.fields import Positive
from tutelage._core.result import first_difference


@description
class Problem(Description):
    """A student that learns from a teacher's labels, one fresh random input at a time.

    Args:
        teacher: The network that gives the labels.
        student: The network that learns.
        rule: One of `tutelage.rules`, or a rule made with `tutelage.rule`.
        start: `Overlaps` or `RandomStart`.
        spherical: Whether each student unit is scaled back to its first norm after every update.
        error_scale: The error is `error_scale` · ⟨(s − t)²⟩ against the noise-free teacher. With
            ¼ it is the chance of a mistake for ±1 outputs. Saad and Solla use ½.
    """

    teacher: Annotated[Committee, part(Committee, "tl.Committee(units=2, activation='erf')")]
    student: Annotated[Committee, part(Committee, "tl.Committee(units=2, activation='erf')")]
    rule: Annotated[Rule, part(Rule, "tl.rules.Hebb(), or a function under @tl.rule")]
    start: Annotated[Start, part(Start, "tl.Overlaps(Q=1, R=0) or tl.RandomStart()")]
    spherical: bool = False
    error_scale: Positive = 0.25

    def __post_init__(self) -> None:
        for name in ("noise", "flip"):
            if getattr(self.student, name):
                raise InputErrors([(f"student.{name}", "applies to labels; set it on the teacher")])
        try:
            _ = self.squared_norms
        except InputErrors as faults:
            raise faults.under("start") from None
        if self.spherical and not all(self.squared_norms):
            raise InputErrors([("spherical", "= True keeps each unit's Q, and one is 0; raise it")])
        for schedule in self.rule.schedules().values():
            schedule(self.start.first_time)
        if objection := self.rule.objection(self.student, self.squared_norms):
            raise InputErrors([("rule:", objection)])

    @cached_property
    def squared_norms(self) -> tuple[float, ...]:
        """The student's Q_kk at the start, or their means."""
        return tuple(self.start.squared_norms(self.student, self.teacher).tolist())

    @cached_property
    def origin(self) -> Origin | None:
        """The state that all runs start from, if there is one."""
        return self.start.origin(self.student, self.teacher)

    @cached_property
    def layout(self) -> Layout:
        """That of the states of its theory."""
        return Layout(self.student.units, self.start.teacher_overlaps(self.teacher))

    def continue_from(self, result: xr.Dataset, *, reset_outputs: bool = False) -> Self:
        """This problem, with each run starting where and when it ended in an earlier result.

        The rule and the teacher's output weights, activation and noise may differ from the earlier
        ones. The hidden units of both networks stay, and so do `size` and `runs`. The student keeps
        the output weights that it has learnt, unless this problem gives it other ones.

        Args:
            result: Of `solve` or `simulate`. Select a time from it to go on from there.
            reset_outputs: Whether to start from this problem's output weights in any case.
        """
        if reset_outputs and getattr(self.start, "output_std", None):
            raise InputError(
                "reset_outputs starts from student.output_weights, but this problem's start draws "
                "them; leave out output_std, and give the student its output_weights."
            )
        start = continuation(result, self.start, self.teacher, reset_outputs)
        return self.replace({"start": start})

    @classmethod
    def from_json(cls, text: str, rule: Any = None) -> Self:
        """The inverse of `to_json`. Stored code is never run, so pass a user's `rule` again."""
        data = read_json(text)
        if rule is not None:
            data["rule"] = _restored(data["rule"], rule)
        return cls.from_dict(data)


def _restored(stored: Mapping[str, Any], rule: Any) -> Rule:
    """The given rule with the stored parameters, provided that it is the rule that was stored."""
    kind = rule if isinstance(rule, type) else type(rule)
    if not issubclass(kind, Rule):
        raise InputError(f"rule = {rule!r} is not a rule; decorate the function with @tl.rule.")
    values = {key: value for key, value in stored.items() if key not in ("name", "code")}
    restored = kind(**values) if values.keys() == kind.__dataclass_fields__.keys() else None
    if restored is None or first_difference(dict(stored), restored.to_dict()):
        raise InputError(
            f"The rule {kind.name} differs from the stored {stored['name']} in its code or in "
            "a value that it reads. The stored source is in tl.provenance(result); "
            "to use the new rule, build a Problem with it."
        )
    if isinstance(rule, Rule) and rule != restored:
        raise InputError(f"The stored rule is {restored}, not {rule}; pass rule={kind.name} alone.")
    return restored

"""The description of a whole learning problem."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import xarray as xr

from tutelage._committee.model.continuation import continuation
from tutelage._committee.model.fields import FieldSpace
from tutelage._committee.model.inputs import ISOTROPIC, Blocks, Inputs
from tutelage._committee.model.layout import Layout
from tutelage._committee.model.network import Committee
from tutelage._committee.model.setting import Setting
from tutelage._committee.model.starts import Origin, Start
from tutelage._committee.rules import built_in  # noqa: F401  # so that their names are known
from tutelage._committee.rules.base import Rule
from tutelage._core.description import Description, InputErrors, description, part, read_json
from tutelage._core.errors import InputError
from tutelage._core.fields import Positive
from tutelage._core.result import first_difference
from tutelage._numerics.arrays import Floats


@description
class Problem(Description):
    """A student that learns from a teacher's labels, one fresh random input at a time.

    Args:
        teacher: The network that gives the labels, or None if a `Mixture`'s clusters do.
        student: The network that learns.
        rule: One of `tutelage.rules`, or a rule made with `tutelage.rule`.
        start: `Overlaps` or `RandomStart`.
        spherical: Whether each student unit is scaled back to its first norm after every update.
        error_scale: The error is `error_scale` · ⟨(s − t)²⟩ against the noise-free teacher. With
            ¼ it is the chance of a mistake for ±1 outputs. Saad and Solla use ½.
        inputs: A `Spectrum`, a `PowerLaw` or a `Mixture`. By default they are isotropic.
        training_set: A number a. Each run then stores a N labelled examples, and draws from them
            with replacement. That has no theory.
    """

    _optional = "inputs", "training_set"
    teacher: Annotated[Committee, part(Committee, "tl.Committee(units=2, activation='erf')")] | None
    student: Annotated[Committee, part(Committee, "tl.Committee(units=2, activation='erf')")]
    rule: Annotated[Rule, part(Rule, "tl.rules.Hebb(), or a function under @tl.rule")]
    start: Annotated[Start, part(Start, "tl.Overlaps(Q=1, R=0) or tl.RandomStart()")]
    spherical: bool = False
    error_scale: Positive = 0.25
    inputs: Annotated[Inputs, part(Inputs, "tl.Spectrum([2.5, 0.5])")] | None = None
    training_set: Positive | None = None

    def __post_init__(self) -> None:
        if (self.teacher is None) == (self.setting.inputs.targets is None):
            text = "is None, so the labels must come from the inputs; use tl.Mixture(labels=...)"
            other = "and the clusters both give labels; set teacher=None, or leave out their labels"
            raise InputErrors([("teacher", other if self.teacher else text)])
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
    def setting(self) -> Setting:
        """The parts that a start must fit."""
        return Setting(self.student, self.teacher, self.inputs or ISOTROPIC, self.spherical)

    @property
    def labeller(self) -> Committee:
        """The teacher, or what stands in for it."""
        return self.setting.labeller

    @cached_property
    def has_biases(self) -> bool:
        """Whether the student's biases can differ from 0."""
        given = self.student.biases, getattr(self.start, "biases", None)
        return bool(self.rule.bias_rate) or any(np.any(own) for own in given if own)

    @cached_property
    def has_means(self) -> bool:
        """Whether any field can have a mean other than 0."""
        is_biased = self.labeller.biases and np.any(self.labeller.biases)
        return bool(self.setting.counts[0] or self.has_biases or is_biased)

    @property
    def is_plain(self) -> bool:
        """Whether the inputs are fresh and isotropic, and the fields have no means."""
        return not (self.inputs or self.has_means or self.training_set)

    @cached_property
    def squared_norms(self) -> tuple[float, ...]:
        """The student's Q_kk at the start, or their means."""
        return tuple(self.start.squared_norms(self.setting).tolist())

    @cached_property
    def origin(self) -> Origin | None:
        """The state that all runs start from, if there is one."""
        return self.start.origin(self.setting)

    @cached_property
    def typical(self) -> Origin:
        """The origin, or else one that stands for those of all runs."""
        return self.origin or self.start.typical(self.setting)

    @cached_property
    def space(self) -> FieldSpace:
        """That of its fields."""
        setting, means = self.setting, None
        if self.has_means:
            gram, (axes, _, _) = self.typical.gram.sum(axis=0), setting.rows
            means = setting.means(gram[axes.stop :, axes], self.typical.biases)
        return FieldSpace(self.student.units, self.start.teacher_overlaps(setting), means)

    @cached_property
    def teacher_centres(self) -> Floats:
        """The teacher's products with the axes of the clusters' centres."""
        return self.layout(self.typical).teacher_centres

    def layout(self, origin: Origin, blocks: Blocks | None = None) -> Layout:
        """That of the states that a theory reaches from an origin."""
        fixed, blocks = self.setting.rows[2].start, blocks or self.setting.inputs.kept_blocks
        offsets = None if self.rule.bias_rate else origin.biases
        return Layout(self.setting, blocks, origin.gram[:, :fixed, :fixed], self.space, offsets)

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
        start = continuation(result, self.start, self.setting, reset_outputs)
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
    is_whole = {*values, *kind._optional} == kind.__dataclass_fields__.keys()
    restored = kind(**values) if is_whole else None
    if restored is None or first_difference(dict(stored), restored.to_dict()):
        raise InputError(
            f"The rule {kind.name} differs from the stored {stored['name']} in its code or in "
            "a value that it reads. The stored source is in tl.provenance(result); "
            "to use the new rule, build a Problem with it."
        )
    if isinstance(rule, Rule) and rule != restored:
        raise InputError(f"The stored rule is {restored}, not {rule}; pass rule={kind.name} alone.")
    return restored

"""Frozen, validated values that can be changed by dotted name and written as JSON."""

import dataclasses
import functools
import json
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, dataclass_transform

import pydantic
from pydantic import PlainValidator

from tutelage._core.errors import InputError
from tutelage._core.fields import choose
from tutelage._core.names import suggest


def setting(key: str, value: Any) -> str:
    """A parameter and its value, for people to read."""
    if isinstance(value, dict) and value.keys() & {"code", "coefficients"}:
        return f"{key} = {function_text(value)}"
    return (
        f"{key} = {value:g}"
        if isinstance(value, float)
        else f"{key} = {value if isinstance(value, str) else reprlib.repr(value)}"
    )


def function_text(stored: Mapping[str, Any]) -> str:
    """A user's stored function by its name and its parameters."""
    values = [setting(key, value) for key, value in stored.items() if key not in ("name", "code")]
    return f"{stored['name']}({'; '.join(values)})" if values else stored["name"]


class InputErrors(InputError):
    """Everything that is wrong with one description, a line each."""

    def __init__(self, faults: list[tuple[str, str]]) -> None:
        super().__init__(faults)
        self.faults = faults

    def __str__(self) -> str:
        return "\n".join(f"{key} {text}".strip() for key, text in self.faults)

    def under(self, name: str) -> InputErrors:
        """The same faults, with keys as seen from the description that holds this one."""
        return InputErrors(
            [(f"{name}.{key}" if key else f"{name}:", text) for key, text in self.faults]
        )


def kind_named(key: str, name: object, kinds: Mapping[str, Any], advice: str = "") -> Any:
    """The class of description that plain data name under this key."""
    try:
        return kinds[choose(name, kinds)]
    except ValueError as error:
        raise InputErrors([(key, f"= {name!r} {error}{advice}")]) from None


def _explain(error: pydantic.ValidationError, keys: list[str]) -> InputErrors:
    faults = []
    for fault in error.errors():
        key = ".".join(map(str, fault["loc"]))
        cause = fault.get("ctx", {}).get("error")
        if isinstance(cause, InputErrors):
            faults += cause.under(key).faults if key else cause.faults
        elif fault["type"] == "unexpected_keyword_argument":
            faults.append((key, f"is not a known key; {suggest(key, keys)}"))
        elif fault["type"] == "missing":
            faults.append((key, "is missing; give it a value"))
        elif key:
            text = str(cause) if cause else fault["msg"].removeprefix("Input ")
            faults.append((key, f"= {reprlib.repr(fault['input'])} {text}"))
        else:
            faults.append(("", str(cause or fault["msg"])))
    return InputErrors(faults)


def read_json(text: str) -> dict[str, Any]:
    """The plain data of a description."""
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError) as error:
        raise InputError(f"The text is not a description from to_json: {error}.") from None


@functools.cache
def _field_names(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


class Description:
    """The behaviour shared by networks, starts, rules and problems."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    # Fields that plain data leave out while they are None or 0, as data from before them do.
    _optional: ClassVar[tuple[str, ...]] = ()

    def arguments(self) -> dict[str, Any]:
        """The arguments that build this description again."""
        kind: Any = type(self)
        return {name: getattr(self, name) for name in _field_names(kind)}

    def value_of(self, name: str) -> Any:
        """The parameter with a dotted name such as "rule.hebb_rate"."""
        first, _, rest = name.partition(".")
        if first not in (arguments := self.arguments()):
            raise InputErrors([(first, f"is not a known key; {suggest(first, arguments)}")])
        if not rest:
            return arguments[first]
        if not isinstance(arguments[first], Description):
            raise InputErrors([(first, "has no parts to address with a dot; name it whole")])
        try:
            return arguments[first].value_of(rest)
        except InputErrors as faults:
            raise faults.under(first) from None

    def replace(self, changes: Mapping[str, Any]) -> Self:
        """A revalidated copy, with changes such as `{"rule.hebb_rate": 0.03}`."""
        arguments = self.arguments()
        inner: dict[str, dict[str, Any]] = {}
        for dotted, value in changes.items():
            name, _, rest = dotted.partition(".")
            if rest:
                inner.setdefault(name, {})[rest] = value
            else:
                arguments[name] = value
        for name, part_changes in inner.items():
            if not isinstance(arguments.get(name), Description):
                parts = [key for key, value in arguments.items() if isinstance(value, Description)]
                remedy = suggest(name, parts) if parts else "give its whole value"
                raise InputErrors([(name, f"has no parts to address with a dot; {remedy}")])
            try:
                arguments[name] = arguments[name].replace(part_changes)
            except InputErrors as faults:
                raise faults.under(name) from None
        return type(self)(**arguments)

    def to_dict(self) -> dict[str, Any]:
        """The description as plain data, in the shape of an experiment file."""
        return {
            key: value.to_dict() if isinstance(value, Description) else value
            for key, value in self.arguments().items()
            if value or key not in self._optional
        }

    def to_json(self) -> str:
        """The description as JSON, which `from_json` reads."""
        return json.dumps(self.to_dict())

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        return cls(**data)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The inverse of `to_json`."""
        return cls.from_dict(read_json(text))


def part(kind: type[Description], example: str) -> PlainValidator:
    """Validation of a field that holds another description, or the plain data for one."""

    def validate(value: Any) -> Description:
        if isinstance(value, kind):
            return value
        if isinstance(value, Mapping):
            return kind.from_dict(value)
        if isinstance(value, type) and issubclass(value, kind):
            raise InputErrors([("", f"call {value.__name__}(...) to give it its parameters")])
        raise ValueError(f"should be a description such as {example}")

    return PlainValidator(validate)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def description[Kind: Description](cls: type[Kind]) -> type[Kind]:
    """Make a frozen pydantic dataclass that reports all of its faults in plain words."""
    config = pydantic.ConfigDict(extra="forbid", validate_default=True)
    built: Any = pydantic.dataclasses.dataclass(cls, frozen=True, config=config)
    validate: Callable[..., None] = built.__init__
    keys = [field.name for field in dataclasses.fields(built)]
    positional = [field.name for field in dataclasses.fields(built) if not field.kw_only]

    @functools.wraps(validate)
    def initialise(self: Kind, /, *values: Any, **named: Any) -> None:
        # Passed by name, so that a fault in a positional argument is reported by name.
        by_position = dict(zip(positional, values, strict=False))
        if len(values) > len(positional) or by_position.keys() & named.keys():
            raise InputError(f"{cls.__name__} takes {', '.join(keys)}, each once; name them.")
        try:
            validate(self, **by_position, **named)
        except pydantic.ValidationError as error:
            raise _explain(error, keys) from None

    built.__init__ = initialise
    return built

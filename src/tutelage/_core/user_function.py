"""A user's activation or schedule as a description, whose parameters have dotted names."""

import inspect
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any, ClassVar, Self

from tutelage._core.description import Description, InputErrors, setting
from tutelage._core.errors import RuleError
from tutelage._core.fields import LARGEST
from tutelage._core.identity import differs, is_record, record_of
from tutelage._core.names import suggest
from tutelage._core.user_code import fingerprint, plain, refuse_randomness, source_of
from tutelage._numerics.jit import digest

# What this process has defined, by its hash. Stored code is never run, but this may stand for it.
_defined: dict[str, UserFunction] = {}


@dataclass(frozen=True, repr=False)
class UserFunction(Description):
    """Functions of one number and of further parameters, with values for those."""

    kind: ClassVar[str]
    argument: ClassVar[str]
    functions: tuple[FunctionType, ...]
    values: tuple[tuple[str, float], ...]
    source: str = field(compare=False)

    @classmethod
    def of(cls, *given: Any) -> Self:
        """The description of some plain functions, with their parameters at their defaults."""
        functions, values = tuple(map(plain, given)), dict[str, float]()
        for function in functions:
            is_plain = isinstance(function, FunctionType)
            arguments = list(inspect.signature(function).parameters.values()) if is_plain else []
            if not arguments:
                raise RuleError(
                    f"The {cls.kind} should be a plain function of {cls.argument}, not "
                    f"{function!r}; wrap it in a def or a lambda."
                )
            refuse_randomness(function)
            for parameter in arguments[1:]:
                default = values.get(parameter.name, parameter.default)
                if not isinstance(default, numbers.Real) or parameter.name in ("name", "code"):
                    raise RuleError(
                        f"The {cls.kind} {function.__name__} has the parameter {parameter.name}; "
                        "give each a number as its default, and call none name or code."
                    )
                values[parameter.name] = float(default)
        made = cls(functions, tuple(values.items()), source_of(*functions))
        made.to_dict()
        return made

    @property
    def name(self) -> str:
        """The first function's."""
        return self.functions[0].__name__.strip("<>")

    @property
    def hash(self) -> str:
        """The key of the compiled form, for the values that the code captures as they are now."""
        return digest(self.kind + "".join(map(fingerprint, self.functions)))

    def values_for(self, function: FunctionType) -> tuple[float, ...]:
        """The further arguments of one of the functions."""
        return tuple(
            map(dict(self.values).__getitem__, [*inspect.signature(function).parameters][1:])
        )

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(setting(*pair) for pair in self.values)})"

    def arguments(self) -> dict[str, Any]:
        return dict(self.values)

    def replace(self, changes: Mapping[str, Any]) -> Self:
        values = self.arguments()
        for key, value in changes.items():
            if key not in values:
                remedy = suggest(key, values) if values else "it has none"
                raise InputErrors([(key, f"is not a parameter of {self.name}; {remedy}")])
            if not (isinstance(value, numbers.Real) and abs(float(value)) <= LARGEST):
                raise InputErrors([(key, f"= {value!r} should be a finite number")])
            values[key] = float(value)
        return replace(self, values=tuple(values.items()))

    def to_dict(self) -> dict[str, Any]:
        code = self._code()
        _defined[code["hash"]] = self
        return {"name": self.name, **self.arguments(), "code": code}

    def _code(self) -> dict[str, Any]:
        return {"source": self.source, **record_of(*self.functions)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        values = dict(data)
        name, code = values.pop("name", None), values.pop("code", None)
        for known in [*_defined.values()][::-1] if is_record(code) else ():
            if isinstance(known, cls) and known.name == name and not differs(code, known._code()):
                return known.replace(values)
        text = f"{name!r} is a user's {cls.kind}, and stored code is never run"
        remedy = "use the same function, reading the same values, in a problem first"
        raise InputErrors([("", f"{text}; {remedy}. tl.provenance has its source")])

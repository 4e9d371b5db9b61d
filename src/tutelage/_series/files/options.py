"""The options that settle what a file leaves open."""

from typing import Annotated, Any, Literal

from pydantic import PlainValidator

from tutelage._core.description import Description, description
from tutelage._core.errors import InputError
from tutelage._core.fields import Count, Positive, Real, one_of
from tutelage._series.labels import meaning

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _separator(value: Any) -> str:
    character = _SEPARATORS.get(str(value).lower(), value)
    if not isinstance(character, str) or len(character.encode()) != 1 or character in '"\r\n\0':
        raise ValueError('should be one character, or "tab" or "space"')
    return character


def _words(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value if isinstance(value, list | tuple | set) else [value]))


def blank_line(line: int) -> InputError:
    """The question that an empty row raises."""
    return InputError(
        f"Row {line} is blank, which could be a missing value or just space; say which with "
        "--blank-lines missing or --blank-lines skip."
    )


@description
class Reading(Description):
    """The arguments of `read_series`."""

    column: str | None = None
    above: Real | None = None
    missing: Annotated[tuple[str, ...], PlainValidator(_words)] = ()
    blank_lines: Annotated[str, one_of("missing", "skip")] | None = None
    ignore_dates: bool = False
    header: bool = False
    separator: Annotated[str, PlainValidator(_separator)] | None = None
    decimal: Literal[".", ","] | None = None
    group: str | None = None
    changes: bool = False
    bin: Positive | None = None
    keep: Annotated[tuple[str, ...], PlainValidator(_words)] = ()
    format: Annotated[str, one_of("text", "lines", "packed")] | None = None
    length: Count | None = None

    def __post_init__(self) -> None:
        if self.bin and (self.changes or self.above is not None):
            raise ValueError("--bin takes the times of events; leave out --above and --changes")

    @property
    def needs_numbers(self) -> bool:
        """Whether the values are measurements, and not labels."""
        return bool(self.changes or self.bin) or self.above is not None

    def is_missing(self, cell: str) -> bool:
        """Whether a cell stands for no value."""
        return meaning(cell) in (None, *map(meaning, self.missing))

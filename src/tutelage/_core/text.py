"""Text for people, which prints whatever the output's encoding."""

import codecs
import sys
import unicodedata
from typing import Any

_SPELLED = "tutelage.spelled"  # the name of the error handler below
_SYMBOLS = {"−": "-", "–": "-", "√": "sqrt ", "±": "+/-", "×": "x", "·": "*", "…": "...", "²": "^2"}


def _spell(error: UnicodeError) -> tuple[str, int]:
    """Replace a character that an encoding lacks: a Greek letter by its name, and so on."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    if (name := unicodedata.name(character, "")).startswith("GREEK"):
        word = name.split()[-1].replace("LAMDA", "LAMBDA")
        return word.title() if "CAPITAL" in name else word.lower(), error.start + 1
    return _SYMBOLS.get(character) or ascii(character)[1:-1], error.start + 1


codecs.register_error(_SPELLED, _spell)


class Text(str):
    """Lines that a notebook shows without quotes, and that `print` can always write."""

    def __str__(self) -> str:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return self.encode(encoding, _SPELLED).decode(encoding)

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))

"""Series that are written along a line."""

import re

import numpy as np

from tutelage._bit_generator.model.generation import Bits
from tutelage._core.errors import InputError
from tutelage._series.files.options import Reading, blank_line

_TITLE = re.compile(r"(?:(?:[^\n]*[^\W\d_][^\n]*|[ \t]*)\n){0,20}")
_LONG_RUN = re.compile(r"(?<![\d.])[01]{16}")  # and not the zeros of 1.0000000000000000
_SPINS = bytes.maketrans(b"01?", b"\xff\x01\x00")


def _require_pure(text: str) -> None:
    """Raise if a line is bits but for a slip, so that it is not taken for a title."""
    for number, line in enumerate(text.split("\n"), 1):
        odd = re.search(r"[^01\s]", line)
        if odd and _LONG_RUN.search(line) and line.count("0") + line.count("1") > 0.75 * len(line):
            raise InputError(
                f"{odd[0]!r} in row {number} is a third value among the 0s and 1s; correct it, or "
                "put each value on a line of its own."
            )


def bit_string(text: str, options: Reading) -> Bits | None:
    """The spins, if below any title the text is 0s and 1s with several on a line."""
    title = match.end() if (match := _TITLE.match(text)) else 0
    body = text[title:].strip()
    is_one_line = "\n" not in body
    has_several = re.search("[01].*[01].*[01]" if is_one_line else "[01]{3}", body[:999])
    if options.above is not None or options.column or not has_several:
        return None
    if body.encode().translate(None, b"01 \t\n" + b",;" * is_one_line):
        _require_pure(text if _LONG_RUN.search(body[:999]) else "")
        return None
    if re.search(r"[,;\t] *[,;\t]", body):  # an empty cell
        return None
    _require_pure(text[:title])
    if (blank := re.search(r"\n[ \t]*\n", body)) and not options.blank_lines:
        raise blank_line(text.count("\n", 0, title + blank.start()) + 2)
    if blank and options.blank_lines == "missing":
        body = re.sub(r"\n(?=[ \t]*\n)", "?", body)
    return np.frombuffer(body.encode().translate(_SPINS, b" \t\n,;"), np.int8)


def as_column(text: str) -> str:
    """The text with a line for each value, if they all stand on its last line."""
    above, _, line = text.rstrip().rpartition("\n")
    if above.count("\n") > 20:
        return text
    separator, line = next((own for own in "\t;," if line.count(own) > 8), None), line.strip("[] ")
    is_letters = line.isalpha() and len(set(line.casefold())) <= 2 and len(line) >= 10
    cells, before = list(line) if is_letters else line.split(separator), above.split("\n")[-2:]
    if len(cells) < 10 or any(
        len(own.split(separator)) > len(cells) / 2 or own == line for own in before
    ):
        return text
    return "\n".join([above] * bool(above) + [cell.strip().strip("'") or "NA" for cell in cells])

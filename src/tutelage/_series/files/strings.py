"""Series that are written along a line, or along several."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from tutelage._core.errors import InputError
from tutelage._series.files.options import Reading, blank_line

_SAMPLE = 4000  # characters
_FEWEST_IN_A_ROW = 10  # values. Fewer are a word, or a row of a table.
_MOSTLY = 0.75  # the share of a line's characters that makes it data


def symbols_of(text: str, options: Reading) -> tuple[pd.Categorical, list[int]] | None:
    """If a text is a string of two symbols: its values, and the rows that are passed over."""
    runs = re.findall(
        r"(?<![\w.:-])(?:[01]{3,}|[A-Za-z]{10,}|[+-]{10,})(?![\w.:-])", text[-_SAMPLE:]
    )
    runs = runs or re.findall(r"[01]{99,}|[A-Za-z]{99,}|[01]{16,}(?=[^\W\de])", text[-_SAMPLE:])
    pair = "".join(x for x, _ in Counter("".join(runs).upper()).most_common(2))
    pair = "01" if pair in ("0", "1") else pair
    if not pair or options.column or options.needs_numbers:
        return None
    others = re.compile(rf"[^{re.escape(pair + pair.lower())} \t]")
    lines, kept, passed = text.rstrip().split("\n"), list[int](), list[int]()
    for row, line in enumerate(lines):
        if not (other := others.search(line)):
            kept += [row] if line.strip() else []
        elif row > 500 and not kept:
            return None
        elif len(line) > 15 and len(others.findall(line)) < (1 - _MOSTLY) * len(line):
            if other[0] in ".,;|-:":
                return None
            raise InputError(
                f"{other[0]!r} in row {row + 1} is a third value among the {pair[0]}s and "
                f"{pair[-1]}s; correct it, or put each value on a line of its own."
            )
        else:
            passed.append(row)
    if not kept or any(kept[0] < row < kept[-1] and lines[row][0] != "#" for row in passed):
        return None
    blanks = set(range(kept[0], kept[-1])) - {*kept, *passed}
    if blanks and not options.blank_lines:
        raise blank_line(min(blanks) + 1)
    rows = sorted({*kept, *blanks} if options.blank_lines == "missing" else kept)
    joined = "".join(lines[row].strip() or "\0" for row in rows).encode().upper()
    pair = "".join(sorted(pair, reverse="+" in pair))
    codes = joined.translate(
        bytes.maketrans(b"\0" + pair.encode(), b"\xff\0\1"[: len(pair) + 1]), b" \t"
    )
    labels = [int(symbol) if symbol.isdigit() else symbol for symbol in pair]
    return pd.Categorical.from_codes(np.frombuffer(codes, np.int8), labels), [n + 1 for n in passed]


def as_column(text: str) -> str:
    """The text with a line for each value, if they all stand on its last line."""
    above, _, line = text.rstrip().rpartition("\n")
    separator, line = next((own for own in "\t;," if line.count(own) > 8), None), line.strip("[] ")
    cells = line.split(separator)
    if len(cells) < _FEWEST_IN_A_ROW or any(
        len(own.split(separator)) > len(cells) / 2 for own in above.split("\n", 500)[:500]
    ):
        return text
    return "\n".join([above] * bool(above) + [cell.strip().strip("'") or "NA" for cell in cells])

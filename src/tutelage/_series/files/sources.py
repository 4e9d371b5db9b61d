"""A file's values, and their order in time, before they become spins."""

import re
from collections.abc import Callable
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import charset_normalizer
import numpy as np

from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._series.files import clocks, columns, groups
from tutelage._series.files.layout import Layout
from tutelage._series.files.options import Reading, blank_line
from tutelage._series.files.strings import as_column, symbols_of
from tutelage._series.files.table import Column, read_table
from tutelage._series.timeline import Timeline

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_PACKED_SUFFIXES = (".bin", ".bits", ".packed")


class Source(NamedTuple):
    """`values` are sorted by series, and `starts` are where the later series begin."""

    values: Any
    read: str
    where: Callable[[int], str] = "the value at position {}".format
    passed_over: Any = ()
    timeline: Timeline | None = None
    starts: Any = ()
    names: Any = (None,)
    notes: tuple[str, ...] = ()


def source_of(path: Path, options: Reading) -> Source:
    """Whatever kind of file it is."""
    if path.suffix.lower() == ".npy":
        return _array(path, options)
    content = path.read_bytes()
    match = charset_normalizer.from_bytes(content, threshold=9, cp_isolation=_ENCODINGS).best()
    text = str(match or "").replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
    is_binary = re.search(r"[\0-\x08\x0e-\x19]", text[:10_000])
    if options.format == "packed" or (
        path.suffix.lower() in _PACKED_SUFFIXES and (is_binary or not text.isascii())
    ):
        note = "Up to 7 zeros that fill the last byte count as bits, unless you give --length."
        bits = np.unpackbits(np.frombuffer(content, np.uint8))[: options.length]
        return Source(bits, "eight bits to a byte", notes=() if options.length else (note,))
    if is_binary:
        raise InputError(
            f"{path} is not text; save it as CSV in UTF-8, or as .npy. If it holds eight bits to a "
            "byte, add --format packed."
        )
    if found := symbols_of(text, options):
        return Source(found[0], "one string, however many lines it takes", passed_over=found[1])
    require_memory(40.0 * len(text), f"Reading {path}", "save the series alone, as .npy")
    return _table(as_column(text).rstrip().split("\n"), options)


def _array(path: Path, options: Reading) -> Source:
    try:
        values = np.load(path, mmap_mode="r")
    except (ValueError, EOFError, SyntaxError, TokenError, TypeError, OverflowError) as error:
        raise InputError(f"{path} is not a plain NumPy array ({error}); save it again.") from None
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf" + "SU" * (
        not options.needs_numbers
    ):
        raise InputError(
            f"{path} should hold one array of numbers, or else of labels without --above."
        )

    def column(name: str | None) -> np.ndarray:
        if values.ndim == 2 and name and name.isdecimal() and 0 < int(name) <= values.shape[1]:
            return np.asarray(values[:, int(name) - 1])
        if name or values.size != max(values.shape, default=0):
            raise InputError(
                f"{path} has the shape {values.shape}; --column takes a column's number from 1."
            )
        return np.asarray(values).ravel()

    order, starts, names = groups.sorted_by(column(options.group) if options.group else None)
    return Source(column(options.column)[order], "an array", starts=starts, names=names)


def _table(lines: list[str], options: Reading) -> Source:
    every, is_empty = read_table(lines, layout := Layout(lines, options))
    filled = [own.take(~is_empty) for own in every] if is_empty.any() else every
    group, series = (
        columns.named(filled, x) if x else None for x in (options.group, options.column)
    )
    others = [own for own in filled if own not in (group, series)]
    timers = clocks.clocks_in(others) if len(filled) > 1 and not options.bin else []
    others = [own for own in others if not any(own in x.parts + x.hours for x in timers)]
    if not series:
        if options.needs_numbers and layout.separator == "," and not (timers or options.separator):
            columns.refuse_decimal_commas(filled)
        series = columns.only_candidate(
            [x for x in others if not groups.is_named(x)] or others, options
        )
    (order, starts, names), timeline = groups.sorted_by(group), None
    try:
        if timers:
            timeline = clocks.timeline(timers[0], order, starts, options.ignore_dates)
    finally:  # Several series may be why the dates repeat, and then that is the better message.
        if not (timeline or group or options.ignore_dates):
            groups.refuse_several([own for own in others if own is not series], timers)
    if not (timers or group or options.bin) and is_empty.any():
        series = _with_gaps(every[filled.index(series)], is_empty, lines, len(every), options)
    read = f"column {series.title}, rows {series.rows[0]} to {series.rows[-1]}"
    if timers and not options.ignore_dates:
        read += f", timed by column {timers[0].parts[0].title}"
    passed = (np.delete(np.arange(len(lines)), series.rows - 1) + 1).tolist()
    series = series.take(order)
    return Source(series, read, series.where, passed, timeline, starts, names)


def _with_gaps(
    column: Column, is_empty: np.ndarray, lines: list[str], width: int, options: Reading
) -> Column:
    """Without dates an empty row may be a missing value, unless it is a blank line in a table."""
    is_doubtful = is_empty & [width == 1 or bool(lines[row - 1].strip(" ")) for row in column.rows]
    if is_doubtful.any() and not options.blank_lines:
        raise blank_line(column.rows[is_doubtful.argmax()])
    return column.take(~is_empty | (is_doubtful & (options.blank_lines == "missing")))

"""The public `read_series`."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tutelage._bit_generator.model.generation import Bits
from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._series import measurements
from tutelage._series.files import columns
from tutelage._series.files.cells import number_of
from tutelage._series.files.options import Reading
from tutelage._series.files.sources import Source, source_of
from tutelage._series.files.table import Column
from tutelage._series.labels import Labels, ThirdValue
from tutelage._series.timeline import Timeline

LARGEST_FILE = 2 * 10**9
_FIRST_ROW = " If the first row of values is a header, add --header."


def _in_time(source: Source, values: np.ndarray, missing: float) -> list[np.ndarray]:
    """Each series, in even steps from its earliest."""
    parts = np.split(values, source.starts)
    if not source.timeline:
        return parts
    pairs = zip(np.split(source.timeline.places, source.starts), parts, strict=True)
    return [Timeline(places, []).spread(part, missing) for places, part in pairs]


def _labelled(source: Source, options: Reading) -> tuple[list[Bits], list[Any]]:
    """The spins of values with two labels, and those of −1 and +1."""
    values, places, labels = source.values, None, Labels()
    if isinstance(values, Column):
        places, cells = pd.factorize(values.cells)
        values = np.array([columns.label_of(cell, options) for cell in cells[:1000]], object)
    elif options.missing and isinstance(values, np.ndarray):
        is_text = values.dtype.kind in "SU"
        marks = options.missing if is_text else [number_of(word, ".") for word in options.missing]
        values = np.where(np.isin(values, marks), "" if is_text else np.nan, values)
    try:
        spins = labels.encode(values)
    except ThirdValue as third:
        place = third.place
        if places is not None:  # Of the three, the rarest is the likeliest slip.
            firsts = [values.tolist().index(x) if x in values else place for x in third.labels]
            place = int((places == min(firsts[::-1], key=np.bincount(places).__getitem__)).argmax())
        is_text = any(isinstance(label, str) for label in third.labels)
        remedy = "correct it" if is_text else "turn numbers into bits with --above X or --changes"
        raise InputError(
            f"{source.where(place)} is a third value among {third.labels}; {remedy}, or name one "
            "that stands for a missing value with --missing." + (_FIRST_ROW if place == 0 else "")
        ) from None
    ordered, is_inverted = labels.settle()
    spins = spins if places is None else spins[places]
    return _in_time(source, -spins if is_inverted else spins, 0), ordered


def _measured(source: Source, options: Reading, notes: list[str]) -> tuple[list[Bits], list[Any]]:
    """The same for numbers."""
    is_column, level = isinstance(source.values, Column), options.above or 0.0
    values = columns.numbers_in(source.values, options) if is_column else source.values
    missing, kept = (
        [number_of(x, options.decimal or ".") for x in own]
        for own in (options.missing, options.keep)
    )
    values = np.where(np.isin(values, missing), np.nan, values)
    notes += measurements.check_codes(values, kept)
    parts, labels = _in_time(source, values, np.nan), list[Any]()
    if options.bin:
        falls = np.setdiff1d(np.flatnonzero(np.diff(values) < 0) + 1, source.starts)
        if (
            len(falls)
            and (np.diff(values) > 0).sum() > len(source.starts)
            and not options.ignore_dates
        ):
            raise InputError(
                f"The times go back at {source.where(falls[0])}; keep trials or sources apart with "
                "--group COLUMN, or pool all events with --ignore-dates."
            )
        spins, labels = [measurements.binned(part, options.bin) for part in parts], [0, 1]
        if extra := int((~np.isnan(values)).sum() - sum((own > 0).sum() for own in spins)):
            notes.append(f"{extra} events fall into a bin that has one already.")
    elif options.changes:
        parts, rise = (
            [np.diff(part) for part in parts],
            f"rise above {level:g}" if level else "rise",
        )
        spins, labels = [measurements.above(part, level) for part in parts], [f"no {rise}", rise]
        if ties := sum(int((part == 0).sum()) for part in parts):
            notes.append(f"{ties} values equal the one before, and count as {labels[level < 0]!r}.")
    else:
        spins = [measurements.above(part, level) for part in parts]
        labels = [f"at most {level:g}", f"above {level:g}"]
    if not all(any((own == spin).any() for own in spins) for spin in (-1, 1)):
        option = "--bin" if options.bin else "--above"
        raise InputError(f"The series is constant or has no values; choose another {option}.")
    return spins, labels


def read_series(
    path: str | os.PathLike[str],
    column: str | int | None = None,
    *,
    above: float | None = None,
    changes: bool = False,
    bin: float | None = None,
    group: str | int | None = None,
    missing: Any = (),
    keep: Any = (),
    blank_lines: str | None = None,
    ignore_dates: bool = False,
    header: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    format: str | None = None,
    length: int | None = None,
) -> Any:
    """A binary series from a table, a list of values, a string of two symbols, or a `.npy` file.

    Whatever the file leaves open raises an error that names the option which settles it. Errors
    spell the options as the command line does.

    Args:
        path: The file.
        column: A header, or a number from 1. The default is the only column that could be meant.
        above: Turns numbers into bits: +1 where they are greater than this.
        changes: +1 where a number rose, by more than `above` if that is given. A tie is no rise.
        bin: For times of events, the width of a bin. One with any event is +1.
        group: A column whose values tell separate series apart.
        missing: Values that stand for a missing one, beside empty cells, NA, N/A, NaN and null.
        keep: Numbers that are measurements, although they look like codes for a missing one.
        blank_lines: "missing" or "skip", for empty rows that could be either.
        ignore_dates: Take the rows as consecutive steps. By default skipped dates are missing
            values. Descending dates are turned round in either case.
        header: Take the first row that looks like data for the header.
        separator, decimal: The characters between cells and before decimals, if they are unclear.
        format, length: "packed" for eight bits to a byte, and how many bits those hold.

    Returns:
        An ordered categorical in the order of time, whose second category is +1, or with `group` a
        list of those. Its `attrs` say what was `read` and which rows were `passed_over`, and hold
        any `notes`.
    """
    given = dict(locals())
    given |= {key: str(given[key]) for key in ("column", "group") if given[key] is not None}
    path, options = Path(given.pop("path")).expanduser(), Reading(**given)
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {path}; check the name.")
    if (size := path.stat().st_size) > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE / 1e9:g} GB; fit a part of it.")
    require_memory(
        (30.0 if format == "packed" else 8.0) * size, f"Reading {path}", "fit a part of it"
    )
    source = source_of(path, options)
    notes = [*source.notes, *(source.timeline.notes if source.timeline else ())]
    parts, labels = (
        _measured(source, options, notes) if options.needs_numbers else _labelled(source, options)
    )
    attrs = {"read": source.read, "passed_over": _ranges(source.passed_over), "notes": notes}
    kind, results = pd.CategoricalDtype(pd.Index(labels, object), ordered=True), []
    for name, spins in zip(source.names, parts, strict=True):
        codes = (spins > 0).view(np.int8) - (spins == 0).view(np.int8)
        results.append(pd.Series(pd.Categorical.from_codes(codes, dtype=kind), name=name))
        results[-1].attrs = attrs
    return results if group is not None else results[0]


def _ranges(rows: list[int]) -> str:
    """Such as "1 to 3, 7"."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if rows else []
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)

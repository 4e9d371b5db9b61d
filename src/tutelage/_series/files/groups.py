"""Separate series in one table, such as those of subjects or stations."""

import re
from typing import Any

import numpy as np
import pandas as pd

from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Integers
from tutelage._series.files.clocks import Clock, timeline
from tutelage._series.files.table import Column

_NAME = re.compile(r"\b(subj(ect)?|participant|station|stn|ticker|neuron|animal|session|id|group)$")
_MOST_TRIED, _FEWEST_ROWS = 30, 3  # columns, and rows in a typical series


def is_named(column: Column) -> bool:
    """Whether its header says that it tells series apart."""
    return bool(_NAME.search(column.name))


def sorted_by(labels: Column | np.ndarray | None) -> tuple[Any, Integers, list[Any]]:
    """The order that brings each series together, where the later ones start, and the names."""
    if labels is None:
        return slice(None), np.empty(0, int), [None]
    if isinstance(labels, Column):
        texts = pd.Series(labels.cells).str.strip()
        if (is_blank := texts == "").any():
            raise InputError(
                f"Row {labels.rows[is_blank.argmax()]} has no {labels.title}; fill it in."
            )
        labels = texts.groupby(texts.str.casefold()).transform("first").to_numpy()
    places, names = pd.factorize(labels, use_na_sentinel=False)
    return np.argsort(places, stable=True), np.cumsum(np.bincount(places))[:-1], list(names)


def refuse_several(columns: list[Column], clocks: list[Clock]) -> None:
    """Raise if a column divides the rows into series: by its name, or since times then fit."""
    named = [*filter(is_named, columns)]
    for column in (named + columns if clocks else named)[:_MOST_TRIED]:
        try:
            order, starts, _ = sorted_by(column)
            if not 0 < len(starts) < len(order) / _FEWEST_ROWS:
                continue
            if column not in named and timeline(clocks[0], order, starts).gaps > len(order) / 10:
                continue
        except InputError:
            continue
        raise InputError(
            f"A second series begins with {column.where(order[starts[0]])}; keep them apart with "
            f"--group {column.title}."
        )

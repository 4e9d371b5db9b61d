"""Numbers and dates as people spell them."""

import re
import warnings
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from tutelage._numerics.arrays import Floats
from tutelage._series.labels import MISSING

_DECORATION = re.compile(r"[\s'’%$€£]")
_NUMBER = re.compile(
    r"[+-]?(\d+[.,]?\d*|[.,]\d+|\d{1,3}((\.\d{3})+(,\d*)?|(,\d{3})+(\.\d*)?))(e[+-]?\d+)?"
)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_DATE = re.compile(
    r"\d+[\W_]+\w+[\W_]+\d+"  # three parts
    r"|\d{4}\W*[a-z]|[^\W\d]\W+\d{4}|\d{4}[-/]\d|\d[-/]\d{4}"  # a year, and one more
    r"|[a-z]{3}\W+\d\d?\b|\d\W*[a-z]{3}(\d|\W|$)|^\d\d?(/\d\d?|\.\d\d?\.)$"  # a day and a month
    r"|\d:\d\d|\d{4}\D\d\d?\D\d"
)
_UNGUESSED_FORMATS = {
    r"\d\d?[a-z]{3}\d{4}": "%d%b%Y",
    r"[a-z]{3}-\d\d": "%b-%y",
    r"\d{4}-\d{3}": "%Y-%j",
    r"\d{4}_\d\d_\d\d": "%Y_%m_%d",
}
TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?\s*([ap]m)?", re.IGNORECASE)


def _bare(cell: str) -> str:
    return _DECORATION.sub("", cell).lower().replace("−", "-")


def kind_of(cell: str) -> str:
    """ "missing", "number", "date" or "word"."""
    if cell.lower() in MISSING:
        return "missing"
    if _NUMBER.fullmatch(_bare(cell)) and not re.search(r"\d\s+\d\d?(\D|$)", cell):
        return "number"
    return "date" if _DATE.search(cell.lower()) else "word"


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that must be decimal ones. A comma before three digits could group thousands."""
    marks = set()
    for text in (_bare(cell) for cell in cells if kind_of(cell) == "number"):
        last = max(".,", key=text.rfind)
        if last in text and not _GROUPED[last].fullmatch(text):
            marks.add(last)
        elif text.count(last) > 1:
            marks.add("," if last == "." else ".")
    return marks


def number_of(cell: str, decimal: str) -> float:
    """The value of a cell, or NaN if it is no number with that decimal mark."""
    text, other = _bare(cell), "," if decimal == "." else "."
    whole = text.partition(decimal)[0]
    if kind_of(cell) != "number" or text.count(decimal) > 1 or other in text[len(whole) :]:
        return np.nan
    if other in whole and not _GROUPED[other].fullmatch(whole):
        return np.nan
    return float(text.replace(other, "").replace(decimal, "."))


def numbers_of(cells: pd.Index, decimal: str) -> Floats:
    """`number_of` for many cells, most of which are usually plain."""
    plain = cells.str.replace(",", ".") if decimal == "," else cells
    values = pd.to_numeric(plain, errors="coerce").to_numpy(float, copy=True)
    is_odd = ~np.isfinite(values) | (
        cells.str.contains(".", regex=False) if decimal == "," else False
    )
    values[is_odd] = [number_of(cell, decimal) for cell in cells[is_odd]]
    return values


def _formats(cell: str) -> list[str]:
    """The formats that a cell may have, the month first where that is open."""
    if match := re.fullmatch(r"\d\d?(\W)\d\d?\1\d\d", cell):
        return [match[1].join(f"%{part}" for part in order) for order in ("mdy", "dmy", "ymd")]
    formats = [x for shape, x in _UNGUESSED_FORMATS.items() if re.fullmatch(shape, cell.lower())]
    formats += [guess_datetime_format(cell, dayfirst=is_first) for is_first in (False, True)]
    return [form for form in dict.fromkeys(formats) if form and not re.match(r"%Y\W*%d", form)]


def date_readings(cells: pd.Index) -> Iterator[pd.DatetimeIndex]:
    """The dates under each order of day, month and year that may fit, or else NaT."""
    parse = partial(pd.to_datetime, errors="coerce", utc=True)
    first, has_fitted = next((cell for cell in cells if kind_of(cell) != "missing"), ""), False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns of the very ambiguity that is handled here.
        for form in _formats(first):
            dates = parse(cells, format=form).to_series(index=range(len(cells)))
            if (is_odd := dates.isna().to_numpy()).mean() < 0.1:
                is_first = bool(re.match("%d", form))
                dates[is_odd] = parse(cells[is_odd], format="mixed", dayfirst=is_first)
                has_fitted = True
                yield pd.DatetimeIndex(dates)
        for is_first in () if has_fitted else (False, True):  # each cell by itself, which is slow
            yield parse(cells, format="mixed", dayfirst=is_first)

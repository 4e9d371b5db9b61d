"""Numbers and dates as people spell them."""

import re
import warnings
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from tutelage._numerics.arrays import Floats
from tutelage._series.labels import MISSING

_DECORATION = re.compile(r"[\s'’%$€£]|[*#]$")  # The last marks an estimate in weather records.
_NUMBERS = {  # by their decimal mark. The other mark may group thousands.
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d?\d?(\{other}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)(e[+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_DATE = re.compile(
    r"\d+[\W_]+\w+[\W_]+\d+"  # three parts
    r"|\d{4}\W*[a-z]|[^\W\d]\W+\d{4}|\d{4}[-/]\d|\d[-/]\d{4}"  # a year, and one more
    r"|[a-z]{3}\W+\d\d?\b|\d\W*[a-z]{3}(\d|\W|$)|^\d\d?(/\d\d?|\.\d\d?\.)$"  # a day and a month
    r"|\d:\d\d|\d{4}\D\d\d?\D\d"
)
_UNGUESSED = {  # the formats that pandas does not guess, by their shapes
    r"\d\d?(\W)\d\d?\1\d\d": r"%m\1%d\1%y;%d\1%m\1%y;%y\1%m\1%d",
    r"\d{4}(\W)\d{1,3}": r"%Y\1%m;%Y\1%j",
    r"[A-Za-z]{3}-\d\d": "%b-%y",
    r"\d{4}_\d\d_\d\d": "%Y_%m_%d",
    r"\d{4} \d\d? \d\d?": "%Y %m %d;%Y %d %m",
    r"\d{6}": "%Y%m;%y%m%d",
    r"\d{8}": "%Y%m%d;%d%m%Y;%m%d%Y",
    r"\d{10}": "%Y%m%d%H",
}


def number_of(cell: str, decimal: str) -> float:
    """The value of a cell, or NaN if it is no number with that decimal mark."""
    text = _DECORATION.sub("", cell).lower().replace("−", "-")
    if not _NUMBERS[decimal].fullmatch(text) or re.search(r"\d\s+\d\d?(\D|$)", cell):
        return np.nan
    return float(text.replace("," if decimal == "." else ".", "").replace(decimal, "."))


def numbers_of(cells: np.ndarray, decimal: str) -> Floats:
    """`number_of` for many cells, most of which are usually plain."""
    plain = cells if decimal == "." else [x.replace(".", "?").replace(",", ".") for x in cells]
    values = np.array(pd.to_numeric(plain, errors="coerce"), float)
    is_odd = ~np.isfinite(values)
    values[is_odd] = [number_of(cell, decimal) for cell in cells[is_odd]]
    return values


def kind_of(cell: str) -> str:
    """One of "missing", "number", "date" and "word"."""
    if cell.lower() in MISSING:
        return "missing"
    if not np.isnan([number_of(cell, mark) for mark in ".,"]).all():
        return "number"
    return "date" if _DATE.search(cell.lower()) else "word"


def date_readings(cells: Sequence[str] | np.ndarray) -> Iterator[pd.DatetimeIndex]:
    """The dates under each order of day, month and year that may fit, or else NaT."""
    first = next((cell for cell in cells if kind_of(cell) != "missing"), "")
    shapes = ((re.fullmatch(shape, first), forms) for shape, forms in _UNGUESSED.items())
    formats = [form for match, forms in shapes if match for form in match.expand(forms).split(";")]
    parse, cells = partial(pd.to_datetime, errors="coerce", utc=True), pd.Index(cells, object)
    with warnings.catch_warnings(action="ignore"):  # of the very ambiguity that is handled here
        guesses = dict.fromkeys(guess_datetime_format(first, order) for order in (False, True))
    guessed = [form for form in guesses if form and not re.match(r"%Y\W*%d", form)]
    is_read = first.isdecimal()
    for form in formats or guessed:
        dates = parse(cells, format=form).to_series(index=range(len(cells)))
        if (is_odd := dates.isna().to_numpy()).mean() < 0.1:
            dates[is_odd], is_read = (
                parse(cells[is_odd], format="mixed", dayfirst="%d" in form[:2]),
                True,
            )
            yield pd.DatetimeIndex(dates)
    for is_first in () if is_read else (False, True):  # each cell by itself, which is slow
        yield parse(cells, format="mixed", dayfirst=is_first)

"""A fit from start to end: its options, its order, its prior, and what to say about it."""

from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, PlainValidator

from tutelage._bit_generator.model.generation import Bits
from tutelage._core.description import Description, description
from tutelage._core.errors import InputError
from tutelage._core.fields import Whole, one_of
from tutelage._series.likelihood import Fit, most_likely, with_jeffreys_prior
from tutelage._series.samples import Samples
from tutelage._series.selection import compare_orders, highest_order
from tutelage._series.timeline import MOST_ORDER


def _order(value: Any) -> int | str:
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    if (
        isinstance(value, bool)
        or not isinstance(value, int | np.integer)
        or not 0 <= value <= MOST_ORDER
    ):
        raise ValueError(f'should be a whole number from 0 to {MOST_ORDER}, or "auto"')
    return int(value)


@description
class Options(Description):
    """The parameters of a `SeriesModel`, which scikit-learn's conventions check only in `fit`."""

    order: Annotated[Any, PlainValidator(_order)]
    max_order: Annotated[Whole, Field(ge=1, le=MOST_ORDER)] | None
    prior: Annotated[str, one_of("auto", "jeffreys", "none")]
    positive: Any


class Estimate(NamedTuple):
    """A fit, with the prior that it took and any orders that were compared."""

    fit: Fit
    samples: int
    prior: str
    orders: pd.DataFrame | None
    notes: list[str]


def _samples(spins: Bits, order: int, name: str) -> Samples:
    samples, known = Samples.of(spins, order), np.count_nonzero(spins)
    if len(samples) <= order + 1:
        cause = "has too many gaps" if known - order > order + 1 else "is too short"
        remedy = f"lower {name}" if order > 1 else "give a longer one"
        raise InputError(
            f"The series {cause} for order {order}: its {known} values give {len(samples)} whole "
            f"windows with a next value, and a fit needs {order + 2}; {remedy}."
        )
    return samples


def estimate(spins: Bits, options: Options) -> Estimate:
    """Choose the order if need be, and fit it to all of its samples."""
    order, orders, notes = options.order, None, []
    if order == "auto":
        highest = options.max_order or highest_order(spins)
        orders = compare_orders(_samples(spins, highest, "the highest order to try"))
        if (order := int(orders.bic.idxmin())) == highest > 1:
            notes.append(
                f"The best order is the highest that was tried, {order}, so try higher ones."
            )
    samples = _samples(spins, order, "the order").condensed(order)
    fit, prior = most_likely(samples, order), "none"
    cause = "The data are separable: after some windows one outcome never occurs"
    if fit.is_separable and options.prior == "none":
        raise InputError(f'{cause}, so the likelihood has no maximum; use prior="auto".')
    if fit.is_separable or options.prior == "jeffreys":
        fit, prior = with_jeffreys_prior(samples, fit), "jeffreys"
    if fit.is_separable:
        notes.append(
            f"{cause}. Jeffreys' prior keeps the weights finite, and their errors are rough."
        )
    if fit.basis.shape[1] <= order:
        notes.append(
            "Some lags always determine others, as in a periodic series. The weights are the "
            "smallest of many that fit equally well, and an undetermined one has an infinite error."
        )
    return Estimate(fit, len(samples), prior, orders, notes)

"""Scores on the last part of a series, for predictors that have seen only the part before."""

import math

import numpy as np
import pandas as pd

from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats
from tutelage._sequence.generation import Bits
from tutelage._series.inputs import Series
from tutelage._series.likelihood import evaluate
from tutelage._series.products import Linear
from tutelage._series.samples import Samples


def early_part(series: Series, share: float) -> Bits:
    """The spins, with the last share of each series made missing."""
    spins = series.spins.copy()
    for span in series.spans:
        spins[span.stop - round(share * (span.stop - span.start)) : span.stop] = 0
    return spins


def _scores(samples: Samples, weights: Floats) -> tuple[float, float]:
    fields, order = Linear(weights), len(weights) - 1
    lead = sum(np.sign(fields(own.windows)) @ own.sums for own in samples.blocks(order))
    likelihood = evaluate(samples, weights, metric=np.empty(0)).value
    return float(1 + lead / len(samples)) / 2, -likelihood / len(samples) / math.log(2)


def _field(spins: Bits) -> float:
    """The constant field that fits some spins, with Jeffreys' half of a count for each."""
    return math.log((np.count_nonzero(spins > 0) + 0.5) / (np.count_nonzero(spins < 0) + 0.5)) / 2


def scores(series: Series, early: Bits, weights: Floats) -> pd.DataFrame:
    """The accuracy and the log loss of three predictors, on the same late samples."""
    order = max(len(weights) - 1, 1)
    samples = Samples.of(series.spins, order)
    samples.outcomes[early != 0] = 0
    if not len(samples):
        raise InputError(
            "The held-out part has no whole window; hold out more, or lower the order."
        )
    samples, repeats = samples.condensed(order), _field(early[1:] * early[:-1])
    rows = {
        "model": _scores(samples, weights),
        "constant": _scores(samples, np.array([_field(early)])),
        # It repeats even where that is mostly wrong, and only its confidence is learnt.
        "repeat": (
            _scores(samples, np.array([0.0, 1.0]))[0],
            _scores(samples, np.array([0.0, repeats]))[1],
        ),
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=["accuracy", "log_loss"])
    return table.assign(samples=len(samples))

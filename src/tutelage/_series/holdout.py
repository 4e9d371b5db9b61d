"""Scores on the last part of a series, for predictors that have seen only the part before."""

import math

import numpy as np
import pandas as pd

from tutelage._bit_generator.model.generation import Bits
from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats
from tutelage._series.inputs import Series
from tutelage._series.likelihood import mean_log_likelihood
from tutelage._series.products import Linear
from tutelage._series.samples import Samples


def early_part(series: Series, share: float) -> Bits:
    """The spins, with the last share of each series made missing."""
    spins = series.spins.copy()
    for span in series.spans:
        spins[span.stop - round(share * (span.stop - span.start)) : span.stop] = 0
    return spins


def _accuracy(samples: Samples, weights: Floats) -> float:
    fields, order = Linear(weights), len(weights) - 1
    lead = sum(np.sign(fields(own.windows)) @ own.sums for own in samples.blocks(order))
    return float(1 + lead / len(samples)) / 2


def _log_loss(samples: Samples, weights: Floats) -> float:
    return -mean_log_likelihood(samples, weights) / math.log(2)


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
    samples, constant = samples.condensed(order), np.array([_field(early)])
    # It repeats even where that is mostly wrong, and only its confidence is learnt.
    repeat, confident = np.array([0.0, 1.0]), np.array([0.0, _field(early[1:] * early[:-1])])
    rows = {
        "model": (_accuracy(samples, weights), _log_loss(samples, weights)),
        "constant": (_accuracy(samples, constant), _log_loss(samples, constant)),
        "repeat": (_accuracy(samples, repeat), _log_loss(samples, confident)),
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=["accuracy", "log_loss"])
    return table.assign(samples=len(samples))

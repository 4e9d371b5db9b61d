"""The public `SeriesModel`."""

import json
import os
import warnings
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field
from scipy.special import expit

from tutelage._bit_generator.model.generator import BitGenerator
from tutelage._core import storage
from tutelage._core.description import Description, description
from tutelage._core.errors import InputError, NotFitted, SeriesWarning
from tutelage._core.fields import Count, Real
from tutelage._core.names import suggest
from tutelage._core.result import FORMAT_VERSION
from tutelage._core.text import Text
from tutelage._numerics.arrays import Floats
from tutelage._series import holdout, process, record
from tutelage._series.estimate import Options, estimate
from tutelage._series.inputs import Series, gather
from tutelage._series.likelihood import mean_log_likelihood
from tutelage._series.products import Linear
from tutelage._series.samples import Samples
from tutelage._series.statistics import statistics_of
from tutelage._series.timeline import MOST_ORDER


@description
class _Sizes(Description):
    steps: Annotated[Count, Field(le=10**6)] = 1
    length: Count = 1
    lags: Annotated[Count, Field(le=MOST_ORDER)] = 1
    longest: Annotated[Count, Field(le=10**4)] = 1
    share: Annotated[Real, Field(gt=0, lt=1)] = 0.5


class SeriesModel:
    """A bit generator fitted to a binary series: P(next = +1) = (1 + tanh(bias + Σ wᵢ σ₋ᵢ))/2.

    A *series* is an array, a list or a pandas Series with two labels, or a string of 0s and 1s. A
    list of such is several series. None and NaN are missing values, which no window spans.

    Args:
        order: The number of lags, or "auto" for the one with the least BIC.
        max_order: The highest that "auto" tries. The default is 32, or less for few data.
        prior: "auto" takes Jeffreys' prior only where the data are separable, "jeffreys" always,
            and "none" never.
        positive: The label of +1. The default is the greater number, or the later word.

    Attributes:
        weights_, standard_errors_: One for each lag, the newest first.
        bias_, bias_standard_error_: The same for the bias.
        covariance_: The inverse Fisher metric, with the bias first.
        order_, samples_, log_likelihood_: The fit's order, its number of windows, and its value.
        classes_: The labels of −1 and of +1.
        separable_, prior_, notes_: Whether the data are separable, the prior, and any remarks.
        orders_: The orders that "auto" compared.
    """

    weights_: Floats
    standard_errors_: Floats
    bias_: float
    bias_standard_error_: float
    covariance_: Floats
    order_: int
    samples_: int
    log_likelihood_: float
    classes_: np.ndarray
    separable_: bool
    prior_: str
    notes_: list[str]
    orders_: pd.DataFrame | None

    def __init__(
        self,
        order: int | str = "auto",
        *,
        max_order: int | None = None,
        prior: str = "auto",
        positive: Any = None,
    ) -> None:
        self.order, self.max_order, self.prior, self.positive = order, max_order, prior, positive

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments that build this model again, unfitted."""
        return {name: getattr(self, name) for name in Options.__dataclass_fields__}

    def set_params(self, **params: Any) -> Self:
        """Change some of them, for the next `fit`."""
        for name in params.keys() - self.get_params():
            raise InputError(f"{name} is not a parameter; {suggest(name, self.get_params())}")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # Only scikit-learn itself calls this.

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def __repr__(self) -> str:
        usual = SeriesModel().get_params() | {"order": None}
        changed = (f"{k}={v!r}" for k, v in self.get_params().items() if v != usual[k])
        return f"SeriesModel({', '.join(changed)})"

    def __getattr__(self, name: str) -> Any:
        if name in SeriesModel.__annotations__ or name == "generator_":
            raise NotFitted(f"The model has no {name} before it is fitted; call fit(series) first.")
        raise AttributeError(f"'SeriesModel' object has no attribute {name!r}")

    def fit(self, series: Any, y: None = None) -> Self:
        """Find the weights of greatest likelihood, to about 1e-10. There is no `y`."""
        if y is not None:
            raise InputError("fit takes only the series, whose own past is what it predicts from.")
        options = Options(**self.get_params())
        data = _gathered(series, positive=options.positive)
        fit, self.samples_, self.prior_, self.orders_, notes = estimate(data.spins, options)
        errors, self.order_ = fit.standard_errors, len(fit.weights) - 1
        self.bias_, self.weights_ = float(fit.weights[0]), fit.weights[1:]
        self.bias_standard_error_, self.standard_errors_ = float(errors[0]), errors[1:]
        self.covariance_, self.log_likelihood_ = fit.covariance, float(fit.log_likelihood)
        self.classes_, self.separable_ = record.classes(data.labels), fit.is_separable
        self.notes_ = data.notes + notes
        if self.separable_ and (doubt := process.drift_from(data.spins, self.generator_)):
            self.notes_.append(doubt)
            warnings.warn(doubt, SeriesWarning, stacklevel=2)
        return self

    @property
    def generator_(self) -> BitGenerator:
        """The fitted generator, with β = 1. At order 0 it has one weight of 0."""
        return BitGenerator(self.weights_ if self.order_ else [0.0], bias=self.bias_)

    @property
    def _coefficients(self) -> Floats:
        return np.append(self.bias_, self.weights_)

    def coefficients(self) -> pd.DataFrame:
        """The bias and the weights, beside those of a logistic regression on ±1 or 0/1 lags."""
        return record.coefficients(self)

    def summary(self) -> str:
        """The fit in a few lines of text."""
        return Text(record.summary(self))

    def _each_step(self, series: Any, convert: Any) -> Any:
        data = _gathered(series, self.classes_)
        samples, fields = Samples.of(data.spins, self.order_), Linear(self._coefficients)
        h = np.concatenate([fields(own.windows) for own in samples.blocks(self.order_)])
        if self.order_:  # A step needs its window, but not its own value.
            is_known = Samples.of(data.spins, self.order_ - 1).outcomes != 0
            h[1:][~is_known[:-1]] = np.nan
        own = [
            convert(h[span][places]) for span, places in zip(data.spans, data.places, strict=True)
        ]
        return own if data.is_several else own[0]

    def predict_proba(self, series: Any) -> Any:
        """For each step, the chances of both `classes_` given the steps before it.

        They are NaN where the window is not whole. Several series give a list.
        """
        return self._each_step(series, lambda h: expit(np.outer(h, [-2, 2])))

    def predict(self, series: Any) -> Any:
        """For each step the likelier label, or None where the window is not whole."""
        labels = np.array([*self.classes_.tolist(), None], object)
        return self._each_step(series, lambda h: labels[np.where(np.isnan(h), 2, h > 0)])

    def score(self, series: Any, y: None = None) -> float:
        """The mean log-likelihood of a step, in nats. More is better."""
        samples = Samples.of(_gathered(series, self.classes_).spins, self.order_)
        if not len(samples):
            raise InputError(f"A score needs {self.order_ + 1} values in a row; give more.")
        return mean_log_likelihood(samples, self._coefficients)

    def forecast(self, series: Any, steps: int = 1) -> Floats:
        """The exact chance of `classes_[1]` at each of the steps that follow a series."""
        data, steps = _gathered(series, self.classes_), _Sizes(steps=steps).steps
        window = data.spins[: -self.generator_.order - 1 : -1]
        if len(data.spans) > 1 or not window[: self.order_].all():
            raise InputError(
                f"A forecast needs one series whose last {self.order_} values are all known; cut "
                "off any missing end, and forecast that many steps more."
            )
        return process.forecast(self.generator_, window, steps)

    def stationary(self) -> Floats:
        """The long-run probability of each window, as in `BitGenerator.stationary`."""
        return self.generator_.stationary()

    def entropy_rate(self) -> float:
        """The uncertainty of a step given its past, in bits. Above order 20 it is sampled."""
        return process.entropy_rate(self.generator_)

    def sample(self, length: int, rng: Any = None) -> np.ndarray:
        """A surrogate series, in the data's labels."""
        bits = process.settled_bits(self.generator_, _Sizes(length=length).length, rng)
        return np.where(bits > 0, *self.classes_[::-1, None])

    def compare(self, series: Any, lags: int = 20, longest: int = 15) -> xr.Dataset:
        """The model's long-run statistics beside those of a series, for `tl.plot` to draw.

        Returns:
            Over `source` ("data" and "model"): the `share` of +1, the `autocorrelation` at each
            `lag`, and as `run_lengths` the chance that a run of each `label` has each `length`.
            The attribute `method` is "exact", or above order 20 "sampled".
        """
        sizes, spins = _Sizes(lags=lags, longest=longest), _gathered(series, self.classes_).spins
        if not spins.any():
            raise InputError("The series has no values to compare with.")
        data = statistics_of(spins, sizes.lags, sizes.longest)
        model = process.statistics(self.generator_, sizes.lags, sizes.longest)
        dimensions = ["source"], ["source", "lag"], ["source", "label", "length"]
        values = zip(dimensions, map(np.array, zip(data, model, strict=True)), strict=True)
        coordinates = {
            "source": ["data", "model"],
            "lag": np.arange(1, sizes.lags + 1),
            "label": self.classes_.astype(str),
            "length": np.arange(1, sizes.longest + 1),
        }
        method = "exact" if self.order_ <= process.MOST_EXACT_ORDER else "sampled"
        source = json.dumps({"job": "series_statistics", "problem": None, "arguments": {}})
        attrs = {"format_version": FORMAT_VERSION, "method": method, "provenance": source}
        return xr.Dataset(dict(zip(data._fields, values, strict=True)), coordinates, attrs)

    def holdout(self, series: Any, share: float = 0.2) -> pd.DataFrame:
        """Score the last share of each series, after a fit to the rest with these parameters.

        The model itself is not changed, and need not be fitted.

        Returns:
            The `accuracy`, the `log_loss` in bits and the number of `samples` for the "model", for
            the "constant" guess of the commoner label, and for a "repeat" of the last value.
        """
        options = Options(**self.get_params())
        data = _gathered(series, positive=options.positive)
        early = holdout.early_part(data, _Sizes(share=share).share)
        return holdout.scores(data, early, estimate(early, options).fit.weights)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model, which holds none of the series. `tl.load` reads it."""
        storage.save(record.to_dataset(self), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model that `save` wrote."""
        return record.from_dataset(cls, storage.load(path), path)


def _gathered(series: Any, known: Any = (), positive: Any = None) -> Series:
    data = gather(series, np.asarray(known).tolist(), positive)
    for note in data.notes:
        warnings.warn(note, SeriesWarning, stacklevel=3)
    return data

"""A fitted model, known here by its attributes alone, as a table, as text and as a Dataset."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tutelage._core.errors import InputError
from tutelage._core.result import FORMAT_VERSION, provenance, versions

JOB = "series_model"
_ARRAYS = {"weights": "lag", "standard_errors": "lag", "covariance": ("term", "other_term")}
_NUMBERS = ("bias", "bias_standard_error", "log_likelihood", "samples")
_PLAIN = ("separable", "prior", "notes")


def classes(labels: list[Any]) -> np.ndarray:
    """The two labels as an array that changes neither."""
    return np.array(labels, None if type(labels[0]) is type(labels[1]) else object)


def coefficients(model: Any) -> pd.DataFrame:
    """The logit is twice the field, and a spin is twice its bit less 1."""
    values = np.append(model.bias_, model.weights_)
    columns = {
        "estimate": values,
        "standard_error": np.append(model.bias_standard_error_, model.standard_errors_),
        "logistic_spins": 2 * values,
        "logistic_bits": np.append(2 * (model.bias_ - model.weights_.sum()), 4 * model.weights_),
    }
    return pd.DataFrame(columns, ["bias", *(f"lag {lag + 1}" for lag in range(model.order_))])


def summary(model: Any) -> str:
    """The order, the labels, the table of coefficients and the notes."""
    minus, plus = model.classes_.tolist()
    order = str(model.order_)
    if model.orders_ is not None:
        order += f", which has the least BIC of 0 to {model.orders_.index.max()}"
    lines = [
        f"{'Model':<11} P(+1) = (1 + tanh(bias + sum of w·spin))/2",
        f"{'Spins':<11} +1 for {plus!r}, and -1 for {minus!r}",
        f"{'Order':<11} {order}",
        f"{'Samples':<11} {model.samples_}, with the log-likelihood {model.log_likelihood_:.8g}",
        f"{'':<11}   estimate  std. error   logistic, ±1 lags  logistic, 0/1 lags",
    ]
    for name, value, error, spins, bits in coefficients(model).itertuples():
        lines.append(f"{name:<11} {value:>10.5f} {error:>11.5f} {spins:>19.5f} {bits:>19.5f}")
    return "\n".join(lines + [f"{'Note':<11} {note}" for note in model.notes_])


def to_dataset(model: Any) -> xr.Dataset:
    """Numbers as variables, and all else in the provenance."""
    variables: dict[str, Any] = {name: getattr(model, f"{name}_") for name in _NUMBERS}
    variables |= {name: (dims, getattr(model, f"{name}_")) for name, dims in _ARRAYS.items()}
    fitted = {name: getattr(model, f"{name}_") for name in _PLAIN}
    fitted["classes"] = model.classes_.tolist()
    fitted["orders"] = None if model.orders_ is None else model.orders_.to_dict("tight")
    record = {"job": JOB, "problem": None, "arguments": model.get_params(), "fitted": fitted}
    try:
        text = json.dumps(record | {"versions": versions()}, default=np.generic.item)
    except TypeError:
        raise InputError("Only numbers, booleans and strings can be saved as labels.") from None
    attrs = {"format_version": FORMAT_VERSION, "provenance": text}
    return xr.Dataset(variables, {"lag": np.arange(1, model.order_ + 1)}, attrs)


def from_dataset[Model](kind: type[Model], dataset: xr.Dataset, path: object) -> Model:
    """The inverse of `to_dataset`."""
    if (record := provenance(dataset))["job"] != JOB:
        raise InputError(f"{path} holds a result of {record['job']}, and no model; use tl.load.")
    try:
        model, fitted = kind(**record["arguments"]), record["fitted"]
        values = {name: fitted[name] for name in _PLAIN} | {"classes": classes(fitted["classes"])}
        values |= {name: dataset[name].item() for name in _NUMBERS}
        values |= {name: dataset[name].values for name in _ARRAYS} | {"order": dataset.sizes["lag"]}
        values["orders"] = fitted["orders"] and pd.DataFrame.from_dict(fitted["orders"], "tight")
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{path} is a damaged model ({error}); restore it or fit again.") from None
    vars(model).update({f"{name}_": value for name, value in values.items()})
    return model

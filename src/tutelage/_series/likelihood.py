"""The weights of greatest likelihood, or with Jeffreys' prior, by natural gradient steps.

`weights[0]` is the bias here. The Fisher metric is the log-likelihood's own curvature, so a natural
gradient step of length 1 is a step of Newton's method.
"""

import math
from typing import NamedTuple

import numpy as np

from tutelage._core.errors import InputError
from tutelage._numerics.arrays import Floats
from tutelage._series.products import Linear, Moments, Quadratic
from tutelage._series.samples import Samples

_TOLERANCE = 1e-10  # of the last step in each weight
_ROUGH = 1e-3  # the same for a first guess
_FRESH = 1e-3  # Over shorter steps the metric is as good as constant, and need not be renewed.
_MOST_STEPS = 1000


class Fit(NamedTuple):
    """The weights, and what is known of them.

    Attributes:
        basis: The directions that the windows span. The weights lie within them.
        covariance: The inverse of the Fisher metric, within those directions.
        is_separable: Whether the likelihood rises for ever. The weights are then some way along.
    """

    weights: Floats
    basis: Floats
    covariance: Floats
    log_likelihood: float
    is_separable: bool

    @property
    def standard_errors(self) -> Floats:
        """Infinite for a weight that the windows do not determine."""
        is_known = (self.basis**2).sum(axis=1) > 1 - 1e-9
        return np.where(is_known, np.sqrt(self.covariance.diagonal().clip(0)), np.inf)


class _Point(NamedTuple):
    weights: Floats
    value: float
    gradient: Floats
    metric: Floats


def evaluate(
    samples: Samples, weights: Floats, metric: Floats | None = None, prior: Floats | None = None
) -> _Point:
    """The log-likelihood, its gradient, and the metric unless one is given, in one pass.

    With the inverse metric as `prior`, the gradient is that of Jeffreys' posterior. It is the one
    for data with some more samples of each window, its leverage, that split evenly (Firth, 1993).
    """
    order, value = len(weights) - 1, 0.0
    fields, leverages = Linear(weights), None if prior is None else Quadratic(prior)
    pulls, spreads = Moments(order), Moments(order, has_second=metric is None)
    for windows, counts, sums in samples.blocks(order):
        h = fields(windows)
        sizes, signs = np.abs(h), np.copysign(1.0, h)
        odds = np.exp(-2 * sizes)
        rare = odds / (1 + odds)
        # Written with the outcomes that surprise, so that nothing cancels where none do.
        surprises, variances = counts - signs * sums, 4 * rare * (1 - rare)
        value -= float(surprises @ sizes + counts @ np.log1p(odds))
        if leverages:
            more = counts * variances * leverages(windows)
            counts, surprises = counts + more, surprises + more
        pulls.add(windows, signs * (2 * counts * rare - surprises))
        if metric is None:
            spreads.add(windows, counts * variances)
    return _Point(weights, value, pulls.first(), spreads.second() if metric is None else metric)


def mean_log_likelihood(samples: Samples, weights: Floats) -> float:
    """In nats. An empty metric is given, so that none is summed."""
    return evaluate(samples, weights, metric=np.empty(0)).value / len(samples)


def _inverse(metric: Floats, basis: Floats) -> Floats:
    values, vectors = np.linalg.eigh(basis.T @ metric @ basis)
    directions = basis @ vectors
    return directions / np.maximum(values, 1e-15 * values[-1]) @ directions.T


def _span(metric: Floats) -> Floats:
    """The directions of the windows, from the metric at 0, which holds whole numbers."""
    values, vectors = np.linalg.eigh(metric)
    is_spanned = values > 1e-13 * len(values) * values[-1]
    return np.eye(len(values)) if is_spanned.all() else vectors[:, is_spanned]


def _start(samples: Samples, order: int) -> tuple[_Point, Floats]:
    """The fit to a part of a long series, or else 0, and the windows' span."""
    if (part := samples.thinned()) is not None:
        guess = most_likely(part, order, _ROUGH)
        if guess.basis.shape[1] > order:
            weights = (
                with_jeffreys_prior(part, guess, 0.1).weights
                if guess.is_separable
                else guess.weights
            )
            return evaluate(samples, weights), guess.basis
    origin = evaluate(samples, np.zeros(order + 1))
    return origin, _span(origin.metric)


def _unsettled(order: int) -> InputError:
    return InputError(f"The fit of order {order} does not converge; lower the order.")


def most_likely(samples: Samples, order: int, tolerance: float = _TOLERANCE) -> Fit:
    """The maximum of the likelihood, or the finding that it has none."""
    (point, basis), travelled = _start(samples, order), 0.0
    if not basis.size:  # A part of a series may have no samples.
        return Fit(point.weights, basis, point.metric, 0.0, False)
    for _ in range(_MOST_STEPS):
        covariance = _inverse(point.metric, basis)
        size = np.abs(step := covariance @ point.gradient).max()
        # Where the data are separable the steps stay long, while they gain less and less.
        is_separable = size > 0.01 and step @ point.gradient < 1e-6
        if is_separable or size < tolerance + 1e-16 * np.abs(covariance).max() * point.metric[0, 0]:
            if travelled > 10 * tolerance and not is_separable and tolerance < _ROUGH:
                covariance = _inverse(evaluate(samples, point.weights).metric, basis)
            return Fit(point.weights, basis, covariance, point.value, bool(is_separable))
        # Only the last step's metric must be exact, and the step before can tell when that is.
        is_kept = travelled + size < _FRESH and size * (travelled + size) > tolerance / 100
        travelled = (travelled + size) * is_kept
        while True:
            trial = evaluate(samples, point.weights + step, point.metric if is_kept else None)
            if trial.value >= point.value - 1e-12 * abs(point.value):
                break
            step = step / 2
        point = trial
    raise _unsettled(order)


def with_jeffreys_prior(samples: Samples, fit: Fit, tolerance: float = _TOLERANCE) -> Fit:
    """The maximum of the likelihood times √det(metric), which is always finite."""
    basis = fit.basis

    def at(weights: Floats) -> tuple[_Point, _Point]:
        """The likelihood's point, and the posterior's."""
        plain = evaluate(samples, weights)
        sign, volume = np.linalg.slogdet(basis.T @ plain.metric @ basis)
        own = evaluate(samples, weights, prior=_inverse(plain.metric, basis))
        return plain, own._replace(value=plain.value + volume / 2 if sign > 0 else -math.inf)

    plain, point = at(0 * fit.weights)
    earlier: list[tuple[Floats, Floats]] = []
    for _ in range(_MOST_STEPS):
        step = _inverse(point.metric, basis) @ point.gradient
        if np.abs(step).max() < tolerance:
            return fit._replace(
                weights=point.weights,
                covariance=_inverse(plain.metric, basis),
                log_likelihood=plain.value,
            )
        # The prior's curvature is known only roughly, so the last steps correct it (Anderson).
        earlier = [*earlier[-8:], (point.weights + step, step)] * int(np.abs(step).max() < 0.05)
        hastened = step
        if len(earlier) > 1:
            targets, steps = np.diff(earlier, axis=0).transpose(1, 2, 0)
            hastened = step - targets @ np.linalg.lstsq(steps, step, rcond=1e-10)[0]
        for move in (hastened, *(step / 2**power for power in range(40))):
            plain, trial = at(point.weights + move)
            if trial.value >= point.value - 1e-12 * abs(point.value):
                break
        point = trial
    raise _unsettled(len(fit.weights) - 1)

"""`SeriesModel` against statsmodels, enumeration and known teachers."""

import itertools
import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import gaussian_generator
from scipy import optimize, special, stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from statsmodels.discrete.discrete_model import Logit

import tutelage as tl

TEACHER = tl.BitGenerator([0.5, -0.3, 0.2], bias=0.2)
BITS = TEACHER.generate(2000, rng=0)


def lag_matrix(spins, order):
    """The rows without a missing value, and what followed them."""
    rows = np.lib.stride_tricks.sliding_window_view(np.asarray(spins, float), order + 1)[:, ::-1]
    rows = rows[~np.isnan(rows).any(axis=1)]
    return np.column_stack([np.ones(len(rows)), rows[:, 1:]]), rows[:, 0] > 0


def values(model):
    return np.append(model.bias_, model.weights_)


@pytest.mark.parametrize(
    ("order", "length"), [(0, 500), (1, 500), (8, 3000), (17, 3000), (70, 9000), (21, 600_000)]
)
def test_weights_and_errors_are_those_of_a_logistic_regression(order, length):
    spins = gaussian_generator(max(order, 1), bias=0.1).generate(length, rng=1).astype(float)
    spins[np.random.default_rng(0).integers(length, size=length // 300)] = np.nan
    X, y = lag_matrix(spins, order)
    model, logit = tl.SeriesModel(order).fit(spins), Logit(y, X).fit(disp=0, tol=1e-12)
    table = model.coefficients()
    np.testing.assert_allclose(table.estimate, logit.params / 2, atol=1e-9)
    np.testing.assert_allclose(table.standard_error, logit.bse / 2, rtol=1e-8)
    assert (model.samples_, model.separable_, model.notes_) == (len(y), False, [])
    assert model.log_likelihood_ == pytest.approx(logit.llf, rel=1e-11)
    assert model.score(spins) == pytest.approx(logit.llf / len(y), rel=1e-11)
    np.testing.assert_allclose((X + 1) / 2 @ table.logistic_bits, X @ logit.params, atol=1e-7)


def test_intervals_cover_a_known_teacher_at_their_rate():
    truth, scores = np.append(TEACHER.bias, TEACHER.weights), []
    for seed in range(500):
        table = tl.SeriesModel(3).fit(TEACHER.generate(3000, seed)).coefficients()
        scores.append((table.estimate - truth) / table.standard_error)
    allowed = 4 * math.sqrt(0.95 * 0.05 / 500)
    assert (np.abs(scores) < 1.96).mean(axis=0) == pytest.approx([0.95] * 4, abs=allowed)
    assert (np.abs(scores) < 1.96 / 2).mean() < 0.95 - allowed  # errors half as large would fail


FORMS = {
    "0 and 1": lambda up: up.astype(int),
    "booleans": lambda up: up.tolist(),
    "text": lambda up: "".join("01"[int(bit)] for bit in up),
    "words": lambda up: [
        ("no", " Yes", "No ", "YES")[bit + i % 2 * 2] for i, bit in enumerate(1 * up)
    ],
    "signs": lambda up: np.where(up, "+", "-"),
    "column": lambda up: 3.5 * up[:, None],
    "nullable": lambda up: pd.Series(up, dtype="boolean"),
    "frame": lambda up: pd.DataFrame({"rain": np.where(up, "wet", "dry")}),
    "ordered": lambda up: pd.Series(pd.Categorical.from_codes(1 * up, ["low", "high"], True)),
    "dated": lambda up: pd.Series(up, pd.date_range("2001-03", periods=len(up), tz="CET")),
    "monthly": lambda up: pd.Series(up, pd.date_range("1850", periods=len(up), freq="ME")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_one_fit(form):
    model = tl.SeriesModel(3).fit(FORMS[form](BITS > 0))
    assert values(model) == pytest.approx(values(tl.SeriesModel(3).fit(BITS)), abs=1e-13)
    assert not model.notes_


def test_the_other_label_inverts_only_the_bias():
    usual, other = (values(tl.SeriesModel(3, positive=x).fit(BITS)) for x in (None, -1))
    assert other == pytest.approx(usual * [-1, 1, 1, 1])


@given(st.lists(st.integers(1, 1998), max_size=12, unique=True), st.integers(1, 12))
def test_a_missing_value_is_a_break_between_series(holes, order):
    with_none = [None if place in holes else int(bit) for place, bit in enumerate(BITS)]
    ends = [-1, *sorted(holes), len(BITS)]
    pieces = [BITS[first + 1 : last] for first, last in itertools.pairwise(ends)]
    masked = np.ma.masked_array(BITS, np.isin(np.arange(len(BITS)), holes))
    models = [tl.SeriesModel(order).fit(data) for data in (with_none, pieces, masked)]
    assert {model.samples_ for model in models} == {sum(max(len(x) - order, 0) for x in pieces)}
    assert np.ptp([values(model) for model in models], axis=0).max() < 1e-12


def test_dates_that_descend_or_skip_are_not_read_as_consecutive():
    series = pd.Series(BITS, pd.date_range("2001", periods=len(BITS)), float)
    series.iloc[[7, 500, 501]] = np.nan
    expected = tl.SeriesModel(3).fit(series.to_numpy())
    with pytest.warns(tl.SeriesWarning, match="descend|skip 2 times"):
        model = tl.SeriesModel(3).fit(backward := series.dropna()[::-1])
    assert values(model) == pytest.approx(values(expected))
    with pytest.warns(tl.SeriesWarning):
        chances = model.predict_proba(backward)
    np.testing.assert_allclose(chances, model.predict_proba(series)[series.notna()][::-1])


def test_times_in_other_forms_are_seen_too():
    days, expected = pd.date_range("2001", periods=len(BITS)), values(tl.SeriesModel(3).fit(BITS))
    series = [pd.Series(BITS, index)[::-1] for index in (days.date, days.astype(str), days)]
    for own in (*series, series[-1].to_xarray()):
        with pytest.warns(tl.SeriesWarning, match="descend"):
            assert values(tl.SeriesModel(3).fit(own)) == pytest.approx(expected)
    trading = pd.Series(BITS, pd.bdate_range("2001", periods=len(BITS)))
    assert values(tl.SeriesModel(3).fit(trading)) == pytest.approx(expected)


def test_a_model_that_runs_away_from_rare_events_says_so():
    with pytest.warns(tl.SeriesWarning, match="Left to itself"):
        tl.SeriesModel(3).fit(np.isin(np.arange(5000), [100, 2000, 4000]))


@pytest.mark.parametrize("weights", [[0.0], [0.4, 0, 0, 0, -0.3], [0.3, *[0] * 22, 0.3]])
def test_auto_finds_the_order_on_shared_samples(weights):
    spins = tl.BitGenerator(weights, bias=0.1).generate(20_000, rng=0)
    model, order = tl.SeriesModel("auto").fit(spins), len(np.trim_zeros(weights, "b"))
    assert (model.order_, model.samples_) == (order, len(spins) - order)
    X, y = lag_matrix(spins, 32)
    for own in (2, order, 32):
        logit = Logit(y, X[:, : own + 1]).fit(disp=0)
        assert model.orders_.bic[own] == pytest.approx(logit.bic, rel=1e-9)


def refractory(length, seed=0):
    """As in Old Faithful's record, a −1 never follows a −1."""
    spins = np.where(np.random.default_rng(seed).random(length) < 0.5, -1, 1)
    for place in range(1, length):
        spins[place] = 1 if spins[place - 1] < 0 else spins[place]
    return spins


def test_jeffreys_prior_adds_half_a_count_to_a_saturated_model():
    spins = refractory(300)
    model = tl.SeriesModel(1).fit(spins)
    assert (model.separable_, model.prior_) == (True, "jeffreys")
    assert "separable" in model.summary()
    for last in (-1, 1):
        after = spins[1:][spins[:-1] == last]
        expected = ((after > 0).sum() + 0.5) / (len(after) + 1)
        assert model.forecast([last])[0] == pytest.approx(expected, rel=1e-9)
    with pytest.raises(tl.InputError, match="separable"):
        tl.SeriesModel(1, prior="none").fit(spins)


@pytest.mark.parametrize(("order", "length"), [(3, 40), (4, 300), (18, 2000)])
def test_jeffreys_prior_gives_the_posteriors_maximum(order, length):
    X, y = lag_matrix(spins := refractory(length), order)

    def loss(weights):
        logits = 2 * X @ weights
        metric = X.T * special.expit(logits) * special.expit(-logits) @ X
        return (
            np.logaddexp(0, np.where(y, -logits, logits)).sum() - np.linalg.slogdet(metric)[1] / 2
        )

    best = optimize.minimize(loss, np.zeros(order + 1), jac="3-point", tol=1e-9)
    assert values(tl.SeriesModel(order).fit(spins)) == pytest.approx(best.x, abs=1e-5)


@pytest.mark.filterwarnings("ignore::tutelage.SeriesWarning")
@given(st.lists(st.booleans(), min_size=14, max_size=60), st.integers(1, 7))
def test_any_short_series_gets_finite_weights_and_is_separable_only_if_it_is(bits, order):
    bits = [True, False, *bits]
    model, (X, y) = tl.SeriesModel(order).fit(bits), lag_matrix(np.where(bits, 1, -1), order)
    margins = np.where(y[:, None], X, -X)
    best = optimize.linprog(-margins.sum(axis=0), -margins, np.zeros(len(y)), bounds=(-1, 1))
    assert model.separable_ == (best.fun < -1e-7)
    assert np.abs(values(model)).max() < 10
    assert np.isinf(model.coefficients().standard_error).any() == (
        np.linalg.matrix_rank(X) <= order
    )


@pytest.mark.parametrize("order", [0, 1, 3, 40])
def test_forecasts_equal_enumeration(order):
    model = tl.SeriesModel(order).fit(BITS)
    window, paths = BITS[::-1][: max(order, 1)], np.array([*itertools.product((-1, 1), repeat=7)])
    chances = np.array([model.generator_.probability(path, window) for path in paths])
    assert model.forecast(BITS, 7) == pytest.approx(chances @ (paths > 0), rel=1e-12)
    assert model.predict_proba([*BITS, None])[-1, 1] == pytest.approx(chances @ (paths[:, 0] > 0))


def test_a_chain_of_order_1_has_its_closed_forms():
    model = tl.SeriesModel(1).fit(BITS)
    up, down = (1 + np.tanh(model.weights_[0] + np.array([1, -1]) * model.bias_)) / 2  # to stay
    share, own = (1 - down) / (2 - up - down), model.compare(BITS, 5, 6).sel(source="model")
    assert [model.stationary()[1], own.share, model.forecast(BITS, 200)[-1]] == pytest.approx(
        [share] * 3
    )
    assert own.autocorrelation.values == pytest.approx((up + down - 1) ** own.lag.values)
    for row, stay in zip(own.run_lengths.values, (down, up), strict=True):
        assert row == pytest.approx(stats.geom.pmf(own.length, 1 - stay))
    entropies = [stats.entropy([x, 1 - x], base=2) for x in (up, down)]
    assert model.entropy_rate() == pytest.approx(np.dot([share, 1 - share], entropies))


@pytest.mark.parametrize("order", [4, 21])
def test_surrogates_with_gaps_have_the_models_statistics_and_not_anothers(order):
    model, other = (tl.SeriesModel(own).fit(BITS) for own in (order, 1))
    series = model.sample(16 * 40_000, rng=99).reshape(16, -1).astype(float)
    series[np.random.default_rng(0).random(series.shape) < 0.1] = np.nan
    expected = model.compare(BITS, 5, 5).sel(source="model")
    wrong = other.compare(BITS, 5, 5).sel(source="model")
    seen = [other.compare(own, 5, 5).sel(source="data") for own in series]
    for name in ("autocorrelation", "run_lengths"):
        rows = np.array([own[name] for own in seen])
        mean, allowed = rows.mean(axis=0), 5 * stats.sem(rows)
        assert (abs(mean - expected[name]) < allowed).all()
        assert (abs(mean - wrong[name]) > allowed).any()
    if order == 4:
        assert model.compare(BITS).method == "exact"
    rates = [
        -model.score(own) / math.log(2) for own in model.sample(16 * 40_000, 98).reshape(16, -1)
    ]
    assert model.entropy_rate() == pytest.approx(np.mean(rates), abs=5 * stats.sem(rates))


def test_the_held_out_part_is_the_end_and_is_not_learnt_from():
    scores, early = tl.SeriesModel(3).holdout(BITS, 0.25), BITS[:1500]
    X, y = lag_matrix(BITS[1497:], 3)
    fields, p = X @ values(tl.SeriesModel(3).fit(early)), ((early > 0).sum() + 0.5) / 1501
    assert scores.samples.tolist() == [500] * 3
    assert scores.accuracy.tolist() == pytest.approx(
        [((fields > 0) == y).mean(), (y == (p > 0.5)).mean(), ((X[:, 1] > 0) == y).mean()]
    )
    losses = np.logaddexp(0, np.where(y, -2, 2) * fields), -np.log(np.where(y, p, 1 - p))
    assert scores.log_loss.tolist()[:2] == pytest.approx(np.mean(losses, axis=1) / math.log(2))


def test_it_follows_scikit_learns_conventions():
    model = tl.SeriesModel(order=2, prior="jeffreys")
    assert not hasattr(model, "weights_")
    with pytest.raises(tl.InputError, match="call fit"):
        model.forecast(BITS)
    assert model.fit(BITS) is model
    assert repr(clone(model)) == "SeriesModel(order=2, prior='jeffreys')"
    assert (pickle.loads(pickle.dumps(model)).weights_ == model.weights_).all()
    assert model.predict([1, 1, 1, None, 1]).tolist() == [None, None, 1, 1, None]
    search = GridSearchCV(model, {"order": [0, 1, 3]}, cv=TimeSeriesSplit(3)).fit(BITS)
    assert search.best_params_ == {"order": 3}


@pytest.mark.parametrize("order", ["auto", 0])
def test_a_saved_model_is_the_same_model(order, tmp_path):
    model = tl.SeriesModel(order, positive="$a").fit(words := np.where(BITS > 0, "$a", "b$"))
    model.save(tmp_path / "model.nc")
    for again in (tl.load(tmp_path / "model.nc"), tl.SeriesModel.load(tmp_path / "model.nc")):
        assert vars(again).keys() == vars(model).keys()
        assert (again.summary(), again.get_params()) == (model.summary(), model.get_params())
        assert (again.sample(50, 0) == model.sample(50, 0)).all()
    tl.plot(again.compare(words), variable="run_lengths").figure.canvas.draw()


def test_memory_is_a_few_bytes_for_each_bit():
    bits = gaussian_generator(32).generate(4 * 10**6, rng=0)
    tl.SeriesModel(32).fit(bits[:9999])
    tracemalloc.start()
    tl.SeriesModel(32).fit(bits)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(bits) + 3e7


@pytest.mark.parametrize(
    ("order", "series", "words"),
    [
        (1, [0, 1, 1, 0, -1, 1], "-1 at position 4 is a third"),
        (1, [True] * 50, "constant"),
        (1, [], "no values"),
        (5, [0, 1, 1, 0, 1, 0, 0, 1], "too short for order 5"),
        (3, [0, 1, 1, None] * 30, "too many gaps"),
        (-1, BITS, "whole number"),
        (10**9, BITS, "whole number"),
        (2, BITS.reshape(-1, 4), "list\\(array\\)"),
        (2, "rain.csv", "read_series"),
        (2, {"a": 1}, "not a dict"),
        (2, pd.Series(BITS[:4], pd.to_datetime(["2001", "2002", "2002", "2003"])), "repeat"),
    ],
)
def test_bad_input_is_named(order, series, words):
    with pytest.raises(tl.InputError, match=words):
        tl.SeriesModel(order).fit(series)

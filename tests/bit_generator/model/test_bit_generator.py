import itertools
import math

import enumeration
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from problems import gaussian_generator
from scipy import stats

import tutelage as tl
from tutelage._numerics import markov


def fields_along(generator, window, bits):
    history = sliding_window_view(np.concatenate([window[::-1], bits[:-1]]), generator.order)
    return generator.bias + history @ np.array(generator.weights)[::-1]


@pytest.mark.parametrize("order", [1, 2, 3, 7, 16, 17, 37, 64, 1000])
def test_noise_free_bits_are_the_signs_of_their_fields(order):
    generator, window = gaussian_generator(order, math.inf, bias=0.1), np.resize([1, -1, -1], order)
    bits = generator.generate(40_003, window=window)
    assert bits.dtype == np.int8
    assert (bits == np.sign(fields_along(generator, window, bits))).all()


@pytest.mark.parametrize("order", [2, 12, 16, 17, 70])
def test_noisy_bits_have_their_chances_in_every_range_of_fields(order):
    generator, window = gaussian_generator(order, 1.5, bias=-0.2), np.ones(order, int)
    bits = generator.generate(2_500_000, rng=1, window=window)  # more than one piece
    h = fields_along(generator, window, bits)
    groups = np.unique(np.round(2 * h), return_inverse=True)[1]

    def p_value(beta):
        means = np.tanh(beta * h)
        variances = np.bincount(groups, 1 - means**2)
        scores = (np.bincount(groups, bits - means) ** 2 / variances)[variances > 40]
        return stats.chi2.sf(scores.sum(), len(scores))

    assert p_value(1.5) > 1e-4
    assert p_value(1.53) < 1e-4


@pytest.mark.parametrize("order", [1, 20])
@pytest.mark.parametrize("sign", [1, -1])
def test_rare_flips_have_their_rate(order, sign):
    flips = (tl.BitGenerator([0] * order, bias=6 * sign).generate(5 * 10**7, rng=2) != sign).sum()
    expected = 5e7 / (1 + math.exp(12))
    assert flips == pytest.approx(expected, abs=4 * math.sqrt(expected))


@pytest.mark.parametrize("order", [3, 30])
def test_a_zero_field_without_noise_is_a_fair_coin(order):
    bits = tl.BitGenerator([0] * order, math.inf).generate(10**6, rng=0)
    assert abs(bits.mean()) < 4e-3
    assert bits[:999].tolist() == tl.BitGenerator([0] * order).generate(999, rng=0).tolist()


@given(st.integers(1, 5), st.sampled_from([0.0, 0.7, math.inf]), st.integers(0, 99))
def test_path_probabilities_follow_the_definition(order, beta, seed):
    generator = gaussian_generator(order, beta, seed, bias=0.3)
    window = enumeration.all_windows(order)[seed % 2**order]
    for path in itertools.product([1, -1], repeat=3):
        expected = enumeration.path_chance(generator, window, path)
        assert generator.probability(path, window) == pytest.approx(expected, abs=1e-14)


def assert_stationary_is_exact(generator):
    expected = enumeration.stationary(generator)
    assert generator.stationary() == pytest.approx(expected, rel=1e-9, abs=1e-289)


@pytest.mark.parametrize("beta", [0.0, 0.3, 3.0, 10.0, 30.0])
@pytest.mark.parametrize(("order", "bias"), [(1, 0), (2, 0.4), (5, 0), (6, 0.1), (7, 0), (8, 0)])
def test_the_stationary_distribution_is_right_entry_by_entry(order, bias, beta):
    for seed in range(2):
        assert_stationary_is_exact(gaussian_generator(order, beta, seed, bias))


@pytest.mark.parametrize(
    "weights", [[0.1, 0.05, -0.02, 0.03, 0.04, 1], np.cos(np.arange(1, 8) * 1.8)]
)
def test_teachers_with_many_cycles_are_right_when_cold(weights):
    assert_stationary_is_exact(tl.BitGenerator(weights / np.linalg.norm(weights), 30.0))


def with_rarest_move(order, logarithm, seed):
    """A generator whose rarest move has about the chance exp(−logarithm)."""
    weights = gaussian_generator(order, seed=seed).weights
    return tl.BitGenerator(weights, logarithm / (2 * np.abs(weights).sum()))


@given(st.integers(2, 6), st.floats(100, 685), st.integers(0, 999))
def test_a_cold_teacher_is_right_until_its_moves_underflow(order, logarithm, seed):
    assert_stationary_is_exact(with_rarest_move(order, logarithm, seed))
    with pytest.raises(tl.InputError, match="samples="):
        with_rarest_move(order, 700, seed).stationary()


def test_without_balancing_between_basins_only_slow_mixing_is_refused(monkeypatch):
    monkeypatch.setattr(markov, "_MOST_BALANCED_BASINS", 0)
    for seed, beta in itertools.product(range(100, 115), (1.0, 3.0)):
        assert_stationary_is_exact(gaussian_generator(6, beta, seed))
    with pytest.raises(tl.InputError, match="mixes too slowly"):
        gaussian_generator(6, 30.0, 100).stationary()


def test_too_many_slow_basins_are_refused_but_warm_ones_are_not():
    weights = [*0.1 * np.cos(np.arange(16) ** 2), 1.0]
    with pytest.raises(tl.InputError, match=r"mixes too slowly.*samples="):
        tl.BitGenerator(weights, 20.0).stationary()
    # With the oldest lag alone, the sequence is 17 independent, unbiased chains.
    assert tl.BitGenerator([0] * 16 + [1], 1.0).stationary() == pytest.approx(2.0**-17, rel=1e-10)


@pytest.mark.parametrize(("order", "beta", "bias"), [(4, 1.0, 0.3), (6, 3.0, 0.0), (15, 2.0, 0.0)])
def test_long_sequences_visit_windows_as_often_as_predicted(order, beta, bias):
    generator, lags = gaussian_generator(order, beta, bias=bias), [0, 1, order - 2, order - 1]
    shares = []
    for seed in range(40):
        history = sliding_window_view(generator.generate(200_000, rng=seed)[10_000:] > 0, order)
        shares.append(
            np.bincount(history[:, ::-1][:, lags] @ [1, 2, 4, 8], minlength=16) / len(history)
        )
    patterns = (enumeration.all_windows(order)[:, lags] > 0) @ [1, 2, 4, 8]

    def worst_score(model):
        gaps = np.mean(shares, axis=0) - np.bincount(patterns, model.stationary())
        return np.max(abs(gaps) / (np.std(shares, axis=0, ddof=1) / np.sqrt(40) + 1e-6))

    assert worst_score(generator) < 4.5
    assert worst_score(generator.replace({"beta": 0.9 * beta})) > 4.5


@given(st.integers(1, 7), st.integers(0, 99))
def test_cycles_are_those_found_by_following_every_window(order, seed):
    generator, found = gaussian_generator(order, 1.0, seed, bias=0.2 * (seed % 2)), {}
    for window in map(tuple, enumeration.all_windows(order)):
        seen = []
        while window not in seen:
            seen.append(window)
            window = (np.sign(generator.bias + np.dot(generator.weights, window)), *window[:-1])
        cycle = frozenset(seen[seen.index(window) :])
        found[cycle] = found.get(cycle, 0) + 2.0**-order
    table = generator.cycles()
    assert table.sizes["cycle"] == len(found)
    for window, period, basin in zip(table.window.values, table.period, table.basin, strict=True):
        (cycle,) = [cycle for cycle in found if tuple(window) in cycle]
        assert (len(cycle), found[cycle]) == (period, basin)


def test_sampled_cycles_agree_with_all_cycles():
    generator = gaussian_generator(18, seed=3)
    exact, sampled = generator.cycles(), generator.cycles(samples=500, rng=0)
    assert set(sampled.period.values) <= set(exact.period.values)
    for period in set(exact.period.values):
        share, estimate = (t.basin.where(t.period == period).sum() for t in (exact, sampled))
        assert abs(estimate - share) <= 4 * np.sqrt(share * (1 - share) / 500) + 1e-12


def test_descriptions_round_trip_and_take_wagenaars_coordinates():
    teacher = tl.BitGenerator.from_x(-0.5, -0.99, beta=2.0)
    problem = tl.SequenceProblem(
        teacher, tl.BitGenerator([0, 0]), [0.7, 0.3], sample=[1, -1, -1, 1]
    )
    moved = problem.replace({"teacher.x_plus": 0.25}).teacher
    assert (moved.x_plus, moved.x_minus, moved.beta) == pytest.approx((0.25, -0.99, 2.0))
    cold = problem.replace({"teacher.beta": math.inf})
    assert "Infinity" not in cold.to_json()
    assert tl.SequenceProblem.from_json(cold.to_json()) == cold


PAIR = tl.BitGenerator([0.5, 0.2])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tl.BitGenerator([1, np.nan]), "weights.*finite"),
        (lambda: tl.BitGenerator([]), "weights"),
        (lambda: tl.BitGenerator([1], -1), "beta = -1 .*negate the weights"),
        (lambda: tl.BitGenerator([1], np.nan), "beta = nan"),
        (lambda: tl.BitGenerator.from_x(1, 0), "x_plus = 1 .*less than 1"),
        (lambda: tl.BitGenerator([1] * 25).stationary(), "limit of 24.*samples="),
        (lambda: tl.BitGenerator([1] * 25).cycles(), r"cycles\(samples="),
        (lambda: tl.BitGenerator([1], math.inf).stationary(), "noise-free.*cycles"),
        (lambda: tl.BitGenerator([1, 1]).cycles(), "coin toss"),
        (lambda: PAIR.generate(-1), "length = -1"),
        (lambda: PAIR.generate(10**15), "GB of memory.*stream"),
        (lambda: PAIR.generate(5, window=[1]), "window has 1 bits"),
        (lambda: PAIR.generate(5, window=[0, -1]), "other values"),
        (lambda: tl.SequenceProblem(PAIR, PAIR, [0.5, 0.6]), "horizon.*sum to 1.1"),
        (lambda: tl.SequenceProblem(PAIR, PAIR, 0), "horizon = 0"),
        (lambda: tl.SequenceProblem(PAIR, PAIR, 2, loss="log"), "horizon must be 1"),
        (lambda: tl.SequenceProblem(PAIR, PAIR, sample="01"), "one example needs 3"),
        (lambda: tl.SequenceProblem(PAIR, tl.BitGenerator([1], math.inf)), "no gradient"),
        (lambda: tl.SequenceProblem(PAIR, tl.BitGenerator([0]), spherical=True), "no direction"),
        (lambda: tl.geometry(tl.SequenceProblem(PAIR, tl.BitGenerator([1] * 25))), "samples="),
        (lambda: tl.solve(tl.SequenceProblem(PAIR, tl.BitGenerator([1] * 21)), 1), "limit of 20"),
        (lambda: tl.simulate(tl.SequenceProblem(PAIR, PAIR), 10, size=5), "size is not a known"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(tl.InputError, match=message):
        make()

import math

import mpmath
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from tutelage._committee.model.activations import ACTIVATIONS
from tutelage._numerics import streams
from tutelage._numerics.bivariate import owens_t
from tutelage._numerics.covariance import triangular_factor

word = streams.word


@numba.njit
def draw_words(state, count):
    stream, words = (state[0], state[1], state[2], state[3]), np.empty(count, np.uint64)
    for i in range(count):
        words[i], stream = word(stream)
    return words


def fresh_state(seed):
    return streams.state_of(streams.run_generator(seed, 0))


def test_words_are_numpys_sfc64_of_the_spawned_seeds():
    for run, child in enumerate(np.random.SeedSequence(7).spawn(3)):
        state = streams.state_of(streams.run_generator(7, run))
        assert (draw_words(state, 1000) == np.random.SFC64(child).random_raw(1000)).all()


def test_ziggurat_layers_have_equal_areas():
    edges = streams.ziggurat_edges()
    areas = edges[1:-1] * np.diff(np.exp(-(edges[1:] ** 2) / 2))
    assert areas == pytest.approx(areas[0], rel=1e-9)


def test_normal_numbers_are_gaussian_into_the_tails():
    numbers, state = np.empty(2_000_000), fresh_state(1)
    edges = np.r_[-np.inf, np.linspace(-4.8, 4.8, 97), np.inf]
    counts = np.zeros(len(edges) - 1)
    for _ in range(15):
        streams.fill_normal(numbers, np.arange(len(numbers), dtype=np.uint64), state)
        counts += np.histogram(numbers, edges)[0]

    def p_value(width):
        return stats.chisquare(counts, counts.sum() * np.diff(stats.norm.cdf(edges / width))).pvalue

    assert p_value(1.0) > 1e-4
    assert p_value(1.002) < 1e-4


@pytest.mark.parametrize("degrees", [2, 3, 10, 1000, 10**9])
def test_chi_numbers_have_their_distribution(degrees):
    numbers = np.empty(300_000)
    table = streams.chi_table(np.full(len(numbers), float(degrees)))
    streams.fill_chi(numbers, np.arange(len(numbers), dtype=np.uint64), table, fresh_state(2))
    assert stats.kstest(numbers, stats.chi(degrees).cdf).pvalue > 1e-4
    assert stats.kstest(numbers, stats.chi(degrees + 0.05 * degrees**0.5).cdf).pvalue < 1e-4


@pytest.mark.parametrize(
    ("name", "exact"), [("erf", lambda x: mpmath.erf(x / mpmath.sqrt(2))), ("tanh", mpmath.tanh)]
)
def test_fast_activations_are_accurate(name, exact):
    evaluate = ACTIVATIONS[name].evaluate
    compiled = numba.njit(lambda x: evaluate(x))
    for x in [*np.linspace(-9, 9, 701), 1 / 32, 8.4999, 1e-9, 9e-4, 1.1e-3, 400.0]:
        value, slope = compiled(x)
        with mpmath.workdps(30):
            assert value == pytest.approx(float(exact(x)), rel=1e-12, abs=0)
            assert slope == pytest.approx(float(mpmath.diff(exact, x)), abs=1e-15)


def test_tanh_is_its_mixture_of_error_functions():
    for x in np.linspace(0, 15, 61):
        parts = ACTIVATIONS["tanh"].sigmoids
        mixture = sum(share * math.erf(x / width / math.sqrt(2)) for width, share in parts)
        assert mixture == pytest.approx(math.tanh(x), abs=1e-13)


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 1000))
def test_singular_and_badly_scaled_covariances_are_factored(size, rank, seed):
    generator = np.random.default_rng(seed)
    vectors = generator.standard_normal((size, rank)) * 10.0 ** generator.uniform(-6, 6, (size, 1))
    covariance, norms = vectors @ vectors.T, np.linalg.norm(vectors, axis=1)
    factor = triangular_factor(covariance)
    assert not np.triu(factor, 1).any()
    assert (abs(factor @ factor.T - covariance) <= 1e-13 * np.outer(norms, norms)).all()


def test_normal_numbers_in_bulk_have_the_right_distribution_and_tails():
    numbers, state = np.empty(4_000_000), streams.state_of(streams.run_generator(0, 0))
    for part in numbers.reshape(-1, 1000):
        streams.fill_many_normal(part, np.empty(1000, np.uint64), state)
    edges = np.array([-np.inf, -4.3, -4, *np.linspace(-3.5, 3.5, 141), 4, 4.3, np.inf])
    counts, chances = np.histogram(numbers, edges)[0], np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(counts, chances * len(numbers)).pvalue > 1e-3
    assert (
        stats.chisquare(counts, np.diff(stats.norm.cdf(edges * 1.005)) * len(numbers)).pvalue < 1e-3
    )
    for lag in (1, 4, 1000):
        assert abs(numbers[lag:] @ numbers[:-lag]) < 4 * len(numbers) ** 0.5


@given(st.floats(-12, 12), st.floats(-6, 6), st.sampled_from([-1, 1]))
def test_owens_function_is_scipys(h, decades, sign):
    a = sign * 10**decades
    assert _owens_t(h, a) == pytest.approx(special.owens_t(h, a), rel=1e-10, abs=2e-16)


_owens_t = numba.njit(lambda h, a: owens_t(h, a))

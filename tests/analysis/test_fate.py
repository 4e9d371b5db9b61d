"""Where flows end, against long solutions."""

import numpy as np
import pytest
from problems import committee, margin, one_unit, perceptron

import tutelage as tl
from tutelage.rules import SGD, AdaTron, ARHebb, Hebb, Rosenblatt


def test_a_tiny_error_that_noise_sustains_is_not_taken_for_0():
    fate = tl.fate(one_unit(SGD(0.05), "tanh", noise=0.01), below=1e-8)
    assert fate.outcome == "stuck"
    assert fate.error == pytest.approx(2.96e-7, rel=3e-3)
    assert 0 < fate.error_uncertainty < 0.01 * fate.error


def test_a_rule_that_gets_the_time_by_unpacking_is_seen_to_stop():
    @tl.rule
    def early(unit):
        _, _, _, _, label, _, _, _, time = unit
        return label if time < 5 else 0.0

    fate, at_five = tl.fate(perceptron(early())), tl.solve(perceptron(Hebb()), times=[5]).error
    assert fate.outcome == "stuck"
    assert fate.error == pytest.approx(at_five.item(), abs=2e-5)


@pytest.mark.slow
def test_a_power_law_that_points_to_0_learns():
    assert tl.fate(perceptron(margin(), R=0.1 + 0.05 * np.cos(1))).outcome == "learns"


def test_adatron_with_flipped_labels_keeps_its_angle_as_it_shrinks():
    problem = perceptron(AdaTron(), flip=0.1)
    assert tl.fate(problem).error == pytest.approx(
        tl.solve(problem, 500).error.values[-1], rel=1e-8
    )


def assert_fate_is_where_the_curve_goes(problem):
    """The curve has arrived, or else has come a good part of the way in four decades."""
    limit, (early, late) = tl.fate(problem).error.item(), tl.solve(problem, times=[1e4, 1e8]).error
    assert abs(late - limit) <= max(1e-5 * limit, 1e-11, 0.5 * abs(early - limit))


@pytest.mark.parametrize("K", [4, pytest.param(8, marks=pytest.mark.slow)])
def test_a_wide_noisy_student_has_a_fate(K):
    generator = np.random.default_rng(K)
    start = tl.Overlaps(np.diag(generator.uniform(0.5, 1, K)), generator.uniform(0, 0.05, (K, 2)))
    assert_fate_is_where_the_curve_goes(committee(SGD(0.5), "erf", K, 2, start, 1.0, noise=0.1))


def random_problem(seed):
    generator = np.random.default_rng([1, seed])
    activation = ["erf", "relu", "linear", "square", "sign"][seed % 5]
    decay, rate = generator.choice([0, 0.01]), generator.uniform(0.1, 0.7)
    K, M, teacher = *generator.integers(1, 4, 2), {"noise": generator.choice([0, 0.2])}
    rule = SGD(rate / 10, decay) if activation == "square" else SGD(rate, decay, rate * (K == 2))
    if activation == "sign":
        rules = Hebb(), Rosenblatt(), ARHebb(int(generator.integers(2, 8)), rate / 5)
        K, M, teacher, rule = 1, 1, {}, rules[seed % 3].replace({"weight_decay": decay})
    start = tl.Overlaps(np.diag(generator.uniform(0.3, 1.5, K)), generator.uniform(0, 0.15, (K, M)))
    problem = committee(rule, activation, int(K), int(M), start, **teacher)
    return problem.replace({"spherical": bool(generator.random() < 0.2)})


@pytest.mark.parametrize(
    "seed", [*range(15), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(15, 80))]
)
def test_a_random_problem_has_the_fate_of_its_long_solution(seed):
    assert_fate_is_where_the_curve_goes(random_problem(seed))


@pytest.mark.slow
@pytest.mark.parametrize("descent", ["ordinary", "natural"])
def test_a_bit_generator_ends_at_a_stable_point(descent):
    generator = np.random.default_rng(5)
    for number in range(60):
        order, beta = 3 + number % 2, generator.choice([1.0, 2, 4])
        teacher = tl.BitGenerator(generator.normal(size=order) / order**0.5, beta)
        student = tl.BitGenerator(generator.normal(size=order) * (number % 3 > 0), beta)
        problem = tl.SequenceProblem(teacher, student, int(generator.integers(1, 4)), descent)
        fate, points = tl.fate(problem), tl.fixed_points(problem)
        assert points.stable[abs(points.error - fate.error) < 1e-7].any()


@pytest.mark.slow
def test_every_branch_that_ends_inside_the_range_has_an_event():
    problem = committee(ARHebb(5, 0.05), "sign", 2, 2, tl.Overlaps(1.0, 0.1))
    found = tl.bifurcations(problem, "rule.hebb_rate", (0.005, 0.1))
    ends = [row[~np.isnan(row)][[0, -1]] for row in found.branch_value.values]
    inside = [end for end in np.ravel(ends) if 0.00501 < end < 0.0999]
    assert len(inside) >= 5
    assert all(abs(found.value - end).min() < 1e-5 for end in inside)
    assert {"infinity", "kink"} <= set(found.kind.values) - {"lost"} == set(found.kind.values)
    assert "runs off to infinite weights" in tl.summary(found)

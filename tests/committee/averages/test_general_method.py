import math

import numpy as np
import plain
import pytest
import xarray as xr
from problems import (
    assert_agrees_with_simulation,
    committee,
    generic_overlaps,
    margin,
    matrices,
    own_rosenblatt,
    perceptron,
    reward,
)
from scipy import integrate, stats

import tutelage as tl


@tl.rule
def own_sgd(unit, rate=0.5):
    return rate * (unit.label - unit.output) * unit.slope


def assert_follows(general, exact):
    assert general.method == "general"
    assert (abs(general.error - exact.error) <= general.error_uncertainty + 1e-11).all()


def test_a_users_rosenblatt_follows_the_exact_curve_down_to_1e_minus_5():
    times = 10.0 ** np.arange(-1, 15)
    general = tl.solve(perceptron(own_rosenblatt()), times=times)
    exact = tl.solve(perceptron(tl.rules.Rosenblatt()), times=times)
    assert exact.error[-1] < 1e-5
    assert_follows(general, exact)
    assert general.error.values == pytest.approx(exact.error.values, rel=1e-3)


def test_the_general_method_is_deterministic_and_improves_with_effort():
    problem = perceptron(margin())
    xr.testing.assert_identical(tl.rerun(first := tl.solve(problem, times=[1]), margin), first)
    assert tl.solve(problem, times=[1], effort=16).Q_uncertainty < first.Q_uncertainty / 4


@pytest.mark.parametrize("R", [0.0, 1e-6])
def test_the_points_do_not_shorten_a_plateau(R):
    start = tl.Overlaps(1.0, [[R, 0], [0, 0]])
    general, exact = (
        tl.solve(committee(rule, "erf", 2, 2, start, 1.0), times=np.arange(0, 700, 10))
        for rule in (own_sgd(), tl.rules.SGD(0.5))
    )
    assert exact.error.sel(time=400) > 0.007
    assert (exact.error[-1] < 1e-3) == (R > 0)
    assert_follows(general, exact)
    assert abs(general.error - exact.error).max() < 1e-3


def test_a_thin_margin_is_found():
    norm, angle = 1e4, 1e-4
    drift = tl.drift(perceptron(margin(), norm**2, norm * math.cos(angle)))

    def along_teacher(y):  # for y > 0, the chance that x < κ
        below = stats.norm.cdf((0.5 / norm - y * math.cos(angle)) / math.sin(angle))
        return 2 * y * below * stats.norm.pdf(y)

    expected = integrate.quad(along_teacher, 0, 20 * angle, epsabs=0)[0]
    assert drift.dR.item() == pytest.approx(expected, rel=1e-3)


def test_an_all_correct_reward_over_twenty_examples_is_right():
    drift = tl.drift(perceptron(reward(episode_length=20, penalty=0.0)), effort=16)
    chance, mean_size = 0.5**20, math.sqrt(2 / math.pi)
    assert drift.dR.item() == pytest.approx(chance * mean_size, rel=1e-3)
    assert drift.dQ.item() == pytest.approx(chance * (2 * mean_size + 1), rel=1e-3)


def test_steps_too_rare_to_resolve_are_refused_but_a_silent_rule_is_not():
    with pytest.raises(tl.FlowError, match="too rare") as caught:
        tl.solve(perceptron(reward(episode_length=300, penalty=0.0)), times=[0, 1])
    assert caught.value.partial.time.values.tolist() == [0]
    assert (tl.solve(perceptron(own_rosenblatt(0.0)), until=10).Q == 1).all()


def recent(outputs, labels):
    return float(outputs[-1] == labels[-1]) + 0.5 * float(outputs[0] != labels[0])


@tl.rule(feedback=recent, immediate=lambda unit: 0.1 * unit.position * unit.label)
def ordered(unit):
    return (unit.feedback - 0.3 * unit.position) * unit.activity


@tl.rule
def scheduled(unit):
    return unit.label / (1 + unit.time) if unit.label * unit.field < unit.time else 0.0


HARD_ERF = tl.Committee(2, "erf", output="sign")
HARD_SIGN = tl.Committee(3, output="sign")
SIMULATED = {
    "reward": perceptron(reward(episode_length=4)),
    "reward in a committee": committee(
        reward(episode_length=3), "sign", 2, 2, generic_overlaps(2, 2)
    ),
    "order matters": perceptron(ordered(episode_length=4), R=0.4),
    "order matters, real outputs": committee(
        ordered(episode_length=3), "erf", 1, 1, tl.Overlaps(1, 0.4)
    ),
    "schedule": perceptron(scheduled()),
    "noisy binary labels": perceptron(reward(episode_length=2), noise=0.5, flip=0.1),
    "tanh": committee(tl.rules.SGD(1.0, 0.1, 0.5), "tanh", 2, 2, generic_overlaps(2, 2), noise=0.2),
    "mixed": tl.Problem(
        tl.Committee(2, "relu"), tl.Committee(2, "erf"), tl.rules.SGD(1.0), generic_overlaps(2, 2)
    ),
    "hard sign": tl.Problem(
        HARD_SIGN.replace({"noise": 0.5}), HARD_SIGN, tl.rules.Rosenblatt(), generic_overlaps(3, 3)
    ),
    "hard erf": tl.Problem(
        HARD_ERF.replace({"noise": 0.2}), HARD_ERF, tl.rules.Rosenblatt(), generic_overlaps(2, 2)
    ),
}


@pytest.mark.parametrize("name", SIMULATED)
@pytest.mark.slow
def test_the_general_theory_agrees_with_simulation(name):
    assert_agrees_with_simulation(SIMULATED[name], size=50_000, effort=8)


@pytest.mark.parametrize("name", ["hard sign", "hard erf"])
def test_a_hard_committees_error_is_the_chance_of_disagreement(name):
    problem = SIMULATED[name]
    overlaps = matrices(problem)
    expected, standard_error = plain.sampled_error(problem, *overlaps)
    assert tl.drift(problem).error == pytest.approx(expected, abs=4 * standard_error)


def test_a_hard_committees_tiny_error_is_resolved():
    # The sign of two erf votes is the sign of the summed fields, so this is a perceptron's error.
    problem = SIMULATED["hard erf"].replace({"start": tl.Overlaps(1.0, math.cos(1e-6))})
    error = tl.simulate(problem, times=[0], size=10).error.item()
    assert error == pytest.approx(1e-6 / math.pi, rel=5e-3)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda unit: 1 / unit.slope, "ZeroDivisionError"),
        (lambda unit: math.log(unit.field), "NaN"),
    ],
)
def test_a_broken_rule_gives_its_cause(step, message):
    with pytest.raises(tl.RuleError, match=message):
        tl.solve(perceptron(tl.rule(step)()), until=1)


@tl.rule
def phases(unit, start=0.0, period=100.0):
    return unit.label * (1.0 if start <= unit.time % period < start + 5 else 0.001)


@pytest.mark.parametrize(("rule", "windows"), [(phases(), 10), (phases(730.3, 1e9), 1)])
def test_no_window_of_a_schedule_is_leapt_over(rule, windows):
    theory = tl.solve(perceptron(rule), times=[1000])
    expected = math.sqrt(2 / math.pi) * (1 + 5 * 0.999 * windows)
    assert abs(theory.R.item() - expected) < theory.R_uncertainty < 0.01 * expected


def test_a_rare_reward_beside_a_small_penalty_is_refused_where_episodes_are_sampled():
    @tl.rule(feedback=lambda outputs, labels: float((outputs * labels > 0).all()))
    def real_reward(unit, penalty):
        return (unit.feedback - penalty) * unit.activity

    problem = committee(real_reward(1e-3, episode_length=14), "erf", 1, 1, tl.Overlaps(1, 0))
    with pytest.raises(tl.FlowError, match="too rare"):
        tl.drift(problem)
    drift = tl.drift(problem.replace({"rule.episode_length": 3}))
    assert abs(drift.dR.item() - 2**-3 / math.sqrt(2 * math.pi)) < drift.dR_uncertainty < 0.02


def test_a_unit_that_is_unpacked_is_still_seen_whole():
    @tl.rule
    def first_only(unit):
        _, _, _, _, label, _, index, position, _ = unit
        return label if position == index == 0 else 0.0

    problem = committee(first_only(episode_length=4), "sign", 2, 1, tl.Overlaps(1, 0))
    R = tl.solve(problem, times=[2]).R.values.ravel()
    assert pytest.approx([math.sqrt(2 / math.pi) / 2, 0], abs=1e-3) == R


def test_ties_that_training_would_break_and_drifts_that_jump_are_refused():
    @tl.rule(output_step=lambda unit: -unit.output * unit.activity)
    def shrinking(unit):
        return 0.3 * unit.label

    problem = tl.Problem(
        tl.Committee(), tl.Committee(2, output="sign"), shrinking(), tl.Overlaps(1, 0.3)
    )
    with pytest.raises(tl.InputError, match="can tie"):
        tl.solve(problem, until=1)
    with pytest.raises(tl.FlowError, match="jumps"):
        tl.solve(problem.replace({"student.output_weights": [0.7, 0.3]}), until=3)

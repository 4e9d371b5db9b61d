import math
import pickle
import types

import cloudpickle
import numpy as np
import pytest
import xarray as xr
from problems import committee, generic_overlaps, margin, own_rosenblatt, perceptron, reward

import tutelage as tl


def final(rule, inputs="gaussian", **arguments):
    return tl.simulate(perceptron(rule), times=[3], size=20, rng=0, inputs=inputs, **arguments)


@pytest.mark.parametrize("inputs", ["gaussian", "binary"])
def test_a_users_rule_gives_the_numbers_of_the_same_built_in_one(inputs):
    xr.testing.assert_equal(
        final(own_rosenblatt(0.7), inputs), final(tl.rules.Rosenblatt(0.7), inputs)
    )


def test_parts_share_parameters_by_name():
    def mean_error(outputs, labels, episode_length):
        return np.abs(labels - outputs).sum() / (2 * episode_length)

    @tl.rule(feedback=mean_error, immediate=lambda unit, a1=0.1: a1 * unit.activity)
    def two_phase(unit, *, a2):
        return -a2 * unit.feedback * unit.activity

    own = final(two_phase(a1=0.4, a2=0.9, episode_length=5, weight_decay=0.1))
    built_in = final(tl.rules.ARHebb(5, 0.4, 0.9, "average_error", weight_decay=0.1))
    xr.testing.assert_allclose(own, built_in, rtol=1e-12)


def test_a_unit_knows_its_index_position_and_time():
    @tl.rule(output_step=lambda unit: 100 * unit.index + 10 * unit.position + unit.time)
    def clock(unit):
        return 0

    problem = committee(clock(episode_length=3), "erf", 2, 1, generic_overlaps(2, 1), weights=0.0)
    weights = tl.simulate(problem, times=[0.6], size=10, rng=0).output_weights.values.ravel()
    assert weights == pytest.approx([(60 + 1.5) / 10, (600 + 60 + 1.5) / 10])


def test_an_edit_to_a_captured_value_or_a_helper_takes_effect():
    settings = types.ModuleType("my_settings")
    settings.gain, table = 1.0, np.ones(2000)

    def gain():
        return settings.gain * table[1000]

    @tl.rule
    def scaled(unit):
        return gain() * unit.label

    def check(rate):
        xr.testing.assert_equal(final(scaled()), final(tl.rules.Hebb(rate)))
        return scaled().to_dict()["code"]["hash"]

    hashes = {check(1.0)}
    settings.gain = 2.0
    hashes.add(check(2.0))
    table[1000] = 3.0
    hashes.add(check(6.0))

    def gain():  # noqa: F811
        return 0.5

    assert len(hashes | {check(0.5)}) == 4


def test_changing_a_number_compiles_nothing():
    from numba.core import event

    final(reward(episode_length=4))
    with event.install_recorder("numba:compile") as recorder:
        final(reward(0.3, 0.1, episode_length=17, weight_decay=0.2))
    assert not recorder.buffer


def test_a_stored_rule_is_recorded_but_never_run(tmp_path):
    tl.save(final(margin(kappa=0.9)), tmp_path / "runs.nc")
    loaded = tl.load(tmp_path / "runs.nc")
    stored = tl.provenance(loaded)["problem"]["rule"]
    assert (stored["name"], stored["kappa"]) == ("margin", 0.9)
    assert "unit.label * unit.field < kappa" in stored["code"]["source"]
    with pytest.raises(tl.InputError, match="rule=margin"):
        tl.rerun(loaded)
    with pytest.raises(tl.InputError, match="differs from the stored margin"):
        tl.rerun(loaded, rule=own_rosenblatt)
    xr.testing.assert_identical(tl.rerun(loaded, rule=margin), loaded)


def test_rules_can_be_sent_to_other_processes():
    @tl.rule
    def local(unit, rate=1.0):
        return rate * unit.label

    assert pickle.loads(pickle.dumps(margin(kappa=2))) == margin(kappa=2)
    assert pickle.loads(cloudpickle.dumps(perceptron(local(3)))).rule.rate == 3


def raises(unit):
    if unit.time > 1:
        raise ValueError("too late")
    return 0.0


def divides(unit):
    return 1 / unit.slope


def takes_a_root(unit):
    return math.sqrt(unit.field)


def forgets_to_return(unit):
    if unit.field > 0:
        return 1.0
    return None


def misspells(unit):
    return unit.feild


def opens_a_file(unit):
    return float(open("x").read())  # noqa: PTH123


def returns_text(unit):
    return "1"


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (raises, r"at time 1.05 with ValueError: too late"),
        (divides, r"(?s)ZeroDivisionError.*slope=0.0"),
        (takes_a_root, r"(?s)takes_a_root failed.*field=-"),
        (forgets_to_return, "returned None"),
        (misspells, r"(?s)cannot be compiled .*test_user_rules.py, line.*feild.*A unit has field"),
        (opens_a_file, "cannot be compiled.*open"),
        (returns_text, "wrong kind of value"),
    ],
)
def test_a_broken_rule_gives_its_cause(function, message):
    with pytest.raises(tl.RuleError, match=message):
        final(tl.rule(function)(), runs=3)


def test_an_index_past_the_episode_is_an_error_with_either_engine():
    @tl.rule(feedback=lambda outputs, labels: labels[4])
    def peeks(unit):
        return unit.feedback

    for inputs in ("gaussian", "binary"):
        with pytest.raises(tl.RuleError, match="IndexError"):
            final(peeks(episode_length=4), inputs)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tl.rule(lambda unit: unit.feedback), "feedback=..."),
        (lambda: tl.rule(lambda unit: np.random.default_rng().random()), "random numbers"),
        (lambda: tl.rule(lambda unit, name=1: 0.0), "rename"),
        (lambda: tl.rule(lambda *units: 0.0), "should take"),
        (lambda: tl.rule(3), "plain function"),
        (lambda: tl.rule(lambda unit, a=1: a, immediate=lambda unit, a=2: a), "two defaults"),
        (lambda: reward(), "episode_length is missing"),
        (lambda: margin(kapa=1), "did you mean 'kappa'"),
        (lambda: margin(kappa="wide"), "kappa = 'wide'"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_when_it_is_made(make, message):
    with pytest.raises(tl.InputError, match=message):
        make()

import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import committee, generic_overlaps, perceptron

import tutelage as tl

rules = tl.rules
PAIR = committee(rules.SGD(0.5), "erf", 2, 2, tl.Overlaps(1.0, 0.1))
rates = st.floats(0, 10)
any_rule = st.one_of(
    st.builds(rules.Hebb, rates, weight_decay=rates),
    st.builds(rules.Rosenblatt, rates, episode_length=st.integers(1, 9)),
    st.builds(rules.AdaTron, rates),
    st.builds(rules.ARHebb, st.integers(1, 99), rates, rates, st.just("average_error")),
    st.builds(rules.SGD, rates, rates, rates),
)


@given(any_rule, st.integers(1, 4), st.integers(1, 4), st.booleans(), st.integers(0, 99))
def test_problems_survive_json_and_pickle(rule, K, M, is_random, seed):
    start = tl.RandomStart(0.5) if is_random else generic_overlaps(K, M, seed)
    student = tl.Committee(K, "relu", np.linspace(0.1, 1, K))
    problem = tl.Problem(tl.Committee(M, "erf", noise=0.1), student, rule, start)
    for copy in (tl.Problem.from_json(problem.to_json()), pickle.loads(pickle.dumps(problem))):
        assert copy == problem
        assert hash(copy) == hash(problem)


def test_replace_makes_a_changed_copy_of_a_frozen_value():
    changed = PAIR.replace({"rule.learning_rate": 2, "student.units": 3, "error_scale": 0.5})
    assert (changed.rule.learning_rate, changed.error_scale) == (2, 0.5)
    assert changed.student.readout == pytest.approx([3**-0.5] * 3)
    assert PAIR.rule.learning_rate == 0.5
    with pytest.raises(dataclasses.FrozenInstanceError):
        PAIR.rule.learning_rate = 1


def test_names_are_read_in_any_case():
    assert tl.Committee(activation="ReLU").activation == "relu"
    rule = {"name": "AR-Hebb", "episode_length": 3, "hebb_rate": 1, "feedback": "Average error"}
    assert PAIR.replace({"rule": rule}).rule == rules.ARHebb(3, 1, feedback="average_error")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start.R": 1.2}, r"start.R has the entry 1.2, beyond √\(Q T\) = 1.*raise Q"),
        ({"start.R": [[0.8, 0.8], [0, 0]]}, "start.R .*negative eigenvalue"),
        ({"start.Q": [[1, 2], [2, 1]]}, "start.Q has a negative eigenvalue"),
        ({"start.Q": [[1, 0.1], [0.2, 1]]}, "start.Q is not symmetric"),
        ({"start.Q": -1}, "start.Q has the squared norm -1"),
        ({"start.Q": 0}, "start.R has the entry 0.1"),
        ({"start.T": 0}, "start.T has the squared norm 0"),
        ({"start.R": [[0.1, 0.2, 0.3]]}, "start.R is 1 × 3.*2 × 2"),
        ({"start.R": [0.1, 0.2]}, "start.R .*a matrix"),
        ({"start.R": [[0.1], [0.1, 0.2]]}, "unequal length"),
        ({"start.Q": np.nan}, "start.Q = nan .*finite"),
        ({"rule.learning_rate": np.inf}, "rule.learning_rate = inf .*finite"),
        ({"rule.learning_rate": -1}, "rule.learning_rate = -1 .*greater than or equal to 0"),
        ({"rule.lerning_rate": 1}, "rule.lerning_rate .*did you mean 'learning_rate'"),
        ({"rul.learning_rate": 1}, "did you mean 'rule'"),
        ({"rule": {"name": "rosenblat"}}, "did you mean 'rosenblatt'"),
        ({"rule": rules.Hebb}, r"call Hebb\(...\)"),
        ({"rule": lambda unit: 0.0}, "@tl.rule"),
        ({"student.activation": "sign"}, "SGD cannot train.*Rosenblatt"),
        ({"student.output": "sign"}, "SGD cannot train"),
        ({"student.units": 10**9}, "student.units = 1000000000 .*1024"),
        ({"student.output_weights": [1, 2, 3]}, "student.output_weights has 3 entries"),
        ({"student.noise": 0.1}, "set it on the teacher"),
        ({"teacher.flip": 0.1}, "teacher.flip = 0.1 needs binary labels"),
        ({"student.output_weights": 1, "start": tl.RandomStart(output_std=1)}, "only one"),
    ],
)
def test_bad_descriptions_name_the_key_and_the_remedy(changes, message):
    with pytest.raises(tl.InputError, match=message):
        PAIR.replace(changes)


def test_all_faults_are_reported_at_once():
    with pytest.raises(tl.InputError) as caught:
        tl.Committee(0, "sine", nois=1)
    keys = [line.split()[0] for line in str(caught.value).splitlines()]
    assert keys == ["units", "activation", "nois"]
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("rule", [rules.AdaTron(), rules.ARHebb(3, 0.1)])
def test_a_start_that_the_rule_never_leaves_is_refused(rule):
    with pytest.raises(tl.InputError, match="never moves"):
        perceptron(rule, Q=0.0)


def test_every_public_name_can_be_imported():
    assert all(getattr(tl, name) for name in tl.__all__)
    assert not hasattr(tl, "nothing")

"""What must hold for each built-in rule. A rule is found here as soon as it is defined."""

import dataclasses
import itertools

import numpy as np
import pytest
from problems import assert_agrees_with_simulation, generic_overlaps

import tutelage as tl
from tutelage._committee.averages.choice import SPECIAL_METHODS
from tutelage._committee.rules.base import built_in_rules

# Teacher and student. Every number of a rule is switched on, so decay and output rates are too.
NETWORKS = {
    "perceptron": (tl.Committee(), tl.Committee()),
    "sign": (tl.Committee(2), tl.Committee(2, output_weights=[0.9, 0.4])),
    "erf": (tl.Committee(2, "erf", [1.0, -0.6]), tl.Committee(3, "erf")),
    "relu": (tl.Committee(2, "relu", noise=0.3), tl.Committee(2, "relu")),
}


REFUSED = [("sgd", "perceptron"), ("sgd", "sign")]  # A sign has no gradient.


def problem_of(name, kind, **changes):
    rule, (teacher, student) = built_in_rules()[name], NETWORKS[kind]
    numbers = {
        field.name: 3 if field.name == "episode_length" else 0.2 + 0.1 * place
        for place, field in enumerate(dataclasses.fields(rule))
        if not isinstance(field.default, str)
    }
    start = generic_overlaps(student.units, teacher.units, seed=1)
    return tl.Problem(teacher, student, rule(**numbers | changes), start)


PAIRS = [pair for pair in itertools.product(built_in_rules(), NETWORKS) if pair not in REFUSED]
PROBLEMS = [pytest.param(problem_of(*pair, bias_rate=0), id="-".join(pair)) for pair in PAIRS]
WITH_BIASES = [pytest.param(problem_of(*pair), id="-".join([*pair, "biases"])) for pair in PAIRS]
WITH_OWN_METHOD = [
    case
    for case, (name, kind) in zip(PROBLEMS, PAIRS, strict=True)
    if name in SPECIAL_METHODS or kind == "perceptron"
]


@pytest.mark.parametrize(("name", "kind"), REFUSED)
def test_the_pairs_that_are_left_out_are_refused(name, kind):
    with pytest.raises(tl.InputError, match="cannot train"):
        problem_of(name, kind)


@pytest.mark.parametrize("problem", WITH_OWN_METHOD)
def test_a_rules_own_averages_agree_with_the_general_method(problem):
    own, general = tl.drift(problem, effort=16), tl.drift(problem, method="general", effort=16)
    assert general.method == "general"
    assert not own.dQ.equals(general.dQ)
    for name in ("dQ", "dR", "d_output_weights"):
        allowed = general[f"{name}_uncertainty"] + own.get(f"{name}_uncertainty", 1e-15)
        assert abs(own[name] - general[name]).max() <= allowed
        assert allowed <= 0.02 * abs(own[name]).max() + 1e-15


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.slow
def test_theory_agrees_with_simulation(problem):
    assert_agrees_with_simulation(problem)


@pytest.mark.slow
@pytest.mark.parametrize("problem", WITH_BIASES)
def test_theory_agrees_with_simulation_on_clusters_with_a_spectrum(problem):
    inputs = tl.Mixture([[1.0, 0], [-0.5, 0.8]], [0.3, 0.7], covariance=tl.Spectrum([1.8, 0.4]))
    assert_agrees_with_simulation(problem.replace({"inputs": inputs, "teacher.biases": 0.3}))


@pytest.mark.parametrize("problem", WITH_OWN_METHOD)
def test_relabelling_the_student_units_relabels_the_drift(problem):
    Q, R = np.array(problem.start.Q), np.array(problem.start.R)
    changes = {"start.Q": Q[::-1, ::-1], "start.R": R[::-1]}
    mirrored = problem.replace({**changes, "student.output_weights": problem.student.readout[::-1]})
    assert tl.drift(mirrored).dQ.values[::-1, ::-1] == pytest.approx(
        tl.drift(problem).dQ.values, abs=1e-12
    )

"""Problems, rules and reference values that several test files use."""

import json
import math
from pathlib import Path

import numpy as np

import tutelage as tl

ROOT = Path(__file__).parent.parent
AR_HEBB = json.loads((ROOT / "tests/data/ar_hebb.json").read_text())
SGD = json.loads((ROOT / "tests/data/sgd.json").read_text())
BIT_GENERATOR = json.loads((ROOT / "tests/data/bit_generator.json").read_text())
FEEDBACKS = {"HI": "hidden_instance", "AE": "average_error"}


def perceptron(rule, Q=1.0, R=0.0, T=1.0, **teacher):
    return tl.Problem(tl.Committee(**teacher), tl.Committee(), rule, tl.Overlaps(Q, R, T))


def committee(rule, activation, K, M, start, weights=None, **teacher):
    student = tl.Committee(K, activation, weights)
    return tl.Problem(tl.Committee(M, activation, weights, **teacher), student, rule, start)


def one_unit(rule, activation, R=0.0, **teacher):
    return committee(rule, activation, 1, 1, tl.Overlaps(1.0, R), **teacher)


def generic_overlaps(K, M, seed=0):
    """Overlaps without any symmetry, of a student that has partly learnt."""
    generator = np.random.default_rng(seed)
    size = 3 * (K + M)
    B = generator.standard_normal((M, size))
    J = 0.6 * B[np.arange(K) % M] + 0.7 * generator.standard_normal((K, size))
    return tl.Overlaps(J @ J.T / size, J @ B.T / size, B @ B.T / size)


def ar_hebb_problem(case):
    rule = tl.rules.ARHebb(case["L"], case["lambda"], feedback=FEEDBACKS[case["feedback"]])
    Q, R = (case["Q0"], case["R0"]) if "Q0" in case else (case["Q"], case["R"])
    return committee(rule, case["activation"], case["K"], case["M"], tl.Overlaps(Q, R, case["T"]))


def case_name(case):
    return f"{case['activation']}-{case.get('feedback', 'sgd')}-{case['K']}-{case['M']}"


@tl.rule
def own_rosenblatt(unit, learning_rate=1.0):
    return learning_rate * unit.label if unit.output * unit.label <= 0 else 0.0


@tl.rule
def margin(unit, learning_rate=1.0, kappa=0.5):
    return learning_rate * unit.label if unit.label * unit.field < kappa else 0.0


def all_correct(outputs, labels):
    return 1.0 if (outputs == labels).all() else 0.0


@tl.rule(feedback=all_correct)
def reward(unit, rate=1.0, penalty=0.2):
    return (rate * unit.feedback - penalty * (1 - unit.feedback)) * unit.activity


def nudge(unit):
    return unit.Q[unit.index, 0] * unit.label / 5


@tl.rule(overlaps=True, immediate=nudge)
def watchful(unit):
    """Of no use, but it reads all that a unit has beyond a built-in rule's needs."""
    gain = math.cos(unit.position + unit.time) / unit.Q[unit.index, unit.index]
    return (unit.label - unit.output) * gain + unit.R[unit.index, -1] * unit.field / 4


def annealed(time, first=0.8, half_time=2.0):
    return first / (1 + time / half_time)


def on_sphere(problem):
    return problem.replace({"spherical": True})


def sgd_problem(case):
    rule = tl.rules.SGD(case["eta"], case["weight_decay"], case.get("eta_second_layer", 0))
    teacher = tl.Committee(case["M"], case["activation"], case.get("A", 1), noise=case["sigma"])
    student = tl.Committee(case["K"], case["activation"], case.get("v", 1))
    Q, R = (case["Q0"], case["R0"]) if "Q0" in case else (case["Q"], case["R"])
    return tl.Problem(teacher, student, rule, tl.Overlaps(Q, R, case["T"]), error_scale=0.5)


def assert_agrees_with_simulation(problem, times=(0.5, 3.0), size=20_000, runs=30, effort=1):
    """Within 5 standard errors plus the theory's uncertainty, which a clock 10% fast is not."""
    simulated = tl.simulate(problem, times=times, size=size, runs=runs, rng=0)

    def misses(theory):
        for name in theory.keys() & {
            "error",
            "Q",
            "R",
            "output_weights",
            "biases",
            "student_centres",
        }:
            table = tl.compare(theory, simulated, name)
            allowed = 5 * table.standard_error + theory.get(f"{name}_uncertainty", 0) + 1e-12
            yield bool((abs(table["mean"] - table.theory) > allowed).any())

    late = [1.1 * time for time in times]
    theory = tl.solve(problem, times=sorted([*times, *late]), effort=effort)
    assert not any(misses(theory.sel(time=list(times))))
    assert any(misses(theory.sel(time=late).assign_coords(time=list(times))))


def gaussian_generator(order, beta=1.0, seed=0, bias=0.0):
    weights = np.random.default_rng([order, seed]).standard_normal(order)
    return tl.BitGenerator(weights / np.linalg.norm(weights), beta, bias)


def from_zero(teacher, **settings):
    return tl.SequenceProblem(
        teacher, tl.BitGenerator([0] * teacher.order, teacher.beta), **settings
    )


def matrices(problem):
    """Q, R and T of a start with given overlaps, for isotropic inputs."""
    gram, M = problem.origin.gram[0], problem.teacher.units
    return gram[M:, M:], gram[M:, :M], gram[:M, :M]

"""Both engines against a plain NumPy loop."""

import numpy as np
import plain
import pytest
from problems import (
    annealed,
    committee,
    generic_overlaps,
    matrices,
    on_sphere,
    perceptron,
    reward,
    watchful,
)

import tutelage as tl
from tutelage._committee.simulation.engine import in_random_directions
from tutelage._committee.simulation.weights import block_shape
from tutelage._numerics.streams import run_generator

rules = tl.rules


def soft(rule, activation, K, M, **teacher):
    return committee(rule, activation, K, M, generic_overlaps(K, M), **teacher)


def binary_start_and_inputs(problem, size, seed, examples):
    """The weights and the inputs of run 0, rebuilt from its stream of random words."""
    generator = run_generator(seed, 0)
    factor, *_ = problem.start.drawer(problem.setting, size)(generator, 0)
    weights = in_random_directions(factor, np.array([size]), generator) * np.sqrt(size)
    L = problem.rule.episode_length
    (width, episodes), inputs = block_shape(size, L), []
    while len(inputs) < examples:
        block = []
        while len(block) < episodes * L:
            words = generator.bit_generator.random_raw((2, -(-size // 8)))
            codes = words.view(np.uint8)[:, :size]
            block += [1.0 - 2 * (codes[e % 2] >> e // 2 & 1) for e in range(width)]
        inputs += block[: episodes * L]
    M = problem.teacher.units
    return weights[None, M:], weights[:M], np.array(inputs)[:examples, None]


REPLAYS = {
    "hebb": perceptron(rules.Hebb(0.7)),
    "rosenblatt": perceptron(rules.Rosenblatt(weight_decay=0.1), Q=0.5, R=-0.2),
    "adatron": perceptron(rules.AdaTron(1.2)),
    "several episodes to a group": perceptron(rules.ARHebb(3, 0.3, weight_decay=0.2)),
    "an episode to a group": perceptron(rules.ARHebb(10, 0.05, 0.8)),
    "several groups to an episode": perceptron(rules.ARHebb(37, 0.2, weight_decay=0.3)),
    "a user's episodes": perceptron(reward(episode_length=4)),
    "sign committee": soft(rules.ARHebb(5, 0.4, feedback="average_error"), "sign", 2, 2),
    "both layers": soft(rules.SGD(0.8, weight_decay=0.05, output_rate=0.5), "erf", 3, 2),
    "mini-batches": soft(rules.SGD(0.3, output_rate=0.2, episode_length=19), "relu", 6, 5),
    "linear": soft(rules.SGD(0.3), "linear", 1, 2),
    "a schedule": soft(rules.SGD(annealed, episode_length=3), "square", 1, 1).replace(
        {"rule.learning_rate.first": 0.02, "rule.learning_rate.half_time": 0.1}
    ),
    "sphere": on_sphere(soft(watchful(weight_decay=0.2), "erf", 3, 2)),
    "sphere with short episodes": on_sphere(soft(watchful(episode_length=5), "erf", 3, 2)),
    "sphere with long episodes": on_sphere(
        soft(watchful(episode_length=37, weight_decay=0.1), "erf", 3, 2)
    ),
}


@pytest.mark.parametrize("size", [17, 37, 256, 1001])
@pytest.mark.parametrize("name", REPLAYS)
def test_explicit_weights_replay_a_plain_loop(name, size):
    problem = REPLAYS[name]
    runs = tl.simulate(
        problem, times=np.array([0, 50, 51, 203]) / size, size=size, rng=3, inputs="binary"
    )
    J, B, inputs = binary_start_and_inputs(problem, size, 3, 203)
    assert B @ B.T / size == pytest.approx(runs["T"].values, abs=1e-13)
    for index, examples in enumerate(runs.examples.values):
        expected = plain.learn(problem, J, B, inputs[:examples])
        for variable, values in zip(["Q", "R", "output_weights"], expected, strict=True):
            assert runs[variable].values[:, index] == pytest.approx(values, rel=1e-9, abs=1e-11)


def moment_scores(problem, size, simulated_size, examples=30, runs=10_000):
    """z-scores between the chain and explicit Gaussian inputs, for all means and variances."""
    generator = np.random.default_rng(11)
    Q, R, T = matrices(problem)
    weights = np.zeros((len(Q) + len(T), size))
    weights[:, : len(weights)] = np.linalg.cholesky(np.block([[Q, R], [R.T, T]])) * np.sqrt(size)
    noise = problem.teacher.noise * generator.standard_normal((examples, runs))
    flip = np.where(generator.random((examples, runs)) < problem.teacher.flip, -1, 1)
    explicit = plain.learn(
        problem,
        np.tile(weights[: len(Q)], (runs, 1, 1)),
        weights[len(Q) :],
        generator.standard_normal((examples, runs, size)),
        list(zip(noise, flip, strict=True)),
    )
    times = [examples / simulated_size]
    chain = tl.simulate(problem, times=times, size=simulated_size, runs=runs, rng=12)
    a = np.hstack([values.reshape(runs, -1) for values in explicit])
    b = np.hstack([chain[name].values.reshape(runs, -1) for name in ("Q", "R", "output_weights")])
    a, b = (values[:, a.std(0) > 1e-10] for values in (a, b))
    a, b = (np.hstack([values, (values - values.mean(0)) ** 2]) for values in (a, b))
    return abs(a.mean(0) - b.mean(0)) / np.sqrt((a.var(0) + b.var(0)) / runs)


CHAINS = {
    "rosenblatt": perceptron(rules.Rosenblatt()),
    "noisy labels": perceptron(rules.Hebb(weight_decay=0.3), noise=0.7, flip=0.1),
    "episodes": perceptron(rules.ARHebb(5, 0.6, 2.0, "average_error")),
    "episodes longer than N": perceptron(rules.ARHebb(15, 0.6)),
    "committee with episodes": soft(rules.ARHebb(3, 0.6, 2.0, "average_error"), "sign", 2, 2),
    "both layers": soft(rules.SGD(2.0, 0.1, 0.5), "erf", 3, 2, noise=0.5),
    "N = K + M": soft(rules.SGD(1.0, 0.1), "relu", 5, 5, noise=1.0),
    "sphere": on_sphere(soft(watchful(episode_length=5, weight_decay=0.3), "erf", 3, 2)),
}


@pytest.mark.parametrize("name", CHAINS)
def test_the_chain_has_the_moments_of_explicit_inputs_and_not_of_one_more(name):
    # Of some 250 scores in all, one exceeds 4.5 by chance with probability 0.2%.
    assert moment_scores(CHAINS[name], 10, 10).max() < 4.5
    assert moment_scores(CHAINS[name], 10, 11).max() > 4.5


def test_binary_inputs_take_label_noise():
    problem = perceptron(rules.Hebb(), Q=0.0, noise=1.0, flip=0.2)
    R = tl.simulate(problem, times=[5], size=501, runs=200, rng=0, inputs="binary").R.values
    assert abs(R.mean() - 5 * 0.6 / np.sqrt(np.pi)) < 4 * R.std() / np.sqrt(200)

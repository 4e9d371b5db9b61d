"""Runs on spectra, clusters, stored examples and data, against explicit weights."""

import itertools

import numpy as np
import plain
import pytest
import xarray as xr
from problems import committee, generic_overlaps, on_sphere, one_unit, perceptron, watchful

import tutelage as tl
from tutelage._committee.simulation import options

rules = tl.rules
UNEVEN = tl.Spectrum([3.0, 1.0, 0.4], [0.1, 0.2, 0.7])  # 1, 2 and 7 dimensions at N = 10
CLUSTERS = tl.Mixture([[1.0], [-1.5]], [0.7, 0.3], covariance=UNEVEN)


def soft(rule, activation, inputs, K=2, **teacher):
    return committee(rule, activation, K, 1, tl.RandomStart(), **teacher).replace(
        {"inputs": inputs}
    )


PROBLEMS = {
    "both layers": soft(rules.SGD(1.0, 0.1, 0.5), "erf", UNEVEN, noise=0.5),
    "clusters": soft(rules.SGD(1.0, bias_rate=2), "erf", CLUSTERS, biases=0.5),
    "episodes": soft(rules.ARHebb(5, 0.6, 2.0, bias_rate=1), "sign", CLUSTERS),
    "sphere": on_sphere(soft(watchful(episode_length=2), "erf", UNEVEN)),
    "labels": tl.Problem(
        None,
        tl.Committee(3, "relu"),
        rules.SGD(0.3, bias_rate=1),
        tl.RandomStart(),
        inputs=CLUSTERS.replace({"labels": [1, -1]}),
    ),
    "more units than inputs": soft(rules.SGD(1.0), "erf", None, K=12),
}


def scores(problem, true_eigenvalues=None, size=10, examples=20, runs=4000):
    """z-scores between the package's runs and explicit weights, for all means and variances.

    Both go on from the Gram matrices of one drawn start.
    """
    first = tl.simulate(
        problem.replace({"inputs": problem.inputs or tl.Spectrum(1.0)}),
        times=[0],
        size=size,
        rng=1,
        inputs="binary",
    )
    start, inputs = first.isel(run=0, time=0), problem.setting.inputs
    eigenvalues = (true_eigenvalues or inputs.blocks.eigenvalues) * np.ones(1)
    eigenvalues = eigenvalues.repeat(inputs.blocks.dimensions(size))
    axes, B, J = (start.weights.values[rows] for rows in problem.setting.rows)
    generator = np.random.default_rng(11)
    clusters = generator.choice(len(inputs.chances), (examples, runs), p=inputs.chances)
    xi = np.sqrt(eigenvalues) * generator.standard_normal((examples, runs, size))
    xi += inputs.points[clusters] @ axes / np.sqrt(size)
    noises = [
        (own, 1) for own in problem.labeller.noise * generator.standard_normal(clusters.shape)
    ]
    labels = None if problem.teacher else inputs.targets[clusters]
    J, v, biases = plain.train(
        problem, np.tile(J, (runs, 1, 1)), B, xi, noises, labels, eigenvalues
    )
    explicit = {
        "Q": eigenvalues * J @ J.mT / size,
        "R": eigenvalues * J @ B.T / size,
        "student_centres": J @ axes.T / size,
        "output_weights": v,
        "biases": biases,
    }

    continued = problem.continue_from(first)
    any_run = type(continued.start)(**continued.start.arguments() | {"run": None})
    own = tl.simulate(
        continued.replace({"start": any_run}),
        times=[examples / size],
        runs=runs,
        rng=12,
        inputs="gaussian",
    )
    names = explicit.keys() & own.keys()
    a = np.hstack([explicit[name].reshape(runs, -1) for name in names])
    b = np.hstack([own[name].values.reshape(runs, -1) for name in names])
    a, b = (values[:, a.std(0) > 1e-10] for values in (a, b))
    a, b = (np.hstack([values, (values - values.mean(0)) ** 2]) for values in (a, b))
    return own.method, abs(a.mean(0) - b.mean(0)) / np.sqrt((a.var(0) + b.var(0)) / runs)


@pytest.mark.parametrize("engine", ["chain", "dense"])
@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.slow
def test_runs_have_the_moments_of_explicit_weights(name, engine, monkeypatch):
    monkeypatch.setattr(options, "_FEW_EIGENSPACES", 8 if engine == "chain" else 0)
    method, found = scores(PROBLEMS[name])
    assert engine in method
    assert found.max() < 4.7  # Of some 900 scores in all, one exceeds that with probability 0.2%.


@pytest.mark.slow
def test_that_test_fails_a_spectrum_that_is_a_little_off():
    assert scores(PROBLEMS["both layers"], [3.0, 1.0, 0.5])[1].max() > 4.7


@pytest.mark.parametrize("inputs", ["gaussian", "binary"])
@pytest.mark.slow
def test_a_run_on_clusters_depends_on_its_seed_and_number_alone(inputs):
    def simulate(**changes):
        arguments = {"times": [1.0, 9.0], "size": 30, "runs": 7, "rng": 4, "threads": 1} | changes
        return tl.simulate(PROBLEMS["episodes"], inputs=inputs, **arguments)

    reference = simulate()
    xr.testing.assert_identical(simulate(threads=7), reference)
    xr.testing.assert_equal(simulate(times=[0.3, 1, 1.1, 9]).sel(time=[1, 9]), reference)


@pytest.mark.slow
def test_a_run_that_diverges_leaves_its_neighbours_alone():
    problem = committee(rules.SGD(0.13), "square", 1, 1, tl.RandomStart())
    with pytest.warns(tl.DivergenceWarning):
        together, apart = (
            tl.simulate(problem, 30, size=8, runs=24, rng=0, threads=n) for n in (1, 24)
        )
    assert {*together.status.values} == {"ok", "diverged"}
    xr.testing.assert_identical(together, apart)


@pytest.mark.parametrize("size", [6, 100, 2000])
def test_every_start_has_the_given_overlaps(size):
    inputs = tl.Mixture([[1.0], [-1.0]], covariance=tl.PowerLaw(size, 1.2, 2.0))
    start = generic_overlaps(2, 1).replace(
        {"student_centres": [[0.05], [0]], "teacher_centres": 0.02}
    )
    problem = soft(rules.SGD(0.5), "erf", inputs).replace({"start": start})
    runs = tl.simulate(problem, times=[0], runs=3, rng=0)
    for name in ("Q", "R", "student_centres"):
        assert runs[name].values - np.array(getattr(start, name)) == pytest.approx(0, abs=1e-9)


def test_few_binary_inputs_are_scored_on_themselves():
    problem = perceptron(rules.Rosenblatt())
    runs = tl.simulate(problem, times=[0.4, 20_000], size=5, runs=3, rng=0, inputs="binary")
    signs = np.sign(runs.weights.values @ np.array([*itertools.product([-1, 1], repeat=5)]).T)
    assert runs.error.values == pytest.approx((signs[:, :, 0] != signs[:, :, 1]).mean(axis=-1))
    assert (runs.error[:, -1] == 0).all()
    assert "all 32 inputs" in tl.summary(runs)
    later = tl.simulate(problem.continue_from(runs), times=[20_000, 20_100])
    assert (later.error == 0).all()
    assert later.weights[:, -1].values == pytest.approx(runs.weights[:, -1].values)


@pytest.mark.parametrize("stop_below", [None, 0.2])
def test_more_binary_inputs_go_on_from_the_same_weights(stop_below):
    problem = perceptron(rules.Rosenblatt())
    runs = tl.simulate(problem, 5.1, size=21, runs=3, rng=0, inputs="binary", stop_below=stop_below)
    assert "scored on Gaussian inputs" in tl.summary(runs)
    B, J = runs.last_weights.transpose("vector", ...).values
    last = runs.final_R if stop_below else runs.R[:, -1]
    assert (B * J).mean(axis=1) == pytest.approx(last.values.ravel())
    frozen = problem.replace({"rule.learning_rate": 0}).continue_from(runs)
    assert tl.simulate(frozen, 9).last_weights.values == pytest.approx(runs.last_weights.values)


@pytest.mark.slow
def test_binary_inputs_under_a_covariance_follow_the_gaussian_theory():
    problem = one_unit(rules.SGD(1.0), "erf").replace({"inputs": UNEVEN})
    runs = tl.simulate(problem, times=[1, 4], size=1000, runs=12, rng=0, inputs="binary")
    assert abs(tl.compare(tl.solve(problem, times=[1, 4]), runs).z_score).max() < 4
    isotropic = tl.solve(problem.replace({"inputs": None}), times=[1, 4])
    assert abs(tl.compare(isotropic, runs).z_score).max() > 4


@pytest.mark.slow
def test_a_training_set_ends_at_the_least_squares_values():
    problem = one_unit(rules.SGD(0.02), "linear", noise=1.0).replace(
        {"training_set": 4, "error_scale": 1}
    )
    last = tl.simulate(problem, times=[800], size=60, runs=24, rng=0).isel(time=0)
    for name, expected in {"error": 60 / (240 - 61), "training_error": 1 - 1 / 4}.items():
        assert abs(last[name].mean() - expected) < 4 * last[name].std() / 24**0.5 < 0.25 * expected


def test_a_continuation_keeps_its_training_set(tmp_path):
    problem = one_unit(rules.SGD(0.5), "linear", noise=1.0).replace({"training_set": 0.5})
    tl.save(tl.simulate(problem, 300, size=20, runs=2, rng=0), tmp_path / "runs.nc")
    runs = tl.load(tmp_path / "runs.nc")
    later = tl.simulate(problem.continue_from(runs), 310, rng=5)
    assert later.training_error.max() < 1e-6 < later.error.min()
    with pytest.raises(tl.InputError, match="only at their end"):
        problem.continue_from(runs.isel(time=5))


def test_a_users_rows_are_drawn_and_scored():
    X = np.random.default_rng(0).exponential(size=(50, 4)) @ np.tri(4) + 7
    problem = one_unit(rules.SGD(0.1), "linear").replace({"inputs": tl.Spectrum.from_data(X)})
    runs = tl.simulate(problem, times=[0, 1, 20], runs=3, rng=0, inputs=X)
    # For linear units the error needs only the rows' covariance.
    assert runs.error.values == pytest.approx(((runs.Q - 2 * runs.R + 1) / 4).values.reshape(3, 3))
    assert (runs.error[:, -1] < runs.error[:, 0]).all()
    for job in (tl.rerun, lambda runs: tl.simulate(problem.continue_from(runs), 30)):
        with pytest.raises(tl.InputError, match="pass it again"):
            job(runs)
    curved = problem.replace({"student.activation": "erf"})
    own, gaussian = (tl.simulate(curved, times=[0], rng=0, inputs=x).error for x in (X, "gaussian"))
    assert own != gaussian


@pytest.mark.slow
def test_structured_runs_go_on_and_are_rescored():
    problem = PROBLEMS["clusters"]
    runs = tl.simulate(problem, times=[1, 2], size=50, runs=3, rng=0)
    xr.testing.assert_allclose(tl.error(runs), runs.error)
    xr.testing.assert_identical(tl.rerun(runs), runs)
    for job in (tl.simulate, tl.solve):
        later = job(problem.continue_from(runs), times=[2, 3])
        for name in ("error", "gram", "biases"):
            assert later[name][:, 0].values == pytest.approx(runs[name][:, -1].values, abs=1e-9)

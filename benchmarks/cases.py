"""Jobs on inputs that nothing was tuned to. Each returns the call to time, without its set-up."""

import math
from functools import partial
from pathlib import Path

import numpy as np

import tutelage as tl

rules = tl.rules


def perceptron(rule=None, Q=4.0, **teacher):
    rule = rule or rules.ARHebb(7, 0.02)
    return tl.Problem(tl.Committee(**teacher), tl.Committee(), rule, tl.Overlaps(Q, 0.0))


def committee(K, M, activation="erf", rule=None, start=None):
    networks = tl.Committee(M, activation, 1.0), tl.Committee(K, activation, 1.0)
    R = 0.01 / math.sqrt(K) * np.cos(np.arange(K * M) ** 2).reshape(K, M)
    return tl.Problem(*networks, rule or rules.SGD(0.9 / K), start or tl.Overlaps(0.7, R))


def structured(inputs):
    return committee(3, 2).replace({"inputs": inputs})


def generator(order, beta=1.0):
    weights = np.random.default_rng(order).standard_normal(order)
    return tl.BitGenerator(weights / np.linalg.norm(weights), beta)


def sequence(order, beta=1.0, horizon=3):
    student = tl.BitGenerator([0] * order, beta)
    return tl.SequenceProblem(generator(order, beta), student, horizon=horizon)


def runs(count, times, K=3, M=2):
    times = np.linspace(0.1, 30, times)
    problem = committee(K, M, start=tl.RandomStart())
    return tl.simulate(problem, times=times, size=37, runs=count, rng=0)


def theory(times):
    return tl.solve(committee(3, 2), times=np.geomspace(0.1, 3000, times))


def bits(length):
    return generator(5).generate(length, rng=0)


def table_file(rows):
    days = np.arange(rows).astype("datetime64[m]").astype(str)
    lines = (
        f"{day},{'wet' if bit > 0 else 'dry'}" for day, bit in zip(days, bits(rows), strict=True)
    )
    Path(name := f"rain{rows}.csv").write_text("\n".join(["date,weather", *lines]))
    return name


def saved(result):
    tl.save(result, "saved.nc")
    return "saved.nc"


def drawn(*results, **options):
    from matplotlib import pyplot

    figure = tl.plot(*results, **options).figure
    figure.canvas.draw()
    pyplot.close(figure)


def figure_with(points):
    figure, axes = tl.panels(1, 2)
    axes[0].plot(np.sin(np.arange(points) / points * 50), label="line")
    tl.style_axes(axes[0], xlabel="x")
    tl.save_figure(figure, "figure")


def margin(unit, kappa=0.5):
    return unit.label / 3 if unit.label * unit.field < kappa else 0.0


def swish(x):
    gate = 0.5 + 0.5 * math.tanh(x / 2)
    return x * gate, gate + x * gate * (1 - gate)


def leaky(x):
    return (x, 1.0) if x > 0 else (0.1 * x, 0.1)


def annealed(time):
    return 1 / (1 + time / 30)


def simulation(problem, until=None, **arguments):
    return partial(tl.simulate, problem, until, rng=0, **arguments)


def grid(cells):
    side = round(cells**0.5)
    return {"start.Q": np.geomspace(1, 1e6, side), "rule.hebb_rate": np.geomspace(1e-3, 0.1, side)}


def continued(result):
    return tl.simulate(committee(3, 2).continue_from(result), until=31, rng=0)


def model_report(series):
    model = tl.SeriesModel("auto").fit(series)
    return model.forecast(series, 10), model.holdout(series), model.compare(series), model.summary()


def jacobian_at_start(problem):
    field = tl.vector_field(problem)
    return field.jacobian(0, field.start)


def closed_forms():
    return tl.closed_forms.high_temperature_metric(sequence(8, 0.1))


# For each public name, or group of them: a small case, and then large ones with their words.
CALLS = {
    "Problem, Committee, Overlaps, RandomStart, rules": {
        "": lambda: lambda: committee(3, 2).replace({"start": tl.RandomStart()}).to_json(),
        "K = 1000, M = 300": lambda: partial(committee, 1000, 300),
    },
    "solve": {
        "": lambda: partial(tl.solve, committee(3, 2), 1e3),
        "K = 16, M = 5, to 10⁴": lambda: partial(tl.solve, committee(16, 5), 1e4),
        "ReLU, K = 5, M = 3, to 10⁴": lambda: partial(tl.solve, committee(5, 3, "relu"), 1e4),
        "tanh, K = 3, M = 2, to 10³": lambda: partial(tl.solve, committee(3, 2, "tanh"), 1e3),
        "L = 200, K = 3, M = 2, to 10¹²": lambda: partial(
            tl.solve, committee(3, 2, "sign", rules.ARHebb(200, 0.01)), 1e12
        ),
        "10⁴ times": lambda: partial(theory, 10**4),
        "100 random starts": lambda: partial(
            tl.solve, committee(3, 2, start=tl.RandomStart()), 1e3, size=37, runs=100, rng=0
        ),
        "a schedule, to 10⁸": lambda: partial(
            tl.solve, perceptron(rules.Rosenblatt(annealed)), 1e8
        ),
        "13 weights, β = 20, to 10⁶": lambda: partial(tl.solve, sequence(13, 20.0), 1e6),
    },
    "Spectrum, PowerLaw, Mixture": {
        "": lambda: partial(tl.solve, structured(tl.Spectrum([3, 1, 0.2])), 1e3),
        "10⁵ modes, to 10³": lambda: partial(tl.solve, structured(tl.PowerLaw(10**5, 0.8)), 1e3),
        "5 clusters, to 10⁴": lambda: partial(
            tl.solve, structured(tl.Mixture(np.cos(np.arange(15.0) ** 2).reshape(5, 3))), 1e4
        ),
        "runs with 700 modes, 3·10⁵ examples": lambda: simulation(
            structured(tl.PowerLaw(700, 0.8)), 100, runs=4
        ),
    },
    "hermite": {
        "": lambda: partial(tl.solve, committee(1, 1, tl.hermite([0, 1, 1]), rules.SGD(0.01)), 1e3),
        "degree 4, K = 5, M = 3": lambda: partial(
            tl.solve, committee(5, 3, tl.hermite([0, 1, 0, 0, 1]), rules.SGD(1e-4)), 1e4
        ),
    },
    "vector_field": {
        "": lambda: partial(jacobian_at_start, committee(3, 2)),
        "K = 16, M = 5": lambda: partial(jacobian_at_start, committee(16, 5)),
    },
    "drift": {
        "": lambda: partial(tl.drift, committee(3, 2)),
        "ReLU, K = 16, M = 5": lambda: partial(tl.drift, committee(16, 5, "relu")),
    },
    "simulate": {
        "": lambda: simulation(committee(3, 2), 100, size=37, runs=4),
        "N = 10⁶, 2·10⁷ examples": lambda: simulation(committee(3, 2), 10, size=10**6, runs=2),
        "±1 inputs, N = 10⁶, 2000 examples": lambda: simulation(
            committee(3, 2), times=[1e-3], size=10**6, runs=2, inputs="binary"
        ),
        "K = 16, M = 5, 2·10⁶ examples": lambda: simulation(
            committee(16, 5), 1e3, size=1000, runs=2
        ),
        "L = 200, 2·10⁶ examples": lambda: simulation(
            perceptron(rules.ARHebb(200, 0.01)), 1e3, size=1000, runs=2
        ),
        "10⁴ runs at N = 37, to 10": lambda: simulation(committee(3, 2), 10, size=37, runs=10**4),
        "10⁴ runs with stop_below": lambda: simulation(
            perceptron(rules.Rosenblatt()), 100, size=37, runs=10**4, stop_below=0.1
        ),
        "10⁴ times, 10 runs": lambda: partial(runs, 10, 10**4),
        "tanh, 100 runs": lambda: simulation(committee(3, 2, "tanh"), 100, size=37, runs=100),
        "hard output, 8 runs": lambda: simulation(
            committee(3, 3, rule=rules.Hebb()).replace({"teacher.output": "sign"}),
            100,
            size=37,
            runs=8,
        ),
        "37 weights, β = 20, 2·10⁵ bits": lambda: simulation(sequence(37, 20.0), 1e5, runs=2),
    },
    "rule, Unit": {
        "": lambda: partial(tl.solve, perceptron(tl.rule(margin)()), 100),
        "K = 3, M = 2, to 10⁴": lambda: partial(
            tl.solve, committee(3, 2, "sign", tl.rule(margin)()), 1e4
        ),
    },
    "activation": {
        "": lambda: simulation(committee(3, 2, tl.activation(swish)), 100, size=37, runs=4),
        "with a kink, 20 runs": lambda: simulation(
            committee(3, 2, tl.activation(leaky)), 300, size=37, runs=20
        ),
    },
    "error, Problem.continue_from": {
        "": lambda: partial(lambda r: tl.error(continued(r), [1, 0]), runs(4, 100)),
        "10⁴ runs": lambda: partial(lambda r: tl.error(continued(r), [1, 0]), runs(10**4, 2)),
    },
    "compare": {
        "": lambda: partial(tl.compare, tl.solve(committee(3, 2), times=[0.1, 30]), runs(4, 2)),
        "100 runs, 10⁴ times": lambda: partial(
            tl.compare, tl.solve(committee(3, 2), times=(r := runs(100, 10**4)).time.values), r
        ),
    },
    "escape_times, plateaus, fit_decay": {
        "": lambda: partial(
            lambda r: (tl.escape_times(r, 0.01), tl.plateaus(r), tl.fit_decay(r)), theory(200)
        ),
        "1000 runs, 200 times": lambda: partial(
            lambda r: (tl.escape_times(r, 0.01), tl.plateaus(r), tl.fit_decay(r)), runs(1000, 200)
        ),
    },
    "fate": {
        "": lambda: partial(tl.fate, perceptron()),
        "K = 16, M = 5": lambda: partial(tl.fate, committee(16, 5)),
        "8 weights, β = 20": lambda: partial(tl.fate, sequence(8, 20.0)),
    },
    "fixed_points": {
        "": lambda: partial(tl.fixed_points, perceptron()),
        "K = 5, M = 3": lambda: partial(tl.fixed_points, committee(5, 3)),
        "4 weights": lambda: partial(tl.fixed_points, sequence(4)),
    },
    "threshold": {
        "": lambda: partial(tl.threshold, perceptron(), "rule.hebb_rate"),
        "K = 3, M = 2": lambda: partial(
            tl.threshold, committee(3, 2), "rule.learning_rate", (0.5, 2.0)
        ),
    },
    "bifurcations": {
        "": lambda: partial(tl.bifurcations, perceptron(), "rule.hebb_rate", (1e-3, 0.1)),
        "K = 3, M = 2": lambda: partial(
            tl.bifurcations, committee(3, 2), "rule.learning_rate", (0.1, 2)
        ),
    },
    "portrait, basins": {
        "": lambda: partial(tl.portrait, perceptron()),
        "L = 200, 500 × 500": lambda: partial(
            tl.basins, perceptron(rules.ARHebb(200, 1e-3)), resolution=500
        ),
    },
    "sweep": {
        "": lambda: partial(tl.sweep, tl.fate, perceptron(), grid(25)),
        "10⁵ fates": lambda: partial(tl.sweep, tl.fate, perceptron(), grid(10**5)),
    },
    "BitGenerator": {
        "": lambda: partial(generator(3).generate, 1000, rng=0),
        "10⁸ bits, 37 weights": lambda: partial(generator(37, 20.0).generate, 10**8, rng=0),
        "cycles, 21 weights": lambda: generator(21).cycles,
    },
    "SequenceProblem, geometry, closed_forms": {
        "": lambda: lambda: (tl.geometry(sequence(3)).natural_gradient, closed_forms()),
        "19 weights, β = 20, horizon 37": lambda: (
            lambda: tl.geometry(sequence(19, 20.0, 37)).gradient
        ),
    },
    "metric_field": {
        "": lambda: partial(tl.metric_field, sequence(2)),
        "100 × 100": lambda: partial(tl.metric_field, sequence(2), resolution=100),
    },
    "SeriesModel": {
        "": lambda: partial(model_report, bits(1000)),
        "10⁷ bits": lambda: partial(model_report, bits(10**7)),
    },
    "read_series": {
        "": lambda: partial(tl.read_series, table_file(1000)),
        "10⁶ dated rows": lambda: partial(tl.read_series, table_file(10**6)),
    },
    "save, load": {
        "": lambda: partial(lambda r: tl.load(saved(r)), runs(4, 100)),
        "150 MB": lambda: partial(lambda r: tl.load(saved(r)), runs(100, 10**4)),
    },
    "summary, provenance, rerun": {
        "": lambda: partial(lambda r: tl.summary(tl.rerun(r)), runs(4, 100)),
        "10⁴ runs": lambda: partial(lambda r: tl.summary(tl.rerun(r)), runs(10**4, 10)),
    },
    "plot": {
        "": lambda: partial(drawn, theory(200), runs(4, 100)),
        "10⁴ runs": lambda: partial(drawn, runs(10**4, 100)),
        "Q for K = 16, 10⁴ times": lambda: partial(drawn, runs(2, 10**4, 16, 5), variable="Q"),
    },
    "panels, style_axes, save_figure, COLOURS": {
        "": lambda: partial(figure_with, 100),
        "10⁶ points": lambda: partial(figure_with, 10**6),
    },
}

# The commands, which are also all that these public names do: their arguments, small and large.
COMMANDS = {
    "": {"": lambda: ["--help"]},
    "example_files, write_example": {"": lambda: ["example", "reward"]},
    "run_experiment": {
        "": lambda: ["run", experiment("until = 100"), "--overwrite"],
        "8·10⁷ examples": lambda: ["run", experiment("until = 1e5"), "--overwrite"],
    },
    "gallery, run_gallery": {"": lambda: ["reproduce", "bergmann-flows"]},
    "fit": {"": lambda: ["fit", table_file(1000)], "10⁶ rows": lambda: ["fit", table_file(10**6)]},
    "generate": {
        "": lambda: ["generate", "--weights", "0.9", "-0.4", "--length", "1000"],
        "10⁸ bits": lambda: ["generate", "--weights", "0.9", "-0.4", "--length", "1e8"],
    },
}


def experiment(until):
    text = tl.example_files()["unspecific_reinforcement"].read_text(encoding="utf-8")
    Path("experiment.toml").write_text(text.replace("until = 1e5", until), encoding="utf-8")
    return "experiment.toml"

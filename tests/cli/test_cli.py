import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from matplotlib.image import imread
from problems import ROOT, perceptron
from typer.testing import CliRunner

import tutelage as tl
from tutelage.cli import app

SMALL = """
[teacher]
[student]
[rule]
name = "rosenblatt"
learning_rate = 0.5
[start]
Q = 1
R = 0
[solve]
[simulate]
until = 20
size = 50
runs = 3
rng = 0
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options):
        (tmp_path / "small.toml").write_bytes(text.encode())
        return CliRunner().invoke(app, ["run", "small.toml", *options])

    return run


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "results" / "small"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_main_job(tmp_path):
    example = ROOT / "examples" / "unspecific_reinforcement.toml"
    command = [sys.executable, "-m", "tutelage", "run", example, "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not done.stderr  # A log gets no progress bar.
    assert "hebb_rate = 0.02" in done.stdout
    table = tl.compare(tl.load(tmp_path / "theory.nc"), tl.load(tmp_path / "simulation.nc"))
    assert table.theory[-1] < 0.03
    assert abs(table.z_score[-1]) < 4
    assert imread(tmp_path / "curves.png").std() > 0.05


def test_help_loads_no_numerical_library():
    script = (
        "import sys, tutelage.cli; sys.exit('numpy' in sys.modules or 'pydantic' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_file_gives_what_python_gives_however_it_was_saved(run, folder):
    text = "\ufeff" + SMALL.replace("\n", "\r\n").replace("rosenblatt", "Rosenblatt")
    assert (
        run(text.replace("[teacher]", "[Teacher]").replace("size = 50", "Size = 5e1")).exit_code
        == 0
    )
    problem = perceptron(tl.rules.Rosenblatt(0.5))
    expected = tl.simulate(problem, until=20, size=50, runs=3, rng=0)
    xr.testing.assert_identical(tl.load(folder / "simulation.nc"), expected)
    xr.testing.assert_identical(tl.load(folder / "theory.nc"), tl.solve(problem, until=20))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("learning_rate", "lerning_rate", "rule.lerning_rate is not a known key; did you mean"),
        ("[simulate]", "[simulat]", "did you mean 'simulate'"),
        ("runs = 3", "run = 3", "simulate.run is not a known key"),
        ("R = 0", "R = 2", "start.R has the entry 2"),
        ("R = 0", "R = [[0, 0]]", "start.R is 1 × 2"),
        ("Q = 1", "Q = nan", "start.Q = nan"),
        ("size = 50", "size = 1", "simulate.size = 1 has too few dimensions"),
        ("size = 50", "", "simulate.size is missing"),
        ("size = 50", "size = 1e12\ninputs = 'binary'", "GB of memory"),
        ("rosenblatt", "sgd", "SGD cannot train"),
        ("0.5", "0,5", "line 6"),
        ("[student]", "", "student is missing"),
        ("rosenblatt", "absent.py:mine", "there is no file"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(run, tmp_path, old, new, message):
    outcome = run(SMALL.replace(old, new))
    assert outcome.exit_code == 2
    assert message in outcome.stderr
    assert list(contents(tmp_path)) == ["small.toml"]


def test_another_experiments_results_are_not_overwritten(run, folder):
    assert run(SMALL).exit_code == 0
    before = contents(folder)
    for old, new, key in [
        ("0.5", "0.6", "rule.learning_rate"),
        ("rng = 0", "rng = 1", "simulate.rng"),
    ]:
        refused = run(SMALL.replace(old, new))
        assert refused.exit_code == 2
        assert key in refused.stderr
        assert "--overwrite" in refused.stderr
    assert contents(folder) == before
    assert run(SMALL + "threads = 1").exit_code == 0
    assert run(SMALL.replace("[solve]", ""), "--overwrite").exit_code == 0
    assert sorted(contents(folder)) == ["curves.pdf", "curves.png", "simulation.nc"]


def test_the_overlaps_are_drawn_on_request(run, folder):
    assert run(SMALL, "--overlaps").exit_code == 0
    assert imread(folder / "overlaps.png").shape[0] > imread(folder / "curves.png").shape[0]


def test_an_unseeded_file_repeats_its_own_runs(run, folder):
    text = SMALL.replace("rng = 0", "").replace("R = 0", "")
    assert run(text).exit_code == 0
    first = tl.load(folder / "simulation.nc")
    assert tl.load(folder / "theory.nc").R[:, 0].values == pytest.approx(first.R[:, 0].values)
    assert run(text).exit_code == 0
    xr.testing.assert_identical(tl.load(folder / "simulation.nc"), first)


def test_a_file_can_name_a_users_rule(run, tmp_path, folder):
    source = "import tutelage as tl\n@tl.rule\ndef mine(unit, learning_rate):\n    return {}\n"
    text = SMALL.replace("rosenblatt", "own.py:mine").replace("[solve]", "")
    (tmp_path / "own.py").write_text(source.format("1 / unit.slope"))
    assert "ZeroDivisionError" in run(text).stderr
    assert not folder.exists()
    (tmp_path / "own.py").write_text(source.format("learning_rate * unit.label"))
    assert run(text).exit_code == 0
    expected = tl.simulate(perceptron(tl.rules.Hebb(0.5)), until=20, size=50, runs=3, rng=0)
    xr.testing.assert_equal(tl.load(folder / "simulation.nc"), expected)
    (tmp_path / "own.py").write_text(source.format("unit.label"))
    assert "rule.code.hash" in run(text).stderr


def test_divergence_is_reported_and_what_was_computed_is_kept(run, folder):
    outcome = run(SMALL.replace("rosenblatt", "adatron").replace("0.5", "30"))
    assert outcome.exit_code == 1
    assert "3 of 3 runs DIVERGED" in outcome.stdout
    assert "the weights diverge" in outcome.stderr
    assert {"theory_partial.nc", "simulation.nc", "curves.png"} <= contents(folder).keys()


def test_a_bit_generators_file_runs_like_a_committees(run, folder):
    text = (ROOT / "examples" / "online_bit_generator.toml").read_text(encoding="utf-8")
    outcome = run(text, "--overlaps")
    assert outcome.exit_code == 0
    assert "natural descent" in outcome.stdout
    assert tl.load(folder / "simulation.nc").weights.dims == ("run", "time", "lag")
    assert len(contents(folder)) == 6
    assert "horizon is" in run(text.replace("horizon = 2", "horizon = 3")).stderr


def generate(*arguments):
    return CliRunner().invoke(app, ["generate", *arguments])


@pytest.mark.parametrize("weights", [["-0.9", "-0.4", "0.2"], ["-0.9,-0.4,0.2"], ["-0.9 -0.4 0.2"]])
def test_generate_writes_the_bits_of_the_python_call(weights):
    bits = tl.BitGenerator([-0.9, -0.4, 0.2], 2.0, 0.1).generate(100, rng=5, window="011")
    options = ["--length", "1e2", "--beta", "2", "--bias", "0.1", "--seed", "5", "--window", "011"]
    text, lines, packed = (
        generate("--weights", *weights, *options, "--format", form).stdout_bytes
        for form in ("text", "lines", "packed")
    )
    assert text.decode() == "".join(str(int(bit > 0)) for bit in bits) + "\n"
    assert list(map(int, lines.split())) == bits.tolist()
    assert packed == np.packbits(bits > 0).tobytes()


def test_generate_refuses_bad_input_and_keeps_an_existing_file(tmp_path):
    (path := tmp_path / "bits.txt").write_text("precious")
    for more in (
        ["--beta", "-1", "--overwrite"],
        ["nan"],
        ["--bta", "2"],
        ["0,5"],
        [],
        ["--overwrite", "--seed", "1", "000"],
    ):
        assert generate("--length", "9", "--out", str(path), "--weights", "1", *more).exit_code == 2
    assert path.read_text() == "precious"


def test_generate_ends_quietly_when_its_reader_has_had_enough():
    command = [sys.executable, "-m", "tutelage", "generate", "--weights", "1", "--length", "1e15"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert set(process.stdout.read(1000)) == set(b"01")
        process.stdout.close()
        assert (process.wait(30), process.stderr.read()) == (0, b"")


SWEEP = SMALL.split("[solve]")[0] + "[sweep]\nuntil = 10\ngrid.start.Q = [1, 2]\n"


def test_old_results_stay_until_their_replacement_is_whole(run, folder, tmp_path):
    assert run(SWEEP, "--workers=1").exit_code == 0
    before = contents(folder)
    assert run(SWEEP.replace("10", "-10"), "--overwrite", "--workers=1").exit_code == 2
    assert contents(folder) == before
    (tmp_path / "own.py").write_text("def job(problem, until): return 1 / (problem.start.Q - 1)")
    failed = run(SWEEP + 'job = "own.py:job"', "--overwrite", "--workers=1")
    assert (failed.exit_code, "the old ones stay" in failed.stdout) == (1, True)
    assert (folder / "sweep.nc").read_bytes() == before["sweep.nc"]
    assert run(SWEEP.replace("10", "20"), "--overwrite", "--workers=1").exit_code == 0
    assert contents(folder).keys() == before.keys()
    assert tl.load(folder / "sweep.nc").time[-1] == 20


def test_a_second_run_keeps_what_was_added_to_a_result(run, folder):
    assert run(SMALL).exit_code == 0
    runs = tl.load(path := folder / "simulation.nc")
    tl.save(runs.assign(mine=2 * runs.error), path)
    assert run(SMALL).exit_code == 0
    assert "mine" in tl.load(path)
    tl.save(runs.assign(error=2 * runs.error), path)
    assert "results that differ" in run(SMALL).stderr
    assert tl.load(path).error.equals(2 * runs.error)


def test_of_two_runs_at_once_neither_loses_its_simulation(tmp_path):
    (file := tmp_path / "unseeded.toml").write_text(SMALL.replace("rng = 0", ""))
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(lambda _: tl.run_experiment(file, tmp_path / "out"), "ab"))
    stored = tl.load(tmp_path / "out/simulation.nc")
    assert all(outcome.results[1].identical(stored) for outcome in outcomes)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_summary_prints_in_any_encoding(encoding, monkeypatch):
    @tl.rule
    def règle(unit, λ=1.0):
        return λ * unit.label

    texts = tl.summary(tl.solve(perceptron(règle()), 1)), tl.SeriesModel(1).fit([0, 0, 1, 1] * 9)
    monkeypatch.setattr(sys, "stdout", log := io.TextIOWrapper(io.BytesIO(), encoding))
    print(texts[0], texts[1].summary(), flush=True)
    assert b"lambda = 1" in log.buffer.getvalue()


@pytest.mark.parametrize(
    "inputs",
    [
        'kind = "power_law"\nmodes = 50\ncapacity = 1.2\n[teacher]',
        'Kind = "Mixture"\ncentres = [[1], [-1]]\nlabels = [1, -1]\n'
        "covariance = {eigenvalues = [2, 1], size = 50}",
    ],
)
def test_a_file_describes_its_inputs_and_can_be_run_again(run, folder, inputs):
    jobs = "[solve]\nuntil = 5\n[simulate]\nruns = 2"
    text = f'[inputs]\n{inputs}\n[student]\n[rule]\nname = "hebb"\n[start]\nQ = 1\n{jobs}'
    first, second = run(text), run(text)
    assert (first.exit_code, second.exit_code) == (0, 0)
    assert "Inputs " in first.stdout
    theory, runs = (tl.load(folder / name) for name in ("theory.nc", "simulation.nc"))
    assert theory.error[:, 0].values == pytest.approx(runs.error[:, 0].values, abs=1e-6)

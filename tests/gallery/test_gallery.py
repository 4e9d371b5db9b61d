"""Every item of the gallery at low resolution, and the folder that they go to."""

import builtins
import json
import runpy
import symtable
from html.parser import HTMLParser

import pytest
from matplotlib import pyplot
from problems import AR_HEBB, committee
from typer.testing import CliRunner

import tutelage as tl
from tutelage.cli import app
from tutelage.reproduce import Claim
from tutelage.reproduce.wagenaar import curves, metrics

# For each item, words from each of its claims that do not hold, and the value that is right.
DIFFERENCES = {
    "wagenaar-chapter-1": {"dx/dt": 0.3, "t = 20": 3.0e-8},
    "wagenaar-chapter-2": {"second form": 0.254545},
    "wagenaar-figure-3.1": {"most teachers": 0.385},
    "wagenaar-noise-free-sample": {"every teacher": None},
    "wagenaar-long-horizon": {"irrelevant": None},
    "bergmann-hebb-rosenblatt": {"dρ/dα": 0.75 / 2.506628 - 1 / 12},
    "bergmann-asymptotics": {"L = 3": 0.5},
    "bergmann-critical-rate": {"the table's": None},
    "bergmann-critical-table": {"L = 3 and √Q₀ = 10000": 1.93728e-5},
    "bergmann-unrealizable": {"R = (0.5, 0.5)": 0.2643},
}


def reproduce(*words):
    return CliRunner().invoke(app, ["reproduce", "--quick", *map(str, words)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    outcome = reproduce("--out", folder := tmp_path_factory.mktemp("gallery"))
    assert outcome.exit_code == 0, outcome.output
    return folder


def claims_in(folder):
    return json.loads((folder / "claims.json").read_text())


@pytest.mark.parametrize("name", tl.gallery())
@pytest.mark.whole_gallery
def test_an_items_claims_hold_apart_from_the_known_faults(name, folder):
    claims = [claim for claim in claims_in(folder) if claim["item"] == name]
    differing, expected = [x for x in claims if not x["holds"]], DIFFERENCES.get(name, {})
    assert claims
    assert len(differing) == len(expected), differing
    for claim, (words, value) in zip(differing, expected.items(), strict=True):
        assert words in claim["claim"]
        assert claim["remark"]
        assert value is None or claim["measured"] == pytest.approx(value, rel=0.02)
    assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    data = folder / "data" / name
    assert [*map(tl.load, data.glob("*.nc")), *data.glob("*.csv")]


@pytest.mark.whole_gallery
def test_the_table_has_the_reference_values(folder):
    found = tl.load(folder / "data/bergmann-critical-table/thresholds.nc").value
    cases = [case for case in AR_HEBB["lambda_c"] if case["feedback"] == "HI"]
    for case in cases:
        own = found.sel({"rule.episode_length": case["L"], "start.Q": case["sqrt_Q0"] ** 2})
        assert own == pytest.approx(case["value"], rel=1e-5)
    assert len(cases) == 16


@pytest.mark.whole_gallery
def test_a_committees_fold_is_where_solve_stops_being_trapped(folder):
    found = tl.load(folder / "data/beyond-committee-threshold/units_2.nc")
    value = found.value[found.changes_stability].item()
    problem = committee(tl.rules.ARHebb(5, 0.04), "sign", 2, 2, tl.Overlaps(0.1, 0.01))
    below, above = (
        tl.solve(problem.replace({"rule.hebb_rate": value * factor}), times=[1e6]).Q.max()
        for factor in (0.999, 1.001)
    )
    assert below < 1 < 1e3 < above


class Addresses(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found = {"src": [], "href": [], "id": []}
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        for name, value in attributes:
            self.found.get(name, []).append(value)


@pytest.mark.whole_gallery
def test_the_page_holds_its_pictures_and_its_links_lead_somewhere(folder):
    found = Addresses((folder / "index.html").read_text(encoding="utf-8")).found
    assert found["id"] == list(tl.gallery())
    assert len(found["src"]) == len(found["id"])
    assert all(address.startswith("data:image/png") for address in found["src"])
    for link in set(found["href"]) - {"data:,"}:
        assert link[1:] in found["id"] or (folder / link).is_file()


@pytest.mark.whole_gallery
def test_each_script_has_all_that_it_needs_and_one_runs(folder, tmp_path, monkeypatch, capsys):
    for name, item in tl.gallery().items():
        script = runpy.run_path(folder / "code" / f"{name}.py")
        for table in symtable.symtable(item.script, name, "exec").get_children():
            needed = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
            assert needed <= {*script, *dir(builtins)}
    monkeypatch.chdir(tmp_path)
    runpy.run_path(folder / "code/wagenaar-chapter-2.py", run_name="__main__")
    pyplot.close("all")
    assert "FAILS  E∞, by its second form" in capsys.readouterr().out
    assert (tmp_path / "wagenaar-chapter-2.pdf").exists()


def test_a_wrong_engine_fails_its_claim(monkeypatch):
    right = tl.metric_field
    monkeypatch.setattr(tl, "metric_field", lambda own: right(own.replace({"horizon": 2})))
    assert not any(claim.holds for claim in metrics.figure_2_1().claims)
    pyplot.close("all")


def test_a_failed_item_loses_no_other_and_a_later_call_adds_to_the_page(tmp_path, monkeypatch):
    def broken(quick):
        raise RuntimeError("<b>no luck</b>")

    assert reproduce("figure-2.1", "--out", tmp_path).exit_code == 0
    monkeypatch.setattr(curves, "chapter_1", broken)
    outcome = reproduce("chapter-1", "Wagenaar_Chapter_2", "--out", tmp_path)
    assert (outcome.exit_code, "wagenaar-chapter-1 failed" in outcome.stderr) == (1, True)
    items = {claim["item"] for claim in claims_in(tmp_path)}
    assert items == {"wagenaar-chapter-2", "wagenaar-figure-2.1"}
    assert "&lt;b&gt;no luck" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_names_are_listed_and_an_unknown_one_gets_the_close_ones(tmp_path):
    lines = reproduce("bergmann", "--list").stdout.splitlines()
    assert [line.split()[0] for line in lines] == [x for x in tl.gallery() if "bergmann" in x]
    for name, hint in [("bergman", "bergmann"), ("fig3.7", "wagenaar-figure-3.7")]:
        outcome = reproduce("beyond", name, "--out", tmp_path / "new")
        assert (outcome.exit_code, f"mean {hint}" in outcome.stderr) == (2, True)
    assert not (tmp_path / "new").exists()


def test_another_page_is_not_replaced(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert reproduce("figure-2.1", "--out", tmp_path).exit_code == 2
    assert (tmp_path / "index.html").read_text() == "mine"


def test_a_measurement_must_be_finite():
    with pytest.raises(ValueError, match="nan"):
        Claim.near("source", "claim", 1, float("nan"), 0.1)

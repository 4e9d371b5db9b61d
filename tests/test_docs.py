"""The manual's Python examples run, and the example files are valid."""

import re
import runpy

import pytest
from matplotlib import pyplot
from problems import ROOT

from tutelage._experiment.file import read_experiment

BLOCK = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = {
    page.name: code
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (code := "\n".join(BLOCK.findall(page.read_text(encoding="utf-8"))))
}


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "page.py").write_text(PAGES[page], encoding="utf-8")
    assert "tl" in runpy.run_path("page.py")
    pyplot.close("all")


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.toml")), ids=lambda p: p.name)
def test_an_example_file_has_a_theory_or_a_sweep(path):
    experiment = read_experiment(path)
    assert "solve" in experiment.jobs or experiment.sweep

"""Files as people save them, and `tutelage fit`."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import ROOT
from typer.testing import CliRunner

import tutelage as tl
from tutelage.cli import app

UP = tl.BitGenerator([0.4, -0.2]).generate(120, rng=0) > 0
BITS = ["01"[bit] for bit in 1 * UP]
WORDS = [("no", "Yes", " No", "YES ")[bit + i % 2 * 2] for i, bit in enumerate(1 * UP)]
RAIN = [f"{bit * (0.7 + i / 10):.1f}" for i, bit in enumerate(UP)]
COMMAS = [text.replace(".", ",") for text in RAIN]
DAYS = pd.date_range("2011-11-20", periods=len(UP))
ISO = list(DAYS.strftime("%Y-%m-%d"))


def table(*columns, head="", separator=","):
    return head + "".join(
        separator.join(map(str, row)) + "\n" for row in zip(*columns, strict=True)
    )


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "data.csv").write_bytes(text.encode())
        return tl.read_series(tmp_path / "data.csv", **options)

    return read


def codes(series):
    return series.cat.codes.tolist()


PLAIN = {
    "lines": table(BITS),
    "lines with a title": table(WORDS, head="Rain at home\n\nwet\n") + "\n\n",
    "spins": table(np.where(UP, "+1", "−1")),
    "floats": table(np.where(UP, "1.0", "0,0"), head="wet\n"),
    "string": "".join(BITS),
    "wrapped string": "# 120 days\nRain\n" + "\n".join(map("".join, np.reshape(BITS, (3, -1)))),
    "one row": ", ".join(WORDS),
    "spaced row": " ".join(BITS),
    "windows": "\ufeff" + table(ISO, WORDS, head="Date,Wet\n").replace("\n", "\r\n"),
    "no header": table(ISO, BITS, separator="\t"),
    "title": table(ISO, WORDS, head="Rain; daily, 2011;\n;\ndate ; wet\n\n", separator=" ; "),
    "empty rows": table(ISO, BITS, head="date,wet\n").replace("-03,1\n", "-03,1\n,\n\n"),
    "quoted": table([f'"{x:%b %d, %Y}"' for x in DAYS], [f'"{x}"' for x in WORDS]),
    "pandas": pd.Series(1 * UP).to_csv(),
    "beside numbers": table(RAIN, WORDS, ["home"] * len(UP), head="mm,wet,place\n"),
    "aligned": table(range(1, 121), WORDS, head="day   wet\n", separator="   "),
    "parts of dates": table(DAYS.year, DAYS.month, DAYS.day, BITS, head="Year,Month,Day,wet\n"),
    "R": table([f'"{n}"' for n in range(1, 121)], WORDS[:], head='"wet"\n', separator=" "),
    "savetxt": table([f"{bit:.18e}" for bit in 1.0 * UP]),
    "list": str([int(bit) for bit in BITS]),
    "letters": "".join(np.where(UP, "T", "H")),
    "commented header": table(ISO, BITS, head="# Rain\n# day,wet\n") + "# end\n",
    "two a day": table(np.repeat(ISO[:60], 2), ["06:00", "18:00"] * 60, BITS),
    "hours": table(pd.date_range("2020", periods=120, freq="h").strftime("%Y%m%d%H"), BITS),
    "months": table(pd.date_range("2001", periods=120, freq="MS").strftime("%d/%m/%Y"), BITS),
}
for form in [
    "%d.%m.%Y",
    "%m/%d/%y",
    "%d/%m/%Y",
    "%Y%m%d",
    "%d-%b-%y",
    "%A %d %B %Y",
    "%Y/%m/%d %H:%M",
]:
    PLAIN[form] = table(DAYS.strftime(form), BITS, head="when,wet\n")
NUMBERS = {
    "points": table(ISO, RAIN, head="date,rain\n"),
    "decimal commas": table(ISO, COMMAS, head="Rain\ndate;rain\n;mm\n", separator=";"),
    "commas alone": table(COMMAS, head="rain\n"),
    "quoted commas": table(ISO, [f'"{x}"' for x in COMMAS]),
    "thousands": table(
        ISO,
        [f"1.00{x}" if float(x[0]) else "0,5" for x in ("1,5" if b else "0" for b in UP)],
        separator=";",
    ),
}


@pytest.mark.parametrize("name", [*PLAIN, *NUMBERS])
def test_every_way_to_save_gives_the_same_series(name, read):
    series = read(PLAIN[name]) if name in PLAIN else read(NUMBERS[name], above=0.6)
    assert codes(series) == UP.tolist()
    assert not series.attrs["notes"]


def test_arrays(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([np.arange(120), np.where(UP, 2.5, -9)]))
    assert codes(tl.read_series(tmp_path / "a.npy", 2)) == UP.tolist()
    assert codes(tl.read_series(tmp_path / "a.npy", 1, above=0.5, missing=2))[:4] == [0, 1, -1, 1]
    np.save(tmp_path / "a.npy", np.array([{}], object))
    with pytest.raises(tl.InputError, match="not a plain"):
        tl.read_series(tmp_path / "a.npy")


def test_what_is_missing_keeps_its_place(read):
    expected = np.where(np.arange(120) == 50, -1, UP).tolist()

    def with_hole(cells, hole):
        return [*cells[:50], *hole, *cells[51:]]

    for hole in ("", "NA", "nan"):
        assert codes(read(table(ISO, with_hole(WORDS, [hole])))) == expected
    assert codes(read(table(with_hole(BITS, ['""'])))) == expected
    assert codes(read(table(with_hole(RAIN, ["-999.0"])), above=0, missing="-999")) == expected
    assert codes(read(table(with_hole(BITS, [""])), blank_lines="missing")) == expected
    assert codes(read(table(with_hole(BITS, ["", BITS[50]])), blank_lines="skip")) == UP.tolist()
    formats = ["%d/%m/%y", "%Y,%m,%d", "%Y,%j", "%d,%m,%Y", "x,%Y%m%d", "%y%m%d", "%d%b%Y"]
    for clock in (ISO, *map(DAYS.strftime, formats), range(1900, 2020), np.arange(120) / 2):
        dates, bits = with_hole(clock, []), with_hole(BITS, [])
        series = read(table(dates[::-1], bits[::-1]))
        assert codes(series) == expected
        assert ["descend" in series.attrs["notes"][0], "row 70" in series.attrs["notes"][1]] == [
            1,
            1,
        ]
        assert codes(read(table(dates[::-1], bits[::-1]), ignore_dates=True)) == list(
            map(int, bits)
        )


def test_headers_and_footers_are_not_data(read):
    other, numbers = RAIN[::-1], [f'"{n}"' for n in range(1, 121)]
    for text, column in [
        (table(numbers, other, RAIN, head='"sun" "rain"\n', separator=" "), "rain"),
        (table(ISO, ["00:00"] * 120, RAIN, other, head="time rain sun\n", separator=" "), "rain"),
        (table(other, other, RAIN, head="2019,2020,2021\n"), "2021"),
        (table(ISO, RAIN, head="day,mm\n") + "Total,99\n\nSource: a gauge\n", None),
        (table(RAIN, head="mm\n") + "End of data\n", None),
    ]:
        assert codes(read(text, column=column, above=0)) == UP.tolist()
    assert codes(read(table(BITS, head="0\n"), header=True)) == UP.tolist()
    assert codes(read(table(RAIN, head="mm\nT\n"), above=0, missing="T")) == [-1, *UP]
    assert sum(codes(read(table(["yes", *["no"] * 900, "yes", "no"], head="answer\n")))) == 2
    assert "--missing -999" in read(table(["-999", *RAIN]), above=0).attrs["notes"][0]


def changed(cells, cell):
    return [*cells[:8], cell, *cells[9:]]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (table(changed(BITS, "")), {}, "Row 9 is blank.*--blank-lines"),
        (table(changed(BITS, ""), changed(RAIN, ""), head="a,b\n"), {}, "Row 10 is blank"),
        ("".join(changed(BITS, "O")) + "\n" + "".join(BITS), {}, "'O' in row 1"),
        (table(ISO, RAIN, RAIN, head="day,a\n"), {"column": "a", "above": 0}, "no column 'a'"),
        ("0110\n\n0101\n", {}, "Row 2 is blank"),
        (table(BITS, WORDS, head="a,b\n"), {}, "'a', 'b'.*--column"),
        (table(changed(BITS, "2"), WORDS), {}, "Several columns"),
        (table(ISO, changed(WORDS, "maybe"), head="day,wet\n"), {}, "'maybe' in row 10.*--missing"),
        (table(ISO, RAIN), {}, "third value.*--above"),
        ("".join(BITS) + "2", {}, "'2' in row 1"),
        (table(ISO, changed(RAIN, "trace")), {"above": 0}, "'trace' in row 9"),
        (table(ISO, RAIN), {"above": 99}, "constant.*--above"),
        (table(["yes"] * 9), {}, "constant"),
        (table(changed(ISO, ISO[0]), BITS), {}, "out of order at row 9.*--ignore-dates"),
        (table(changed(ISO, ISO[7]), BITS), {}, "repeat at row 9"),
        (table(changed(ISO, "soon"), BITS), {}, "no valid date at row 9"),
        (table(ISO, changed(RAIN, "0,5")), {"above": 0}, "Row 9 has more cells"),
        (table(ISO, ["1,250", "900"] * 60, separator=";"), {"above": 5}, "--decimal"),
        (table(COMMAS), {"above": 0}, "--separator"),
        (table(ISO, BITS, head="day,wet\n"), {"column": "rain"}, "'day', 'wet'"),
        ("a\0b\0", {}, "UTF-8"),
        ("\n \n", {}, "no values"),
    ],
    ids=lambda value: (
        value if isinstance(value, str) and "\n" not in value and value.isprintable() else ""
    ),
)
def test_what_is_unclear_is_named(text, options, words, read):
    with pytest.raises(tl.InputError, match=words):
        read(text, **options)


PIECES = ["0", "1", "1,5", "yes", "NA", "2012-01-0", ",", ";", "\t", " ", "\n", "\n", '"', "#", "é"]


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(PIECES), max_size=40), st.integers(1, 6), st.sampled_from([None, 0.5])
)
def test_any_text_gives_a_series_or_a_clear_error(tmp_path_factory, pieces, copies, above):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(
        "".join(pieces * copies).encode()
    )
    try:
        series = tl.read_series(path, above=above)
    except tl.InputError:
        return
    assert series.nunique() == 2


def fit(*words):
    return CliRunner().invoke(app, ["fit", *map(str, words)])


def test_the_command_gives_what_python_gives(tmp_path):
    example = ROOT / "examples/seattle_rain.csv"
    model = tl.SeriesModel(2).fit(pd.read_csv(example, comment="#").precipitation > 0)
    report = json.loads(fit(example, "--above", 0, "--order", 2, "--json").stdout)
    assert (report["order"], report["samples"]) == (2, 1459)
    assert [report["bias"], *report["weights"]] == pytest.approx([model.bias_, *model.weights_])
    assert report["standard_errors"] == pytest.approx(model.standard_errors_)

    outcome = fit(example, "--above", 0, "--out", tmp_path)
    assert all(word in outcome.stdout for word in ("623 × 'above 0'", "logistic", "repeat"))
    assert tl.load(tmp_path / "model.nc").order_ == 3
    assert (tmp_path / "fit.png").exists()
    other = fit(example, "--above", 5, "--out", tmp_path)
    assert (other.exit_code, "--overwrite" in other.stderr) == (2, True)
    assert fit(example, "--above", 0, "--order", "many").exit_code == 2

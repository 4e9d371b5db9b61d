"""Files as people save them, and `tutelage fit`."""

import json
from contextlib import suppress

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
    "wrapped letters": "Coin\n" + "\n".join(map("".join, np.where(UP, "T", "h").reshape(4, -1))),
    "pandas's header": table(2 * UP - 1, head="0\n"),
    "repeated header": table(ISO, WORDS, head="day,wet\n").replace(
        "2012-01-05", "day,wet\n2012-01-05"
    ),
    "a flag": table(DAYS.year, DAYS.day_of_year, BITS, head="year day wet\n", separator="  ")[:-1]
    + "  Provisional",
    "header in a comment": table(
        DAYS.strftime("7,%Y%m%d"), BITS, head="A site\n# ID,YYYYMMDD,wet\n\n"
    ),
    "hours from 1": table(np.repeat(DAYS[:5].strftime("%Y%m%d"), 24), [*range(1, 25)] * 5, BITS),
    "metadata": table(ISO, BITS, head="lat,lon\n52.52,13.41\n\nday,wet\n,-\n"),
    "business days": table(pd.bdate_range("2021-01-06", periods=120).date, BITS),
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
        (table(["O", *BITS], head="wet\n"), {}, "'O' in row 2.*--header"),
        (table(["yse", *WORDS], head="wet\n"), {}, "'yse' in row 2"),
        (table(["soon", *ISO[1:]], BITS, head="day,wet\n"), {}, "no valid date at row 2"),
        (table([*ISO[:-1], "2012-03-1B"], BITS), {}, "no valid date at row 120"),
        (table([*WORDS, "maybe"]), {}, "'maybe' in row 121"),
        ("HTTHHTHTHHTHTHTHHT\nHTHHXTHTHTHHHTHTTH\n", {}, "'X' in row 2"),
        (
            table(ISO, changed(["12"] * 120, '"12'), BITS).replace("12-09,12", '12-09,12"'),
            {},
            "quot",
        ),
        ("\n \n", {}, "no values"),
    ],
    ids=lambda value: (
        value if isinstance(value, str) and "\n" not in value and value.isprintable() else ""
    ),
)
def test_what_is_unclear_is_named(text, options, words, read):
    with pytest.raises(tl.InputError, match=words):
        read(text, **options)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "cp1252"])
def test_other_encodings(encoding, tmp_path):
    text = table(ISO, np.where(UP, "été", "hiver"), head="jour\tsaison\n", separator="\t")
    (tmp_path / "data.txt").write_text(text, encoding)
    assert (tl.read_series(tmp_path / "data.txt") == "été").tolist() == UP.tolist()


def test_every_line_is_used_or_reported(read):
    text = table(ISO, BITS, head="Rain\n\nday,wet\n").replace("2011-11-22", "# moved\n\n2011-11-22")
    assert read(text + "Total,60\n").attrs["passed_over"] == "1 to 3, 6 to 7, 126"


def test_a_duration_is_no_time_of_day(read):
    played = [f"{20 + i * 7 % 19}:{i * 13 % 60:02}" for i in range(120)]
    text = table(ISO[::-1], BITS[::-1], played, head="date,won,played\n")
    assert codes(read(text)) == codes(read(text, ignore_dates=True)) == UP.tolist()


def test_a_missing_business_day_is_a_reported_gap(read):
    days = pd.bdate_range("2021-01-06", periods=121).delete(10)
    series = read(table(days.date, BITS))
    assert codes(series) == [*UP[:10], -1, *UP[10:]]
    assert "skip once, first at row 11" in series.attrs["notes"][0]


@pytest.mark.parametrize("code", ["-999", "99.99", "32767"])
def test_a_repeated_code_stops_the_fit_until_it_is_explained(code, read):
    values = [f"{float(x) / 10:.2f}" for x in RAIN]
    text = table(ISO, [*values[:50], code, code, *values[52:]])
    with pytest.raises(tl.InputError, match=f"--missing {code}.*--keep {code}"):
        read(text, above=0)
    assert codes(read(text, above=0, missing=code)) == [*UP[:50], -1, -1, *UP[52:]]
    assert codes(read(text, above=0, keep=code))[50] == (float(code) > 0)


SUBJECTS = np.repeat([f"s{n}" for n in range(12)], 10)
GROUPED = {
    "trials": table(SUBJECTS, [*range(1, 11)] * 12, BITS, head="who,trial,choice\n"),
    "no clock": table(SUBJECTS, BITS, head="subject,choice\n"),
    "interleaved": table(
        np.repeat(ISO[:10], 12)[::-1],
        np.tile(SUBJECTS[::10], 10),
        np.reshape(BITS, (12, 10)).T[::-1].ravel(),
        head="date,who,choice\n",
    ),
}


@pytest.mark.parametrize("name", GROUPED)
def test_several_series_are_noticed_and_kept_apart(name, read):
    with pytest.raises(tl.InputError, match=r"--group '(who|subject)'") as refusal:
        read(GROUPED[name])
    parts = read(GROUPED[name], group=str(refusal.value).split("'")[-2])
    assert [codes(part) for part in parts] == UP.reshape(12, 10).tolist()
    assert (parts[1].name, tl.SeriesModel(1).fit(parts).samples_) == ("s1", 108)


def test_changes_follow_the_time_and_a_tie_is_no_rise(read):
    prices, days = [5, 6, 6, 4, 7, 9, 8], ISO[:4] + ISO[5:8]
    series = read(table(days[::-1], prices[::-1], head="date,close\n"), changes=True)
    assert codes(series) == [1, 0, 0, -1, -1, 1, 0]
    assert "1 values equal the one before" in series.attrs["notes"][-1]
    assert codes(read(table(prices), changes=True, above=2.5)) == [0, 0, 0, 1, 0, 0]


def test_events_fall_into_bins(read):
    assert codes(series := read("time\n0.1\n0.3\n0.35\n0.71\n", bin=0.1)) == [1, 0, 1, 0, 0, 0, 1]
    assert "1 events" in series.attrs["notes"][0]
    assert codes(read(table(np.compress(UP, ISO)), bin=86400)) == np.trim_zeros(UP).tolist()
    trials = "trial,t\n1,0.5\n1,2.5\n1,3.1\n2,0.2\n2,1.7\n"
    with pytest.raises(tl.InputError, match=r"go back at '0\.2' in row 5.*--group"):
        read(trials, column="t", bin=1)
    assert [*map(codes, read(trials, group="trial", bin=1))] == [[1, 0, 1, 1], [1, 1]]


LABELS = [("0", "1"), ("-1", "1"), ("dry", "wet"), ("No", "Yes"), ("0.0", "2.5"), ("False", "True")]
CLOCKS = [None, "%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%Y%m%d", "%d %b %Y", "count"]


@st.composite
def layouts(draw):
    """The text of a known series, which may have one mistyped value, and what it holds."""
    count, labels = draw(st.integers(30, 120)), draw(st.sampled_from(LABELS))
    values, expected = [labels[bit] for bit in 1 * UP[:count]], (1 * UP[:count]).tolist()
    place = draw(st.sampled_from([0, 1, 17, count - 1]))
    if hole := draw(st.sampled_from([None, "NA", "typo"])):
        values[place] = "NA" if hole == "NA" else values[place].replace("0", "O") + "7"
        expected[place] = -1 if hole == "NA" else None
    columns = {"value": values}
    if clock := draw(st.sampled_from(CLOCKS)):
        times = range(1, count + 1) if clock == "count" else DAYS[:count].strftime(clock)
        columns = {"day": list(times), **columns}
    if draw(st.booleans()):
        columns["mm"] = [f"{i * 37 % 101 / 7:.2f}" for i in range(count)]
    step = -1 if clock and draw(st.booleans()) else 1
    separator = draw(st.sampled_from([",", ";", "\t", "|", "  "]))
    head = draw(st.sampled_from(["", "Rain at home\n", "# by hand\n\n", "Station 12, 2011\n\n"]))
    head += draw(st.sampled_from(["", "# "])) + separator.join(columns) + "\n"
    text = table(*(own[::step] for own in columns.values()), head=head, separator=separator)
    text += draw(st.sampled_from(["", "\n\n", "End of the data\n", "# end\n"]))
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"]))), expected


def test_any_layout_gives_the_series_or_a_refusal_and_never_another(tmp_path):
    refused = []

    @settings(max_examples=400)
    @given(layouts(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
    def check(layout, encoding):
        (text, expected), path = layout, tmp_path / "any.csv"
        path.write_bytes(text.encode(encoding))
        try:
            assert codes(tl.read_series(path)) == expected
            refused.append(False)
        except tl.InputError:
            refused.extend([True] * (None not in expected))

    check()
    assert sum(refused) < 0.1 * len(refused) > 10


PIECES = ["0", "1", "1,5", "yes", "NA", "2012-01-0", ",", ";", "\t", " ", "\n", "\n", '"', "#", "é"]
OPTIONS = [{}, {"above": 0.5}, {"changes": True}, {"bin": 1.0}, {"group": 1}, {"header": True}]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=40), st.integers(1, 6), st.sampled_from(OPTIONS))
def test_no_text_raises_anything_but_a_clear_error(tmp_path_factory, pieces, copies, options):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_bytes(
        "".join(pieces * copies).encode()
    )
    with suppress(tl.InputError):
        found = tl.read_series(path, **options)
        assert pd.concat(found if "group" in options else [found]).nunique() == 2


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


@pytest.mark.parametrize("form", ["text", "lines", "packed"])
def test_the_command_fits_what_it_generates(form, tmp_path):
    words = f"generate --weights 0.5 -0.3 --length 1003 --seed 0 --format {form} --out".split()
    assert CliRunner().invoke(app, [*words, str(tmp_path / "bits")]).exit_code == 0
    options = ["--format", form, "--length", 1003] if form == "packed" else []
    assert not options or "--format packed" in fit(tmp_path / "bits").stderr
    report = json.loads(fit(tmp_path / "bits", *options, "--order", 2, "--json").stdout)
    model = tl.SeriesModel(2).fit(tl.BitGenerator([0.5, -0.3]).generate(1003, rng=0))
    assert (report["samples"], report["weights"]) == (1001, pytest.approx(model.weights_))


def test_the_command_reports_on_several_series(tmp_path):
    (tmp_path / "a.csv").write_text(GROUPED["trials"])
    outcome = fit(tmp_path / "a.csv", "--group", "who", "--order", 1, "--out", tmp_path)
    assert (outcome.exit_code, "in 12 series" in outcome.stdout) == (0, True)


def test_the_categories_of_a_cut_keep_their_order():
    cut = pd.cut(np.where(UP, 5.0, 1.0), [0, 2, 9], labels=["low", "high"])
    assert tl.SeriesModel(1).fit(cut).classes_.tolist() == ["low", "high"]
    assert tl.SeriesModel(1).fit([cut, cut]).classes_.tolist() == ["low", "high"]

"""Computing items into a folder, in which each is kept as soon as it is done."""

import dataclasses
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import xarray as xr
from matplotlib import pyplot

from tutelage._core.errors import InputError
from tutelage._core.storage import require_writable, save, write_atomically
from tutelage._core.version import __version__
from tutelage._core.workers import progress_bar
from tutelage._gallery.catalogue import Item, gallery
from tutelage._gallery.page import GENERATOR, Record, page
from tutelage._plot.figures import save_figure

_RECORD = "item.json"
_MOST_SHOWN_ROWS = 8


class Outcome(NamedTuple):
    """The page, the claims of the items that were asked for, and why any of them failed."""

    page: Path
    claims: list[Record]
    failures: dict[str, str]


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())


def _compute(item: Item, folder: Path, quick: bool) -> Record:
    began, finding, data = time.perf_counter(), item(quick), folder / "data" / item.name
    (data / _RECORD).unlink(missing_ok=True)  # It must never stand beside another run's files.
    save_figure(finding.figure, folder / item.name, dpi=100 if quick else 300)
    _write(folder / "code" / f"{item.name}.py", item.script)
    files, tables = [], []
    for name, content in finding.data.items():
        if isinstance(content, xr.Dataset):
            files.append(f"{name}.nc")
            save(content, data / files[-1])
        else:
            files.append(f"{name}.csv")
            _write(data / files[-1], content.to_csv(index=False))
            if len(content) <= _MOST_SHOWN_ROWS:
                tables.append(content.to_dict("list"))
    claims = [{**dataclasses.asdict(claim), "item": item.name} for claim in finding.claims]
    record = {"claims": claims, "files": files, "tables": tables, "quick": quick}
    record |= {"version": __version__, "seconds": round(time.perf_counter() - began, 2)}
    _write(data / _RECORD, json.dumps(record))
    return record


def _earlier_records(folder: Path) -> dict[str, Record]:
    """What other calls of this version left here, as far as it is whole."""
    records = {}
    for name in gallery():
        try:
            record = json.loads((folder / "data" / name / _RECORD).read_bytes())
            if record["version"] == __version__ and (folder / f"{name}.png").is_file():
                records[name] = record
        except OSError, ValueError, KeyError, TypeError:
            continue
    return records


def _require_ours(folder: Path) -> None:
    require_writable(folder)
    index = folder / "index.html"
    is_ours = index.is_file() and GENERATOR.encode() in index.read_bytes()
    if not is_ours and (taken := [x for x in (index, folder / "claims.json") if x.exists()]):
        raise InputError(f"{taken[0]} is not the gallery's; choose another folder with --out.")


def _publish(folder: Path, records: dict[str, Record]) -> None:
    items = [(item, records[name]) for name, item in gallery().items() if name in records]
    claims = [claim for _, record in items for claim in record["claims"]]
    _write(folder / "index.html", page(folder, items))
    _write(folder / "claims.json", json.dumps(claims, indent=1) + "\n")


def run_gallery(
    names: str | Iterable[str] = (),
    out: str | os.PathLike[str] = "results/gallery",
    *,
    quick: bool = False,
    progress: bool | None = None,
) -> Outcome:
    """Recompute figures and claims of the two works, as `tutelage reproduce` does.

    An item that fails is reported, and the others go on. The page and `claims.json` also keep the
    items that earlier calls wrote to the folder.

    Args:
        names: Groups or items, as in `gallery`. The default is all.
        out: The folder.
        quick: Whether to take coarse grids and small simulations.
        progress: Whether to show a bar, as in `solve`.
    """
    items, folder = gallery(names), Path(out).expanduser()
    _require_ours(folder)
    records: dict[str, Record] = {}
    failures = {}
    try:
        with progress_bar(len(items), "items", progress) as bar:
            for name, item in items.items():
                bar.set_postfix_str(name)
                others = set(pyplot.get_fignums())
                try:
                    records[name] = _compute(item, folder, quick)
                except Exception as error:
                    failures[name] = f"{type(error).__name__}: {error}"
                    records[name] = {"claims": [], "failure": failures[name]}
                finally:
                    for number in set(pyplot.get_fignums()) - others:
                        pyplot.close(number)
                bar.update()
    finally:  # Also after Ctrl-C. Earlier calls' items stay, unless this one has redone them.
        _publish(folder, _earlier_records(folder) | records)
    claims = [claim for name in items for claim in records[name]["claims"]]
    return Outcome(folder / "index.html", claims, failures)

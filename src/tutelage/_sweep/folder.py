"""A sweep on disk: its identity, its finished blocks while it runs, and at last its result."""

import io
import json
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tutelage._core.errors import FolderTaken, InputError
from tutelage._core.result import FORMAT_VERSION, first_difference, provenance
from tutelage._core.storage import load, save, write_atomically
from tutelage._core.table import Table
from tutelage._sweep.block import Block

RESULT, IDENTITY, BLOCKS = "sweep.nc", "sweep.json", "sweep_cells"
_REMEDY = "choose another folder"


class Folder:
    """Every file is written whole or not at all, and only by the folder's `sole_writer`."""

    def __init__(self, path: Path) -> None:
        self.path, self.stored = path, self._stored(path)

    @staticmethod
    def _stored(path: Path) -> dict[str, Any] | None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file; name a folder for the sweep.")
        if (path / RESULT).exists():
            return provenance(load(path / RESULT))
        if not ((path / IDENTITY).exists() or (path / BLOCKS).exists()):
            return None
        try:
            record = json.loads((path / IDENTITY).read_bytes())
            is_known = record["format_version"] <= FORMAT_VERSION and "job" in record["arguments"]
        except OSError, ValueError, KeyError, TypeError:
            is_known = False
        if not is_known:
            raise InputError(
                f"{path} holds a sweep whose {IDENTITY} is damaged or newer; {_REMEDY}."
            )
        return record

    @property
    def seed(self) -> int | None:
        """The seed of the sweep that is here."""
        return self.stored["arguments"].get("rng") if self.stored else None

    def require_same(self, record: dict[str, Any]) -> None:
        """Raise if another sweep is here."""

        def essence(own: dict[str, Any]) -> dict[str, Any]:
            arguments = dict(own["arguments"])
            names = [name for name, _ in arguments.get("grid", [])]
            return {
                **own["problem"],
                **arguments,
                "grid": {"names": names, **dict(arguments.get("grid", []))},
            }

        if self.stored and (difference := first_difference(essence(self.stored), essence(record))):
            raise self.refusal(difference)

    def refusal(self, difference: str) -> InputError:
        """The error for a folder that holds another sweep."""
        return FolderTaken(f"{self.path} holds a different sweep ({difference}); {_REMEDY}.")

    def result(self) -> xr.Dataset | None:
        """The result, if the sweep was finished."""
        return load(self.path / RESULT) if (self.path / RESULT).exists() else None

    def write(self, block: Block, record: dict[str, Any]) -> None:
        """Keep a block, as a NumPy archive. NetCDF would take longer than many a block does."""
        if not self.stored:
            self.stored = {"format_version": FORMAT_VERSION, **record}
            write_atomically(self.path / IDENTITY, json.dumps(self.stored).encode())
        (self.path / BLOCKS).mkdir(exist_ok=True)
        arrays, layouts = [], []
        for cells, (variables, labels, _) in block.tables:
            layouts.append([{name: dims for name, (dims, _) in variables.items()}, list(labels)])
            arrays += [cells, *(array for _, array in variables.values()), *labels.values()]
        first, stop = block.cells.start, block.cells.stop
        head = json.dumps([first, stop, layouts, list(block.troubles.items())])
        np.savez(content := io.BytesIO(), np.frombuffer(head.encode(), np.uint8), *arrays)
        write_atomically(self.path / BLOCKS / f"{first:08d}-{stop:08d}.npz", content.getbuffer())

    def blocks(self) -> Iterator[Block]:
        """The blocks that were kept. A damaged one fails its checksum, and is computed again."""
        for path in sorted((self.path / BLOCKS).glob("*.npz")):
            try:
                with path.open("rb") as file, np.load(file) as archive:
                    arrays = iter([archive[f"arr_{i}"] for i in range(len(archive.files))])
                first, stop, layouts, troubles = json.loads(next(arrays).tobytes())
            except zipfile.BadZipFile, ValueError, EOFError, KeyError:
                continue
            tables = []
            for variables, labels in layouts:
                cells = next(arrays)
                own = {name: (tuple(dims), next(arrays)) for name, dims in variables.items()}
                tables.append((cells, Table(own, {name: next(arrays) for name in labels})))
            yield Block(
                range(first, stop), tables, {cell: tuple(trouble) for cell, trouble in troubles}
            )

    def finish(self, result: xr.Dataset) -> None:
        """Replace the blocks by the result."""
        save(result, self.path / RESULT)
        self.drop_blocks()

    def drop_blocks(self) -> None:
        """Remove all but the result."""
        shutil.rmtree(self.path / BLOCKS, ignore_errors=True)
        (self.path / IDENTITY).unlink(missing_ok=True)

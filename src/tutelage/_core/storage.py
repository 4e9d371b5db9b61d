"""Results on disk, as NetCDF-4 files."""

import hashlib
import json
import os
import secrets
from pathlib import Path

import xarray as xr

from tutelage._core.errors import InputError
from tutelage._core.limits import require_memory
from tutelage._core.netcdf import from_plain, to_plain
from tutelage._core.result import FORMAT_VERSION, provenance

# HDF5 has no checksums for text, so a file ends with this and a hash of all before it. NetCDF
# readers ignore what follows their data, and drop it if they change the file.
_SEAL = b"\ntutelage sha256 "
_SEAL_BYTES = len(_SEAL) + 64


def require_writable(folder: Path) -> None:
    """Raise now, and not after the computation, if the results could not be written."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(
            f"{existing} is not a folder that can be written to; choose another --out."
        )


def write_atomically(path: Path, *contents: bytes | memoryview) -> None:
    """Replace a file whole or not at all, whatever happens to the process or the disk."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            file.writelines(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save(result: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write a result, and any missing folders. If writing fails, an older file stays as it was."""
    provenance(result)
    path = Path(path).expanduser().resolve()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file in it, such as {path / 'result.nc'}.")
    result = to_plain(result)
    # HDF5's own checksums still guard the numbers if damage takes the seal away too.
    checked = [name for name, v in result.variables.items() if v.dtype.kind in "if" and v.ndim]
    encoding = {name: {"fletcher32": True} for name in checked if result[name].size}
    # Built in memory, because HDF5 does not recover from a full disk.
    try:
        content = result.to_netcdf(engine="h5netcdf", encoding=encoding)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"This result cannot be saved ({error}); keep only numbers and text in its variables."
        ) from error
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content, _SEAL, hashlib.sha256(content).hexdigest().encode())


def _require_intact(path: Path) -> None:
    """Raise if a file has a seal and does not match it."""
    with path.open("rb") as file:
        left = file.seek(max(0, path.stat().st_size - _SEAL_BYTES))
        if not (seal := file.read()).startswith(_SEAL):
            return
        file.seek(0)
        hashed = hashlib.sha256()
        for start in range(0, left, 2**20):
            hashed.update(file.read(min(2**20, left - start)))
    if seal != _SEAL + hashed.hexdigest().encode():
        raise ValueError("its checksum is wrong")


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a result that `save` wrote. No code in the file is ever run."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}; check the name.")
    try:
        _require_intact(path)
        with xr.open_dataset(path, engine="h5netcdf", create_default_indexes=False) as stored:
            version = int(stored.attrs["format_version"])
            if version <= FORMAT_VERSION:
                json.loads(stored.attrs["provenance"])["job"]
                require_memory(stored.nbytes, str(path), "read a part with xarray.open_dataset")
                labels = [name for name in stored.coords if name in stored.dims]
                result = stored.load().assign_coords({name: stored[name].values for name in labels})
                result = from_plain(result)
    except InputError, PermissionError:
        raise
    except Exception as error:  # HDF5 reports damage as nearly any kind of error.
        raise InputError(
            f"{path} is damaged or is not a tutelage result ({error}); restore it or run its "
            "job again."
        ) from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this tutelage reads formats up to "
            f"{FORMAT_VERSION}; upgrade tutelage."
        )
    return result.drop_encoding()

"""Results on disk, as NetCDF-4 files."""

import os
import secrets
from pathlib import Path

import xarray as xr

from tutelage._core.errors import InputError
from tutelage._core.result import FORMAT_VERSION, provenance


def require_writable(folder: Path) -> None:
    """Raise now, and not after the computation, if the results could not be written."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(
            f"{existing} is not a folder that can be written to; choose another --out."
        )


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Replace a file whole or not at all, whatever happens to the process or the disk."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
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
    # Checksums make `load` notice damaged numbers. HDF5 offers none for strings and scalars.
    checked = [name for name, v in result.variables.items() if v.dtype.kind in "if" and v.ndim]
    encoding = {name: {"fletcher32": True} for name in checked if result[name].size}
    # Built in memory, because HDF5 does not recover from a full disk.
    content = result.to_netcdf(engine="h5netcdf", encoding=encoding)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a result that `save` wrote. No code in the file is ever run."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}; check the name.")
    try:
        result = xr.load_dataset(path, engine="h5netcdf")
        version = int(result.attrs["format_version"])
        if version <= FORMAT_VERSION:
            provenance(result)
    except (OSError, KeyError, ValueError, RuntimeError, TypeError) as error:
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

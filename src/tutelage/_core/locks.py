"""One writer at a time in a folder of results."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_NAME = ".tutelage.lock"
_held: set[tuple[int, Path]] = set()  # by which thread, and which folder


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Wait until no one else writes there. A folder that stays empty is not left behind."""
    folder = folder.resolve()
    if (key := (threading.get_ident(), folder)) in _held:
        yield
        return
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = _acquired(folder / _NAME)
    _held.add(key)
    try:
        yield
    finally:
        _held.remove(key)
        with suppress(OSError):  # Windows removes the file itself, on release.
            (folder / _NAME).unlink()
        lock.release()
        with suppress(OSError):
            for path in missing:
                path.rmdir()


def _acquired(path: Path) -> FileLock:
    """The lock on the file that is there now. Its last holder may have removed an earlier one."""
    locked, is_announced = list[os.stat_result](), False
    lock = FileLock(path, on_acquired=lambda descriptor: locked.append(os.fstat(descriptor)))
    while True:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=2)
            if os.path.samestat(locked[-1], path.stat()):
                return lock
        except FileNotFoundError:
            pass
        except Timeout:
            if not is_announced:
                print(f"Waiting for another run that writes to {path.parent}.", file=sys.stderr)
            is_announced = True
        lock.release()

"""Refusal of jobs that the machine cannot hold, before any memory is taken."""

from contextlib import suppress
from pathlib import Path

import psutil

from tutelage._core.errors import InputError

_SURELY_FITS = 2**26  # asking the system takes longer than a job this small


def _available() -> float:
    """The free memory, or less under `ulimit -v` or the cap of a container or a batch job."""
    process, free = psutil.Process(), [psutil.virtual_memory().available]
    used = process.memory_info()
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(cap - used.vms)
    with suppress(OSError):  # Only Linux has control groups, and any one above ours may cap it.
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
        for file in (Path("/sys/fs/cgroup", own, "memory.max") for own in (group, *group.parents)):
            if file.exists() and (text := file.read_text().strip()).isdigit():
                free.append(int(text) - used.rss)
    return max(min(free), 0)


def require_memory(needed: float, purpose: str, remedy: str) -> None:
    """Raise unless `needed` bytes are available."""
    if needed > _SURELY_FITS and needed > (available := _available()):
        raise InputError(
            f"{purpose} would take {needed / 1e9:.3g} GB of memory, and {available / 1e9:.3g} GB "
            f"is available; {remedy}."
        )

"""Every public function and command: small and large, cold and warm, on all cores.

Cold is a new process without compiled code on disk, imports included. Fresh is the next new one,
and warm a second call in one process. Words after the script's name select rows.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir

ENVIRONMENT = {
    **os.environ,
    "MPLBACKEND": "agg",
}  # as users have it, before `timing` limits threads

from cases import CALLS, COMMANDS  # noqa: E402
from timing import row, table  # noqa: E402

import tutelage as tl  # noqa: E402

ONE_CALL = "from cases import CALLS; CALLS[{!r}]['']()()"
ALL_CALLS = """
from cases import CALLS
from timing import best_seconds
for make in CALLS[{!r}].values():
    print(*best_seconds(make(), rounds=1))
"""


def python(cache: str, *arguments: str) -> tuple[float, bytes]:
    """The time of a new process, and what it prints."""
    paths = os.pathsep.join([sys.path[0], *ENVIRONMENT.get("PYTHONPATH", "").split(os.pathsep)])
    environment, began = (
        ENVIRONMENT | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": paths},
        time.perf_counter(),
    )
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return time.perf_counter() - began, done.stdout


def require_every_name() -> None:
    covered = {name for names in (*CALLS, *COMMANDS) for name in names.split(", ")}
    for name in set(tl.__all__) - covered - {"__version__"}:
        if not (isinstance(value := getattr(tl, name), type) and issubclass(value, Exception)):
            sys.exit(f"tl.{name} has no case; add one to cases.py.")


def is_wanted(names: str) -> bool:
    return len(sys.argv) == 1 or bool(set(sys.argv[1:]) & set(names.split(", ")))


def large_cases(cases: dict[str, object], seconds: list[float]) -> str:
    return "<br>".join(
        f"{words}: {s:.2g}" for words, s in zip(list(cases)[1:], seconds, strict=True)
    )


def calls() -> None:
    table("Small call of", "Cold, s", "Fresh, s", "Warm, ms", "Large and warm, s")
    for number, names in enumerate(filter(is_wanted, CALLS)):
        cold, fresh = (python(f"cache{number}", "-c", ONE_CALL.format(names))[0] for _ in range(2))
        small, *large = map(
            float, python(f"cache{number}", "-c", ALL_CALLS.format(names))[1].split()
        )
        row(
            names,
            f"{cold:.1f}",
            f"{fresh:.1f}",
            f"{1e3 * small:.3g}",
            large_cases(CALLS[names], large),
        )


def commands() -> None:
    table("Small command", "Cold, s", "Fresh, s", "Large and fresh, s")
    for number, names in enumerate(filter(is_wanted, COMMANDS)):
        seconds = []
        for make in COMMANDS[names].values():
            arguments = make()
            seconds += [python(f"store{number}", "-m", "tutelage", *arguments)[0] for _ in range(2)]
        times = (f"{s:.2f}" for s in seconds[:2])
        row(f"`tutelage {arguments[0]}`", *times, large_cases(COMMANDS[names], seconds[3::2]))


if __name__ == "__main__":
    require_every_name()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        calls()
        commands()

"""The time of whole commands, with and without compiled code on disk."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ENVIRONMENT = dict(os.environ)  # as users have it, before `timing` limits the threads

from timing import row, table  # noqa: E402

EXAMPLE = Path(__file__).parent.parent / "examples" / "unspecific_reinforcement.toml"


def seconds(folder: str, cache: str, *arguments: str) -> float:
    environment = {**ENVIRONMENT, "NUMBA_CACHE_DIR": str(Path(folder, cache))}
    command, began = [sys.executable, "-m", "tutelage", *arguments], time.perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    table("Command", "First time, s", "Warm, s")
    with tempfile.TemporaryDirectory() as folder:
        small = EXAMPLE.read_text(encoding="utf-8").replace("until = 1e5", "until = 100")
        Path(folder, "small.toml").write_text(small, encoding="utf-8")
        commands = {
            "`tutelage --help`": ["--help"],
            "The main example, cut to α = 100": ["run", "small.toml"],
            "The main example": ["run", str(EXAMPLE)],
        }
        for number, (name, arguments) in enumerate(commands.items()):
            first, *warm = (seconds(folder, f"cache{number}", *arguments) for _ in range(4))
            row(name, f"{first:.2f}", f"{min(warm):.2f}")

"""All benchmarks, or those that are named: python benchmarks [PART ...]. Each prints Markdown."""

import subprocess
import sys
from pathlib import Path

PARTS = (
    "interface",
    "growth",
    "arithmetic",
    "simulate",
    "solve",
    "inputs",
    "bit_generator",
    "analysis",
    "series",
)

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no part {', '.join(unknown)}; choose from {', '.join(PARTS)}.")
for part in sys.argv[1:] or PARTS:
    print(f"\n## {part}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{part}.py")], check=True)

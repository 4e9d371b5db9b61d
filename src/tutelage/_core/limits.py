"""Refusal of jobs that the machine cannot hold, before any memory is taken."""

import psutil

from tutelage._core.errors import InputError

_SURELY_FITS = 2**26  # asking the system takes longer than a job this small


def require_memory(needed: float, purpose: str, remedy: str) -> None:
    """Raise unless `needed` bytes are available."""
    if needed > _SURELY_FITS and needed > (available := psutil.virtual_memory().available):
        raise InputError(
            f"{purpose} would take {needed / 1e9:.3g} GB of memory, and {available / 1e9:.3g} GB "
            f"is available; {remedy}."
        )

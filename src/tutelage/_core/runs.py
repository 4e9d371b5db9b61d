"""What the simulations of all families share: their arguments, and the report of divergence."""

import warnings
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tutelage._core.description import description
from tutelage._core.errors import DivergenceWarning
from tutelage._core.fields import Count
from tutelage._core.options import Seed, Timed
from tutelage._core.workers import available_cores
from tutelage._numerics.arrays import Floats

Runs = Annotated[Count, Field(le=10**7)]
_REMEDIES = {
    "diverged": "A lower learning rate may help.",
    "collapsed": "Their weights shrank out of the range of floating point; stop earlier.",
}


@description
class Simulated(Timed):
    """Arguments of a job with independent runs."""

    runs: Runs = 1
    rng: Seed = None
    threads: Annotated[Count, Field(le=1024)] | None = None

    @property
    def workers(self) -> int:
        """The threads that will have something to do."""
        return min(self.threads or available_cores(), self.runs)

    def recorded_arguments(self) -> dict[str, Any]:
        """The arguments that decide the result."""
        return {key: value for key, value in self.to_dict().items() if key != "threads"}


def run_status(
    diverged_at: Floats, collapsed: Any = False, stopped_at: Any = np.nan
) -> dict[str, Any]:
    """The variables `status` and `diverged_at`. Warns if any run was lost.

    `collapsed` marks the lost runs whose weights became too small, and not too large.
    """
    statuses = np.where(np.isnan(diverged_at), "ok", np.where(collapsed, "collapsed", "diverged"))
    statuses[np.isnan(diverged_at) & ~np.isnan(stopped_at)] = "stopped"
    for status, remedy in _REMEDIES.items():
        if (lost := statuses == status).any():
            message = (
                f"{lost.sum()} of {len(lost)} runs {status}, the first at time "
                f"{diverged_at[lost].min():.4g}. From there on their values are NaN, which "
                f"xarray's mean skips and tl.compare does not. {remedy}"
            )
            warnings.warn(message, DivergenceWarning, stacklevel=5)
    return {"status": ("run", statuses), "diverged_at": ("run", diverged_at)}

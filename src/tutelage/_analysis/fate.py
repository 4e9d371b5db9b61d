"""What becomes of a problem's start."""

from itertools import islice

import numpy as np
import xarray as xr

from tutelage._analysis.fixed_points import find
from tutelage._core.description import Description, description
from tutelage._core.errors import Undecided
from tutelage._core.fields import Positive
from tutelage._core.result import attributes
from tutelage._core.table import Table, Variables
from tutelage._dynamics.accuracy import RESOLVED, typical, uncertainty
from tutelage._dynamics.ends import Ends, ends
from tutelage._dynamics.flow import Flow
from tutelage._families import AnyProblem, flow_of
from tutelage._numerics.arrays import Floats

_SAME_MINIMUM, _ROUNDING = 1e-4, 1e-14  # the relative and the absolute difference of equal errors
_WITNESSES = 2  # replicas that must share a limit exactly, for the others not to be asked
UNSETTLED = (
    "The flow does not settle, or cannot be followed to its end, so whether it learns is "
    "undecided; tl.solve shows how far it gets."
)


@description
class Goal(Description):
    """The arguments of `fate`."""

    below: Positive | None = None


def learns(flow: Flow, limits: Floats, below: float | None) -> np.ndarray:
    """Whether each cell's limit of the error counts as learning."""
    if below is not None:
        return limits < below
    if flow.goal_is_zero:
        return limits == 0
    points, least = find(flow), np.full(flow.cells, np.inf)
    np.minimum.at(least, points.cells, points.errors)
    # A cold teacher makes all errors small, and their differences with them.
    return limits <= least + np.minimum(flow.resolution, _SAME_MINIMUM * least + _ROUNDING)


def _resolved_ends(flow: Flow) -> Ends:
    """Each cell's end. An inexact flow is refined until its replicas agree on the limit."""
    start, cells = flow.start(), np.arange(flow.cells)
    found = ends(flow, start, cells)
    if flow.is_exact or np.isnan(limit := found.errors[0]):
        return found
    limits = (ends(replica, start, cells).errors[0] for replica in flow.replicas())
    if (first := list(islice(limits, _WITNESSES))) == [limit] * _WITNESSES:  # 0 or infinity
        return found
    others = np.array([*first, *limits])
    distances = np.where(others == limit, 0, others) - np.where(others == limit, 0, limit)
    distances = distances[~np.isnan(others)]  # A replica may be too poor to be followed to its end.
    if len(distances) and np.isfinite(distances).all() and typical(distances) <= RESOLVED * limit:
        return found._replace(uncertainties=found.uncertainties + uncertainty(distances))
    if finer := flow.refined():
        return _resolved_ends(finer)
    raise Undecided(
        "The general method's points do not resolve where this flow ends, even after refinement; "
        "the start is close to a threshold or to an unstable point. Use simulate."
    )


def fate_table(flow: Flow, below: float | None = None) -> Table:
    """The variables of `fate` for each cell."""
    states, limits, uncertainties = _resolved_ends(flow)
    is_finite = np.isfinite(limits)
    described, labels = flow.describe(np.where(is_finite[:, None], states, flow.start()))
    for _, array in described.values():
        array[~is_finite] = np.nan
    is_learnt = learns(flow, limits, Goal(below).below)
    outcomes = np.where(is_learnt, "learns", np.where(is_finite, "stuck", "diverges"))
    variables: Variables = {
        "outcome": ((), outcomes),
        "learns": ((), is_learnt),
        "error": ((), limits),
        "error_uncertainty": ((), np.where(is_finite, uncertainties, np.nan)),
    }
    return Table(variables | described, labels, np.isnan(limits))


def fate(problem: AnyProblem, *, below: float | None = None) -> xr.Dataset:
    """Where the theory ends up after infinite time.

    Args:
        problem: Whose start to follow.
        below: The limit of the error under which it counts as learning. By default a committee's
            error must go to 0, and a bit generator's to its global minimum.

    Returns:
        The `outcome`, which is "learns", "stuck" or "diverges", whether it `learns`, and the limits
        of the `error`, with its `error_uncertainty`, and of the `state`.

    Raises:
        Undecided: If the flow does not settle, as on a limit cycle.
    """
    flow = flow_of(problem)
    table = fate_table(flow, below)
    if table.undone[0]:
        raise Undecided(UNSETTLED)
    return table.dataset(attributes("fate", problem, Goal(below).to_dict(), flow.method))

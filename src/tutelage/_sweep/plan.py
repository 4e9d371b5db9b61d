"""What a sweep is to compute: its job, its cells, and its identity."""

import dataclasses
import inspect
import json
import math
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from tutelage._core.description import Description, InputErrors
from tutelage._core.errors import InputError
from tutelage._core.identity import record_of, record_of_matrix
from tutelage._core.names import suggest
from tutelage._core.options import as_seed
from tutelage._core.user_code import library_of
from tutelage._families import family_of
from tutelage._jobs import drift, solve

MOST_CELLS = 10**7
_LARGEST_MATRIX = 10**4  # entries that a record holds whole
RESERVED = ("status", "reason")
_NO_EFFECT = ("progress", "threads")  # on a job's result


@dataclasses.dataclass(frozen=True)
class Plan:
    """A validated sweep. Its cells are numbered with the last name running fastest.

    Attributes:
        of_job: The names in the grid that are arguments of the job.
    """

    job: Callable[..., Any]
    problem: Any
    grid: dict[str, list[Any]]
    arguments: dict[str, Any]
    of_job: frozenset[str]

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of values for each name."""
        return tuple(map(len, self.grid.values()))

    def cell(self, number: int) -> tuple[Any, dict[str, Any]]:
        """A cell's problem, and the arguments of the job that the grid gives it."""
        changes: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name, values in reversed(self.grid.items()):
            number, place = divmod(number, len(values))
            (own if name in self.of_job else changes)[name] = values[place]
        return self.problem.replace(changes) if changes else self.problem, own

    def labels(self) -> dict[str, np.ndarray]:
        """Each name's coordinate: its values if they are numbers or words, and else their text."""
        labels = {}
        for name, values in self.grid.items():
            is_plain = all(isinstance(x, int | float) for x in values)
            labels[name] = np.array(values if is_plain else [_text(value) for value in values])
        return labels

    def record(self) -> dict[str, Any]:
        """The arguments of the sweep as plain data, which decide its result."""
        kept = {key: value for key, value in self.arguments.items() if key not in _NO_EFFECT}
        return json.loads(
            json.dumps(
                {"job": self.job, "grid": list(self.grid.items()), **kept}, default=plain_data
            )
        )


def is_built_in(job: object) -> bool:
    """Whether a job is one of this package's."""
    return library_of(job).startswith("tutelage._")


def plain_data(value: Any) -> Any:
    """What stands for a value that JSON does not know."""
    if isinstance(value, Description):
        return value.to_dict()
    if len(getattr(value, "shape", ())) == 2 and np.size(value) > _LARGEST_MATRIX:
        return record_of_matrix(np.asarray(value))
    if isinstance(value, np.ndarray | np.generic | range):
        return np.asarray(value).tolist()
    name = getattr(value, "__name__", type(value).__name__)
    if inspect.isfunction(value) and is_built_in(value):
        return name
    return {"name": name, **record_of(value)}


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return json.dumps(value, default=plain_data)
    return getattr(value, "__name__", str(value))


def _values(name: str, values: Any) -> list[Any]:
    if (
        isinstance(values, str | Mapping | set)
        or not isinstance(values, Iterable)
        or not hasattr(values, "__len__")
    ):
        raise InputErrors(
            [(name, f"= {reprlib.repr(values)} should be a list of the values to take")]
        )
    if not 0 < len(values) <= MOST_CELLS:  # type: ignore[arg-type]
        raise InputErrors([(name, f"should have 1 to {MOST_CELLS} values")])
    listed = [np.asarray(x).tolist() if hasattr(x, "dtype") else x for x in values]
    if any(isinstance(x, float) and math.isnan(x) for x in listed):
        raise InputErrors([(name, "has NaN among its values; leave that out")])
    if len({x if isinstance(x, int | float) else _text(x) for x in listed}) < len(listed):
        raise InputErrors([(name, "has a value twice; give each once")])
    return listed


def takes(job: Callable[..., Any], name: str) -> bool:
    """Whether a job names this argument."""
    return name in list(inspect.signature(job).parameters)[1:]


def plan_of(job: Any, problem: Any, grid: Any, arguments: dict[str, Any], seed: int | None) -> Plan:
    """Check all that can be before any cell runs. `seed` is for a job that is given none."""
    if not callable(job):
        raise InputError("The first argument should be a function of a problem, such as tl.solve.")
    family_of(problem)
    if not isinstance(grid, Mapping) or not grid or not all(isinstance(name, str) for name in grid):
        raise InputError("The grid should be a dict such as {'rule.hebb_rate': [0.01, 0.02]}.")
    lists = {name: _values(name, values) for name, values in grid.items()}
    if (count := math.prod(map(len, lists.values()))) > MOST_CELLS:
        raise InputError(
            f"The grid has {count:.3g} cells, and the limit is {MOST_CELLS:.0e}; use fewer values."
        )

    signature, own = inspect.signature(job), problem.arguments()
    # A problem and a job both have `inputs`. Those of the problem are descriptions.
    parts = {
        name
        for name in own.keys() & lists.keys()
        if isinstance(lists[name][-1], Description | Mapping | None)
    }
    of_job = frozenset(
        name
        for name in lists.keys() - parts
        if "." not in name and (takes(job, name) or name not in own)
    )
    if twice := of_job & arguments.keys():
        raise InputErrors(
            [(name, "is both in the grid and an argument; give it once") for name in twice]
        )
    try:
        seeded = {"rng": None} if takes(job, "rng") else {}
        signature.bind(problem, **seeded | arguments | dict.fromkeys(of_job))
    except TypeError as error:
        unknown = [name for name in [*of_job, *arguments] if not takes(job, name)]
        names = [*list(signature.parameters)[1:], *dotted_names(problem)]
        remedy = suggest(unknown[0], names) if unknown else "give it after the grid"
        raise InputError(f"The job {_text(job)} cannot be called: {error}; {remedy}.") from None
    for name in lists.keys() - of_job:
        # A part that is swept whole may bring parameters that the problem's own lacks.
        if name.partition(".")[0] not in lists.keys() - {name}:
            problem.value_of(name)

    arguments = dict(arguments)
    # A theory draws only its start, and only at a given size.
    is_fixed = job in (solve, drift) and not {"size", "rng"} & {*lists, *arguments}
    is_fixed &= not getattr(own.get("inputs"), "dimension", None)
    if takes(job, "rng") and "rng" not in lists and not is_fixed:
        given = arguments.get("rng", signature.parameters["rng"].default)
        try:
            arguments["rng"] = as_seed(
                seed if given is None or given is inspect.Parameter.empty else given
            )
        except ValueError as error:
            raise InputErrors([("rng", str(error))]) from None
    if is_built_in(job):  # The sweep has the bar and the cores.
        quiet = {"progress": False, "threads": 1}
        arguments = {
            key: value for key, value in quiet.items() if takes(job, key) and key not in lists
        } | arguments
    return Plan(job, problem, lists, arguments, of_job)


def dotted_names(problem: Description) -> list[str]:
    """The names of a problem's parameters."""
    return [
        f"{name}.{inner}" if inner else name
        for name, part in problem.arguments().items()
        for inner in (part.arguments() if isinstance(part, Description) else [""])
    ]

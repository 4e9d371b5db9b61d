"""The two families of problems, and how to tell which one a problem or its plain data is in."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import xarray as xr

from tutelage._bit_generator import captions as sequence_captions
from tutelage._bit_generator.model.problem import SequenceProblem
from tutelage._bit_generator.simulation import simulate as sequence_simulation
from tutelage._bit_generator.theory import plane as sequence_flows
from tutelage._bit_generator.theory import solve as sequence_theory
from tutelage._committee import captions as committee_captions
from tutelage._committee.problem import Problem
from tutelage._committee.simulation import run as committee_simulation
from tutelage._committee.simulation.options import Simulation
from tutelage._committee.theory import choice as committee_flows
from tutelage._committee.theory import solve as committee_theory
from tutelage._core.errors import InputError
from tutelage._dynamics.flow import Flow

AnyProblem = Problem | SequenceProblem


class Family(NamedTuple):
    """A kind of problem.

    Attributes:
        jobs: For each job, the description of its arguments and the function that does it.
        captions: A module with `title`, `overview`, `error_label` and `time_label`.
        flow_of: The flow of one problem, or of several that share a `batch_key`.
    """

    problem: Any
    jobs: dict[str, tuple[Any, Callable[..., xr.Dataset]]]
    captions: ModuleType
    flow_of: Callable[[Sequence[Any]], Flow]
    batch_key: Callable[[Any], Hashable]


COMMITTEE = Family(
    Problem,
    {
        "solve": (committee_theory.Solution, committee_theory.solve),
        "simulate": (Simulation, committee_simulation.simulate),
    },
    committee_captions,
    committee_flows.flow_of,
    committee_flows.batch_key,
)
SEQUENCE = Family(
    SequenceProblem,
    {
        "solve": (sequence_theory.Solution, sequence_theory.solve),
        "simulate": (sequence_simulation.Simulation, sequence_simulation.simulate),
    },
    sequence_captions,
    sequence_flows.flow_of,
    sequence_flows.batch_key,
)
FAMILIES = (COMMITTEE, SEQUENCE)


def family_of(problem: object) -> Family:
    """The family of a problem."""
    for family in FAMILIES:
        if isinstance(problem, family.problem):
            return family
    kind = type(problem).__name__
    raise InputError(
        f"The first argument should be a tl.Problem or tl.SequenceProblem, not {kind}."
    )


def flow_of(problem: object, *alike: object) -> Flow:
    """What the analysis works on, for a problem and any others with its `batch_key`."""
    return family_of(problem).flow_of([problem, *alike])


def family_of_data(data: Mapping[str, Any]) -> Family:
    """The family of a stored problem, or of the tables of an experiment file."""
    networks = [data.get(name) for name in ("teacher", "student")]
    keys = {
        str(key).lower() for network in networks if isinstance(network, dict) for key in network
    }
    is_sequence = keys & {"weights", "x_plus", "x_minus"} and not data.keys() & {"rule", "start"}
    return SEQUENCE if is_sequence else COMMITTEE

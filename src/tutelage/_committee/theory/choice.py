"""Which flow a committee's problem gets."""

from collections.abc import Hashable, Sequence

from tutelage._committee.averages.choice import method_of
from tutelage._committee.problem import Problem
from tutelage._committee.theory.flow import CommitteeFlow
from tutelage._committee.theory.polar import PolarFlow, polar_form_of
from tutelage._dynamics.flow import Flow


def batch_key(problem: Problem) -> Hashable:
    """What problems share if one flow can stand for them all, or else None."""
    closed_form = polar_form_of(problem)
    return closed_form and (closed_form, problem.start.T)


def flow_of(problems: Sequence[Problem]) -> Flow:
    """The flow of one problem, or of several with one `batch_key`."""
    if polar_form_of(problem := problems[0]):
        return PolarFlow(problems)
    return CommitteeFlow(problem, method_of(problem))

"""Which flow a committee's problem gets."""

from collections.abc import Hashable, Sequence

from tutelage._committee.problem import Problem
from tutelage._committee.theory.flow import CommitteeFlow
from tutelage._committee.theory.polar import PerceptronFlow, closed_form_of
from tutelage._committee.theory.scheduled import ScheduledFlow
from tutelage._committee.theory.solve import best_method
from tutelage._dynamics.flow import Flow


def batch_key(problem: Problem) -> Hashable:
    """What problems share if one flow can stand for them all, or else None."""
    closed_form = closed_form_of(problem)
    return closed_form and (closed_form.averages, problem.start.T)


def flow_of(problems: Sequence[Problem]) -> Flow:
    """The flow of one problem, or of several with one `batch_key`."""
    if closed_form_of(problem := problems[0]):
        return PerceptronFlow(problems)
    return (ScheduledFlow if problem.is_scheduled else CommitteeFlow)(problem, best_method(problem))

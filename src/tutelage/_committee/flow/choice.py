"""Which flow a committee's problem gets."""

from collections.abc import Hashable, Sequence

from tutelage._committee.flow.committee import CommitteeFlow
from tutelage._committee.flow.perceptron import PerceptronFlow, closed_form_of
from tutelage._committee.problem import Problem
from tutelage._committee.theory.solve import best_method
from tutelage._committee.user_code import reads
from tutelage._core.errors import InputError
from tutelage._core.flow import Flow


def batch_key(problem: Problem) -> Hashable:
    """What problems share if one flow can stand for them all, or else None."""
    closed_form = closed_form_of(problem)
    return closed_form and (closed_form.averages, problem.start.T)


def flow_of(problems: Sequence[Problem]) -> Flow:
    """The flow of one problem, or of several with one `batch_key`."""
    if closed_form_of(problem := problems[0]):
        return PerceptronFlow(problems)
    if any(reads(part, "time") for part in problem.rule.parts().functions().values()):
        raise InputError(
            f"The rule {problem.rule.name} reads unit.time, so its flow has no fixed points and no "
            "single end; analyse it at a constant rate, or use solve."
        )
    return CommitteeFlow(problem, best_method(problem))

"""Which method a problem gets."""

from tutelage._committee.averages.ar_hebb import ar_hebb_method
from tutelage._committee.averages.general.method import general_method
from tutelage._committee.averages.method import Method
from tutelage._committee.averages.perceptron import perceptron_method
from tutelage._committee.averages.quadrants import quadrant_method
from tutelage._committee.averages.sgd import sgd_method
from tutelage._committee.problem import Problem
from tutelage._core.errors import InputError

MOST_OVERLAPS = 200_000  # K (K + M)

# By the rule's name, the methods that improve on the general one. Each may decline with None.
SPECIAL_METHODS = {"sgd": sgd_method, "ar_hebb": ar_hebb_method}


def method_of(problem: Problem, effort: int = 1, is_general: bool = False) -> Method:
    """The most accurate method that applies, unless the general one is asked for."""
    if problem.training_set:
        raise InputError(
            "With a training_set the fields are not Gaussian, so there is no theory; use simulate, "
            "or set training_set=None for fresh examples."
        )
    K, M = problem.student.units, problem.labeller.units
    if K * (K + M) > MOST_OVERLAPS:
        raise InputError(
            f"The theory takes up to {MOST_OVERLAPS} overlaps, and K (K + M) is {K * (K + M)}; "
            "use fewer student units, or use simulate."
        )
    if schedules := problem.rule.schedules():  # Their values arrive among the parameters.
        problem = problem.replace({f"rule.{name}": 1.0 for name in schedules})
    if is_general:
        return general_method(problem, effort)
    special = SPECIAL_METHODS.get(problem.rule.name) if problem.rule.is_built_in else None
    method = perceptron_method(problem) or quadrant_method(problem)
    return method or (special and special(problem, effort)) or general_method(problem, effort)

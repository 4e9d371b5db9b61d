"""The explanation of why a rule failed inside a kernel."""

import math

import numpy as np

from tutelage._committee.compiled_rule import Examples
from tutelage._committee.problem import Problem
from tutelage._committee.rule import Unit, parameters_of
from tutelage._core.errors import RuleError


def rule_failure(problem: Problem, episode: Examples, times: list[float]) -> RuleError:
    """Replay an episode in plain Python, whose exceptions say more than a kernel's status."""
    rule, K, M = problem.rule, problem.student.units, problem.teacher.units
    functions = rule.parts().functions()
    place = ""

    def evaluate(role: str, *arguments: object) -> float:
        nonlocal place
        if role not in functions:
            return math.nan
        function = functions[role]
        place = f"{function.__name__}({', '.join(map(repr, arguments))})"
        values = {p.name: float(getattr(rule, p.name)) for p in parameters_of(role, function)}
        value = function(*arguments, **values)
        if value is None or math.isnan(value):
            raise ArithmeticError(f"it returned {value}")
        return float(value)

    def units(feedback: float) -> list[Unit]:
        fields, responses, outputs, labels = (array.tolist() for array in episode)
        return [
            Unit(x[M + k], g[k], g[K + k], s, t, feedback, k, position, times[position])
            for position, (x, g, s, t) in enumerate(
                zip(fields, responses, outputs, labels, strict=True)
            )
            for k in range(K)
        ]

    start = f"The rule {rule.name} failed at time {times[0]:.6g}"
    try:
        with np.errstate(all="ignore"):
            for unit in units(math.nan):
                evaluate("immediate", unit)
            for unit in units(evaluate("feedback", episode.outputs, episode.labels)):
                evaluate("step", unit)
                evaluate("output_step", unit)
    except Exception as error:
        failure = RuleError(
            f"{start} with {type(error).__name__}: {error}. Make it return a number for\n{place}"
        )
        failure.__cause__ = error
        return failure
    return RuleError(f"{start}: it raised or returned NaN. Make it return a number for every unit.")

"""The explanation of why a rule failed inside a kernel."""

import math
from typing import Any

import numpy as np

from tutelage._committee.model.compiled_networks import Examples
from tutelage._committee.model.schedule import at
from tutelage._committee.problem import Problem
from tutelage._committee.rules.base import Unit, UnitWithOverlaps, parameters_of
from tutelage._committee.rules.compiled_rule import Numbers
from tutelage._core.errors import RuleError


def rule_failure(
    problem: Problem, episode: Examples, numbers: Numbers, times: list[float]
) -> RuleError:
    """Replay an episode in plain Python, whose exceptions say more than a kernel's status."""
    rule, K, M = problem.rule, problem.student.units, problem.labeller.units
    functions, overlaps = rule.parts().functions(), numbers[1:] * rule.parts().overlaps
    kind: Any = UnitWithOverlaps if overlaps else Unit
    place = ""

    def evaluate(role: str, *arguments: object) -> float:
        nonlocal place
        if role not in functions:
            return math.nan
        function, time = functions[role], getattr(arguments[0], "time", 0.0)
        place = f"{function.__name__}({', '.join(map(repr, arguments))})"
        values = {
            p.name: float(at(getattr(rule, p.name), time)) for p in parameters_of(role, function)
        }
        value = function(*arguments, **values)
        if value is None or math.isnan(value):
            raise ArithmeticError(f"it returned {value}")
        return float(value)

    def units(feedback: float) -> list[Unit]:
        fields, responses, outputs, labels = (array.tolist() for array in episode)
        return [
            kind(x[M + k], g[k], g[K + k], s, t, feedback, k, position, times[position], *overlaps)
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
    except RuleError as error:  # from a schedule
        return error
    except Exception as error:
        failure = RuleError(
            f"{start} with {type(error).__name__}: {error}. Make it return a number for\n{place}"
        )
        failure.__cause__ = error
        return failure
    return RuleError(
        f"{start}: it or an activation raised or returned NaN. Make them return a number for "
        "every unit."
    )

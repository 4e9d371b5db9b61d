"""The formulas of Wagenaar's thesis on Kanter's bit generator, with its misprints corrected.

D. Wagenaar, *Training Kanter's bit generator by natural gradient descent* (MSc thesis, King's
College London, 1998). Equation numbers are his. There is no bias, and the horizon is 1 unless it is
named.

Most functions work in the coordinates x = tanh βw for N = 1, and x± = tanh β(w₁ ± w₂) for N = 2.
Give `x` (the student) and `teacher` as one number for N = 1, or as a pair (x⁺, x⁻) for N = 2.
"""

from tutelage._bit_generator.geometry.approximations import (
    high_temperature_metric,
    long_horizon_limit,
)
from tutelage._bit_generator.geometry.closed_forms import (
    error,
    input_distribution,
    mean_products,
    mean_spins,
    metric,
    natural_excess,
    natural_path,
    optimal_error,
    ordinary_excess,
    ordinary_time,
    weight_metric,
)

__all__ = [
    "error",
    "high_temperature_metric",
    "input_distribution",
    "long_horizon_limit",
    "mean_products",
    "mean_spins",
    "metric",
    "natural_excess",
    "natural_path",
    "optimal_error",
    "ordinary_excess",
    "ordinary_time",
    "weight_metric",
]

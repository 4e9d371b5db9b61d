"""The decorator that turns a user's function and its derivative into an activation."""

from collections.abc import Callable
from typing import Any, Self, overload

import numpy as np

from tutelage._committee.model.activations import Activation
from tutelage._committee.model.hermite import polynomial_of
from tutelage._core.errors import RuleError
from tutelage._core.user_compiler import compile_with_helpers, explained_compilation
from tutelage._core.user_function import UserFunction
from tutelage._numerics.jit import digest, glue
from tutelage._numerics.piecewise import REACH, compile_table, sampler_of, survey

Function = Callable[..., Any]

_FORMS = (
    "An activation may use numbers, math, NumPy and plain helper functions. It returns the pair "
    "(value, derivative), or one number if it is made with @tl.activation(derivative=...)."
)
_prepared: dict[str, Activation] = {}


class UserActivation(UserFunction):
    """An activation made by `activation`. Calling it sets its parameters."""

    kind, argument = "activation", "the field x"

    def __call__(self, *misplaced: Any, **values: float) -> Self:
        if misplaced:
            raise RuleError(
                f"{self.name} is an activation now, and calling it sets its parameters by name; "
                f"the plain function is {self.name}.functions[0]."
            )
        return self.replace(values)

    def prepared(self) -> Activation:
        """The compiled and checked form."""
        if (key := digest(f"{self.hash}{self.values}")) not in _prepared:
            with explained_compilation(f"The activation {self.name}", _FORMS):
                evaluate = self._compiled(key)
                table = compile_table(evaluate, key, cache=False)
            found = survey(table)
            if found.fault:
                raise RuleError(
                    f"The activation {self.name} cannot be used: {found.fault}; correct that."
                )
            values, slopes = sampler_of(table)(REACH * np.array([-1, -0.5, 0, 0.5, 1]))
            rise = np.abs(values[[0, 4]] - values[[1, 3]]) + REACH * np.abs(slopes[[0, 4]])
            _prepared[key] = Activation(
                key,
                evaluate,
                edges=found.edges,
                saturates=bool(rise.max() < 0.05 * np.ptp(values)),
                is_flat_at_zero=slopes[2] == 0,
                polynomial=() if found.edges else polynomial_of(lambda x: sampler_of(table)(x)[0]),
                surveyed=(table, found.piecewise),
            )
        return _prepared[key]

    def _compiled(self, key: str) -> Any:
        first, last = (compile_with_helpers(self.functions[i]) for i in (0, -1))
        of_first, of_last = (self.values_for(self.functions[i]) for i in (0, -1))

        def together(x: float) -> tuple[float, float]:
            value, slope = first(x, *of_first)
            return 1.0 * value, 1.0 * slope

        def apart(x: float) -> tuple[float, float]:
            return 1.0 * first(x, *of_first), 1.0 * last(x, *of_last)

        return glue(together if len(self.functions) == 1 else apart, key)


@overload
def activation(function: Function, /, derivative: Function | None = None) -> UserActivation: ...
@overload
def activation(*, derivative: Function) -> Callable[[Function], UserActivation]: ...
def activation(function: Function | None = None, /, derivative: Function | None = None) -> Any:
    """Make an activation g for `Committee`, from a function of the field x and its derivative.

    Without `derivative`, the function returns the pair (g(x), g′(x)). Further arguments with
    numbers as defaults are parameters. The derivative is checked against the function's own slope,
    and the error follows from g by quadrature.

    Example:
        >>> import numpy as np
        >>> import tutelage as tl
        >>> @tl.activation(derivative=lambda x: 0.5 + 0.5 * np.tanh(x / 2))
        ... def softplus(x):
        ...     return np.logaddexp(0, x)
        >>> tl.Committee(units=2, activation=softplus).activation
        softplus()
    """

    def decorate(function: Function) -> UserActivation:
        made = UserActivation.of(function, *[derivative] * (derivative is not None))
        made.prepared()
        return made

    return decorate if function is None else decorate(function)

"""The vector field in the form that SciPy's tools take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from tutelage._committee.dataset import labelled
from tutelage._committee.model.starts import Origin
from tutelage._committee.theory.field import HELD, VectorField
from tutelage._core.errors import FlowError, InputError
from tutelage._core.names import suggest
from tutelage._dynamics.integration import Divergence, Obstacle, difference_step, jacobian
from tutelage._numerics.arrays import Floats


class Field:
    """`field(time, y)` is dy/dα. Like SciPy, it takes one state, or a column for each of many.

    y holds U = R T⁻¹ by rows, then the upper triangle of P = Q − U Rᵀ, then any trained output
    weights. These keep a small angle's digits, which Q and R lose. For structured inputs, U and P
    come for each eigenspace, a `Mixture`'s axes count as the teacher's first units, and any trained
    biases are last.

    Attributes:
        start, start_time: The problem's first state and time.
        coordinates: The names of the entries of y.
    """

    def __init__(self, field: VectorField, origin: Origin) -> None:
        self._field, layout = field, field.layout
        B, K, F = layout.B, layout.K, layout.F
        self._held = layout.from_gram(origin.gram, origin.v, origin.biases)
        units, blocks = range(1, K + 1), [f"_in_{a + 1}" for a in range(B)] if B > 1 else [""]
        names = layout.join(
            np.array(
                [[[f"U_{k}_{f + 1}{a}" for f in range(F)] for k in units] for a in blocks], object
            ),
            np.array(
                [[[f"P_{min(k, j)}_{max(k, j)}{a}" for j in units] for k in units] for a in blocks],
                object,
            ),
            np.array([f"v_{k}" * field.is_trained for k in units], object),
            [f"bias_{k}" for k in units],
            np.full(K, "", object),
        )
        self.coordinates = list(dict.fromkeys(filter(None, names)))
        places = {name: place for place, name in enumerate(self.coordinates)}
        self._classes = np.array([places.get(name, HELD) for name in names])
        found, entries = np.unique(self._classes, return_index=True)
        self._entries = entries[found != HELD]
        self._rhs = field.on_classes(
            self._classes, self._held, layout.squares(layout.views(self._held))
        )
        self.start, self.start_time = self._held[self._entries], origin.time

    def _points(self, y: Any) -> Floats:
        points = np.asarray(y, float)
        if points.ndim not in (1, 2) or len(points) != len(self.start):
            raise InputError(
                f"A state has {len(self.start)} entries, and this has the shape {points.shape}; "
                "pass one like field.start, or a column for each."
            )
        return np.ascontiguousarray(points.reshape(len(points), -1).T)

    def _states(self, y: Any) -> Floats:
        return np.where(self._classes == HELD, self._held, self._points(y)[:, self._classes])

    def _parameters(self, time: float, changes: Mapping[str, float]) -> Floats:
        field, rule = self._field, self._field.problem.rule
        values = dict(zip(field.names, field.parameters, strict=True))
        for name, value in changes.items():
            # A feature that is off, and an episode's length, are part of the compiled field.
            free = [key for key in values if values[key] and key != "rule.episode_length"]
            if name not in free and not (name in values and value == values[name]):
                raise InputError(
                    f"{name!r} cannot change within this field, as no parameter can that is 0; "
                    f"use problem.replace. Otherwise {suggest(name, free)}."
                )
        values |= {f"rule.{name}": schedule(time) for name, schedule in rule.schedules().items()}
        return np.array([[*(values | dict(changes)).values()]], float)

    def __call__(self, time: float, y: Any, changes: Mapping[str, float] | None = None) -> Floats:
        """dy/dα, with any `changes` such as `{"rule.learning_rate": 0.3}`."""
        try:
            rates = self._rhs(float(time), self._points(y), self._parameters(time, changes or {}))
            if np.isnan(rates).any():
                raise Divergence
        except Obstacle as obstacle:
            raise FlowError(str(obstacle), time) from None
        return rates.T.reshape(np.shape(y))

    def jacobian(self, time: float, y: Any, changes: Mapping[str, float] | None = None) -> Floats:
        """∂(dy/dα)/∂y at one state, by differences."""
        (point,) = self._points(y)
        steps = difference_step(self._field.method.tolerance) * (
            np.abs(point) + np.abs(point).max() + 1e-30
        )
        return jacobian(lambda points: self(time, points.T, changes).T, point, steps)

    def error(self, y: Any) -> Any:
        """The error at a state, or at each column."""
        return self._field.errors(self._states(y)).reshape(np.shape(y)[1:])[()]

    def unpack(self, y: Any) -> xr.Dataset:
        """`error`, `Q`, `R`, `output_weights` and `T`. Columns give the dimension `state`."""
        field, states = self._field, self._states(y)
        values = {
            "error": self.error(y),
            **field.variables(states if np.ndim(y) > 1 else states[0]),
        }
        leading = {"state": np.arange(len(states))} if np.ndim(y) > 1 else {}
        return labelled(field.problem, leading, values, {}, field.layout.blocks.eigenvalues)

    def pack(self, Q: Any, R: Any, output_weights: Any = None) -> Floats:
        """The state with these overlaps. The output weights are the start's unless given."""
        if not (layout := self._field.layout).is_plain:
            raise InputError(
                "Q and R do not decide a state with structured inputs or biases; give the problem "
                "these tl.Overlaps, and take the start of its field."
            )
        v = (
            layout.views(self._held).v
            if output_weights is None
            else np.asarray(output_weights, float)
        )
        Q, R = np.reshape(Q, (layout.K, layout.K)), np.reshape(R, (layout.K, layout.F))
        return layout.from_gram(layout.bordered(R[None], Q[None]), v, 0 * v)[self._entries]

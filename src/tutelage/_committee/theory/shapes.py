"""States as the analysis reports them: norms, which may be infinite, and directions."""

import numpy as np

from tutelage._committee.theory.chart import SMALLEST_NORM
from tutelage._committee.theory.field import SATURATED, VectorField
from tutelage._core.table import Variables
from tutelage._numerics.arrays import Floats

LARGEST_LOG = 100.0  # of a norm that is reported, so that its square does not overflow
# Below these, a real unit's direction and an overlap's sign are the integrator's error.
_ZERO_NORM, _ZERO_COSINE = 1e-8, 1e-7


def coordinate_names(field: VectorField) -> np.ndarray:
    """Those of the entries of a described `state`."""
    axes, teachers, students = (range(1, count + 1) for count in field.problem.setting.counts)
    names = [f"norm_{k}" for k in students]
    names += [f"rho_{k}_{m}" for k in students for m in teachers]
    names += [f"cosine_{k}_{j}" for k in students for j in students if k < j]
    names += [f"centre_{k}_{axis}" for k in students for axis in axes]
    names += [f"bias_{k}" for k in students if field.layout.biases]
    return np.array(names + [f"v_{k}" for k in students if field.is_trained])


class Shapes:
    """A stack of states.

    Attributes:
        logs: Each unit's ln √Q_kk.
        along, among: The correlations of its field with the teacher's and with the student's.
        centres, biases: Its products with the axes and any trained bias, over √Q_kk.
    """

    def __init__(self, field: VectorField, states: Floats) -> None:
        self.field, layout, (A, M, _) = field, field.layout, field.problem.setting.counts
        state, space = layout.views(states), layout.space
        Q, R = space.overlaps(layout.fields(state))
        norms = np.sqrt(np.maximum(Q.diagonal(0, 1, 2), 0)) + 1e-300
        least = SMALLEST_NORM if field.problem.student.is_scale_free else _ZERO_NORM
        units = np.where(norms > least, 1 / norms, 0)[:, :, None]
        self.logs, self.v = layout.logs(states) + np.log(norms), state.v
        self.along, self.among = (units * R / space.lengths)[..., :M], units * Q * units.mT
        self.centres = units * (state.U @ layout.T[..., :A]).sum(axis=1)
        self.biases = state.biases * units[:, : layout.biases, 0]
        self.thresholds = (
            state.biases * np.exp(np.minimum(layout.logs(states), LARGEST_LOG))[:, : layout.biases]
        )

    def described(self) -> tuple[Variables, dict[str, np.ndarray]]:
        """As in `Flow.describe`."""
        field, logs, (A, M, K) = self.field, self.logs, self.field.problem.setting.counts
        norms = np.where(logs > 2 * SATURATED, np.inf, np.exp(np.minimum(logs, LARGEST_LOG)))
        among, trained = self.among[:, *np.triu_indices(K, 1)], self.v[:, : K * field.is_trained]
        columns = norms, self.along, among, self.centres, self.biases, trained

        def overlaps(cosines: Floats, sizes: Floats) -> Floats:
            return cosines * np.where(np.isinf(sizes) & (np.abs(cosines) < _ZERO_COSINE), 0, sizes)

        rows = norms[:, :, None]
        variables: Variables = {
            "state": (("coordinate",), np.hstack([_flat(own) for own in columns])),
            "Q": (("unit", "other_unit"), overlaps(self.among, rows * rows.mT)),
        }
        if M:
            variables["R"] = (
                ("unit", "teacher_unit"),
                overlaps(self.along, rows * field.layout.space.lengths),
            )
        variables["output_weights"] = ("unit",), self.v
        if A:
            variables["student_centres"] = ("unit", "axis"), overlaps(self.centres, rows)
        if field.layout.biases:
            infinite = overlaps(self.biases, norms)
            variables["biases"] = ("unit",), np.where(np.isinf(norms), infinite, self.thresholds)
        counts = {"unit": K, "other_unit": K, "teacher_unit": M, "axis": A}
        units = {name: np.arange(count) for name, count in counts.items() if count}
        return variables, {"coordinate": coordinate_names(field), **units}

    def signature(self) -> Floats:
        """As in `Flow.signature`."""
        sizes, along = np.logaddexp(np.minimum(self.logs, 2 * SATURATED), -4) / 3, self.along
        means = np.arcsinh(self.centres), np.arcsinh(self.biases)
        parts = sizes, along, along.sum(axis=1), along.sum(axis=2), self.among, self.v, *means
        return np.hstack([np.sort(_flat(part)) for part in parts])


def _flat(stack: Floats) -> Floats:
    return stack.reshape(len(stack), int(np.prod(stack.shape[1:])))

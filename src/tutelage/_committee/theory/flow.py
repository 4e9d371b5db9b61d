"""The equations of motion of a committee, from a rule's averages."""

import numpy as np

from tutelage._committee.theory.averages import Method
from tutelage._committee.theory.coordinates import Coordinates
from tutelage._numerics.arrays import Floats, Integers
from tutelage._numerics.jit import compiled
from tutelage._numerics.ode import Flow, Obstacle

LARGEST_OVERLAP = 1e100
SMALLEST_NORM = 1e-60


@compiled
def _rates(
    entries: Floats,
    pull: Floats,
    noise: Floats,
    output: Floats,
    decay: float,
    output_decay: float,
    representatives: Integers,
) -> tuple[Floats, float]:
    """The velocity of each coordinate, and the sum of the coordinates' and velocities' sizes."""
    K, M = len(pull), pull.shape[1] - len(pull)
    rates, size = np.empty(len(representatives)), 0.0
    for place, entry in enumerate(representatives):
        if entry < K * M:
            rates[place] = pull[entry // M, entry % M] - decay * entries[entry]
        elif entry < K * (M + K):
            k, j = divmod(entry - K * M, K)
            rates[place] = (
                pull[k, M + j] + pull[j, M + k] + noise[k, j] - 2 * decay * entries[entry]
            )
        else:
            rates[place] = output[entry - K * (M + K)] - output_decay * entries[entry]
        size += abs(entries[entry]) + abs(rates[place])
    return rates, size


def committee_flow(coordinates: Coordinates, method: Method) -> Flow:
    """The flow from the coordinates' start."""
    problem, classes, T = coordinates.problem, coordinates.classes, coordinates.T
    decay = problem.rule.weight_decay
    output_decay = decay if problem.rule.parts().output_step else 0.0
    teacher_norms = np.sqrt(T.diagonal())
    entries = np.empty(len(classes))
    state = coordinates.views(entries)

    def velocity(time: float, vector: Floats) -> Floats:
        vector.take(classes, out=entries, mode="clip")
        averages = method.averages(time, state)
        rates, size = _rates(entries, *averages, decay, output_decay, coordinates.representatives)
        if not size < LARGEST_OVERLAP:
            raise Obstacle("the weights diverge. A lower learning rate may help.")
        return rates

    def scales(vector: Floats) -> Floats:
        U, P, v = coordinates.unpack(vector)
        outside = np.abs(P.diagonal())
        norms = np.sqrt(np.abs((U @ T * U).sum(axis=1)) + outside)
        if problem.student.activation == "sign" and ((norms > 0) & (norms < SMALLEST_NORM)).any():
            raise Obstacle(f"Q has collapsed below {SMALLEST_NORM**2:g}. Lower the weight decay.")
        widths = np.maximum(np.sqrt(outside), method.finest_angle * norms) + SMALLEST_NORM
        outputs = np.full(len(v), np.abs(v).max() + 1e-3 * np.abs(problem.teacher.readout).max())
        return coordinates.pack(
            widths[:, None] / teacher_norms, widths[:, None] * widths, outputs + SMALLEST_NORM
        )

    return Flow(coordinates.start, velocity, scales, method.tolerance)

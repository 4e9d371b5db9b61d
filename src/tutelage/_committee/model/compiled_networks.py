"""A teacher and a student, compiled into what they make of an example's fields."""

from typing import Any, NamedTuple

from tutelage._committee.model.activations import sign
from tutelage._committee.model.network import Committee
from tutelage._numerics.arrays import Floats, Workspace
from tutelage._numerics.jit import Namespace, glue

_observers = dict[str, Namespace]()


class Examples(NamedTuple):
    """What the networks make of some examples, which are an episode or a sample.

    Attributes:
        fields: A row for each example: y (M), x (K), the label noise, and −1 for a flip or else 1.
        responses: A row for each example: g(x_k) (K), then ∂s/∂x_k (K).
        outputs: s for each example.
        labels: t for each example.
    """

    fields: Floats
    responses: Floats
    outputs: Floats
    labels: Floats

    @classmethod
    def of(cls, fields: Floats, student_units: int, workspace: Workspace | None = None) -> Examples:
        """Room for the responses to these fields."""
        count, workspace = len(fields), workspace or Workspace()
        responses = workspace("responses", count, 2 * student_units)
        return cls(fields, responses, workspace("outputs", count), workspace("labels", count))


def _bind_votes(network: Committee, first: int, is_student: bool) -> Any:
    """Σ_k v_k g(x_k) over the columns from `first`. A student also keeps its responses."""
    units, evaluate = network.units, network.g.evaluate
    has_slope, is_discrete = not network.is_hard, network.activation == "sign"

    def votes(examples: Examples, row: int, readout: Floats) -> float:
        # Equal weights are factored out of whole votes, so that equal tallies round alike.
        common = readout[first] if is_discrete else 0.0
        tally = rest = 0.0
        for k in range(units):
            activity, slope = evaluate(examples.fields[row, first + k])
            tally += activity
            rest += (readout[first + k] - common) * activity
            if is_student:
                examples.responses[row, k] = activity
                examples.responses[row, units + k] = readout[first + k] * slope if has_slope else 0
        if units == 1:
            return readout[first] * tally
        return common * tally + rest if is_discrete else rest

    return votes


def compiled_networks(teacher: Committee, student: Committee) -> Namespace:
    """The operation observe(examples, row, readout), which fills in a row from its fields.

    `readout` has the output weights, the teacher's first.
    """
    networks = teacher, student
    if (key := str([(net.units, net.g.key, net.output) for net in networks])) not in _observers:
        cacheable = all(isinstance(network.activation, str) for network in networks)
        _observers[key] = Namespace(key, observe=_bind_observe(*networks, key), cacheable=cacheable)
    return _observers[key]


def _bind_observe(teacher: Committee, student: Committee, key: str) -> Any:
    noise = teacher.units + student.units  # the column after the fields
    teacher_votes = glue(_bind_votes(teacher, 0, is_student=False), f"{key} teacher")
    student_votes = glue(_bind_votes(student, teacher.units, is_student=True), f"{key} student")
    hard_student = student.is_hard
    hard_teacher = teacher.is_hard
    sign_teacher = teacher.is_sign_unit

    def observe(examples: Examples, row: int, readout: Floats) -> None:
        fields = examples.fields
        output = student_votes(examples, row, readout)
        examples.outputs[row] = sign(output) if hard_student else output
        if sign_teacher:
            label = readout[0] * sign(fields[row, 0] + fields[row, noise])
        else:
            label = teacher_votes(examples, row, readout) + fields[row, noise]
        examples.labels[row] = (sign(label) if hard_teacher else label) * fields[row, noise + 1]

    return glue(observe, key)

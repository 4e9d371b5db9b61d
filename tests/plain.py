"""The learning algorithm as a plain NumPy loop over examples, for many runs at once.

It shares no code with the package. Each rule is spelled out again from its equation.
"""

import numpy as np
from scipy.special import erf, expit

ACTIVATIONS = {
    "sign": (np.sign, np.zeros_like),
    "erf": (lambda x: erf(x / np.sqrt(2)), lambda x: np.sqrt(2 / np.pi) * np.exp(-x * x / 2)),
    "tanh": (np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    "relu": (lambda x: np.maximum(x, 0), lambda x: 1.0 * (x > 0)),
    "linear": (lambda x: x, np.ones_like),
    "square": (np.square, lambda x: 2 * x),
}
OWN_ACTIVATIONS = {
    "softplus": (lambda x: np.logaddexp(0, x), expit),
    "clipped": (lambda x: np.clip(x, -0.5, 1.3), lambda x: 1.0 * ((x > -0.5) & (x < 1.3))),
}


def functions(network):
    own = network.activation
    return ACTIVATIONS[own] if isinstance(own, str) else OWN_ACTIVATIONS[own.name]


def rate(value, time):
    return value.functions[0](time, **value.arguments()) if callable(value) else value


def output(network, fields, weights, noise=0.0):
    if network.units == 1 and network.activation == "sign" and network.output == "linear":
        return weights[..., 0] * np.sign(fields[..., 0] + noise)
    total = np.round((weights * functions(network)[0](fields)).sum(-1), 14) + noise
    return np.sign(total) if network.output == "sign" else total


def delayed_steps(rule, Q, R, x, g, slope, s, t, time):
    """F and the output weights' steps. Axes are (example, run, unit)."""
    if rule.name == "sgd":
        return rate(rule.learning_rate, time) * (t - s) * slope, rule.output_rate * (t - s) * g
    if rule.name == "ar_hebb":
        hidden = rule.feedback == "hidden_instance"
        e = ((t - s).mean(0) / 2) ** 2 if hidden else abs(t - s).mean(0) / 2
        F = -rule.unlearning_rate * e * g
    elif rule.name == "watchful":
        position = np.arange(len(x))[:, None, None]
        F = (t - s) * np.cos(position + time) / np.diagonal(Q, 0, 1, 2) + R[:, :, -1] * x / 4
    elif rule.name == "reward":
        F = np.where((s == t).all(0), rule.rate, -rule.penalty) * g
    else:
        F = (
            rule.learning_rate
            * {
                "hebb": t + 0 * x,
                "rosenblatt": t * (s * t <= 0) + 0 * x,
                "adatron": -x * (s * t <= 0),
            }[rule.name]
        )
    return F, 0 * F


def learn(problem, J, B, inputs, noises=None):
    """Q, R and v after the inputs (example, run, N), from J (run, K, N) and B (M, N)."""
    J, v, _ = train(problem, J, B, inputs, noises)
    return J @ J.swapaxes(1, 2) / len(B.T), J @ B.T / len(B.T), v


def train(problem, J, B, inputs, noises=None, labels=None, eigenvalues=1.0):
    """J, v and the biases. Any labels replace the teacher's."""
    rule, (runs, _, N) = problem.rule, J.shape
    activation, derivative = functions(problem.student)
    v, keep = np.tile(problem.student.readout, (runs, 1)), 1 - rule.weight_decay / N
    seen, norms = [], np.linalg.norm(J, axis=2, keepdims=True)
    biases = np.tile(problem.student.offsets, (runs, 1))
    for number, xi in enumerate(inputs):
        x, y = np.einsum("rkn,rn->rk", J, xi) / np.sqrt(N), xi @ B.T / np.sqrt(N)
        noise, flip = (0.0, 1.0) if noises is None else noises[number]
        s, teacher = output(problem.student, x := x + biases, v), problem.teacher
        t = (
            flip * output(teacher, y + teacher.offsets, teacher.readout, noise)
            if teacher
            else labels[number]
        )
        seen.append(
            (xi, x, activation(x), v * derivative(x), s[:, None], t[:, None], [[number / N]])
        )
        Q, R = eigenvalues * J @ J.swapaxes(1, 2) / N, eigenvalues * J @ B.T / N
        immediate = rule.hebb_rate * activation(x) if rule.name == "ar_hebb" else 0 * x
        if rule.name == "watchful":
            immediate = Q[:, :, 0] * t[:, None] / 5
        J = keep * J + immediate[:, :, None] * xi[:, None] / np.sqrt(N)
        biases = biases + rule.bias_rate * immediate / N
        v = v * (keep if getattr(rule, "output_rate", 0) else 1)
        if len(seen) == rule.episode_length:
            episode, *rest = map(np.array, zip(*seen, strict=True))
            F, G = delayed_steps(rule, Q, R, *rest)
            biases = biases + rule.bias_rate * F.sum(0) / N
            J, v, seen = (
                J + np.einsum("lrk,lrn->rkn", F, episode) / np.sqrt(N),
                v + G.sum(0) / N,
                [],
            )
        if problem.spherical:
            J = J * norms / np.linalg.norm(J, axis=2, keepdims=True)
    return J, v, biases


def sampled_error(problem, Q, R, T, samples=400_000):
    """The error by Monte Carlo, with its standard error."""
    K, covariance = len(Q), np.block([[Q, R], [R.T, T]])
    z = np.random.default_rng(0).multivariate_normal(np.zeros(len(covariance)), covariance, samples)
    s = output(problem.student, z[:, :K], problem.student.readout)
    t = output(problem.teacher, z[:, K:], problem.teacher.readout)
    squares = problem.error_scale * (s - t) ** 2
    return squares.mean(), squares.std() / np.sqrt(samples)

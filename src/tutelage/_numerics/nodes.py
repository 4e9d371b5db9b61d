"""Many modes replaced by a few nodes, for sums of functions that are smooth in ln λ.

Each decade of λ that has more modes than nodes gets Gauss–Legendre nodes λ_j in ln λ. With their
Lagrange polynomials ℓ_j, a quantity X becomes λ_j X_j = Σ_i ℓ_j(λ_i) λ_i X_i. Some X_j are
negative.
"""

import numpy as np
from numpy.polynomial import legendre

from tutelage._numerics.arrays import Floats, Integers

_CHUNK = 2**14  # modes, whose polynomials stay in the cache


class Nodes:
    """The nodes for some eigenvalues, `count` to a decade. All that are 0 share one node."""

    def __init__(self, eigenvalues: Floats, count: int) -> None:
        self.modes, self.points = eigenvalues, legendre.leggauss(count)[0]
        with np.errstate(divide="ignore"):
            decades = np.floor(np.log10(eigenvalues))
        order = np.argsort(-decades, stable=True)
        self.panels = np.split(order, np.flatnonzero(decades[order][1:] != decades[order][:-1]) + 1)
        self.by_panel = [self._nodes(eigenvalues[panel]) for panel in self.panels]
        self.eigenvalues = np.concatenate(self.by_panel)

    def groups(self) -> Integers:
        """Number the nodes, so that those which stand for the same modes share a number."""
        pairs = zip(self.panels, self.by_panel, strict=True)
        is_new = [(np.arange(len(own)) == 0) | (len(own) == len(panel)) for panel, own in pairs]
        return np.cumsum(np.concatenate(is_new)) - 1

    def _nodes(self, values: Floats) -> Floats:
        low, high = values.min(), values.max()
        if len(values) <= len(self.points):
            return values
        return values[:1] if low == high else high * (low / high) ** ((1 + self.points) / 2)

    def _panel(self, panel: Integers, nodes: Floats, amounts: Floats) -> Floats:
        if len(nodes) in (1, len(panel)):
            return amounts[panel].sum(axis=0, keepdims=True) if len(nodes) == 1 else amounts[panel]
        values, degree = self.modes[panel], len(nodes) - 1
        places = 2 * np.log(values / values.max()) / np.log(values.min() / values.max()) - 1
        moments = sum(
            (legendre.legvander(places[own], degree).T * values[own]) @ amounts[panel[own]]
            for own in (slice(first, first + _CHUNK) for first in range(0, len(panel), _CHUNK))
        )
        return np.linalg.solve(legendre.legvander(self.points, degree).T, moments) / nodes[:, None]

    def compress(self, amounts: Floats) -> Floats:
        """X at the nodes, from X at the modes. Those are the first axis."""
        flat = amounts.reshape(len(amounts), -1)
        pairs = zip(self.panels, self.by_panel, strict=True)
        parts = [self._panel(panel, nodes, flat) for panel, nodes in pairs]
        return np.concatenate(parts).reshape(-1, *amounts.shape[1:])

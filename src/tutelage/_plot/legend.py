"""The legend of learning curves, which says once what colours mean and once what markers mean."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from tutelage._plot.labels import problem_names
from tutelage._plot.style import literal

Style = dict[str, Any]
HOLLOW: Style = {"markersize": 4, "markerfacecolor": "white", "markeredgewidth": 0.9}


class Drawn(NamedTuple):
    """What the legend needs to know of one result."""

    record: dict[str, Any]
    label: str | None
    is_alone: bool  # Its call drew no other problem, so a label says enough.
    kind: str
    marker: str
    colours: dict[str, Style]  # for each entry of a matrix, or else for ""
    is_partial: bool


class Legend:
    """All results on one pair of axes, since a later one can change how an earlier is named."""

    def __init__(self) -> None:
        self.results: list[Drawn] = []
        self.keys: WeakSet[Line2D] = WeakSet()  # A line refers to its axes, and would keep them.

    @property
    def records(self) -> list[dict[str, Any]]:
        """Each result's provenance."""
        return [result.record for result in self.results]

    def _names(self) -> list[str]:
        names = problem_names([record["problem"] for record in self.records])
        return [
            _joined(literal(own.label), "" if own.is_alone else name) if own.label else name
            for own, name in zip(self.results, names, strict=True)
        ]

    def draw(self, ax: Axes) -> None:
        """Put an empty, labelled line on the axes for each key, in place of the earlier ones."""
        names, keys, kinds = self._names(), dict[str, Style](), dict[str, Style]()
        for own, name in zip(self.results, names, strict=True):
            look = {"marker": own.marker, "linestyle": "", **HOLLOW} if own.marker else {}
            if "" in own.colours and len(set(names)) == 1:
                text = _joined(name, own.kind) + ", stopped early" * own.is_partial
                keys[text] = own.colours[""] | look
                continue
            alike = [other for other in self.results if other.colours == own.colours]
            if "" in own.colours and any(other.label != own.label for other in alike):
                keys[name or own.kind] = own.colours[""] | look  # Its label says which kind it is.
                continue
            kinds.setdefault(own.kind, {"color": "0.3", **look})
            for entry, colour in own.colours.items():
                if colour not in keys.values():
                    keys[_joined(name, entry) + ", stopped early" * own.is_partial] = colour
        if list(kinds) != ["theory"]:
            keys |= kinds
        for line in [line for line in ax.lines if line in self.keys]:
            line.remove()
        for text, style in keys.items():
            self.keys.update(ax.plot([], [], label=text, **style))


def _joined(*texts: str) -> str:
    return ": ".join(filter(None, texts))


_legends: WeakKeyDictionary[Axes, Legend] = WeakKeyDictionary()


def legend_of(ax: Axes) -> Legend:
    """The legend that belongs to these axes. Cleared axes get a new one."""
    if not ax.lines or ax not in _legends:
        _legends[ax] = Legend()
    return _legends[ax]

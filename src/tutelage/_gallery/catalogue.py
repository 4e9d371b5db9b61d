"""The gallery's items. They are read from their source, so listing them loads no numerics."""

import ast
import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module, resources

from tutelage._core.errors import InputError
from tutelage._core.names import spelling
from tutelage.reproduce import Finding

GROUPS = ("wagenaar", "bergmann", "beyond")
_PACKAGE = "tutelage.reproduce"


@dataclass(frozen=True)
class Item:
    """One figure with its claims. Calling it computes them."""

    name: str
    group: str
    title: str
    caption: str
    module: str
    function: str

    def __call__(self, quick: bool = False) -> Finding:
        compute: Callable[[bool], Finding] = getattr(import_module(self.module), self.function)
        return compute(quick)

    @property
    def script(self) -> str:
        """A program that runs by itself: the function, and what it uses of its module."""
        source = _source(self.module)
        parts = {name: node for node in ast.parse(source).body for name in _names_bound(node)}
        needed, waiting = set[ast.stmt](), [parts[self.function]]
        while waiting:
            needed.add(node := waiting.pop())
            used = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
            waiting += {parts[name] for name in used & parts.keys()} - needed
        lines, text = source.splitlines(), ""
        for node in sorted(needed, key=lambda node: node.lineno):
            own = "\n".join(lines[node.lineno - 1 : node.end_lineno])
            gap = 2 if isinstance(node, ast.FunctionDef) else not lines[node.lineno - 2]
            text += "\n" * gap * bool(text) + own + "\n"
        return (
            f'{text}\n\nif __name__ == "__main__":\n    print(finding := {self.function}())\n'
            f'    tl.save_figure(finding.figure, "{self.name}")\n'
        )


def _source(module: str) -> str:
    package, _, name = module.rpartition(".")
    return resources.files(package).joinpath(f"{name}.py").read_text(encoding="utf-8")


def _names_bound(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name for alias in node.names]
    if isinstance(node, ast.Assign):
        return [ast.unparse(target) for target in node.targets]
    return [node.name] if isinstance(node, ast.FunctionDef) else []


def heading(group: str) -> str:
    """The work that a group reproduces."""
    return str(import_module(f"{_PACKAGE}.{group}").__doc__)


@cache
def _items() -> tuple[Item, ...]:
    items = []
    for group in GROUPS:
        for name in import_module(f"{_PACKAGE}.{group}").MODULES:
            module = f"{_PACKAGE}.{group}.{name}"
            for node in ast.parse(_source(module)).body:
                if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
                    title, _, caption = (ast.get_docstring(node) or "").partition("\n")
                    own = re.sub(r"(?<=\d)_", ".", node.name).replace("_", "-")
                    caption = " ".join(caption.split())
                    items.append(Item(f"{group}-{own}", group, title, caption, module, node.name))
    # Numbered figures stand in their own order, whichever of them share a module.
    figures = iter(sorted((x for x in items if "figure" in x.name), key=lambda x: x.name))
    return tuple(next(figures) if "figure" in item.name else item for item in items)


def gallery(names: str | Iterable[str] = ()) -> dict[str, Item]:
    """The gallery's items by name. Call one for its `Finding`, or read its `script`.

    Args:
        names: Groups or items, whose group may be left out. The default is all.
    """
    meanings: dict[str, list[Item]] = {}
    for item in _items():
        for name in (item.group, item.name, item.name.removeprefix(item.group)):
            meanings.setdefault(spelling(name), []).append(item)
    chosen: list[Item] = []
    for name in [names] if isinstance(names, str) else names:
        if (key := spelling(str(name))) not in meanings:
            close = [own for own in meanings if key and key in own]
            close = (
                difflib.get_close_matches(key, meanings, n=3, cutoff=0.75)
                + close
                + difflib.get_close_matches(key, meanings, n=4)
            )
            hints = dict.fromkeys(own if own in GROUPS else meanings[own][0].name for own in close)
            raise InputError(
                f"There is no item or group {name!r}. "
                + f"Did you mean {', '.join(list(hints)[:6])}? " * bool(hints)
                + f"The groups are {', '.join(GROUPS)}, and `tutelage reproduce --list` shows "
                "their items."
            )
        chosen += meanings[key]
    return {item.name: item for item in _items() if item in chosen or not chosen}

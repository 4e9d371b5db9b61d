"""Names as people type them. This loads no numerical library."""

import difflib
from collections.abc import Iterable


def spelling(name: str) -> str:
    """A name without the case and separators in which people differ."""
    return "".join(filter(str.isalnum, name.lower()))


def suggest(name: object, known: Iterable[str]) -> str:
    """The remedy for an unknown name."""
    by_spelling = {spelling(option): option for option in known}
    close = difflib.get_close_matches(spelling(str(name)), by_spelling, n=1)
    options = f"choose from {', '.join(by_spelling.values())}"
    return f"did you mean {by_spelling[close[0]]!r}? Or {options}" if close else options

"""Names as people type them. This loads no numerical library."""


def spelling(name: str) -> str:
    """A name without the case and separators in which people differ."""
    return "".join(filter(str.isalnum, name.lower()))

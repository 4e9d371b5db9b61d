"""What an item of the gallery returns."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure


@dataclass
class Claim:
    """A statement of a source, and what we measure.

    Attributes:
        source: The work, and the place in it.
        claim: The statement, worded so that it says what `measured` is.
        published: The source's number, or its words.
        measured: Our number, which may be an array of one element.
        holds: Whether the measurement bears the statement out.
        remark: What else we found. A claim that does not hold needs one.
    """

    source: str
    claim: str
    published: Any
    measured: Any
    holds: Any
    remark: str = ""

    def __post_init__(self) -> None:
        self.published, self.measured = (
            x.item() if hasattr(x, "item") else x for x in (self.published, self.measured)
        )
        self.holds = bool(self.holds)
        if not isinstance(self.measured, str) and not math.isfinite(self.measured):
            raise ValueError(f"The measurement for {self.claim!r} gave {self.measured}.")

    @classmethod
    def near(
        cls, source: str, claim: str, published: Any, measured: Any, within: float, remark: str = ""
    ) -> Self:
        """A number that holds if ours is `within` that share of it."""
        holds = abs(measured - published) <= within * abs(published)
        return cls(source, claim, published, measured, holds, remark)


@dataclass
class Finding:
    """A figure, the results and tables behind it by name, and the claims that they test."""

    figure: Figure
    data: dict[str, xr.Dataset | pd.DataFrame]
    claims: list[Claim]

    def __str__(self) -> str:
        return "\n".join(
            f"{'holds' if own.holds else 'FAILS'}  {own.claim}\n"
            f"       published {shown(own.published)}, measured {shown(own.measured)}. {own.remark}"
            for own in self.claims
        )


def shown(value: object) -> str:
    """A published or measured value, for people to read."""
    return f"{value:.6g}" if isinstance(value, float) else str(value)

"""The errors and warnings that users meet."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr


class InputError(ValueError):
    """A description, an argument or a file cannot be used. The message says what to change."""


class RuleError(InputError):
    """A user's rule, activation or schedule cannot be compiled, raised, or gave a wrong value."""


class FolderTaken(InputError):
    """A folder holds the results of another job."""


class NotFitted(InputError, AttributeError):
    """A model was used before `fit`. It is an AttributeError too, as in scikit-learn."""


class SeriesWarning(UserWarning):
    """A series' dates descend or skip, or its fit behaves nothing like it."""


class FlowError(RuntimeError):
    """The theory could not be followed to the last time.

    Attributes:
        cause: Why not.
        time: How far it was followed.
        partial: The result at the requested times up to there.
    """

    def __init__(self, cause: str, time: float, partial: xr.Dataset | None = None) -> None:
        super().__init__(cause, time, partial)
        self.cause, self.time, self.partial = cause, time, partial

    @classmethod
    def stopping(cls, partial: xr.Dataset, cause: str, time: float) -> FlowError:
        """The error for a partial result, which is marked so that it cannot pass for whole."""
        error = cls(cause, time, partial)
        partial.attrs["stopped"] = str(error)
        return error

    def __str__(self) -> str:
        return f"The theory stops at time {self.time:.6g}: {self.cause}"


class Undecided(RuntimeError):
    """An analysis found no answer that it can vouch for. The message says what to try."""


class DivergenceWarning(UserWarning):
    """Some simulated runs diverged. The result's `status` says which."""


class SweepWarning(UserWarning):
    """Some cells of a sweep have no result. Its `status` and `reason` say which and why."""

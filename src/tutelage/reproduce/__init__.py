"""The gallery: each figure and claim of the two works, and some beyond them.

An item is a public function in a group's modules. It takes `quick`, uses only the public interface
and returns a `Finding`. The first line of its docstring is its title, and the rest its caption.
"""

from tutelage.reproduce.finding import Claim, Finding

__all__ = ["Claim", "Finding"]

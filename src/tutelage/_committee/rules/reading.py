"""Which fields of its units a rule may look at, as far as its bytecode tells."""

import dis
import itertools
from functools import lru_cache
from types import CodeType

from tutelage._committee.rules.base import Parts, Unit
from tutelage._core.user_code import helpers, instructions, reads


def may_read(parts: Parts, name: str) -> bool:
    """Whether a rule may look at this field of its units, by name or as an item of the tuple."""
    functions = [function for role, function in parts.functions().items() if role != "feedback"]
    passing = [function for function in functions if _passes_unit_on(function.__code__)]
    codes = [helper.__code__ for function in passing for helper in helpers(function)]
    return any(reads(function, name) for function in functions) or any(map(_takes_items, codes))


@lru_cache(maxsize=1024)
def _passes_unit_on(code: CodeType) -> bool:
    """Whether a function does anything with its first argument but read attributes."""
    for step, following in itertools.pairwise(instructions(code)):
        # One instruction may load two variables, and an attribute is read from the second.
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        unread = names[:-1] if following.opname in ("LOAD_ATTR", "LOAD_METHOD") else names
        if step.opcode in dis.haslocal + dis.hasfree and code.co_varnames[0] in unread:
            return True
    return False


@lru_cache(maxsize=1024)
def _takes_items(code: CodeType) -> bool:
    by_place = ("BINARY_SUBSCR", "BINARY_SLICE", "UNPACK_EX", "CALL_FUNCTION_EX")
    return any(
        step.opname in by_place
        or step.argrepr == "[]"
        or step.argval == "getattr"
        or (step.opname, step.argval) == ("UNPACK_SEQUENCE", len(Unit._fields))
        for step in instructions(code)
    )

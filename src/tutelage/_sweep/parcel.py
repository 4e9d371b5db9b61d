"""A plan on its way to a worker, with the user's own code.

A worker may lack that code, or still hold an older version of it from an earlier sweep.
"""

import importlib
import os
import secrets
import socket
import sys
from contextlib import ExitStack, suppress
from functools import lru_cache
from types import FunctionType, ModuleType

import cloudpickle

from tutelage._core.errors import InputError
from tutelage._core.identity import reached, users_imports
from tutelage._core.libraries import is_users
from tutelage._sweep.plan import Plan


def _process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def _users_modules() -> dict[str, ModuleType]:
    return {
        name: module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and module.__name__ == name != "__main__"
        and str(vars(module).get("__file__")).endswith(".py")
        and is_users(name)
    }


def packed(plan: Plan) -> bytes:
    """The plan, and the modules that its functions import as they are in this process."""
    values = reached(plan.job, plan.problem, plan.arguments, plan.grid)
    functions = (x for x in values if isinstance(x, FunctionType) and is_users(x.__module__ or ""))
    imported = {module.__name__ for own in functions for module in users_imports(own)}
    own = _users_modules()
    sent = {name: own[name] for name in own if name.partition(".")[0] in imported}

    def parcel(modules: dict[str, ModuleType]) -> bytes:
        content = cloudpickle.dumps((modules, plan))
        return cloudpickle.dumps((_process(), secrets.token_hex(8), content))  # new for each sweep

    with ExitStack() as stack:
        for name in own.keys() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(own[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, own[name])
        for modules in (sent, {}):
            with suppress(Exception):  # What cannot be copied is imported afresh instead.
                return parcel(modules)
    try:
        return parcel({})
    except Exception as error:
        raise InputError(
            f"The job cannot be sent to a worker ({error}); let it open its own files and "
            "connections, or pass workers=1."
        ) from error


@lru_cache(maxsize=1)
def unpacked(parcel: bytes) -> Plan:
    """The plan. In another process than the sender's, it replaces the user's modules."""
    sender, _, content = cloudpickle.loads(parcel)
    if sender == _process():
        return cloudpickle.loads(content)[1]
    for name in _users_modules():
        sys.modules.pop(name, None)
    importlib.invalidate_caches()
    modules, plan = cloudpickle.loads(content)
    sys.modules.update(modules)
    return plan

"""Turning a task into bytes for another process."""

import sys
from contextlib import ExitStack
from functools import cache

import cloudpickle


def pack(task: object) -> bytes:
    """Code that a fresh interpreter could not import travels whole, as a script's own does.

    A test runner or a plug-in loader may have loaded such a module straight from its file.
    """
    with ExitStack() as stack:
        registered = cloudpickle.list_registry_pickle_by_value()
        for name, module in list(sys.modules.items()):
            facts = getattr(module, "__dict__", {})
            is_source = facts.get("__name__") == name and str(facts.get("__file__")).endswith(".py")
            if is_source and name not in registered and not _is_findable(name.partition(".")[0]):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        packed: bytes = cloudpickle.dumps(task)
    return packed


@cache
def _is_findable(package: str) -> bool:
    return any(finder.find_spec(package, None) for finder in sys.meta_path)

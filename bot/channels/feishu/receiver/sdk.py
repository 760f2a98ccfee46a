"""Imports lark-oapi's WebSocket client without the rest of the SDK. Only the receiver may import this.

Two modules pull in a generated package for each of Feishu's APIs, 11,000 modules that take 150 MB and
seconds of CPU: the SDK's `__init__`, and its event dispatcher. The client needs nothing from the first, and
from the second only a name for an annotation. So both are put into `sys.modules` without being run, which
leaves `import lark_oapi` useless to anything else in the process.
"""

import sys
from importlib import import_module, util
from typing import Any


def _register_without_running(name: str, **attributes: Any) -> None:
    """Make a module count as imported. It is empty, but a package's submodules can still be found."""
    spec = util.find_spec(name)
    if not spec:
        raise ModuleNotFoundError(f"No module named {name!r}")
    sys.modules[name] = util.module_from_spec(spec)
    vars(sys.modules[name]).update(attributes)


_register_without_running("lark_oapi")
_register_without_running("lark_oapi.event.dispatcher_handler", EventDispatcherHandler=object)
ws: Any = import_module("lark_oapi.ws.client")

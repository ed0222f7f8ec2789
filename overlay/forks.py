"""What the child of a fork must put right, since it has the objects of all threads and only one."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Protocol
from weakref import WeakSet


class _Inherited(Protocol):
    def after_fork(self) -> None: ...


_watched: "WeakSet[_Inherited]" = WeakSet()


def in_each_child(action: Callable[[], object]) -> None:
    """Run an action in the child of every later fork."""
    if hasattr(os, "register_at_fork"):  # Windows has no fork
        os.register_at_fork(after_in_child=action)


def watch_forks(inherited: _Inherited) -> None:
    """Call its `after_fork` in each child, for as long as it lives."""
    _watched.add(inherited)


def _tell_watched() -> None:
    for inherited in list(_watched):
        inherited.after_fork()


def _unlock_cached_properties() -> None:
    """Up to Python 3.11 each has a lock for all instances, which a lost thread may have held."""
    for name, module in list(sys.modules.items()):
        if module and name.partition(".")[0] in ("hw", "overlay", "pynq_driver"):
            for kind in vars(module).values():
                for member in vars(kind).values() if isinstance(kind, type) else ():
                    if isinstance(member, cached_property):
                        vars(member)["lock"] = threading.RLock()


in_each_child(_tell_watched)
if sys.version_info < (3, 12):
    in_each_child(_unlock_cached_properties)

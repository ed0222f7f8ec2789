"""What all keys have in common: they are bound to a device, and keep what they have prepared."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from pynq_driver.errors import InvalidArgument
from pynq_driver.schemes.family import PrivateHalf, PublicHalf
from pynq_driver.schemes.operation import Operation
from pynq_driver.schemes.runner import Runner

_KEPT_OPERATIONS = 32


class _NotPicklable(InvalidArgument, TypeError):
    """`pickle`'s own refusals are a `TypeError`."""


class Immutable:
    """Is its own copy, and explains why it cannot be pickled."""

    __slots__ = ()

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: dict[Any, Any]) -> Any:
        return self

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise _NotPicklable(
            "a key is bound to its device, and so cannot be pickled: "
            "pass on its file (to_pem), and open that with device.load_key"
        )


class Prepared(dict[Any, Operation]):
    """A key's operations, by the options that they were prepared for."""

    def get_or_make(self, make: Callable[..., Operation], *options: Any) -> Operation:
        """Give what `make(*options)` gave last time. It must not refer to the key itself."""
        key = make.__name__, options
        try:
            return self[key]
        except KeyError:
            if len(self) >= _KEPT_OPERATIONS:
                self.clear()
        except TypeError:  # An option that can change, or a wrong one, which `make` refuses.
            return make(*options)
        self[key] = operation = make(*options)
        return operation


class BoundPrivateKey(Immutable, PrivateHalf):
    """A secret, bound to the device that uses it."""

    __slots__ = ("_prepared", "_public")

    def __init__(self, secret: Any) -> None:
        super().__init__(secret)
        self._prepared = Prepared()
        self._public: Any = None

    def _public_key(self, kind: type[BoundPublicKey]) -> Any:
        secret = self._secret
        value, known = secret.public(), self._public
        if known is None or known._value != value:
            known = self._public = kind(secret.runner, secret.family, value)
        return known


class BoundPublicKey(Immutable, PublicHalf):
    """A validated public value, bound to a device."""

    __slots__ = ("_prepared",)

    def __init__(self, runner: Runner, family: Any, value: Any) -> None:
        super().__init__(runner, family, value)
        self._prepared = Prepared()


def for_asyncio() -> Any:
    """Import the module that serves asyncio, which is slow to import on the board."""
    from pynq_driver.keys import background

    return background

"""What all keys have in common: they are bound to a device, and keep what they have prepared."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NoReturn

from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.schemes.family import PrivateHalf, PublicHalf
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import Secret
from pynq_driver.errors import InvalidArgument

if TYPE_CHECKING:
    from pynq_driver.crypto.keys.formats.stored import Stored


class _NotPicklable(InvalidArgument, TypeError):
    """`pickle`'s own refusals are a `TypeError`."""


class Immutable:
    """A key: copying gives the same object, and pickling is refused with the reason."""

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


class OperationCache:
    """A key's operations, each prepared once for its options and the device's present core."""

    def __init__(self, runner: Runner, *key: Any) -> None:
        self._runner, self._make = runner, partial(_make, (runner, *key))
        self._cached = lru_cache(maxsize=32)(self._make)

    def get(self, make: Callable[..., Operation], *options: Any) -> Any:
        """Give `make(runner, *key, *options)`."""
        try:
            return self._cached(self._runner.supervisor.swaps, make, options)
        except TypeError:  # A mutable option cannot be cached, and `make` refuses a wrong one.
            return self._make(None, make, options)


def _make(bound: tuple[Any, ...], _swaps: object, make: Callable[..., Any], options: Any) -> Any:
    return make(*bound, *options)


class _Exported:
    """Writes a key in the formats that every family shares. Their modules load on first use."""

    __slots__ = ()

    def to_jwk(self) -> dict[str, str]:
        """Write the key as a JSON Web Key, ready for `json.dumps`."""
        from pynq_driver.crypto.keys.formats.jwk import write_jwk

        return write_jwk(self._stored())

    def _stored(self) -> Stored:
        """Give the key's plain values. A private key's include its public part."""
        raise NotImplementedError

    def _openssh(self, password: BytesLike | str | None) -> bytes:
        from pynq_driver.crypto.keys.formats.openssh import write_openssh

        return write_openssh(self._stored(), password)


class BoundPrivateKey(Immutable, _Exported, PrivateHalf):
    """A secret, bound to the device that uses it."""

    __slots__ = ("_prepared", "_public")

    def __init__(self, runner: Runner, secret: Secret) -> None:
        super().__init__(runner, secret)
        self._prepared = OperationCache(runner, secret)
        self._public: Any = None

    def to_openssh(self, *, password: BytesLike | str | None = None) -> bytes:
        """Write the key as OpenSSH's private key file, encrypted if there is a password."""
        return self._openssh(password)

    def _public_key(self, kind: type[BoundPublicKey]) -> Any:
        secret = self._secret
        value, known = secret.public(self._runner), self._public
        if known is None or known._value != value:
            known = self._public = kind(self._runner, secret.family, value)
        return known

    def __repr__(self) -> str:
        kind, name, family = type(self).__name__, self._secret.name, self._secret.family.name
        if name is not None:
            return f"<{kind} {name!r} on {family}, in the service>"
        return f"<{kind} on {family}>" if kind == "PrivateKey" else f"<{kind}>"


class BoundPublicKey(Immutable, _Exported, PublicHalf):
    """A validated public value, bound to a device."""

    __slots__ = ("_prepared",)

    def __init__(self, runner: Runner, family: Any, value: Any) -> None:
        super().__init__(runner, family, value)
        self._prepared = OperationCache(runner, family, value)

    def to_openssh(self) -> bytes:
        """Write the key as a line of OpenSSH's `authorized_keys`."""
        return self._openssh(None)


def for_asyncio() -> Any:
    """Import the module that serves asyncio, which is slow to import on the board."""
    from pynq_driver.crypto.keys import background

    return background

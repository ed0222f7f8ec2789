"""What all keys have in common: they are bound to a device, and keep what they have prepared."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.schemes.family import PrivateHalf, PublicHalf
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.errors import InvalidArgument

if TYPE_CHECKING:
    from pynq_driver.crypto.keys.formats.stored import Stored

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


class _Exported:
    """Writes a key in the formats that every family shares. Their modules load on first use."""

    __slots__ = ()

    def to_jwk(self) -> dict[str, str]:
        """Write the key as a JSON Web Key, ready for `json.dumps`."""
        from pynq_driver.crypto.keys.formats.jwk import write_jwk

        return write_jwk(self._stored())

    def _stored(self) -> Stored:
        """The key's plain values. A private key's include its public part."""
        raise NotImplementedError

    def _openssh(self, password: BytesLike | str | None) -> bytes:
        from pynq_driver.crypto.keys.formats.openssh import write_openssh

        return write_openssh(self._stored(), password)


class BoundPrivateKey(Immutable, _Exported, PrivateHalf):
    """A secret, bound to the device that uses it."""

    __slots__ = ("_prepared", "_public")

    def __init__(self, secret: Any) -> None:
        super().__init__(secret)
        self._prepared = Prepared()
        self._public: Any = None

    def to_openssh(self, *, password: BytesLike | str | None = None) -> bytes:
        """Write the key as OpenSSH's private key file, encrypted if there is a password."""
        return self._openssh(password)

    def _public_key(self, kind: type[BoundPublicKey]) -> Any:
        secret = self._secret
        value, known = secret.public(), self._public
        if known is None or known._value != value:
            known = self._public = kind(secret.runner, secret.family, value)
        return known


class BoundPublicKey(Immutable, _Exported, PublicHalf):
    """A validated public value, bound to a device."""

    __slots__ = ("_prepared",)

    def __init__(self, runner: Runner, family: Any, value: Any) -> None:
        super().__init__(runner, family, value)
        self._prepared = Prepared()

    def to_openssh(self) -> bytes:
        """Write the key as a line of OpenSSH's `authorized_keys`."""
        return self._openssh(None)


def for_asyncio() -> Any:
    """Import the module that serves asyncio, which is slow to import on the board."""
    from pynq_driver.crypto.keys import background

    return background

"""Managing the service's keys from a client: making, importing, listing, sharing and removing."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from pynq_driver.crypto.schemes.family import PrivateHalf
from pynq_driver.device.service import wire
from pynq_driver.device.service.connection import across_a_restart
from pynq_driver.errors import HardwareError, InvalidArgument, InvalidKey

Uses: TypeAlias = str | Iterable[str] | None
"""One or more of "sign" and "exchange"."""
Account: TypeAlias = str | int | None
"""A user or a group on the service's machine, by its name or number."""


class Grant(NamedTuple):
    """What a "user" or a "group" other than the owner may do with a key."""

    kind: str
    id: int
    name: str
    uses: tuple[str, ...]


@dataclass(frozen=True)
class KeyInfo:
    """A named key, as the user who asked may see it."""

    name: str
    curve: str
    owner: int
    owner_name: str
    uses: tuple[str, ...]
    """What this user may do with it."""
    allowed: tuple[Grant, ...]
    """Empty for all but the owner and root."""
    encrypted: bool
    """Whether its file is."""
    fingerprint: str = field(repr=False)
    """The SHA-256 of `public_der`, in hex."""
    public_der: bytes = field(repr=False)
    """Its SubjectPublicKeyInfo."""
    certificates: tuple[bytes, ...] = field(repr=False)
    """Those of NAME.crt in DER, with the key's own first."""
    ssh_certificate: bytes | None = field(repr=False)
    """That of NAME-cert.pub, in OpenSSH's binary form."""


class Keys:
    """The keys of a service, as `device.keys` gives them. `ask` sends a frame to it."""

    def __init__(self, ask: Callable[[bytes], bytes]) -> None:
        self._ask = ask

    def new(self, name: str, curve: str = "P-256", uses: Uses = None) -> KeyInfo:
        """Make a key in the service. By default it only signs, or if it cannot, only exchanges."""
        if not isinstance(curve, str):
            raise InvalidArgument("name the curve. A key on a curve of your own can be imported")
        return _info(self._request("new", name, curve=curve, uses=_listed(uses)))

    def import_key(self, name: str, key: Any, uses: Uses = None) -> KeyInfo:
        """Copy a private key into the service. It has the uses of a `new` key."""
        file = key.to_pem() if isinstance(key, PrivateHalf) else None  # type: ignore[attr-defined]
        if file is None:
            raise InvalidKey(f"a private key is needed, and not {type(key).__name__}")
        return _info(self._request("import", name, pem=file.decode(), uses=_listed(uses)))

    def allow(
        self, name: str, *, user: Account = None, group: Account = None, uses: Uses = None
    ) -> KeyInfo:
        """Let a user or a group use a key: in these ways, or by default in all that it has."""
        return _info(self._request("allow", name, **_account(user, group), uses=_listed(uses)))

    def revoke(
        self, name: str, *, user: Account = None, group: Account = None, uses: Uses = None
    ) -> KeyInfo:
        """Take back what `allow` gave. This holds from each client's next request."""
        return _info(self._request("revoke", name, **_account(user, group), uses=_listed(uses)))

    def remove(self, key: str | KeyInfo) -> None:
        """Delete a key for good. Given a `KeyInfo`, it spares another key that took the name."""
        if isinstance(key, KeyInfo):
            self._request("remove", key.name, fingerprint=key.fingerprint)
        else:
            self._request("remove", key, fingerprint=None)

    def info(self, name: str) -> KeyInfo:
        """Describe one key."""
        return _info(across_a_restart(lambda: self._request("info", name)))

    def list(self) -> tuple[KeyInfo, ...]:
        """Describe the keys that this user may use, in the order of their names."""
        found: tuple[KeyInfo, ...] = ()
        while page := self._page(found[-1].name if found else ""):
            found += page
        return found

    def _page(self, after: str) -> tuple[KeyInfo, ...]:
        return tuple(map(_info, across_a_restart(lambda: self._request("list", after))["keys"]))

    def _request(self, action: str, name: str, **fields: Any) -> dict[str, Any]:
        if not isinstance(name, str) or len(name) > 255:
            raise InvalidArgument("a key's name is a string of at most 255 characters")
        request = wire.pack_json({"action": action, "name": name, **fields})
        return wire.unpack_json(self._ask(wire.frame(wire.MANAGE, request)), dict)


def service_status(ask: Callable[[bytes], bytes]) -> dict[str, Any]:
    """Ask a service for its health and its counters."""
    return wire.unpack_json(across_a_restart(lambda: ask(wire.frame(wire.STATUS))), dict)


def _listed(uses: Uses) -> list[str] | None:
    if uses is None:
        return None
    return [*map(str, uses if isinstance(uses, Iterable) and not isinstance(uses, str) else [uses])]


def _account(user: Account, group: Account) -> dict[str, str]:
    if (user is None) == (group is None):
        raise InvalidArgument("name either a user or a group")
    kind, account = ("group", group) if user is None else ("user", user)
    return {"kind": kind, "account": str(account)}


def _info(fields: dict[str, Any]) -> KeyInfo:
    try:
        decoded: dict[str, Any] = {
            "uses": tuple(fields["uses"]),
            "allowed": tuple(
                Grant(k, id, name, (*uses,)) for k, id, name, uses in fields["allowed"]
            ),
            "public_der": bytes.fromhex(fields["public_der"]),
            "certificates": tuple(map(bytes.fromhex, fields["certificates"])),
            "ssh_certificate": bytes.fromhex(fields["ssh_certificate"]) or None,
        }
        return KeyInfo(**fields | decoded)
    except (KeyError, TypeError, ValueError):
        raise HardwareError("the service sent a malformed description of a key") from None

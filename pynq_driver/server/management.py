"""The service's side of `pynq-ecc keys`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pynq_driver.device.service import wire
from pynq_driver.device.service.peers import id_of, name_of
from pynq_driver.errors import Error, HardwareError, KeyUnavailable
from pynq_driver.server.access import Access
from pynq_driver.server.keyring import NamedKey
from pynq_driver.server.log import log
from pynq_driver.server.rights import checked_uses, in_order

MOST_REQUEST_BYTES = 16 << 10
_PAGE_BYTES = 1 << 20


def manage(access: Access, request: dict[str, Any]) -> dict[str, Any]:
    """Carry out a request to list, describe, add, share or remove keys, and give the reply."""
    match request:
        case {"action": "list", "name": str(after)}:
            return {"keys": list(_page(access, after))}
        case {"action": "info", "name": str(name)}:
            return _described(access, access.key(name, "read"))
        case {"action": "new", "name": str(name), "curve": str(curve), "uses": uses}:
            return _add(access, "new", name, curve, None, uses)
        case {"action": "import", "name": str(name), "pem": str(pem), "uses": uses}:
            return _add(access, "import", name, "", pem.encode(errors="replace"), uses)
        case {
            "action": "allow" | "revoke" as action,
            "name": str(name),
            "kind": "user" | "group" as kind,
            "account": str(account),
            "uses": uses,
        }:
            return _share(access, action, name, kind, account, uses)
        case {"action": "remove", "name": str(name), "fingerprint": str() | None as fingerprint}:
            named = access.key(name, "remove", fingerprint)
            with _logged(access, "remove", name) as details:
                _check_owner(access, named)
                access.keyring.remove(named)
                details["fingerprint"] = named.fingerprint[:16]
            return {}
    raise wire.Malformed("the frame lacks an action on keys, or its fields")


def _add(
    access: Access, action: str, name: str, curve: str, pem: bytes | None, uses: Any
) -> dict[str, Any]:
    with _logged(access, action, name) as details:
        named = access.keyring.add(name, access.peer.user, curve, pem, _uses(uses))
        details |= {"fingerprint": named.fingerprint[:16], "uses": in_order(named.rights.uses)}
    return _described(access, named)


def _share(
    access: Access, action: str, name: str, kind: str, account_name: str, uses: Any
) -> dict[str, Any]:
    named = access.key(name, action)
    with _logged(access, action, name) as details:
        _check_owner(access, named)
        account = kind, id_of(kind, account_name)
        change = named.rights.allowing if action == "allow" else named.rights.revoking
        named = access.keyring.set_rights(named, change(account, _uses(uses)))
        left = in_order(named.rights.grants.get(account, ()))
        details |= {"fingerprint": named.fingerprint[:16], f"for_{kind}": account[1], "uses": left}
    return _described(access, named)


def _uses(given: Any) -> frozenset[str] | None:
    return None if given is None else checked_uses(given)


def _check_owner(access: Access, named: NamedKey) -> None:
    if not named.rights.managed_by(access.peer):
        raise KeyUnavailable(
            f"only root and its owner are allowed to change the key {named.name!r}"
        )


@contextmanager
def _logged(access: Access, action: str, name: str) -> Iterator[dict[str, Any]]:
    """Log a change, with the details that the block adds, or its refusal."""
    details: dict[str, Any] = {}
    try:
        yield details
    except Error as error:
        access.refuse(action, name, error)
        raise
    except OSError as error:
        cause = f"the service cannot write its folder of keys: {error.strerror}"
        access.record(action, key=name, result="failed", reason=cause)
        log.error("%s", cause)
        raise HardwareError(cause) from None
    access.record(action, key=name, **details, result="done")


def _page(access: Access, after: str) -> Iterator[dict[str, Any]]:
    """Describe the keys whose names follow `after`, until the reply is long enough."""
    size = 0
    for named in access.visible_keys() if after or access.way == "socket" else access.keys():
        if named.name > after and size < _PAGE_BYTES:
            size += len(wire.pack_json(described := _described(access, named)))
            yield described


def _described(access: Access, named: NamedKey) -> dict[str, Any]:
    """Give the fields of a `KeyInfo`."""
    rights = named.rights
    grants = rights.grants if rights.managed_by(access.peer) else {}
    return {
        "name": named.name,
        "curve": named.key._secret.family.name,
        "owner": rights.owner,
        "owner_name": name_of("user", rights.owner),
        "uses": in_order(rights.uses_of(access.peer)),
        "allowed": [[*each, name_of(*each), in_order(uses)] for each, uses in grants.items()],
        "encrypted": named.file.encrypted,
        "fingerprint": named.fingerprint,
        "public_der": named.public_der.hex(),
        "certificates": [each.hex() for each in named.certificates],
        "ssh_certificate": (named.ssh_certificate or b"").hex(),
    }

"""Keys that a client lends for its batches, so that they work from a key slot."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from pynq_driver.crypto.schemes.families import family_of
from pynq_driver.crypto.schemes.secret import Secret
from pynq_driver.crypto.schemes.weierstrass import Weierstrass
from pynq_driver.device.service import wire
from pynq_driver.server.clients import Order
from pynq_driver.server.key_work import KeyWork, Prepared, Reply
from pynq_driver.server.tenancy import Tenancy

_KEPT_OPERATIONS = 8


class Loans:
    """One client's lent keys. They are a tenant of their own, so no other's work meets them."""

    def __init__(self, work: KeyWork, tenancy: Tenancy) -> None:
        self._work, self._tenancy = work, tenancy
        self._prepared = lru_cache(_KEPT_OPERATIONS)(self._prepare)

    def use(self, description: bytes, items: Sequence[bytes], reply: Reply) -> Order:
        """Order the work that a request describes."""
        return self._work.order(self._prepared(description), items, reply)

    def _prepare(self, description: bytes) -> Prepared:
        curve, digits, *work = wire.unpack_description(description)
        return self._work.prepare(self, _secret(curve, digits), *work)

    def close(self) -> None:
        """Forget the keys, and erase their slots."""
        self._prepared.cache_clear()
        self._tenancy.leave(self)


def _secret(curve: str, digits: str) -> Secret:
    family, value = family_of(curve), None
    with suppress(ValueError):
        value = int(digits, 16) if isinstance(family, Weierstrass) else bytes.fromhex(digits)
    if value is None:
        raise wire.Malformed("the frame lacks a private key in hex")
    return family.secret(value)

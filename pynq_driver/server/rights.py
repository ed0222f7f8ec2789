"""Who may do what with a named key."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from pynq_driver.device.service.peers import ROOT, Peer
from pynq_driver.errors import InvalidArgument

SIGN, EXCHANGE = USES = "sign", "exchange"
"""`EXCHANGE` covers all work on a point of the client's choice: ECDH and decryption."""
MOST_GRANTS = 64
"""For one key."""

Account: TypeAlias = tuple[str, int]
"""The word "user" or "group", and an id."""


@dataclass(frozen=True)
class Rights:
    """A key's owner, the uses that it has at all, and those that others have been allowed."""

    owner: int
    uses: frozenset[str]
    grants: Mapping[Account, frozenset[str]] = field(default_factory=dict)

    def managed_by(self, peer: Peer) -> bool:
        """Whether a client may share or remove the key."""
        return peer.user in (self.owner, ROOT)

    def uses_of(self, peer: Peer) -> frozenset[str]:
        """Give what a client may do with the key. One that may do nothing does not see it."""
        if self.managed_by(peer):
            return self.uses
        accounts = [("user", peer.user), *(("group", each) for each in peer.groups)]
        return self.uses & {use for each in accounts for use in self.grants.get(each, ())}

    def allowing(self, account: Account, uses: frozenset[str] | None) -> Rights:
        """Add to an account's uses. None stands for all."""
        if uses and (lacking := uses - self.uses):
            raise InvalidArgument(
                f"the key's only use is to {spelled(self.uses)}, so nobody can be allowed to "
                f"{spelled(lacking)}"
            )
        if account == ("user", self.owner):
            return self
        granted = self.grants.get(account, frozenset()) | (uses or self.uses)
        if len(grants := {**self.grants, account: granted}) > MOST_GRANTS:
            raise InvalidArgument(f"a key can be shared with {MOST_GRANTS} users and groups")
        return replace(self, grants=grants)

    def revoking(self, account: Account, uses: frozenset[str] | None) -> Rights:
        """Take from an account's uses. None stands for all."""
        if account == ("user", self.owner):
            raise InvalidArgument("that user owns the key, and so has all of its uses")
        granted, taken = self.grants.get(account, frozenset()), uses or frozenset(USES)
        if not granted & taken:
            raise InvalidArgument(
                f"that {account[0]} has not been allowed to {spelled(taken, 'or')} with the key: "
                "`pynq-ecc keys list` shows who has"
            )
        grants = {**self.grants, account: granted - taken}
        return replace(self, grants={each: left for each, left in grants.items() if left})


def checked_uses(uses: object) -> frozenset[str]:
    """Check a list of uses from a request or a file."""
    if not (isinstance(uses, list) and uses and all(use in USES for use in uses)):
        raise InvalidArgument(f"a key's uses are one or both of {spelled(USES)}")
    return frozenset(uses)


def in_order(uses: Iterable[str]) -> list[str]:
    """List uses as users see them."""
    return [use for use in USES if use in uses]


def spelled(uses: Iterable[str], conjunction: str = "and") -> str:
    """Write uses for a message."""
    return f" {conjunction} ".join(in_order(uses))

"""SM2's key exchange, with confirmation both ways (GB/T 32918.3)."""

import hmac
from typing import NamedTuple

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.curve import SM2_OID
from pynq_driver.crypto.curves.points import encode_point, pack_point
from pynq_driver.crypto.schemes import arithmetic
from pynq_driver.crypto.schemes.blinding import shares
from pynq_driver.crypto.schemes.family import PrivateHalf, PublicLike
from pynq_driver.crypto.schemes.hashes import BytesLike, Identity, as_bytes, load_hash
from pynq_driver.crypto.schemes.kdf import derive
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import LocalSecret
from pynq_driver.crypto.schemes.sm2.identity import choose_id, owner_digest
from pynq_driver.crypto.schemes.sm2.routines import mix_secrets
from pynq_driver.crypto.schemes.weierstrass import secret_on_curve
from pynq_driver.errors import InvalidArgument, InvalidConfirmation, InvalidKey

_LONGEST_KEY_BYTES = 1 << 20


class _Agreed(NamedTuple):
    key: bytes
    by_responder: bytes
    by_initiator: bytes


class _Side:
    """What the two sides do alike."""

    def __init__(
        self, key: PrivateHalf, peer: PublicLike, length: int, id: Identity, peer_id: Identity
    ) -> None:
        if (secret := secret_on_curve(key)) is None or secret.family.curve.oid != SM2_OID:
            what = f"one on {secret.family.name}" if secret else type(key).__name__
            raise InvalidKey(f"SM2's key exchange needs a private key on SM2, not {what}")
        if not isinstance(length, int) or not 0 < length <= _LONGEST_KEY_BYTES:
            raise InvalidArgument(f"length must be 1 to {_LONGEST_KEY_BYTES} bytes")
        runner, family, curve = key._runner, secret.family, secret.family.curve
        self._runner, self._family, self._length = runner, family, length
        self._d = secret.export()
        self._peer = family.public_value(runner, peer)
        ids = [choose_id(each) for each in (id, peer_id)]
        self._ephemeral = family.random_secret()
        with runner.supervisor.call():
            self._owners = [
                owner_digest(load_hash("sm3"), curve, point, each)
                for point, each in zip((secret.public(runner), self._peer), ids, strict=True)
            ]
            self.point = encode_point(curve, self._ephemeral.public(runner))

    def agree(self, peer_point: PublicLike, *, initiator: bool) -> _Agreed:
        runner, curve, sm3 = self._runner, self._family.curve, load_hash("sm3")
        theirs = self._family.public_value(runner, peer_point)
        shared = self._shared_point(theirs)
        x, y = shared[: curve.field_bytes], shared[curve.field_bytes :]
        order = 1 if initiator else -1
        owners = b"".join(self._owners[::order])
        ours = self._ephemeral.public(runner)
        points = [pack_point(curve, point) for point in (ours, theirs)[::order]]
        transcript = sm3.digest(x + owners + b"".join(points))
        return _Agreed(
            derive(sm3, shared + owners, self._length),
            sm3.digest(b"\x02" + y + transcript),
            sm3.digest(b"\x03" + y + transcript),
        )

    def _shared_point(self, theirs: Point) -> bytes:
        runner, curve, ours = self._runner, self._family.curve, self._ephemeral
        top = 1 << (curve.order.bit_length() + 1) // 2 - 1
        our_weight, their_weight = (top + x % top for x, _ in (ours.public(runner), theirs))
        with runner.supervisor.call():
            mixed = _mixed(runner, curve, self._d, our_weight, ours.value)
            weighted = arithmetic.multiply(runner, curve, their_weight, theirs)
            base = weighted and arithmetic.add(runner, curve, self._peer, weighted)
            if not (mixed and base):
                raise InvalidKey("the keys and points cancel out to infinity: begin a new exchange")
            return LocalSecret(self._family, mixed).multiplier(runner).one(base)


def _mixed(runner: Runner, curve: Curve, own: int, weight: int, ephemeral: int) -> int:
    """Give own + weight * ephemeral, modulo the order."""

    def mix(first: int, second: int) -> int:
        return arithmetic.scalar_from(runner, curve, mix_secrets(curve), first, weight, second)

    if runner.blinding:
        # The sum is linear, so it can be taken share by share.
        return sum(map(mix, shares(curve, own), shares(curve, ephemeral))) % curve.order
    return mix(own, ephemeral)


class Sm2Initiator:
    """The side that sends its `point` first. `peer` is the responder's long-lived public key."""

    def __init__(
        self,
        key: PrivateHalf,
        peer: PublicLike,
        *,
        length: int = 16,
        id: Identity = None,
        peer_id: Identity = None,
    ) -> None:
        side = _Side(key, peer, length, id, peer_id)
        self.point = side.point
        self._unfinished = [side]

    def finish(self, point: PublicLike, confirmation: BytesLike) -> tuple[bytes, bytes]:
        """Take the responder's answer, once. Gives the key, and the confirmation to send back."""
        try:
            side = self._unfinished.pop()
        except IndexError:
            raise _already_ended() from None
        agreed = side.agree(point, initiator=True)
        _confirm(agreed.by_responder, confirmation)
        return agreed.key, agreed.by_initiator


class Sm2Responder:
    """The side that answers the initiator's point, with its own `point` and `confirmation`."""

    def __init__(
        self,
        key: PrivateHalf,
        peer: PublicLike,
        point: PublicLike,
        *,
        length: int = 16,
        id: Identity = None,
        peer_id: Identity = None,
    ) -> None:
        side = _Side(key, peer, length, id, peer_id)
        agreed = side.agree(point, initiator=False)
        self.point, self.confirmation = side.point, agreed.by_responder
        self._unfinished = [agreed]

    def finish(self, confirmation: BytesLike) -> bytes:
        """Take the initiator's confirmation, once. Gives the key."""
        try:
            agreed = self._unfinished.pop()
        except IndexError:
            raise _already_ended() from None
        _confirm(agreed.by_initiator, confirmation)
        return agreed.key


def _already_ended() -> InvalidArgument:
    return InvalidArgument("this exchange has ended: begin a new one")


def _confirm(expected: bytes, confirmation: BytesLike) -> None:
    if not hmac.compare_digest(expected, as_bytes("a confirmation", confirmation)):
        raise InvalidConfirmation(
            "the peer's confirmation is wrong: the sides differ in a key or an ID, or a message "
            "was altered"
        )

"""SM2's key exchange, with confirmation both ways (GB/T 32918.3)."""

import hmac
from typing import NamedTuple

from pynq_driver.curves.checks import Point
from pynq_driver.curves.points import encode_point, pack_point
from pynq_driver.errors import InvalidArgument, InvalidConfirmation, InvalidKey
from pynq_driver.keys.private import PrivateKey
from pynq_driver.keys.public import PublicLike, validated_point
from pynq_driver.keys.secret import Secret
from pynq_driver.scheduler import group
from pynq_driver.schemes.hashes import BytesLike, Identity, as_bytes, load_hash
from pynq_driver.schemes.kdf import derive
from pynq_driver.schemes.sm2.identity import choose_id, owner_digest

_LONGEST_KEY_BYTES = 1 << 20


class _Agreed(NamedTuple):
    key: bytes
    by_responder: bytes
    by_initiator: bytes


class _Side:
    """What the two sides do alike."""

    def __init__(
        self, key: PrivateKey, peer: PublicLike, length: int, id: Identity, peer_id: Identity
    ) -> None:
        if not isinstance(key, PrivateKey) or not key.curve.sm2:
            what = f"one on {key.curve.name}" if isinstance(key, PrivateKey) else type(key).__name__
            raise InvalidKey(f"SM2's key exchange needs a private key on SM2, not {what}")
        if not isinstance(length, int) or not 0 < length <= _LONGEST_KEY_BYTES:
            raise InvalidArgument(f"length must be 1 to {_LONGEST_KEY_BYTES} bytes")
        self._secret, self._length = key._secret, length
        supervisor, curve = self._secret.supervisor, key.curve
        self._peer = validated_point(supervisor, curve, peer)
        ids = [choose_id(each, curve) or b"" for each in (id, peer_id)]
        self._ephemeral = Secret.random(supervisor, curve)
        with supervisor.call():
            self._owners = [
                owner_digest(load_hash("sm3"), curve, pack_point(curve, point), each)
                for point, each in zip((self._secret.point(), self._peer), ids, strict=True)
            ]
            self.point = encode_point(curve, self._ephemeral.point())

    def agree(self, peer_point: PublicLike, *, initiator: bool) -> _Agreed:
        curve, sm3 = self._secret.curve, load_hash("sm3")
        theirs = validated_point(self._secret.supervisor, curve, peer_point)
        shared = pack_point(curve, self._shared_point(theirs))
        x, y = shared[: curve.field_bytes], shared[curve.field_bytes :]
        order = 1 if initiator else -1
        owners = b"".join(self._owners[::order])
        points = [pack_point(curve, point) for point in (self._ephemeral.point(), theirs)[::order]]
        transcript = sm3.digest(x + owners + b"".join(points))
        return _Agreed(
            derive(sm3, shared + owners, self._length),
            sm3.digest(b"\x02" + y + transcript),
            sm3.digest(b"\x03" + y + transcript),
        )

    def _shared_point(self, theirs: Point) -> Point:
        supervisor, curve, ours = self._secret.supervisor, self._secret.curve, self._ephemeral
        top = 1 << (curve.order.bit_length() + 1) // 2 - 1
        our_weight, their_weight = (top + x % top for x, _ in (ours.point(), theirs))
        with supervisor.call():
            mixed = self._secret.mixed(our_weight, ours)
            weighted = group.multiply(supervisor, curve, their_weight, theirs)
            base = weighted and group.add(supervisor, curve, self._peer, weighted)
            shared = mixed.times(base) if mixed and base else None
        if shared is None:
            raise InvalidKey("the keys and points cancel out to infinity: begin a new exchange")
        return shared


class Sm2Initiator:
    """The side that sends its `point` first. `peer` is the responder's long-lived public key."""

    def __init__(
        self,
        key: PrivateKey,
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
            raise _spent() from None
        agreed = side.agree(point, initiator=True)
        _confirm(agreed.by_responder, confirmation)
        return agreed.key, agreed.by_initiator


class Sm2Responder:
    """The side that answers the initiator's point, with its own `point` and `confirmation`."""

    def __init__(
        self,
        key: PrivateKey,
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
            raise _spent() from None
        _confirm(agreed.by_initiator, confirmation)
        return agreed.key


def _spent() -> InvalidArgument:
    return InvalidArgument("this exchange has ended: begin a new one")


def _confirm(expected: bytes, confirmation: BytesLike) -> None:
    if not hmac.compare_digest(expected, as_bytes("a confirmation", confirmation)):
        raise InvalidConfirmation(
            "the peer's confirmation is wrong: the sides differ in a key or an ID, or a message "
            "was altered"
        )

"""SM2 hashes a key and its owner's ID ahead of each message."""

from pynq_driver.curves import Curve
from pynq_driver.curves.points import pack_point
from pynq_driver.errors import InvalidArgument
from pynq_driver.schemes.hashes import BytesLike, Hash, Identity

DEFAULT_ID = b"1234567812345678"
# The ID's length is hashed in bits, in two bytes.
_LONGEST_ID = 0xFFFF // 8


def choose_id(id: Identity, curve: Curve) -> bytes | None:
    """None on the curves of ECDSA."""
    if id is None:
        return DEFAULT_ID if curve.sm2 else None
    if not curve.sm2:
        raise InvalidArgument(f"an ID belongs to SM2, and this key is on {curve.name}")
    if not isinstance(id, BytesLike | str):
        raise InvalidArgument(f"an ID is bytes or str, not {type(id).__name__}")
    try:
        encoded = id.encode(errors="surrogateescape") if isinstance(id, str) else bytes(id)
    except UnicodeEncodeError:
        raise InvalidArgument("the ID is not valid Unicode: give it as bytes") from None
    if len(encoded) > _LONGEST_ID:
        raise InvalidArgument(f"an ID has at most {_LONGEST_ID} bytes, not {len(encoded)}")
    return encoded


def owner_digest(hash: Hash, curve: Curve, packed_point: bytes, id: bytes) -> bytes:
    """The standard's Z."""
    domain = pack_point(curve, (curve.a, curve.b)) + pack_point(curve, curve.generator)
    return hash.digest((8 * len(id)).to_bytes(2, "big") + id + domain + packed_point)


def owner_hash(hash: Hash, curve: Curve, packed_point: bytes, id: bytes | None) -> Hash:
    """What turns a message into the digest that this key signs. `id` is from `choose_id`."""
    return hash if id is None else hash.after(owner_digest(hash, curve, packed_point, id))

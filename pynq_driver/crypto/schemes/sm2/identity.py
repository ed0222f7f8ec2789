"""SM2 hashes a key and its owner's ID ahead of each message."""

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.points import pack_point
from pynq_driver.crypto.schemes.hashes import BytesLike, Hash, Identity
from pynq_driver.errors import InvalidArgument

DEFAULT_ID = b"1234567812345678"
# The ID's length is hashed in bits, in two bytes.
_LONGEST_ID = 0xFFFF // 8


def choose_id(id: Identity) -> bytes:
    """Check an ID that a user gave. None is the standard's default."""
    if id is None:
        return DEFAULT_ID
    if not isinstance(id, BytesLike | str):
        raise InvalidArgument(f"an ID is bytes or str, not {type(id).__name__}")
    try:
        encoded = id.encode(errors="surrogateescape") if isinstance(id, str) else bytes(id)
    except UnicodeEncodeError:
        raise InvalidArgument("the ID is not valid Unicode: give it as bytes") from None
    if len(encoded) > _LONGEST_ID:
        raise InvalidArgument(f"an ID has at most {_LONGEST_ID} bytes, not {len(encoded)}")
    return encoded


def owner_digest(hash: Hash, curve: Curve, point: Point, id: bytes) -> bytes:
    """Hash an ID, the curve and a public key together: the standard's Z."""
    pairs = (pack_point(curve, pair) for pair in ((curve.a, curve.b), curve.generator, point))
    return hash.digest((8 * len(id)).to_bytes(2, "big") + id + b"".join(pairs))

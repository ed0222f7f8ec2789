"""X25519 (RFC 7748), on the same public names as any user's program."""

from functools import cache
from typing import TYPE_CHECKING, Any

from pynq_driver.compiler.graph import Routine
from pynq_driver.compiler.language import Element, Word
from pynq_driver.custom.function import Function, program, repeat, select
from pynq_driver.errors import InvalidKey

if TYPE_CHECKING:
    from pynq_driver.device import Device

PRIME = 2**255 - 19
BASE_POINT = (9).to_bytes(32, "little")


def _ladder(k: Word, u: Element) -> Element:
    return lower_u(*climb(255, k, u, 1, 0, u, 1))


def climb(bits: int, k: Word, u: Element, *start: Any) -> Any:
    """Take k's bits into two multiples that differ by u's point, each as x and z."""

    def step(*state: Element) -> Any:
        lower, upper = state[:2], state[2:]
        bit = k.bit()
        (x2, z2), (x3, z3) = select(bit, (upper, lower), (lower, upper))
        a, b = x2 + z2, x2 - z2
        aa, bb = a * a, b * b
        da, cb = (x3 - z3) * a, (x3 + z3) * b
        e = aa - bb
        double = aa * bb, e * (aa + 121665 * e)
        total = (da + cb) ** 2, u * (da - cb) ** 2
        return select(bit, total + double, double + total)

    return repeat(bits, step, *start)


def lower_u(x: Element, z: Element, *_upper: Element) -> Element:
    infinite = z == 0
    return select(infinite, 0, x / select(infinite, 1, z))


@cache
def _traced() -> Function:
    return program(PRIME, secret=True)(_ladder)


def ladder_routine() -> Routine:
    return _traced()._routine


@cache
def blinded_ladder_routine() -> Routine:
    """From a random Z, and for a scalar of two words."""

    @program(PRIME, secret=True)
    def blinded_x25519(mask: Element, high: Word, low: Word, u: Element) -> Element:
        return lower_u(*climb(256, low, u, *climb(256, high, u, mask, 0, u * mask, mask)))

    return blinded_x25519._routine


def x25519(device: "Device", scalar: bytes, u: bytes = BASE_POINT) -> bytes:
    """RFC 7748's function of two strings of 32 bytes. Without `u`, the scalar's public key.

    A peer's point of small order gives 32 zero bytes, which a key exchange should refuse.
    """
    result = _traced()(device, decode_scalar(scalar), decode_u(u))
    assert isinstance(result, int)
    return result.to_bytes(32, "little")


def decode_scalar(scalar: bytes) -> int:
    return int.from_bytes(as_string("scalar", scalar), "little") % 2**255 & ~7 | 2**254


def decode_u(u: bytes) -> int:
    return int.from_bytes(as_string("u", u), "little") % 2**255


def as_string(name: str, value: Any) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview) or len(bytes(value)) != 32:
        raise InvalidKey(f"X25519's {name} is 32 bytes")
    return bytes(value)

"""SM3 (GB/T 32905), for a Python whose OpenSSL was built without it."""

import struct

_MASK = 0xFFFFFFFF
_INITIAL = struct.unpack(
    ">8I", bytes.fromhex("7380166f4914b2b9172442d7da8a0600a96f30bc163138aae38dee4db0fb0e4e")
)


def _rotate(word: int, count: int) -> int:
    return (word << count | word >> 32 - count) & _MASK


_CONSTANTS = [_rotate(0x79CC4519 if turn < 16 else 0x7A879D8A, turn % 32) for turn in range(64)]


def _compress(state: tuple[int, ...], block: bytes) -> tuple[int, ...]:
    w = list(struct.unpack(">16I", block))
    for _ in range(52):
        mixed = w[-16] ^ w[-9] ^ _rotate(w[-3], 15)
        w.append(mixed ^ _rotate(mixed, 15) ^ _rotate(mixed, 23) ^ _rotate(w[-13], 7) ^ w[-6])
    a, b, c, d, e, f, g, h = state
    for turn, constant in enumerate(_CONSTANTS):
        if turn < 16:
            ff, gg = a ^ b ^ c, e ^ f ^ g
        else:
            ff, gg = a & b | a & c | b & c, e & f | ~e & g
        turned = _rotate(a, 12)
        ss1 = _rotate((turned + e + constant) & _MASK, 7)
        tt1 = (ff + d + (ss1 ^ turned) + (w[turn] ^ w[turn + 4])) & _MASK
        tt2 = (gg + h + ss1 + w[turn]) & _MASK
        a, b, c, d = tt1, a, _rotate(b, 9), c
        e, f, g, h = tt2 ^ _rotate(tt2, 9) ^ _rotate(tt2, 17), e, _rotate(f, 19), g
    return tuple(old ^ new for old, new in zip(state, (a, b, c, d, e, f, g, h), strict=True))


class Sm3:
    """The SM3 hash in Python, for where OpenSSL lacks it.

    As much of a hashlib object as hashing and `hmac` need.
    """

    digest_size = 32
    block_size = 64

    def __init__(self, data: bytes = b"") -> None:
        self._state, self._pending, self._length = _INITIAL, b"", 0
        self.update(data)

    def update(self, data: bytes) -> None:
        view = memoryview(data)
        self._length += view.nbytes
        self._state, self._pending = self._absorbed(view.tobytes())

    def digest(self) -> bytes:
        zeros = bytes((-self._length - 9) % self.block_size)
        state, _ = self._absorbed(b"\x80" + zeros + struct.pack(">Q", 8 * self._length))
        return struct.pack(">8I", *state)

    def _absorbed(self, data: bytes) -> tuple[tuple[int, ...], bytes]:
        state, data = self._state, self._pending + data
        whole = len(data) - len(data) % self.block_size
        for start in range(0, whole, self.block_size):
            state = _compress(state, data[start : start + self.block_size])
        return state, data[whole:]

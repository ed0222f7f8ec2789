"""The hash unit, which has CHAIN and COMPRESS, and SHA-256's compression function (FIPS 180-4)."""

from dataclasses import dataclass
from struct import Struct
from typing import Any

from hw.spec.core import Core
from hw.spec.isa import HASH_BITS, HASH_CONTEXTS, Op
from hw.spec.unit import READ_CYCLES, Behaviour

ROUNDS = 64
ROUND_STAGES = 2
ROUND_CONSTANTS = Struct(f">{ROUNDS}I").unpack(
    bytes.fromhex(
        "428a2f98 71374491 b5c0fbcf e9b5dba5 3956c25b 59f111f1 923f82a4 ab1c5ed5"
        "d807aa98 12835b01 243185be 550c7dc3 72be5d74 80deb1fe 9bdc06a7 c19bf174"
        "e49b69c1 efbe4786 0fc19dc6 240ca1cc 2de92c6f 4a7484aa 5cb0a9dc 76f988da"
        "983e5152 a831c66d b00327c8 bf597fc7 c6e00bf3 d5a79147 06ca6351 14292967"
        "27b70a85 2e1b2138 4d2c6dfc 53380d13 650a7354 766a0abb 81c2c92e 92722c85"
        "a2bfe8a1 a81a664b c24b8b70 c76c51a3 d192e819 d6990624 f40e3585 106aa070"
        "19a4c116 1e376c08 2748774c 34b0bcb5 391c0cb3 4ed8aa4a 5b9cca4f 682e6ff3"
        "748f82ee 78a5636f 84c87814 8cc70208 90befffa a4506ceb bef9a3f7 c67178f2"
    )
)
_ENTRY_STAGES, _EXIT_STAGES = 2, 1
_WORDS = Struct(">8I")
_MASK = 0xFFFF_FFFF
_TWICE = 0x1_0000_0001
"""A word times this holds it twice over, so that a shift rotates it."""


def compress(chaining: int, high: int, low: int) -> int:
    """Give the chaining value that follows a block. Each number holds its first word on top."""
    w = [*_words(high), *_words(low)]
    for t in range(16, ROUNDS):
        x, y = w[t - 15] * _TWICE, w[t - 2] * _TWICE
        sigmas = (x >> 7 ^ x >> 18 ^ x >> 35) + (y >> 17 ^ y >> 19 ^ y >> 42)
        w.append(w[t - 16] + w[t - 7] + sigmas & _MASK)
    a, b, c, d, e, f, g, h = start = _words(chaining)
    for constant, word in zip(ROUND_CONSTANTS, w, strict=True):
        x, y = e * _TWICE, a * _TWICE
        t1 = h + (x >> 6 ^ x >> 11 ^ x >> 25) + (g ^ e & (f ^ g)) + constant + word
        t2 = (y >> 2 ^ y >> 13 ^ y >> 22) + (a & b | c & (a | b))
        a, b, c, d, e, f, g, h = t1 + t2 & _MASK, a, b, c, d + t1 & _MASK, e, f, g
    sums = (x + y & _MASK for x, y in zip(start, (a, b, c, d, e, f, g, h), strict=True))
    return int.from_bytes(_WORDS.pack(*sums), "big")


def _words(value: int) -> tuple[int, ...]:
    return _WORDS.unpack((int(value) % (1 << HASH_BITS)).to_bytes(_WORDS.size, "big"))


@dataclass(frozen=True)
class Sha256Unit:
    """A ring of six stages that holds a block of each context, and takes `rounds` rounds a trip.

    It keeps one chaining value for each context, which COMPRESS reads as it starts and as it ends.
    So neither of its operations may be issued while a COMPRESS is under way.
    """

    rounds: int
    role = "hash"

    @property
    def exit(self) -> tuple[int, int]:
        """The last trip, and the stage of the ring that then holds the last round's result."""
        trip, position = divmod(ROUNDS - 1, self.rounds)
        return trip, ROUND_STAGES * (position + 1)

    def behaviour(self, op: Op) -> Behaviour:
        """Give an operation's result and timing."""
        if op is Op.CHAIN:
            return Behaviour(1)
        trip, stage = self.exit
        in_ring = HASH_CONTEXTS * trip + stage
        latency = READ_CYCLES + _ENTRY_STAGES + in_ring + _EXIT_STAGES
        held = tuple(range(in_ring + _ENTRY_STAGES))
        return Behaviour(latency, compress, bound=1 << HASH_BITS, occupies=held)

    def build(self, core: Core) -> Any:
        """Make the hardware."""
        from hw.units.sha256 import Sha256

        return Sha256(core, self)

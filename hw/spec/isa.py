"""The instruction set, the same for every core.

An instruction is a *bundle*: one operation for each lane, a control action and a delay. It is
issued once for each context in consecutive cycles, and then `delay` idle cycles follow. Nothing
interlocks: a result lands its unit's latency after issue, and earlier reads see the old value.
"""

from dataclasses import dataclass
from enum import IntEnum

from hw.spec.fields import Layout

ISA_VERSION = 2
LANES = 2
STACK_DEPTH = 4
"""How deep loops nest, and calls too."""
FAULT_BITS = 8
DIGIT_BITS = 7
"""The widest digit. Where `c` is a flag or an index, no more of it is read."""
BUILT_IN_LATENCY = 4
HASH_BITS = 256
"""Of a chaining value, and of half a block. CHAIN and COMPRESS read no more of an operand."""
HASH_CONTEXTS = 6
"""The most that the hash unit serves."""
KEY_SLOTS = 32
KEY_PARTS = 4
"""The values in a key slot."""
KEY_LATENCY = 5


class Op(IntEnum):
    """The operations. Each member gives its code, the registers it uses, and what it does."""

    fields: str
    meaning: str

    def __new__(cls, code: int, fields: str = "", meaning: str = "") -> "Op":
        member = int.__new__(cls, code)
        member._value_, member.fields, member.meaning = code, fields, meaning
        return member

    NOP = 0, "", "nothing"
    MOVE = 1, "da", "d = a"
    SELECT = 2, "dabc", "d = a if c is odd, else b"
    EQUAL = 3, "dab", "d = 1 if the words a and b are the same, else 0"
    BITS = 4, "da", "d = `width` bits of a, from bit `offset + turn * step` up"
    MIRROR = 5, "da", "as BITS, but inverted if the next higher bit of a is set"
    LOAD = 6, "dc", "d = table[`base` + (turn, then `width` bits of c)]; width 0 reads `base`"
    FAULT = 7, "c", "raise this job's fault `bits` if c's lowest bit is `when`"
    TEST = 8, "c", "BRANCH is taken from now on if context 0's c is odd"
    PEER = 9, "dab", "d = a of context `(own & keep) ^ flip` if that has a job, else b"
    CHAIN = 10, "a", "a becomes the chaining value, for the COMPRESS that follows"
    COMPRESS = 11, "dab", "d = SHA-256's next chaining value, for the block of a and then b"
    KEY = 12, "dc", "d = value `part` of key slot c; zero unless the program may read `keys`"
    ADD = 16, "dab", "d = a + b"
    SUB = 17, "dab", "d = a - b"
    REDUCE = 18, "da", "d = the least residue of a"
    MUL = 19, "dab", "d = a * b"
    MADD = 20, "dabc", "d = a * b + c"
    INVERT = 21, "a", "start to invert a, beside the other units; zero gives zero"
    TAKE = 22, "d", "d = the result of this lane's last INVERT or DIVIDE, after a WAIT"
    DIVIDE = 23, "ab", "start to divide a by b, as INVERT starts; a zero b gives zero"
    MSUB = 24, "dabc", "d = a * b - c"
    HALVE = 25, "da", "d = a / 2"
    RECODE = 26, "a", "start to recode the plain integer a as a NAF of width 4, for TAKE"

    @property
    def built_in(self) -> bool:
        """Whether the last lane has it without a unit. Units provide the rest, on a modulus."""
        return self < Op.ADD


HASHING = frozenset({Op.CHAIN, Op.COMPRESS, Op.KEY})
"""The built-in operations that only a core with a hash unit has."""


class Control(IntEnum):
    """What follows a bundle. None of these costs a cycle, except the wait itself."""

    NEXT = 0
    """Go on with the next bundle."""
    JUMP = 1
    """Go to the argument."""
    BRANCH = 2
    """Go to the argument if the last TEST to land found an odd value."""
    CALL = 3
    """Go to the argument, and remember the next bundle for RETURN."""
    RETURN = 4
    """Go to the bundle after the last CALL."""
    LOOP = 5
    """Open a loop: `turn` starts at the argument and counts down. Outside loops it is 0."""
    AGAIN = 6
    """Go to the argument for the next turn, or close the loop after turn 0."""
    WAIT = 7
    """Hold the next bundle until no unit is busy. It sees none that began within ASYNC_LAG."""
    STOP = 8
    """End the job. No result may still be in flight."""

    @property
    def takes_address(self) -> bool:
        return self in (Control.JUMP, Control.BRANCH, Control.CALL, Control.AGAIN)


SLOT = Layout(op=5, modulus=2, d=9, a=9, b=9, c=9)
"""One lane's operation, the slot that holds its modulus, and its registers."""
MODULUS_SLOTS = 1 << SLOT.widths["modulus"]
BUNDLE = Layout(lane0=SLOT.width, lane1=SLOT.width, immediate=16, control=4, argument=12, delay=8)
"""An instruction. The immediate belongs to the last lane, and the argument to the control."""

LONGEST_DELAY = (1 << BUNDLE.widths["delay"]) - 1

DIGIT_IMMEDIATE = Layout(offset=10, step=3, width=3)
"""For BITS and MIRROR."""
LOAD_IMMEDIATE = Layout(base=11, width=3, size=2)
"""For LOAD."""
FAULT_IMMEDIATE = Layout(bits=FAULT_BITS, when=1)
"""For FAULT."""
PEER_IMMEDIATE = Layout(keep=4, flip=4)
"""For PEER, which only a core with `peers` has."""
KEY_IMMEDIATE = Layout(part=2)
"""For KEY."""
START_IMMEDIATE = Layout(alone=1)
"""For INVERT in the last lane of a core with `peers`: `alone` issues it for context 0 only.

What TAKE then gives the other contexts is undefined.
"""

LOAD_WORDS = (8, 12, 16, 32)
"""The 32-bit words that LOAD keeps for each `size`. The host need not write those above."""


@dataclass(frozen=True)
class Slot:
    """One lane's share of a bundle."""

    op: Op = Op.NOP
    d: int = 0
    a: int = 0
    b: int = 0
    c: int = 0
    modulus: int = 0


@dataclass(frozen=True)
class Bundle:
    """One instruction: an operation for each lane, a control action and some idle cycles."""

    slots: tuple[Slot, ...] = (Slot(),) * LANES
    immediate: int = 0
    control: Control = Control.NEXT
    argument: int = 0
    delay: int = 0

    def encode(self) -> int:
        lanes = {f"lane{lane}": SLOT.pack(**vars(slot)) for lane, slot in enumerate(self.slots)}
        return BUNDLE.pack(
            **lanes,
            immediate=self.immediate,
            control=self.control,
            argument=self.argument,
            delay=self.delay,
        )

    @classmethod
    def decode(cls, word: int) -> "Bundle":
        fields = BUNDLE.unpack(word)
        lanes = [SLOT.unpack(fields.pop(f"lane{lane}")) for lane in range(LANES)]
        slots = tuple(Slot(Op(lane.pop("op")), **lane) for lane in lanes)
        return cls(slots, control=Control(fields.pop("control")), **fields)

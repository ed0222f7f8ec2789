"""A core: one configuration of the processor."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

from hw.spec import identity, isa, registers
from hw.spec.clock import own_clock
from hw.spec.errors import DesignError
from hw.spec.isa import Op
from hw.spec.polynomials import Polynomial
from hw.spec.unit import SETUP_ENTRY_WORDS, Behaviour, Modulus, Setup, Unit

if TYPE_CHECKING:
    from hw.spec.units.sha256 import Sha256Unit

_RESOURCES = 16
"""Bits for each cycle of a reservation: a write port for each lane, then the units."""
_HASH_UNIT = _RESOURCES - 1
_SIZES = (
    *("width", "modulus_bits", "addend_bits", "registers"),
    *("contexts", "instructions", "table_entries"),
)
"""In the order in which the build hash takes them."""


@dataclass(frozen=True)
class Core:
    """One configuration of the processor: its widths, memory sizes and arithmetic units."""

    name: str
    width: int
    """Bits in a register."""
    modulus_bits: int
    addend_bits: int
    """Bits of operand c that the first lane reads."""
    registers: int
    """For each context; a power of two."""
    contexts: int
    instructions: int
    table_entries: int
    units: tuple[Unit, ...]
    clock_mhz: float = field(compare=False, repr=False)
    """The estimated clock, as `pynq-ecc report` finds it. A variant does not inherit it."""
    scalar_method: str | None = field(default=None, repr=False)
    """The paper whose own kP the driver runs on this core. Its steps follow the scalar."""
    dsp_free: bool = field(default=False, repr=False)
    """Whether the job engine multiplies with adders, so that only a unit could take a DSP."""
    peers: bool = False
    """Whether contexts can share work: the core then has PEER, and starts that are `alone`."""
    hash_rounds: int = 0
    """SHA-256's rounds in each trip of the hash unit. With 0 it has no such unit or key slots."""

    def __post_init__(self) -> None:
        if not re.fullmatch("[a-z0-9_]{1,8}", self.name):
            raise DesignError(f"a core's name is 1 to 8 of a-z, 0-9 and _, not {self.name!r}")
        object.__setattr__(self, "units", tuple(self.units))
        if problem := self._size_problem() or self._unit_problem():
            raise DesignError(f"the {self.name} core cannot work: {problem}")
        hardware = f"{self._parameters()} {self.dsp_free}"
        object.__setattr__(self, "clock_mhz", own_clock(self.clock_mhz, hardware))

    def _size_problem(self) -> str | None:
        limits = {
            "width": (isa.DIGIT_BITS + 1, 32 * SETUP_ENTRY_WORDS),
            "modulus_bits": (2, self.width),
            "addend_bits": (0, self.width),
            "registers": (4, 1 << isa.SLOT.widths["d"]),
            "contexts": (1, (1 << registers.DATA_INDEX.widths["address"]) // (self.registers or 1)),
            "instructions": (2, 1 << registers.INSTRUCTIONS_INDEX.widths["address"]),
            "hash_rounds": (0, isa.HASH_CONTEXTS // 2),
            "table_entries": (2, 1 << registers.TABLE_INDEX.widths["address"]),
        }
        for name, (least, most) in limits.items():
            value = getattr(self, name)
            if not least <= value <= most:
                return f"{name} is {value}, outside {least} to {most}"
            if name in ("registers", "instructions", "table_entries") and value & value - 1:
                return f"{name} is {value}, which is not a power of two"
        if self.peers and self.contexts > (most := 1 << isa.PEER_IMMEDIATE.widths["flip"]):
            return f"contexts is {self.contexts}, and PEER reaches {most}"
        return None

    def _unit_problem(self) -> str | None:
        if len(self.units) > (most := 1 << registers.MODULI_INDEX.widths["unit"]):
            return f"it has {len(self.units)} units, and {most} is the most"
        for unit in self.units:
            if unit.lane not in range(isa.LANES):
                return f"its {unit.role} is in lane {unit.lane}, and there are {isa.LANES} lanes"
            if unit.ops & {Op.MADD, Op.MSUB} and (unit.lane or not self.addend_bits):
                return f"its {unit.role} reads an addend, which needs lane 0 and addend_bits"
        for one, other in combinations(self.units, 2):
            shared = one.ops & other.ops
            if shared and one.lane == other.lane:
                return f"two units in lane {one.lane} have {min(shared).name}"
            if shared - {Op.TAKE} and replace(one, lane=other.lane) != other:
                return f"two units that differ in more than their lane have {min(shared).name}"
        return None

    @cached_property
    def build_hash(self) -> int:
        """Names all that a driver relies on, and so outlives changes that no program can see."""
        named = {"name": identity.literal(self.name), **self._parameters()}
        return identity.digest(identity.record("Core", named))

    def _parameters(self) -> dict[str, str]:
        parameters = {name: identity.literal(getattr(self, name)) for name in _SIZES}
        parameters["units"] = identity.sequence([identity.unit_record(unit) for unit in self.units])
        if self.peers:
            parameters["peers"] = identity.literal(True)
        if self.hashes:
            parameters["hash_rounds"] = identity.literal(self.hash_rounds)
        return parameters

    @property
    def constant_time(self) -> bool:
        """Whether no operation's cycles, and no step of its programs, depend on the data."""
        return self.scalar_method is None and all(unit.constant_time for unit in self.units)

    @property
    def words(self) -> int:
        """Bus words in a register."""
        return -(-self.width // 32)

    @property
    def data_entries(self) -> int:
        """The registers of all contexts."""
        return self.registers * self.contexts

    @cached_property
    def hashes(self) -> bool:
        """Whether it has a hash unit and key slots. A variant loses them if they do not suit it."""
        suits = self.width >= isa.HASH_BITS and self.contexts <= isa.HASH_CONTEXTS
        return self.hash_rounds > 0 and suits

    @property
    def hash_unit(self) -> "Sha256Unit":
        """The declaration of its hash unit, if it `hashes`."""
        from hw.spec.units.sha256 import Sha256Unit  # imports this module

        return Sha256Unit(self.hash_rounds)

    def has(self, op: Op) -> bool:
        """Whether it can issue an operation."""
        if op in isa.HASHING:
            return self.hashes
        if op.built_in:
            return self.peers or op is not Op.PEER
        return any(op in unit.ops for unit in self.units)

    def starts_alone(self, op: Op, lane: int, immediate: int) -> bool:
        """Whether an operation is issued for context 0 only."""
        alone = isa.START_IMMEDIATE.unpack(immediate)["alone"]
        return self.peers and op is Op.INVERT and lane == isa.LANES - 1 and bool(alone)

    def unit_index(self, op: Op, lane: int | None = None) -> int:
        """Find the unit that has an operation."""
        for index, unit in enumerate(self.units):
            if op in unit.ops and lane in (None, unit.lane):
                return index
        raise ValueError(f"the {self.name} core has no unit for {op.name}")

    def lane(self, op: Op) -> int:
        """Give the first lane that can issue an operation."""
        return isa.LANES - 1 if op.built_in else self.units[self.unit_index(op)].lane

    def lanes(self, op: Op) -> tuple[int, ...]:
        """Every lane that can issue an operation."""
        if op.built_in:
            return (self.lane(op),) if self.has(op) else ()
        return tuple(unit.lane for unit in self.units if op in unit.ops)

    def radix(self, modulus: Modulus) -> int:
        """Give the factor by which its multiplier holds elements of this field."""
        if not self.has(Op.MUL):
            return 1
        return self.units[self.unit_index(Op.MUL)].radix(self, modulus)

    def setups(self, modulus: Modulus) -> tuple[Setup, ...]:
        """Work out what the units must be told of a modulus.

        Each unit's setup. Raises ValueError, with the reason, if the modulus is not served.
        """
        binary = isinstance(modulus.value, Polynomial)
        if any(unit.binary != binary for unit in self.units):
            kind = "binary" if binary else "prime"
            raise ValueError(f"the {self.name} core has no {kind} fields")
        if modulus.value < 3 or modulus.value % 2 == 0:
            raise ValueError(f"the {self.name} core needs an odd modulus above 2")
        if (bits := modulus.value.bit_length()) > self.modulus_bits:
            raise ValueError(
                f"a modulus of {bits} bits is wider than the {self.name} core's {self.modulus_bits}"
            )
        return tuple(unit.setup(self, modulus) for unit in self.units)

    def serves(self, modulus: Modulus) -> bool:
        """Whether every unit can work modulo this."""
        try:
            self.setups(modulus)
        except ValueError:
            return False
        return True

    def built_in(self, op: Op) -> Behaviour:
        """Give the timing of an operation that names no modulus."""
        if op in (Op.CHAIN, Op.COMPRESS):
            return self.hash_unit.behaviour(op)
        return Behaviour(isa.KEY_LATENCY if op is Op.KEY else isa.BUILT_IN_LATENCY)

    def behaviour(
        self, op: Op, setups: tuple[Setup, ...], lane: int | None = None
    ) -> Behaviour | None:
        """Give an operation's result and timing under some setups, or None if it has none."""
        if op.built_in:
            return self.built_in(op) if self.has(op) else None
        for unit, setup in zip(self.units, setups, strict=True):
            if op in unit.ops and lane in (None, unit.lane):
                return unit.behaviour(self, op, setup)
        return None

    def reservation(
        self, op: Op, behaviour: Behaviour, contexts: int, lane: int | None = None
    ) -> int:
        """What an operation uses when issued at cycle 0, as bits: two that share one collide."""
        lane = self.lane(op) if lane is None else lane
        uses = [(behaviour.latency, lane)] if "d" in op.fields else []
        if not op.built_in:
            unit = isa.LANES + self.unit_index(op, lane)
            uses += [(cycle, unit) for cycle in behaviour.occupies]
        bits = {
            (cycle + context) * _RESOURCES + resource
            for cycle, resource in uses
            for context in range(contexts)
        }
        if len(bits) < len(uses) * contexts:
            raise ValueError(f"{op.name} cannot be issued for {contexts} contexts in a row")
        if op in (Op.CHAIN, Op.COMPRESS):
            # The contexts use this unit side by side, so their own cycles may overlap.
            held = range(behaviour.occupies[-1] + contexts)
            bits.update(cycle * _RESOURCES + _HASH_UNIT for cycle in held)
        return sum(1 << bit for bit in bits)


def later(reservation: int, cycles: int) -> int:
    """The same reservation, made `cycles` later."""
    return reservation << cycles * _RESOURCES


def remaining(reservation: int, cycles: int) -> int:
    """What is left of a reservation once `cycles` have passed."""
    return reservation >> cycles * _RESOURCES


def wait_for(reservation: int, reserved: int) -> int:
    """The fewest cycles to wait before a reservation no longer collides with what is reserved."""
    waited = 0
    while clash := reservation & remaining(reserved, waited):
        cycle, resource = divmod(clash.bit_length() - 1, _RESOURCES)
        # A use that is unbroken from the first cycle collides until that cycle has passed.
        unbroken = (later(1, cycle + 1) - 1) // (later(1, 1) - 1) << resource
        waited += cycle + 1 if reservation & unbroken == unbroken else 1
    return waited

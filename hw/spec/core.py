"""A core: one configuration of the processor."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

from hw.spec import isa
from hw.spec.isa import Op
from hw.spec.polynomials import Polynomial
from hw.spec.unit import Behaviour, Modulus, Setup, Unit

_RESOURCES = 16
"""Bits for each cycle of a reservation: a write port for each lane, then the units."""


@dataclass(frozen=True)
class Core:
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
    """The estimated clock, as `pynq-ecc report` finds it."""

    @cached_property
    def build_hash(self) -> int:
        """Names all that a driver relies on, and so outlives changes that no program can see."""
        digest = hashlib.sha256(f"{isa.ISA_VERSION} {self!r}".encode()).digest()
        return int.from_bytes(digest[:4], "little")

    @property
    def constant_time(self) -> bool:
        return all(unit.constant_time for unit in self.units)

    @property
    def words(self) -> int:
        """Bus words in a register."""
        return -(-self.width // 32)

    @property
    def data_entries(self) -> int:
        return self.registers * self.contexts

    def unit_index(self, op: Op) -> int:
        for index, unit in enumerate(self.units):
            if op in unit.ops:
                return index
        raise ValueError(f"the {self.name} core has no unit for {op.name}")

    def lane(self, op: Op) -> int:
        return isa.LANES - 1 if op.built_in else self.units[self.unit_index(op)].lane

    def radix(self, modulus: Modulus) -> int:
        return self.units[self.unit_index(Op.MUL)].radix(self, modulus)

    def setups(self, modulus: Modulus) -> tuple[Setup, ...]:
        """Each unit's setup. Raises ValueError, with the reason, if the modulus is not served."""
        binary = isinstance(modulus.value, Polynomial)
        if any(unit.binary != binary for unit in self.units):
            kind, other = ("binary", "binary") if binary else ("prime", "fast")
            raise ValueError(f"the {self.name} core has no {kind} fields, as the {other} core has")
        if modulus.value < 3 or modulus.value % 2 == 0:
            raise ValueError(f"the {self.name} core needs an odd modulus above 2")
        if (bits := modulus.value.bit_length()) > self.modulus_bits:
            raise ValueError(
                f"a modulus of {bits} bits is wider than the {self.name} core's {self.modulus_bits}"
            )
        return tuple(unit.setup(self, modulus) for unit in self.units)

    def behaviour(self, op: Op, setups: tuple[Setup, ...]) -> Behaviour | None:
        if op.built_in:
            return Behaviour(isa.BUILT_IN_LATENCY)
        for unit, setup in zip(self.units, setups, strict=True):
            if op in unit.ops:
                return unit.behaviour(self, op, setup)
        return None

    def reservation(self, op: Op, behaviour: Behaviour, contexts: int) -> int:
        """What an operation uses when issued at cycle 0, as bits: two that share one collide."""
        uses = [(behaviour.latency, self.lane(op))] if "d" in op.fields else []
        if not op.built_in:
            uses += [(cycle, isa.LANES + self.unit_index(op)) for cycle in behaviour.occupies]
        bits = {
            (cycle + context) * _RESOURCES + resource
            for cycle, resource in uses
            for context in range(contexts)
        }
        if len(bits) < len(uses) * contexts:
            raise ValueError(f"{op.name} cannot be issued for {contexts} contexts in a row")
        return sum(1 << bit for bit in bits)


def later(reservation: int, cycles: int) -> int:
    """The same reservation, made `cycles` later."""
    return reservation << cycles * _RESOURCES


def remaining(reservation: int, cycles: int) -> int:
    """What is left of a reservation once `cycles` have passed."""
    return reservation >> cycles * _RESOURCES

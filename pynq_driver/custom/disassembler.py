"""From a program to `.raw` assembly, which assembles to the same instructions."""

from collections.abc import Iterator

from hw.spec import isa
from hw.spec.isa import Control, Op, Slot
from pynq_driver.custom.object_code import ObjectCode

OPTIONS = {
    Op.BITS: (isa.DIGIT_IMMEDIATE, {"width": 1, "step": 0, "offset": 0}),
    Op.MIRROR: (isa.DIGIT_IMMEDIATE, {"width": 1, "step": 0, "offset": 0}),
    Op.LOAD: (isa.LOAD_IMMEDIATE, {"base": 0, "width": 0}),
    Op.FAULT: (isa.FAULT_IMMEDIATE, {"bits": 1, "when": 1}),
    Op.PEER: (isa.PEER_IMMEDIATE, {"keep": 0, "flip": 0}),
    Op.KEY: (isa.KEY_IMMEDIATE, {"part": 0}),
}
"""For each operation with an immediate, its layout and the defaults of its options."""
_MODULI = "pqmn"


class Listing:
    """A program written out as assembly."""

    def __init__(self, program: ObjectCode) -> None:
        self._program, code = program, program._code
        self._code = code
        self._registers = {number: name for name, number in program.registers.items()}
        self._labels = {address: name for name, address in program.labels.items()}
        for bundle in code.bundles:
            if bundle.control.takes_address and bundle.argument not in self._labels:
                self._labels[bundle.argument] = self._unused(f"at_{bundle.argument}")
        self._tables = [self._unused(f"table_{index}") for index in range(len(code.segments))]

    def __str__(self) -> str:
        return "".join(f"{line}\n" for line in self._lines())

    def instruction(self, address: int) -> str:
        bundle = self._code.bundles[address]
        parts = [self._operation(slot, address) for slot in bundle.slots if slot.op is not Op.NOP]
        if bundle.control.takes_address:
            parts.append(f"{bundle.control.name} {self._labels[bundle.argument]}")
        elif bundle.control is Control.LOOP:
            parts.append(f"LOOP {bundle.argument + 1}")
        elif bundle.control is not Control.NEXT:
            parts.append(bundle.control.name)
        return " | ".join([*(parts or ["NOP"]), *[f"DELAY {bundle.delay}"] * bool(bundle.delay)])

    def register(self, number: int) -> str:
        return self._registers.get(number, f"r{number}")

    def _unused(self, name: str) -> str:
        taken = name in self._program.registers or name in self._program.labels
        return self._unused(f"{name}_") if taken else name

    def _lines(self) -> Iterator[str]:
        code, shape = self._code, self._code.shape
        yield f"; For the {self._program.core.name} core. Waits and conversions are spelled out."
        yield from (".raw", f".bits {self._program.bits}", *[".secret"] * shape.secret)
        yield from [".checks"] * self._program._has_checks
        for name, modulus in zip(_MODULI, code.moduli, strict=False):
            bits = f", bits={modulus.plain_bits}" * (modulus.plain_bits != self._program.bits)
            yield f".modulus {name} = {_number(modulus.value)}{bits}"
        for number, name in sorted(self._registers.items()):
            yield f".register {name} = r{number}"
        outputs = range(shape.first_output, shape.first_output + shape.outputs)
        for directive, numbers in ((".input", range(shape.inputs)), (".output", outputs)):
            if numbers:
                yield f"{directive} {', '.join(map(self.register, numbers))}"
        for name, segment in zip(self._tables, code.segments, strict=True):
            yield f".table {name} = {', '.join(map(_number, segment.values))}".rstrip()
        for address in range(len(code.bundles)):
            if address in self._labels:
                yield f"{self._labels[address]}:"
            yield f"    {self.instruction(address):<64} ; {address}"

    def _operation(self, slot: Slot, address: int) -> str:
        op = slot.op
        operands = [self.register(getattr(slot, name)) for name in op.fields]
        if op in OPTIONS:
            layout, defaults = OPTIONS[op]
            values = layout.unpack(self._code.bundles[address].immediate)
            if op is Op.LOAD:
                index = operands[1:] if values["width"] or slot.c else []
                operands = [operands[0], self._tables[self._code.segment_of[address]], *index]
            operands += [f"{key}={values[key]}" for key in defaults if values[key] != defaults[key]]
        suffix = f".{_MODULI[slot.modulus]}" if slot.modulus else ""
        return f"{op.name}{suffix} {', '.join(operands)}"


def _number(value: int) -> str:
    return hex(value) if value >> 32 else str(value)

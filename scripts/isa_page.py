"""Prints docs/development/isa.md from the definitions in hw/spec, for `make isa-page`."""

from types import ModuleType

from hw.spec import isa, jobs, registers
from hw.spec.cores import FAST, PROCESSORS
from hw.spec.fields import Layout
from pynq_driver.crypto.curves import get_curve
from pynq_driver.export.programs import built_in
from pynq_driver.export.reference import (
    fields,
    instances,
    jobs_section,
    members,
    moduli_section,
    table,
)


def layouts(module: ModuleType) -> str:
    rows = [(f"`{name}`", fields(each), note) for name, each, note in instances(module, Layout)]
    return table(("Layout", "Fields and their bits", "Meaning"), rows)


def operation_row(op: isa.Op) -> tuple[object, ...]:
    having = [f"`{name}`" for name, core in PROCESSORS.items() if core.has(op)]
    cores = "all" if len(having) == len(PROCESSORS) else ", ".join(having) or "none"
    return int(op), f"`{op.name}`", ", ".join(op.fields), op.meaning, cores


def page() -> str:
    windows = [
        (f"{window.offset:#07x}", f"`{name}`", f"{window.words:,}", note)
        for name, window, note in instances(registers, registers.Window)
    ]
    sections = [
        "# Instruction set and registers",
        "Use this page to look up an instruction or a register, when you read a program's "
        "listing, write\n`.raw` assembly or drive the hardware without the Python driver. "
        f"It describes version {isa.ISA_VERSION} of the\ninstruction set, exactly as the "
        "hardware runs it. To write a program, start with\n"
        "[Assembly](assembly.md), where the assembler adds the waits and "
        "conversions for you.\n"
        "`make isa-page` generates this page from `hw/spec`, and a test checks that it is current.",
        "The core issues a bundle once for each context, in consecutive cycles, and then idles "
        "for `delay`\ncycles. It never waits for an operand: a read before a result has landed "
        "gets the old value.",
        "## Operations",
        f"The operations with codes below {int(isa.Op.ADD)} are built into the processor. They "
        f"run in the last lane, with\na latency of {isa.BUILT_IN_LATENCY} cycles, but for those "
        "of [hashing and key slots](hardware.md#hashing-and-key-slots).\nThe rest run "
        f"on a unit, modulo one of the {isa.MODULUS_SLOTS} moduli that the core holds.",
        "In the table, d is the register for the result, and a, b and c are the registers that "
        "are read.\n`turn` is the counter of the innermost loop, and `own` is the number of the "
        "job's own context.\nOther names, such as `width`, are fields of the bundle's "
        "[immediate](#encoding). "
        "A NAF is a\nscalar written in [signed digits](../course/methods.md#methods).",
        table(("Code", "Operation", "Registers", "Does", "Cores"), map(operation_row, isa.Op)),
        "## Control",
        "A bundle's control action says which bundle comes next. Its *argument* is an address, or "
        "for LOOP\nthe first turn. No action costs a cycle, except for the time that WAIT waits. "
        f"Loops nest {isa.STACK_DEPTH} deep,\nand so do calls.",
        "WAIT is for the operations that start slow work for TAKE to fetch, such as INVERT. A "
        "unit does not\nshow as busy at once, so WAIT misses work that began within the last "
        f"{jobs.ASYNC_LAG} cycles (ASYNC_LAG).",
        members(isa.Control, ("Code", "Control", "Does")),
        "## Encoding",
        "Bit 0 is the lowest. A `BUNDLE` holds one `SLOT` for each lane. Its *immediate* is a "
        "constant for\nthe last lane's operation, and the operation decides which of the layouts "
        "below it has.",
        layouts(isa),
        "LOAD's `size` says how many 32-bit words of the table entry to keep: "
        f"{', '.join(map(str, isa.LOAD_WORDS))}, for a\n`size` from 0 up.",
        "## Address map",
        "The host reaches the core through an AXI4-Lite "
        f"slave port with\n{registers.SPAN >> 10} KB of addresses. Each region of them is called "
        "a *window*. Offsets are in bytes, and words\nhave 32 bits. A unit's *setup* is the "
        "constants that it needs for one modulus.",
        "The port answers every access. An access that is not allowed reads zero, changes nothing "
        "and sets\nthe status `REFUSED`. While the core is busy, only the window `CONTROL` is "
        "open. A program can be\nmarked to run in [secret mode](hardware.md#the-processor), "
        "which keeps the host from reading\nthe core's working values.",
        table(("Offset", "Window", "Words", "Holds"), windows),
        "## Control registers",
        "These registers are in the window `CONTROL`. A *run* is the work that one command "
        "starts. A *block*\nis a run whose jobs the core fetches from the host's memory by "
        "itself, through its AXI master port.",
        members(registers.Register, ("Offset", "Register", "Meaning"), "{:#04x}"),
        "`STATUS` has these flags. In a *wipe*, the core overwrites its working values with zeros.",
        members(registers.Status, ("Mask", "Status", "Meaning"), "{:#04x}"),
        "`COMMAND` takes these commands.",
        members(registers.Command, ("Code", "Command", "Does")),
        "The first three layouts below give the fields of the registers with those names. The "
        "others say\nwhere a word lies in its window: its offset there is four times its index.",
        layouts(registers),
        "## Moduli",
        *moduli_section(FAST),
        "## Built-in jobs",
        "These are the programs that [an export](export.md) holds for P-256. Other curves differ "
        "in the words\nof a value, and SM2 in its equations.",
        *jobs_section(built_in(get_curve("P-256"), FAST).values()),
    ]
    return "\n\n".join(sections)


if __name__ == "__main__":
    print(page())

"""Finds the coprocessors in a `.hwh` file, ours or one that Vivado wrote for a user's design."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from math import prod
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from hw.spec.core import Core
from hw.spec.cores import CORES
from overlay.design import CLOCK_PIN
from overlay.families import FAMILIES, Family
from overlay.verilog import module_name

_MASTER_REACH = 1 << 32


@dataclass(frozen=True)
class PsClock:
    """One of the four clocks of the PS, as a design has it."""

    number: int
    divisor: int | None
    """The product of its two divisors."""
    multiplier: float
    """What a clocking block between it and the coprocessor multiplies it by."""


@dataclass(frozen=True)
class DesignBlock:
    """A coprocessor in a design."""

    path: str
    """Its key in PYNQ's `ip_dict`."""
    core: Core
    family: Family
    built_mhz: float | None
    """The clock for which Vivado closed timing."""
    ps_clock: PsClock | None
    """Where its clock comes from. None if that is not the PS."""
    memory: range
    """The addresses of DDR that its master reaches."""


def core_of(vlnv: str, own: Iterable[Core] = ()) -> Core | None:
    """The core that an IP type names, under whichever vendor. `own` ones go before the named."""
    module = vlnv.split(":")[2:3]
    named = (CORES[name] for name in CORES if "".join(module).endswith(name))
    return next((core for core in chain(own, named) if [module_name(core)] == module), None)


def find_blocks(hwh: Path, own: Sequence[Core] = ()) -> list[DesignBlock]:
    """List the coprocessors of a design.

    Raises OSError for a file that cannot be read, and ValueError for one that is malformed.
    """
    try:
        root = ElementTree.parse(hwh).getroot()
    except ElementTree.ParseError as error:
        raise ValueError(f"not XML: {error}") from None
    modules = {module.get("INSTANCE", ""): module for module in root.iter("MODULE")}
    blocks = []
    for module in modules.values():
        if core := core_of(module.get("VLNV", ""), own):
            family, clock = _family(root), _port(module, CLOCK_PIN)
            blocks.append(
                DesignBlock(
                    path=module.get("FULLNAME", "").lstrip("/"),
                    core=core,
                    family=family,
                    built_mhz=_mhz(clock),
                    ps_clock=_ps_clock(clock, modules, family),
                    memory=_memory(module),
                )
            )
    return blocks


def _family(root: Element) -> Family:
    architecture = next((info.get("ARCH", "") for info in root.iter("SYSTEMINFO")), "")
    if architecture.lower().startswith("zynquplus"):  # The RFSoC's has a suffix.
        architecture = "zynquplus"
    if architecture not in FAMILIES:
        raise ValueError(f"its architecture is {architecture or 'not stated'}, and not a Zynq's")
    return FAMILIES[architecture]


def _port(module: Element, name: str) -> Element | None:
    return next((port for port in module.iterfind("PORTS/PORT") if port.get("NAME") == name), None)


def _mhz(port: Element | None) -> float | None:
    hertz = None if port is None else port.get("CLKFREQUENCY")
    return float(hertz) / 1e6 if hertz else None


def _ps_clock(clock: Element | None, modules: dict[str, Element], family: Family) -> PsClock | None:
    """Follow a clock upstream, through blocks that have one clock input, as a wizard has."""
    pins = [family.clock_pin.format(number) for number in range(4)]
    port = clock
    for _ in modules:
        driver = None if port is None else port.find("CONNECTIONS/CONNECTION")
        if driver is None or (source := modules.get(driver.get("INSTANCE", ""))) is None:
            break
        if (pin := driver.get("PORT", "")) in pins:
            number = pins.index(pin)
            stated = {each.get("NAME"): each.get("VALUE") for each in source.iter("PARAMETER")}
            divisors = [int(stated.get(name.format(number)) or 0) for name in family.clock_divisors]
            ours, theirs = _mhz(clock), _mhz(port)
            if port is clock or (ours and theirs):
                return PsClock(number, prod(divisors) or None, (ours or 1) / (theirs or 1))
            break
        inputs = source.findall("PORTS/PORT[@DIR='I'][@SIGIS='clk']")
        port = inputs[0] if len(inputs) == 1 else None
    return None


def _memory(module: Element) -> range:
    for segment in module.iter("MEMRANGE"):
        start, last = (int(segment.get(end, ""), 16) for end in ("BASEVALUE", "HIGHVALUE"))
        if "DDR" in segment.get("ADDRESSBLOCK", "") and start < _MASTER_REACH:
            return range(start, min(last + 1, _MASTER_REACH))
    return range(0)

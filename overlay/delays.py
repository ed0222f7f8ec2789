"""The delays of the XC7Z020's cells at speed grade -1, in picoseconds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from overlay.errors import ToolError

_LUT, _WIDE_MUX = 124, 250
_FLIP_FLOP_OUT, _FLIP_FLOP_DATA = 456, 50
_CLOCK_PINS = {"CLK", "WCLK", "CLKARDCLK", "CLKBWRCLK"}
_DSP_FACTORS = {"A", "B", "D", "ACIN", "BCIN"}


@dataclass(frozen=True)
class Delays:
    """How long one cell takes, by the names of its pins."""

    launch: Mapping[str, int] = field(default_factory=dict)
    """From the clock to an output."""
    setup: Mapping[str, int] = field(default_factory=dict)
    """From an input to the clock."""
    through: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """From an input to an output, with no clock between."""


@dataclass(frozen=True)
class _Pins:
    inputs: list[str]
    outputs: list[str]
    parameters: Mapping[str, str]

    def has(self, register: str) -> bool:
        return "1" in self.parameters.get(register, "")


def delays_of(cell: Mapping[str, Any]) -> Delays:
    """Give the delays of a cell of Yosys's JSON netlist."""
    directions = cell.get("port_directions", {})
    pins = _Pins(
        [pin for pin, way in directions.items() if way == "input" and pin not in _CLOCK_PINS],
        [pin for pin, way in directions.items() if way == "output"],
        cell["parameters"],
    )
    for prefix, describe in _BY_PREFIX.items():
        if cell["type"].startswith(prefix):
            return describe(pins)
    raise ToolError(f"the netlist has a cell of unknown timing: {cell['type']}")


def _gate(delay: int) -> Callable[[_Pins], Delays]:
    return lambda pins: Delays(through={(pin, "O"): delay for pin in pins.inputs})


def _flip_flop(pins: _Pins) -> Delays:
    controls = [pin for pin in pins.inputs if pin != "C"]
    setup = dict.fromkeys(controls, 430) | {"D": _FLIP_FLOP_DATA, "CE": 205}
    return Delays({"Q": _FLIP_FLOP_OUT}, setup)


def _carry(pins: _Pins) -> Delays:
    to_carry = {"CI": 114, "CYINIT": 590, "S": 530, "DI": 520}
    through = {(pin, "CO"): to_carry[pin] for pin in pins.inputs}
    return Delays(through=through | {(pin, "O"): 330 if pin == "CI" else 600 for pin in to_carry})


def _block_ram(pins: _Pins) -> Delays:
    launch = {
        pin: 882 if pins.has("DOB_REG" if "B" in pin else "DOA_REG") else 2454
        for pin in pins.outputs
    }
    return Delays(launch, {pin: 737 if pin.startswith("DI") else 566 for pin in pins.inputs})


def _lut_ram(pins: _Pins) -> Delays:
    def selects(address: str, output: str) -> bool:
        # Of a RAM32M's or RAM64M's four ports, ADDRA selects DOA alone.
        if address.startswith("ADDR"):
            return address[-1] == output[-1]
        return address.startswith(("A", "DPRA"))

    return Delays(
        dict.fromkeys(pins.outputs, 1150),
        {pin: 530 if pin == "WE" else 250 for pin in pins.inputs},
        {(pin, out): _LUT for pin in pins.inputs for out in pins.outputs if selects(pin, out)},
    )


def _dsp(pins: _Pins) -> Delays:
    """Each input ends at the first register on its way, if there is one."""
    setup: dict[str, int] = {}
    through: dict[tuple[str, str], int] = {}
    for pin in pins.inputs:
        factor = pin in _DSP_FACTORS
        own_register = pin != "PCIN" and pins.has(f"{pin.removesuffix('CIN')}REG")
        if own_register or pin.startswith(("CE", "RST")):
            setup[pin] = 450
        elif factor and pins.has("MREG"):
            setup[pin] = 1928
        elif pins.has("PREG"):
            setup[pin] = 3722 if factor else 1400 if pin == "PCIN" else 1701
        else:
            through |= {(pin, output): 3841 if factor else 1820 for output in pins.outputs}
    launch = 434 if pins.has("PREG") else 2305 if pins.has("MREG") else 4009
    return Delays(dict.fromkeys(pins.outputs, launch), setup, through)


_BY_PREFIX: dict[str | tuple[str, ...], Callable[[_Pins], Delays]] = {
    ("LUT", "INV"): _gate(_LUT),
    "MUXF": _gate(_WIDE_MUX),
    "FD": _flip_flop,
    "CARRY4": _carry,
    "RAMB": _block_ram,
    "RAM": _lut_ram,
    "DSP48E1": _dsp,
    # The design's ports are taken to meet flip-flops of the interconnect.
    "IBUF": lambda pins: Delays(launch={"O": _FLIP_FLOP_OUT}),
    "OBUF": lambda pins: Delays(setup={"I": _FLIP_FLOP_DATA}),
    ("BUFG", "$scopeinfo"): lambda pins: Delays(),
}

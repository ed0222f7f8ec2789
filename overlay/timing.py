"""The clock period of a 7-series netlist, with an estimate for every wire.

Nothing is placed, so a wire's delay comes from its number of loads alone. The constants are a
judgement, made with one placement by open tools in view. No vendor tool has checked them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from math import sqrt
from typing import Any, NamedTuple

from overlay.delays import delays_of
from overlay.errors import ToolError

_CLOCK_MARGIN_PS = 150
_IN_SLICE_PS = 50
_WIRE_PS, _SPREAD_PS = 700, 90
"""A net's loads cover an area, so the way to the last grows with the root of their number."""
_COLUMN_PS = 600
"""DSPs and block RAMs stand in a few columns, far from most logic."""
_IN_COLUMNS = ("DSP", "RAMB")
_IN_SLICES = ("LUT", "INV", "CARRY", "MUXF")


@dataclass(frozen=True)
class TimedPath:
    """The slowest way from one register to another."""

    period_ps: int
    """The shortest clock period that it allows."""
    start: str
    end: str
    cells: tuple[str, ...]
    """The type of each cell on the way."""
    fan_out: int
    """The most loads on one of its nets."""


@dataclass(frozen=True)
class Timing:
    """What limits a netlist's clock."""

    worst_paths: tuple[TimedPath, ...]
    """The slowest first, and one for each pair of named registers."""
    widest_nets: tuple[tuple[str, int], ...]
    """The names and loads of the nets with most loads, the clock aside."""


class _Pin(NamedTuple):
    net: int
    cell_type: str
    name: str


def analyze(module: Mapping[str, Any], rows: int = 20) -> Timing:
    """Time a flattened module of Yosys's JSON netlist, and list `rows` paths and nets."""
    graph = _Graph(module)
    paths: dict[tuple[str, str], TimedPath] = {}
    for path in graph.paths():
        paths.setdefault((_register(path.start), _register(path.end)), path)
        if len(paths) == rows:
            break
    if not paths:
        raise ToolError("the netlist has no path to time")
    widest = ((graph.name(net), loads) for net, loads in graph.loads.most_common(rows))
    return Timing(tuple(paths.values()), tuple(widest))


def _register(name: str) -> str:
    return name.partition("[")[0]


def _nets(cell: Mapping[str, Any], pin: str) -> list[int]:
    """Constants are strings."""
    return [net for net in cell["connections"].get(pin, ()) if isinstance(net, int)]


class _Graph:
    def __init__(self, module: Mapping[str, Any]) -> None:
        self.loads: Counter[int] = Counter()
        self._drivers: dict[int, str] = defaultdict(str)
        self._arrivals: dict[int, float] = defaultdict(float)
        self._arcs: dict[int, list[tuple[_Pin, int]]] = defaultdict(list)
        self._ends: list[tuple[_Pin, int, int | str]] = []
        self._latest: dict[int, _Pin] = {}
        self._names = _net_names(module)
        for name, cell in module["cells"].items():
            self._add(name, cell)
        self._propagate()

    def name(self, net: int) -> str:
        return self._names.get(net, f"a {self._drivers[net]}")

    def _add(self, name: str, cell: Mapping[str, Any]) -> None:
        delays, kind = delays_of(cell), cell["type"]
        for pin in {*delays.setup, *(source for source, _ in delays.through)}:
            self.loads.update(_nets(cell, pin))
        for pin in {*delays.launch, *(target for _, target in delays.through)}:
            for net in _nets(cell, pin):
                self._drivers[net], self._arrivals[net] = kind, delays.launch.get(pin, 0)
        for (source, target), delay in delays.through.items():
            arcs = [(_Pin(net, kind, source), delay) for net in _nets(cell, source)]
            for net in _nets(cell, target):
                self._arcs[net] += arcs
        # Yosys names a memory's cells after it. A register is better known by its output.
        held = (net for pin in delays.launch for net in _nets(cell, pin))
        owner = name if kind.startswith("RAM") else next(held, "a port")
        for pin, setup in delays.setup.items():
            self._ends += [(_Pin(net, kind, pin), setup, owner) for net in _nets(cell, pin)]

    def _reaches(self, pin: _Pin) -> float:
        return self._arrivals[pin.net] + self._wire(pin)

    def _wire(self, pin: _Pin) -> float:
        driver, loads = self._drivers[pin.net], self.loads[pin.net]
        if pin.name == "PCIN" or (pin.name, driver) == ("CI", "CARRY4"):
            return 0
        beside_its_lut = (
            pin.cell_type.startswith("MUXF")
            or (pin.cell_type.startswith("FD") and pin.name == "D")
            or (pin.cell_type == "CARRY4" and pin.name in ("S", "DI"))
        )
        if beside_its_lut and driver.startswith(_IN_SLICES) and loads <= 2:
            return _IN_SLICE_PS
        far = driver.startswith(_IN_COLUMNS) or pin.cell_type.startswith(_IN_COLUMNS)
        return _WIRE_PS + _SPREAD_PS * sqrt(loads) + _COLUMN_PS * far

    def _propagate(self) -> None:
        sources = {net: {pin.net for pin, _ in arcs} for net, arcs in self._arcs.items()}
        try:
            order = list(TopologicalSorter(sources).static_order())
        except CycleError as error:
            where = self.name(error.args[1][0])
            raise ToolError(f"the netlist has a loop without a register, at {where}") from None
        for net in order:
            for pin, delay in self._arcs.get(net, ()):
                if (time := self._reaches(pin) + delay) > self._arrivals[net]:
                    self._arrivals[net], self._latest[net] = time, pin

    def paths(self) -> Iterator[TimedPath]:
        """One to each input of a register, the slowest first."""
        for pin, setup, owner in sorted(
            self._ends, key=lambda end: -self._reaches(end[0]) - end[1]
        ):
            pins = [pin]
            while pins[0].net in self._latest:
                pins.insert(0, self._latest[pins[0].net])
            end = self.name(owner) if isinstance(owner, int) else _short(owner)
            yield TimedPath(
                round(self._reaches(pin) + setup + _CLOCK_MARGIN_PS),
                self.name(pins[0].net),
                f"{end} ({pin.cell_type}.{pin.name})",
                tuple(each.cell_type for each in pins[:-1]),
                max(self.loads[each.net] for each in pins),
            )


def _net_names(module: Mapping[str, Any]) -> dict[int, str]:
    """A net has a name in each module that it passes. The deepest mostly says where it is made."""
    names = {}
    wires = [(name, wire) for name, wire in module["netnames"].items() if not wire["hide_name"]]
    for name, wire in sorted(wires, key=lambda item: ("._" not in item[0], item[0].count("."))):
        for index, net in enumerate(wire["bits"]):
            names[net] = f"{_short(name)}[{index}]"
    return names


def _short(name: str) -> str:
    return name.removeprefix("shell.").removeprefix("processor.")

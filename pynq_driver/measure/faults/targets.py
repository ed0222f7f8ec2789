"""Which bits a campaign flips, and when."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from hw.spec.core import Core
from pynq_driver.measure.faults.trials import Flip, Subject

RESIDENT = {
    "programs": r"\.sequencer\.memory\.(word_\d+|successors)$",
    "tables": r"\.table\.word_\d+$",
    "moduli": r"\.unit_\d+\.(moduli_\d+|minuends_\d+|modulus|modes_\d+|plans_\d+|numerator)$",
}
"""What the host loads once, so that a flip there stays."""
_OTHER_PARTS = {
    "registers": r"\.datapath\.memory\.",
    "hash unit": r"\.datapath\.sha256\.",
    "key slots": r"\.datapath\.keys\.",
    "built-in operations": r"\.datapath\.",
    "sequencer": r"\.sequencer\.",
    "windows": r"\.windows\.",
    "AXI master": r"^shell\.master\.",
    "AXI slave": r"^shell\.slave\.",
}
ENGINE_STATE = r"\.engine\.(\w+_)?state(_\w+)?$"


def part_of(name: str, core: Core) -> str:
    """Name the part of the design that holds a register or a memory."""
    unit = re.search(r"\.unit_(\d+)\.", name)
    for part, pattern in (RESIDENT if unit else RESIDENT | _OTHER_PARTS).items():
        if re.search(pattern, name):
            return part
    return core.units[int(unit[1])].role if unit else "engine and control port"


def random_flips(
    subject: Subject, core: Core, parts: Sequence[str], draw: random.Random
) -> Iterator[Flip]:
    """Flip a bit of each part in turn, in a random cycle of the call.

    Half of a part's flips go to any of its bits, and half to any of its registers and memories,
    so that narrow control registers are met often. A memory's empty entries are left out.
    """
    subject.simulator.rewind(subject.cycles[len(subject.cycles) // 2])
    by_part = defaultdict(list)
    for index, (name, width, _) in enumerate(subject.device.storage()):
        in_use = subject.simulator.peek(index).any(axis=1).nonzero()[0].tolist()
        by_part[part_of(name, core)].append((name, width, in_use or [0]))
    for part in parts:
        choices = by_part[part]
        weights = [width * len(entries) for _, width, entries in choices]
        ((name, width, entries),) = draw.choices(choices, draw.choice([weights, None]))
        after = draw.randrange(len(subject.cycles))
        yield Flip(name, draw.randrange(width), draw.choice(entries), after)


def control_bits(subject: Subject) -> list[tuple[str, int]]:
    """List the flip-flops outside the datapath: the ports, engine, windows and sequencer."""
    return [
        (name, bit)
        for name, width, entries in subject.device.storage()
        if entries == 1 and ".datapath." not in name
        for bit in range(width)
    ]


def phases(subject: Subject) -> list[list[int]]:
    """Give the cycles of a call of one run in which it loads, runs and is stored.

    The engine stays longest in the state in which the program runs, and next longest in that of
    the wipe. Loading and storing include the host's accesses.
    """
    simulator, cycles = subject.simulator, subject.cycles
    names = [each.name for each in subject.device.storage()]
    index = next(at for at, name in enumerate(names) if re.search(ENGINE_STATE, name))
    states = simulator.history(index, cycles)
    stays = [list(stay) for _, stay in groupby(range(len(cycles)), states.__getitem__)]
    wiping, running = sorted(stays, key=len)[-2:]
    storing = sorted(set(range(running[-1] + 1, len(cycles))) - set(wiping[1:-1]))
    return [list(range(running[0])), running, storing]

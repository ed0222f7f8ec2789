"""A compiled program, and its encoding for a place in the core's memories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from hw.spec import isa
from hw.spec.isa import Bundle
from hw.spec.jobs import RunShape
from hw.spec.unit import Modulus
from pynq_driver.compiler.blocks import Segment


@dataclass(frozen=True, eq=False)
class CompiledProgram:
    """Addresses count from its first bundle, and moduli and segments from its own lists."""

    shape: RunShape
    bundles: tuple[Bundle, ...] = field(repr=False)
    moduli: tuple[Modulus, ...] = ()
    segments: tuple[Segment, ...] = ()
    segment_of: Mapping[int, int] = field(default_factory=dict, repr=False)
    """For each bundle with a LOAD, the segment that it reads."""

    @property
    def bases(self) -> list[int]:
        """Where its segments start, if they are alone in the table."""
        return list(accumulate((len(each.values) for each in self.segments), initial=0))

    def encode(self, entry: int, slots: Sequence[int], bases: Sequence[int]) -> list[int]:
        """The instructions, given where it starts and where its moduli and segments are."""

        def encoded(bundle: Bundle, segment: int | None) -> int:
            placed = tuple(
                slot if slot.op.built_in else replace(slot, modulus=slots[slot.modulus])
                for slot in bundle.slots
            )
            immediate = bundle.immediate
            if segment is not None:
                load = isa.LOAD_IMMEDIATE.unpack(immediate)
                load["base"] += bases[segment]
                immediate = isa.LOAD_IMMEDIATE.pack(**load)
            argument = bundle.argument + (entry if bundle.control.takes_address else 0)
            return Bundle(placed, immediate, bundle.control, argument, bundle.delay).encode()

        # A linked program holds the same few bundles many times over.
        keys = [(id(each), self.segment_of.get(at)) for at, each in enumerate(self.bundles)]
        distinct = dict(zip(keys, self.bundles, strict=True))
        words = {key: encoded(bundle, key[1]) for key, bundle in distinct.items()}
        return [words[key] for key in keys]


Program = CompiledProgram

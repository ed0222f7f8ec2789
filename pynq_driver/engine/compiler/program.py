"""A compiled program, and its encoding for a place in the core's memories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate

from hw.spec import isa
from hw.spec.isa import Bundle
from hw.spec.jobs import RunShape
from hw.spec.unit import Modulus
from pynq_driver.engine.compiler.packed import PackedBundles

_LANES = [isa.BUNDLE.offsets[f"lane{lane}"] for lane in range(isa.LANES)]
_OP, _MODULUS = isa.SLOT.offsets["op"], isa.SLOT.offsets["modulus"]
_OP_MASK = (1 << isa.SLOT.widths["op"]) - 1
_FIRST_UNIT_OP = min(op for op in isa.Op if not op.built_in)
_BASE = isa.BUNDLE.offsets["immediate"] + isa.LOAD_IMMEDIATE.offsets["base"]
_CONTROL, _ARGUMENT = isa.BUNDLE.offsets["control"], isa.BUNDLE.offsets["argument"]
_CONTROL_MASK = (1 << isa.BUNDLE.widths["control"]) - 1
_JUMPS = {control for control in isa.Control if control.takes_address}


@dataclass(frozen=True)
class Segment:
    """Consecutive entries of the core's table, each as the core holds it."""

    values: Sequence[int] = field(repr=False)
    words: int
    """Bus words to write for each: one of `isa.LOAD_WORDS`, or all of a register."""


@dataclass(frozen=True, eq=False)
class CompiledProgram:
    """Addresses count from its first bundle, and moduli and segments from its own lists."""

    shape: RunShape
    bundles: Sequence[Bundle] = field(repr=False)
    moduli: tuple[Modulus, ...] = ()
    segments: tuple[Segment, ...] = ()
    segment_of: Mapping[int, int] = field(default_factory=dict, repr=False)
    """For each bundle with a LOAD, the segment that it reads."""

    @property
    def bases(self) -> list[int]:
        """Where its segments start, if they are alone in the table."""
        return list(accumulate((len(each.values) for each in self.segments), initial=0))

    @property
    def branches(self) -> bool:
        """Whether its path may depend on its data."""
        controls = {word >> _CONTROL & _CONTROL_MASK for word in self._words()}
        return isa.Control.BRANCH in controls

    def encode(self, entry: int, slots: Sequence[int], bases: Sequence[int]) -> list[int]:
        """The instructions, given where it starts and where its moduli and segments are."""

        @cache  # A linked program holds the same few bundles many times over.
        def placed(word: int) -> int:
            for lane in _LANES:
                if word >> lane + _OP & _OP_MASK >= _FIRST_UNIT_OP:
                    own = word >> lane + _MODULUS & isa.MODULUS_SLOTS - 1
                    word += slots[own] - own << lane + _MODULUS
            jumps = word >> _CONTROL & _CONTROL_MASK in _JUMPS
            return word + (entry << _ARGUMENT if jumps else 0)

        words = list(map(placed, self._words()))
        for address, segment in self.segment_of.items():
            words[address] += bases[segment] << _BASE
        return words

    def _words(self) -> Sequence[int]:
        if isinstance(self.bundles, PackedBundles):
            return self.bundles.words
        distinct = {id(bundle): bundle for bundle in self.bundles}
        words = {key: bundle.encode() for key, bundle in distinct.items()}
        return [words[id(bundle)] for bundle in self.bundles]

"""Bundles before they have addresses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import LONGEST_DELAY, Bundle, Control, Op, Slot
from pynq_driver.custom.declarations import suggestion
from pynq_driver.custom.syntax import Token


@dataclass
class Draft:
    """A bundle whose address, and maybe whose delay, is still open."""

    place: Token
    slots: list[Slot] = field(default_factory=list)
    immediate: int = 0
    segment: int | None = None
    control: Control = Control.NEXT
    argument: int = 0
    target: Token | None = None
    """The label that the argument will be the address of."""
    delay: int = 0
    labels: list[Token] = field(default_factory=list)
    take_lane: int | None = None
    """The lane of its TAKE, if that may be another than the core's first."""

    def lane(self, op: Op, core: Core) -> int:
        """Give the lane that issues one of its operations."""
        return self.take_lane if op is Op.TAKE and self.take_lane is not None else core.lane(op)


class Layout:
    """Drafts placed one after another, and the bundles that they become."""

    def __init__(self, drafts: Sequence[Draft], core: Core) -> None:
        self.drafts = [part for draft in drafts for part in _split_delay(draft)]
        self._addresses = _addresses(self.drafts)
        self.bundles = tuple(self._bundle(draft, core) for draft in self.drafts)
        self.labels = {name: at for name, at in self._addresses.items() if name.isidentifier()}
        self.segment_of = {
            at: draft.segment for at, draft in enumerate(self.drafts) if draft.segment is not None
        }

    def _bundle(self, draft: Draft, core: Core) -> Bundle:
        slots, target, labels = [Slot()] * isa.LANES, draft.target, self._addresses
        for slot in draft.slots:
            slots[draft.lane(slot.op, core)] = slot
        if target and target.text not in labels:
            raise target.error(f"no label is named {target.text}{suggestion(target.text, labels)}")
        argument = labels[target.text] if target else draft.argument
        return Bundle(tuple(slots), draft.immediate, draft.control, argument, draft.delay)


def _split_delay(draft: Draft) -> Iterator[Draft]:
    """Empty bundles carry what the delay's field cannot, and the last of them the control."""
    while draft.delay > LONGEST_DELAY:
        yield replace(draft, control=Control.NEXT, argument=0, target=None, delay=LONGEST_DELAY)
        left = draft.delay - LONGEST_DELAY - 1
        draft = replace(draft, slots=[], immediate=0, segment=None, labels=[], delay=left)
    yield draft


def _addresses(drafts: Sequence[Draft]) -> dict[str, int]:
    addresses: dict[str, int] = {}
    for address, draft in enumerate(drafts):
        for label in draft.labels:
            if label.text in addresses:
                raise label.error(f"the label {label.text} is already defined")
            addresses[label.text] = address
    return addresses

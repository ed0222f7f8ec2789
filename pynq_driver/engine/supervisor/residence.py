"""Deciding what stays in one of the core's memories, and where."""

from collections.abc import Collection, Hashable
from itertools import count, takewhile
from typing import Generic, TypeVar

_Item = TypeVar("_Item", bound=Hashable)


class Residence(Generic[_Item]):
    """The items in a memory of so many entries. The least recently used are evicted first."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.places: dict[_Item, range] = {}
        self._last_use: dict[_Item, int] = {}
        self._clock = count(1)

    def touch(self, item: _Item) -> None:
        """Note that a resident item is in use now."""
        self._last_use[item] = next(self._clock)

    def admit(self, item: _Item, length: int, keep: Collection[_Item] = ()) -> list[_Item] | None:
        """Place an item, and give those that it evicts. None if that would evict one of `keep`."""
        best: tuple[tuple[int, int], int, list[_Item]] | None = None
        residents = sorted(self.places, key=lambda each: self.places[each].start)
        residents = [each for each in residents if self.places[each]]
        for index, start in enumerate([0, *(self.places[each].stop for each in residents)]):
            if (stop := start + length) > self.size:
                break
            beyond = (residents[at] for at in range(index, len(residents)))
            victims = list(takewhile(lambda each, end=stop: self.places[each].start < end, beyond))  # type: ignore[misc]
            newest = max((self._last_use[each] for each in victims), default=0)
            cost = newest, sum(len(self.places[each]) for each in victims)
            if not any(each in keep for each in victims) and (best is None or cost < best[0]):
                best = cost, start, victims
                if not victims:
                    break
        if best is None:
            return None
        _, start, victims = best
        for victim in victims:
            self.drop(victim)
        self.places[item] = range(start, start + length)
        self.touch(item)
        return victims

    def drop(self, item: _Item) -> None:
        """Free an item's place."""
        del self.places[item], self._last_use[item]

    def clear(self) -> list[_Item]:
        """Free every place, and give the items that were there."""
        items = list(self.places)
        self.places, self._last_use = {}, {}
        return items

"""Bit fields packed into an integer."""

from itertools import accumulate


class Layout:
    """Named unsigned fields, given as widths from the lowest bit up."""

    def __init__(self, **widths: int) -> None:
        self.widths = widths
        self.width = sum(widths.values())
        self.offsets = dict(zip(widths, accumulate(widths.values(), initial=0), strict=False))

    def pack(self, **values: int) -> int:
        """Join the fields. One that is left out is zero."""
        if unknown := values.keys() - self.widths.keys():
            raise ValueError(f"no field named {', '.join(sorted(unknown))}")
        packed = shift = 0
        for name, width in self.widths.items():
            value = values.get(name, 0)
            if not 0 <= value < 1 << width:
                raise ValueError(f"{name} is {value}, which does not fit in {width} bits")
            packed |= value << shift
            shift += width
        return packed

    def unpack(self, packed: int) -> dict[str, int]:
        values = {}
        for name, width in self.widths.items():
            values[name] = packed & ((1 << width) - 1)
            packed >>= width
        return values

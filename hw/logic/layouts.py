"""The layouts of `hw.spec`, as Amaranth sees them."""

from amaranth import Cat, Const, Value
from amaranth.lib import data

from hw.spec.fields import Layout


def struct(layout: Layout) -> data.StructLayout:
    """Make Amaranth's layout from one of ours."""
    return data.StructLayout(layout.widths)


def view(layout: Layout, value: Value) -> data.View:
    """The fields in the low bits of `value`."""
    return data.View(struct(layout), Cat(value, Const(0, layout.width))[: layout.width])

"""Modular arithmetic on plain carry chains, for units that take a whole cycle over it."""

from amaranth import Cat, Const, Module, Mux, Value

from hw.logic.compressor import wire


def add_or_subtract(m: Module, a: Value, b: Value, subtract: Value, name: str) -> Value:
    """a + b or a - b on one carry chain, modulo 2^len(a). b is as wide as a."""
    operand = wire(m, Mux(subtract, ~b, b), f"{name}_operand")
    return wire(m, (Cat(subtract, a) + Cat(subtract, operand))[1 : len(a) + 1], name)


def in_range(m: Module, first: Value, subtract: Value, modulus: Value, name: str) -> Value:
    """A sum or a difference, with the modulus applied once if it is outside 0..modulus-1.

    `first` has a bit more than the modulus needs, for the sum's carry or the difference's sign.
    """
    wide = Cat(modulus, Const(0, len(first) - len(modulus)))
    second = add_or_subtract(m, first, wide, ~subtract, f"{name}_second")
    return wire(m, Mux(Mux(subtract, first[-1], ~second[-1]), second, first)[:-1], name)

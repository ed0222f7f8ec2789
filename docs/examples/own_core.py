"""A core with a multiplier of its own, beside two of the package's units."""

from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal

from pynq_driver import cores
from pynq_driver.cores import Behaviour, Core, Op


@dataclass(frozen=True)
class Interleaved(cores.Unit):
    """Shifts, adds and reduces, for `step` bits of a in each cycle."""

    step: int
    role = "multiplier"
    ops = frozenset({Op.MUL})

    def setup(self, core, modulus):
        if self.step < 1 or core.width % self.step:
            raise ValueError(f"a step of {self.step} does not divide the width, {core.width}")
        return (modulus.value,)

    def behaviour(self, core, op, setup):
        p, cycles = setup[0], core.width // self.step + 1
        return Behaviour(
            latency=cores.READ_CYCLES + cycles,
            compute=lambda a, b: a * b % p,
            limit=p,
            bound=p,
            occupies=tuple(range(cycles)),
        )

    def build(self, core):
        return InterleavedHardware(core, self.step)


class InterleavedHardware(cores.UnitComponent):
    def __init__(self, core, step):
        super().__init__(core)
        self.step = step

    def elaborate(self, platform):
        m = Module()
        request, response, width = self.request, self.response, self.core.width
        a, b, p, total = (Signal(width, name=name) for name in ("a", "b", "p", "total"))
        target = Signal.like(request.target)
        left = Signal(range(width // self.step + 2))

        following = total
        for bit in reversed(a[-self.step :]):
            wide, following = following * 2 + Mux(bit, b, 0), Signal(width)
            m.d.comb += following.eq(wide - Mux(wide >= 2 * p, 2 * p, Mux(wide >= p, p, 0)))
        with m.If(left != 0):
            m.d.sync += [total.eq(following), a.eq(a << self.step), left.eq(left - 1)]
        with m.If(left == 1):
            m.d.comb += [response.valid.eq(1), response.target.eq(target), response.value.eq(total)]

        modulus = self.stored_setup(m, "modulus", width, request.slot, 0)
        with m.If(request.op == Op.MUL):
            m.d.sync += [a.eq(request.a), b.eq(request.b), p.eq(modulus), total.eq(0)]
            m.d.sync += [target.eq(request.target), left.eq(width // self.step + 1)]
        with m.If(self.wipe):
            m.d.sync += Cat(a, b, total, left).eq(0)
        return m


def mine(bits=256, step=4):
    return Core(
        name="mine",
        width=bits + 16,  # the adder keeps values below 2p
        modulus_bits=bits,
        addend_bits=0,
        registers=64,
        contexts=1,
        instructions=1024,
        table_entries=64,
        units=(Interleaved(lane=0, step=step), cores.LazyAdder(1), cores.DivstepInverter(1)),
        clock_mhz=20,  # replace it with what `pynq-ecc report` finds
    )

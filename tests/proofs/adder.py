"""The modular adder gives a + b, a - b and a reduced, for every modulus and operands in range.

Its setup memory is cut away: each slot holds any p, and 2p beside it, as the driver loads them.
"""

from dataclasses import replace
from unittest import mock

from amaranth import Array, Cat, Mux, Signal

from hw.logic import pipeline, segments
from hw.logic.pipeline import register
from hw.spec.isa import MODULUS_SLOTS, Op
from hw.spec.units.adder import STAGES, LazyAdder
from hw.units.adder import Adder
from tests.proofs.prover import Proof

DEPTH = STAGES + 2


def adder_proof(core, width=12, segment_bits=3):
    """Short segments and spans give a small adder the carries and copies that a wide one has."""
    moduli = Array(Signal(width - 1, name=f"p_{slot}") for slot in range(MODULUS_SLOTS))

    def next_setup(m, name, bits, slot, entry):
        return register(m, Mux(entry, Cat(0, moduli[slot]), moduli[slot]), name)

    adder = Adder(replace(core, width=width, modulus_bits=width - 1, addend_bits=width))
    adder.next_setup = next_setup
    with (
        mock.patch.multiple(segments, SEGMENT_BITS=segment_bits, _PROPAGATE_BITS=2),
        mock.patch.object(pipeline, "LOADS_PER_COPY", 8),
    ):
        proof = Proof(adder, list(moduli))

    def after(cycles, value):
        for _ in range(cycles):
            value, earlier = Signal(value.shape(), reset_less=True), value
            proof.m.d.sync += value.eq(earlier)
        return value

    request, response = adder.request, adder.response
    op, p = (after(1 + STAGES, v) for v in (request.next_op, Cat(moduli[request.next_slot])))
    a, b, target = (after(STAGES, value) for value in (request.a, request.b, request.target))
    result, served = response.value, op.matches(*sorted(LazyAdder.ops))
    in_range = (a < 2 * p) & (b < 2 * p)

    def congruent(exact, step):
        return (result == exact) | (result == exact + step)

    cases = {
        Op.ADD: (in_range, congruent(a + b, -2 * p) & (result < 2 * p)),
        Op.SUB: (in_range, congruent(a - b, 2 * p) & (result < 2 * p)),
        Op.REDUCE: (a < 2 * p, congruent(a, -p) & (result < p)),
    }
    for each, (allowed, right) in cases.items():
        proof.claim(each.name, right, when=(op == each) & allowed)
        proof.cover(f"{each.name} wraps", (op == each) & allowed & (a > p) & (b > a))
    proof.claim("it answers on time", response.valid == served)
    proof.claim("the target", response.target == Mux(served, target, 0))
    proof.claim("it is silent otherwise", result == 0, when=~served)
    return proof

"""The hash unit alone, in Amaranth's simulator, against hashlib."""

import hashlib
import random
from dataclasses import replace

import pytest
from amaranth.sim import Simulator

from hw.spec.cores import SMALL
from hw.spec.isa import Op
from hw.spec.unit import READ_CYCLES
from pynq_driver.crypto.formulas.hashing import INITIAL_VALUE
from tests.references.nonces import halves, padded


def responses(core, requests, cycles):
    """`requests` gives each cycle's operation, context, a and b. The target is register 5."""
    unit, seen = core.hash_unit.build(core), {}
    request, response = unit.request, unit.response

    async def bench(ctx):
        for cycle in range(cycles):
            _, context, a, b = requests.get(cycle, (Op.NOP, 0, 1, 2))
            ctx.set(request.next_op, requests.get(cycle + 1, (Op.NOP,))[0])
            ctx.set(request.context, context)
            ctx.set(request.target, context * core.registers + 5)
            ctx.set(request.a, a)
            ctx.set(request.b, b)
            assert not ctx.get(unit.damaged)
            shown = tuple(map(ctx.get, (response.valid, response.target, response.value)))
            if any(shown):
                seen[cycle] = shown
            await ctx.tick()

    simulator = Simulator(unit)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return seen


@pytest.mark.parametrize(
    ("rounds", "contexts"),
    [(3, 6), *(pytest.param(*each, marks=pytest.mark.full) for each in [(3, 1), (2, 6), (1, 5)])],
)
def test_blocks_that_follow_as_closely_as_declared(rounds, contexts):
    core, draw = replace(SMALL, hash_rounds=rounds), random.Random(rounds)
    behaviour = core.built_in(Op.COMPRESS)
    requests, expected, start = {}, {}, 1
    for context in range(contexts):
        requests[start + context] = Op.CHAIN, context, INITIAL_VALUE, 0
    start += contexts
    for _ in range(2):
        for context in range(contexts):
            message = draw.randbytes(draw.randrange(56))
            digest = int.from_bytes(hashlib.sha256(message).digest(), "big")
            requests[start + context] = Op.COMPRESS, context, *halves(padded(message, 1))
            landing = start + context + behaviour.latency - READ_CYCLES
            expected[landing] = 1, context * core.registers + 5, digest
        start += behaviour.occupies[-1] + contexts
    # The next chaining values arrive while the last blocks are leaving.
    requests |= {start + context: (Op.CHAIN, context, 3, 0) for context in range(contexts)}
    assert responses(core, requests, start + 20) == expected

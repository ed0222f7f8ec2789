import random

from amaranth.lib.wiring import In
from amaranth.sim import Simulator

from hw.axi.shell import Shell
from tests.axi.copier import Copier


def test_no_output_follows_an_input_within_a_cycle():
    """AXI forbids such paths, and the Verilator harness counts on there being none."""
    shell, rng = Shell(Copier()), random.Random(0)
    ports = [(member.flow, signal) for _, member, signal in shell.signature.flatten(shell)]
    inputs = [signal for flow, signal in ports if flow == In]
    outputs = [signal for flow, signal in ports if flow != In]
    seen = set()

    async def bench(sim):
        for _ in range(500):
            before = [sim.get(signal) for signal in outputs]
            for signal in inputs:
                sim.set(signal, rng.getrandbits(len(signal)))
            # Stay on the registers that start copies, and let most responses be OKAY.
            sim.set(shell.s_axi.awaddr, rng.choice([0, 4]))
            for response in (shell.m_axi.rresp, shell.m_axi.bresp):
                sim.set(response, 2 * (rng.random() < 0.2))
            assert [sim.get(signal) for signal in outputs] == before
            seen.update(signal.name for signal in outputs if sim.get(signal))
            await sim.tick()

    simulator = Simulator(shell)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    assert seen >= {signal.name for signal in outputs if signal.name.endswith("valid")}

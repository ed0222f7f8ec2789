"""Runs jobs: from memory or the job window, through the program, to their results."""

from enum import Enum
from operator import mul

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.axi.ports import Transfer
from hw.logic.layouts import struct
from hw.logic.pipeline import register
from hw.processor.sequencer import run_signature
from hw.processor.windows import mover_signature
from hw.spec import jobs, registers
from hw.spec.core import Core

Orders = wiring.Signature(
    {
        "program": Out(struct(registers.PROGRAM)),
        "shape": Out(struct(registers.SHAPE)),
        "source": Out(32),
        "target": Out(32),
        "jobs": Out(registers.COMMAND.widths["jobs"]),
        "run": Out(1),
        "block": Out(1),
        "reset": Out(1),
        "shape_fits": In(1),
        "busy": In(1),
        "finishing": In(1),
        "memory_error": In(1),
    }
)
"""A cycle of `run`, while not `busy`, starts `jobs` jobs; with `block`, through the AXI master.

A cycle of `reset` ends anything with a full wipe. `finishing` is the last cycle of `busy`.
`shape_fits` follows `program` and `shape` by up to PLAN_CYCLES.
"""


class _State(Enum):
    FULL_WIPE = 0  # first, since a reset does not clear block RAM
    IDLE = 1
    PLAN = 2
    FETCH = 3
    FETCHING = 4
    LOAD = 5
    START = 6
    RUN = 7
    STORE = 8
    FLUSH = 9
    FLUSHING = 10
    WIPE = 11
    DRAIN = 12


class Engine(wiring.Component):
    """Takes jobs in groups, one for each context. `hw.spec.jobs` states its timing."""

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__(
            {
                "orders": In(Orders),
                "run": Out(run_signature(core)),
                "mover": Out(mover_signature(core)),
                "transfer": Out(Transfer),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        orders, mover, run, transfer = self.orders, self.mover, self.run, self.transfer
        state, following = Signal(_State), Signal(_State)
        block, last_group = Signal(), Signal()
        source, target = Signal(32), Signal(32)
        jobs_left = Signal.like(orders.jobs)
        timer = Signal(range(jobs.full_wipe_cycles(self._core)))
        fetch_words, store_words = self._group_words(m)

        m.d.comb += following.eq(self._next_state(m, state, timer, block, last_group))
        m.d.sync += [state.eq(following), timer.eq(timer + 1)]
        with m.Switch(state):
            with m.Case(_State.IDLE):
                m.d.sync += [
                    block.eq(orders.block),
                    source.eq(orders.source),
                    target.eq(orders.target),
                    jobs_left.eq(orders.jobs),
                    timer.eq(0),
                ]
            with m.Case(_State.PLAN):
                m.d.sync += [
                    run.jobs.eq(Mux(jobs_left > run.contexts, run.contexts, jobs_left)),
                    last_group.eq(jobs_left <= run.contexts),
                ]
            with m.Case(_State.FETCH):
                m.d.sync += source.eq(source + fetch_words.shift_left(2))
            with m.Case(_State.START):
                m.d.sync += jobs_left.eq(jobs_left - run.jobs)
            with m.Case(_State.FLUSH):
                m.d.sync += target.eq(target + store_words.shift_left(2))
            with m.Case(_State.FETCHING, _State.FLUSHING):
                m.d.comb += orders.memory_error.eq(~transfer.busy & transfer.error)
                m.d.sync += timer.eq(0)
            with m.Case(_State.STORE, _State.DRAIN):
                m.d.sync += timer.eq(0)

        flushes = state == _State.FLUSH
        m.d.comb += [
            orders.busy.eq(state != _State.IDLE),
            orders.finishing.eq(orders.busy & (following == _State.IDLE)),
            run.start.eq(state == _State.START),
            run.halt.eq(state == _State.DRAIN),
            run.entry.eq(orders.program.entry),
            run.contexts.eq(orders.program.contexts),
            mover.shape.eq(orders.shape),
            mover.secret.eq(orders.program.secret),
            mover.jobs.eq(run.jobs),
            mover.load.eq(state == _State.LOAD),
            mover.store.eq(state == _State.STORE),
            mover.wipe_windows.eq(state == _State.FULL_WIPE),
            mover.wipe_registers.eq(mover.wipe_windows | (state == _State.WIPE)),
            mover.wipe_index.eq(timer),
            transfer.start.eq(flushes | (state == _State.FETCH)),
            transfer.store.eq(flushes),
            transfer.address.eq(Mux(flushes, target, source)),
            transfer.words.eq(Mux(flushes, store_words, fetch_words)),
            transfer.abort.eq(state == _State.DRAIN),
        ]
        return m

    def _next_state(
        self, m: Module, state: Value, timer: Value, block: Value, last_group: Value
    ) -> Value:
        core, orders, transfer = self._core, self.orders, self.transfer
        has_inputs = register(m, orders.shape.inputs != 0, "has_inputs")
        begin = Mux(has_inputs, Mux(block, _State.FETCH, _State.LOAD), _State.START)
        close = Mux(orders.program.secret, Mux(block, _State.FULL_WIPE, _State.WIPE), _State.IDLE)
        after_flush = Mux(last_group, close, _State.PLAN)
        transitions = {
            _State.IDLE: (orders.run, _State.PLAN),
            _State.PLAN: (timer == jobs.PLAN_CYCLES - 1, begin),
            _State.FETCH: (1, _State.FETCHING),
            _State.FETCHING: (~transfer.busy, Mux(transfer.error, _State.FULL_WIPE, _State.LOAD)),
            _State.LOAD: (self.mover.finishing, _State.START),
            _State.START: (1, _State.RUN),
            _State.RUN: (self.run.stopping, _State.STORE),
            _State.STORE: (self.mover.finishing, Mux(block, _State.FLUSH, close)),
            _State.FLUSH: (1, _State.FLUSHING),
            _State.FLUSHING: (~transfer.busy, Mux(transfer.error, _State.FULL_WIPE, after_flush)),
            _State.WIPE: (timer == jobs.wipe_cycles(core) - 1, _State.IDLE),
            _State.FULL_WIPE: (timer == jobs.full_wipe_cycles(core) - 1, _State.IDLE),
            _State.DRAIN: (~transfer.busy, _State.FULL_WIPE),
        }
        following = Signal(_State, name="following")
        with m.Switch(state):
            for origin, (condition, destination) in transitions.items():
                with m.Case(origin):
                    m.d.comb += following.eq(Mux(condition, destination, origin))
        with m.If(orders.reset):
            m.d.comb += following.eq(_State.DRAIN)
        return following

    def _group_words(self, m: Module) -> tuple[Value, Value]:
        core, orders, shape = self._core, self.orders, self.orders.shape
        times = _shift_and_add if core.dsp_free else mul
        job_words = register(m, times(shape.inputs, shape.words), "job_words")
        result_words = register(m, times(shape.outputs, shape.words) + 1, "result_words")

        fits = (shape.words != 0) & (shape.words <= core.words)
        fits &= Cat(
            (orders.program.contexts == contexts)
            & (job_words <= registers.JOBS.words // contexts)
            & (result_words <= registers.RESULTS.words // contexts)
            for contexts in range(1, core.contexts + 1)
        ).any()
        m.d.comb += orders.shape_fits.eq(register(m, fits, "shape_fits"))

        bits = len(self.transfer.words)
        return (
            register(m, (job_words[:bits] * self.run.jobs)[:bits], "fetch_words"),
            register(m, (result_words[:bits] * self.run.jobs)[:bits], "store_words"),
        )


def _shift_and_add(x: Value, y: Value) -> Value:
    first, *rest = (Mux(bit, x.shift_left(place), 0) for place, bit in enumerate(y))
    return sum(rest, first)[: len(x) + len(y)]

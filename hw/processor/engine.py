"""Runs jobs: from memory or the job window, through the program, to their results."""

from enum import Enum
from operator import mul

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.axi.ports import Transfer
from hw.logic.layouts import struct
from hw.logic.pipeline import register
from hw.logic.redundancy import Twinned
from hw.processor.sequencer import run_signature
from hw.processor.windows import mover_signature
from hw.spec import jobs, registers
from hw.spec.core import Core

SETTLING_CYCLES = 4
"""From a change of `program` or `shape` until `shape_fits` follows."""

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
        "running": In(1),
        "finishing": In(1),
        "memory_error": In(1),
    }
)
"""A cycle of `run`, while not `busy`, starts `jobs` jobs; with `block`, through the AXI master.

A cycle of `reset` ends anything with a full wipe. `finishing` is the last cycle of `busy`.
`running` is high for as many cycles as the program takes.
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


def _state_name(one_hot: int) -> str:
    """For waveforms."""
    return "|".join(state.name for state in _State if one_hot >> state.value & 1)


_Ways = dict[_State, Value]
"""The states that may come next, each with its condition."""


def _either(flag: Value, if_set: _State | _Ways, if_clear: _State | _Ways) -> _Ways:
    one, other = _guarded(flag, if_set), _guarded(~flag, if_clear)
    return one | other | {state: one[state] | other[state] for state in one if state in other}


def _guarded(flag: Value, ways: _State | _Ways) -> _Ways:
    if isinstance(ways, _State):
        return {ways: flag}
    return {state: flag & condition for state, condition in ways.items()}


class Engine(wiring.Component):
    """Takes jobs in groups, one for each context. `hw.spec.jobs` states its timing.

    With `all_loaded`, the run's last jobs are being stored, and it has no more to load.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        super().__init__(
            {
                "orders": In(Orders),
                "run": Out(run_signature(core)),
                "mover": Out(mover_signature(core)),
                "transfer": Out(Transfer),
                "all_loaded": Out(1),
                "corrupt": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        twinned = Twinned(m)
        orders, mover, run, transfer = self.orders, self.mover, self.run, self.transfer
        # One flip-flop for each state, as the states steer much.
        state = Signal(len(_State), init=1 << _State.FULL_WIPE.value, decoder=_state_name)
        block, last_group = Signal(), Signal()
        source, target = Signal(32, reset_less=True), Signal(32, reset_less=True)
        jobs_left = Signal.like(orders.jobs, reset_less=True)
        timer = Signal(range(jobs.full_wipe_cycles(self._core)))

        def during(*states: _State) -> Value:
            return Cat(state[each.value] for each in states).any()

        words = self._group_words(m, during(_State.START, _State.RUN, _State.STORE))
        following = self._next_state(twinned, state, timer, block, last_group)
        busy = Signal(init=1)
        twinned.d.sync += [
            state.eq(following),
            busy.eq(~during(_State.IDLE) | orders.run | orders.reset),
            timer.eq(timer + 1),
        ]
        with m.If(during(_State.IDLE)):
            # Jobs from a wrong address fail their CRC.
            m.d.sync += source.eq(orders.source)
            twinned.d.sync += [
                block.eq(orders.block),
                target.eq(orders.target),
                jobs_left.eq(orders.jobs),
            ]
        with m.If(during(_State.PLAN, _State.DRAIN)):
            twinned.d.sync += [
                run.jobs.eq(Mux(jobs_left > run.contexts, run.contexts, jobs_left)),
                last_group.eq(jobs_left <= run.contexts),
            ]
        with m.If(during(_State.FETCH)):
            m.d.sync += source.eq(source + words.shift_left(2))
        with m.If(during(_State.START)):
            twinned.d.sync += jobs_left.eq(jobs_left - run.jobs)
        with m.If(during(_State.FLUSH)):
            twinned.d.sync += target.eq(target + words.shift_left(2))
        copying = during(_State.FETCHING, _State.FLUSHING)
        with m.If(copying | during(_State.IDLE, _State.STORE, _State.DRAIN)):
            twinned.d.sync += timer.eq(0)

        flushes = register(twinned, during(_State.STORE), "flushes")
        address = register(twinned, Mux(during(_State.STORE), target, source)[2:], "address")
        miscounted = register(m, during(_State.FLUSH) & (words != mover.moved), "miscounted")
        m.d.sync += [
            self.corrupt.eq(twinned.mismatch() | miscounted),
            orders.running.eq(during(_State.RUN) & ~run.stopping),
        ]
        m.d.comb += [
            self.all_loaded.eq(last_group),
            orders.busy.eq(busy),
            orders.finishing.eq(busy & during(_State.IDLE) & ~orders.reset),
            orders.memory_error.eq(copying & ~transfer.busy & transfer.error),
            run.start.eq(during(_State.START)),
            run.halt.eq(during(_State.DRAIN)),
            run.entry.eq(orders.program.entry),
            run.contexts.eq(orders.program.contexts),
            mover.shape.eq(orders.shape),
            mover.secret.eq(orders.program.secret),
            mover.jobs.eq(run.jobs),
            mover.load.eq(during(_State.LOAD)),
            mover.store.eq(during(_State.STORE)),
            mover.wipe_windows.eq(during(_State.FULL_WIPE)),
            mover.wipe_registers.eq(during(_State.FULL_WIPE, _State.WIPE)),
            mover.wipe_index.eq(timer),
            transfer.start.eq(during(_State.FLUSH, _State.FETCH)),
            transfer.store.eq(flushes),
            transfer.address.eq(address.shift_left(2)),
            transfer.words.eq(words),
            transfer.abort.eq(during(_State.DRAIN)),
        ]
        return m

    def _next_state(
        self, m: Module, state: Value, timer: Value, block: Value, last_group: Value
    ) -> Value:
        core, orders, transfer = self._core, self.orders, self.transfer
        has_inputs = register(m, orders.shape.inputs != 0, "has_inputs")
        begin = _either(has_inputs, _either(block, _State.FETCH, _State.LOAD), _State.START)
        wipe = _either(block, _State.FULL_WIPE, _State.WIPE)
        close = _either(orders.program.secret, wipe, _State.IDLE)
        after_fetch = _either(transfer.error, _State.FULL_WIPE, _State.LOAD)
        onward = _either(last_group, close, _State.PLAN)
        after_flush = _either(transfer.error, _State.FULL_WIPE, onward)
        always = Const(1)

        def lasted(origin: _State, cycles: int) -> Value:
            ends = Signal(name="ends")
            m.d.sync += ends.eq(state[origin.value] & (timer == cycles - 2))
            return ends

        transitions: dict[_State, tuple[Value, _State | _Ways]] = {
            _State.IDLE: (orders.run, _State.PLAN),
            _State.PLAN: (lasted(_State.PLAN, jobs.PLAN_CYCLES), begin),
            _State.FETCH: (always, _State.FETCHING),
            _State.FETCHING: (~transfer.busy, after_fetch),
            _State.LOAD: (self.mover.loaded, _State.START),
            _State.START: (always, _State.RUN),
            _State.RUN: (self.run.stopping, _State.STORE),
            _State.STORE: (self.mover.stored, _either(block, _State.FLUSH, close)),
            _State.FLUSH: (always, _State.FLUSHING),
            _State.FLUSHING: (~transfer.busy, after_flush),
            _State.WIPE: (lasted(_State.WIPE, jobs.wipe_cycles(core)), _State.IDLE),
            _State.FULL_WIPE: (lasted(_State.FULL_WIPE, jobs.full_wipe_cycles(core)), _State.IDLE),
            _State.DRAIN: (~transfer.busy, _State.FULL_WIPE),
        }
        arrivals: dict[_State, list[Value]] = {each: [] for each in _State}
        for origin, (condition, destinations) in transitions.items():
            ways = _either(condition, destinations, origin)
            for destination, taken in _guarded(state[origin.value], ways).items():
                arrivals[destination].append(taken)
        following = Signal.like(state, name="following")
        m.d.comb += following.eq(Cat(Cat(ways).any() for ways in arrivals.values()))
        with m.If(orders.reset):
            m.d.comb += following.eq(1 << _State.DRAIN.value)
        return following

    def _group_words(self, m: Module, of_results: Value) -> Value:
        """The words of a group's jobs or results, two cycles later. Also drives `shape_fits`."""
        core, orders, shape = self._core, self.orders, self.orders.shape
        times = _shift_and_add if core.dsp_free else mul

        def words_of(values: Value) -> Value:
            low, high = shape.words[:3], shape.words[3:]
            if not core.dsp_free:
                return register(m, values * shape.words, "product")
            parts = [register(m, times(values, part), "product") for part in (low, high)]
            return (parts[0] + parts[1].shift_left(len(low)))[: len(values) + len(shape.words)]

        job_words = register(m, words_of(shape.inputs), "job_words")
        result_words = register(m, words_of(shape.outputs) + 1, "result_words")

        words_fit = register(m, (shape.words != 0) & (shape.words <= core.words), "words_fit")
        conditions = (
            Cat(
                orders.program.contexts == contexts,
                job_words <= registers.JOBS.words // contexts,
                result_words <= registers.RESULTS.words // contexts,
            )
            for contexts in range(1, core.contexts + 1)
        )
        group_fits = Cat(register(m, each, "group_fits").all() for each in conditions).any()
        m.d.comb += orders.shape_fits.eq(register(m, words_fit & group_fits, "shape_fits"))

        bits = len(self.transfer.words)
        each = register(m, Mux(of_results, result_words, job_words)[:bits], "each")
        return register(m, times(each, self.run.jobs)[:bits], "group_words")


def _shift_and_add(x: Value, y: Value) -> Value:
    first, *rest = (Mux(bit, x.shift_left(place), 0) for place, bit in enumerate(y))
    return sum(rest, first)[: len(x) + len(y)]

"""Seeded random programs for any core: every operation and control, packed tightly.

Reads may come before a result lands. Only what is undefined is kept out. To that end each register
has a bound that all its values keep to, so an operand is in range on every path.
"""

import random
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache

from hw.spec import isa
from hw.spec.core import remaining, wait_for
from hw.spec.isa import Bundle, Control, Op, Slot
from hw.spec.jobs import ASYNC_LAG
from hw.spec.polynomials import Polynomial
from hw.spec.unit import Modulus
from hw.spec.units.adder import LazyAdder
from hw.spec.units.multiplier import Ring
from pynq_driver import InvalidProgram, curve_names, get_curve
from pynq_driver.engine.compiler.compile import padded
from pynq_driver.engine.compiler.moduli import behaviour_of
from pynq_driver.engine.compiler.program import Segment
from pynq_driver.engine.compiler.taint import Sink, findings
from tests.core.bare import program

_SMALL_FIELDS = (3, 23, 65537, 2**61 - 1, Polynomial.of(2, 1, 0), Polynomial.of(8, 4, 3, 1, 0))
_MOST_TURNS = 4
_TOTAL_UNITS = (LazyAdder, Ring)
"""Their declarations hold for any operands, even beyond their limits."""


@cache
def moduli_of(core):
    curves = [get_curve(name) for name in curve_names()]
    values = [*_SMALL_FIELDS, *(value for curve in curves for value in (curve.p, curve.order))]
    return [each for value in values if core.serves(each := Modulus(value, value.bit_length()))]


def operations_of(core):
    """Each operation that the core has, with its lane."""
    return [(lane, op) for op in Op for lane in core.lanes(op) if op is not Op.NOP]


def value_below(draw, bound):
    bit = 1 << draw.randrange(bound.bit_length())
    edges = 0, 1, bound - 1, bound // 2, bit, bit - 1, bound - bit, draw.getrandbits(8)
    return draw.choice(edges) % bound if draw.random() < 0.3 else draw.randrange(bound)


@dataclass(eq=False)
class _Step:
    bundle: Bundle = field(default_factory=Bundle)
    target: "_Step | None" = None
    segment: int | None = None
    guarded: bool = False
    """Whether all units are left to finish before it."""


class RandomProgram:
    """`code` runs on jobs from `job()`. `size` is about how many bundles it has."""

    def __init__(self, core, seed, size):
        self.core = core
        self.draw = draw = random.Random(f"{core.name} {seed}")
        self._contexts = draw.randint(1, core.contexts)
        # The primes with a multiplier mode of their own would otherwise be rare.
        special = [each for each in moduli_of(core) if core.radix(each) == 1] or moduli_of(core)
        chosen = [draw.choice(special), *draw.choices(moduli_of(core), k=draw.randrange(4))]
        self._moduli = list(dict.fromkeys(chosen[draw.randrange(min(2, len(chosen))) :]))
        self._choices = defaultdict(list)
        for lane, op in operations_of(core):
            for index, modulus in enumerate(self._moduli):
                if behaviour := behaviour_of(core, op, modulus, lane):
                    self._choices[lane].append((op, index, behaviour))
        self._drain = self._contexts + max(each.latency for each in self._behaviours())
        self._choose_registers()
        self._tables = [self._table() for _ in range(2)]

        self._steps, self._subroutines, self._started = [], [], set()
        self._reserved, self._now, self._landed_at, self._done_at = 0, 0, 0, {}
        self._whole(size)
        self.code = self._without_undefined()

    def job(self):
        return [value_below(self.draw, self._bounds[n]) for n in range(self._inputs)]

    def _behaviours(self):
        return [behaviour for choices in self._choices.values() for _, _, behaviour in choices]

    def _choose_registers(self):
        draw, whole = self.draw, 1 << self.core.width
        ranges = {value for each in self._behaviours() for value in (each.limit, each.bound)}
        bounds = [*sorted(ranges - {0}), whole]
        bounds = [min(bound, whole) for bound in (*bounds, *draw.choices(bounds, k=4))]
        room = 1000 // (self._contexts * self.core.words)
        self._bounds = dict(enumerate(draw.sample(bounds, min(len(bounds), room))))
        self._inputs = len(self._bounds)
        # These start with what the last program left in them.
        for number in draw.sample(range(self._inputs, self.core.registers), 2):
            self._bounds[number] = whole

    def _table(self):
        """With an entry for any turn and index, so that no other program's is read."""
        bound = self.draw.choice(list(self._bounds.values()))
        entries = min(self.core.table_entries // 2, 64)
        values = tuple(value_below(self.draw, bound) for _ in range(entries))
        return bound, Segment(values, self.core.words)

    def _register(self, least=0, most=None):
        fitting = [n for n, bound in self._bounds.items() if least <= bound <= (most or bound)]
        if not fitting:
            raise LookupError
        return self.draw.choice(fitting)

    def _operands(self, lane, op, modulus, behaviour):
        """The registers that it reads, and a bound on its result."""
        draw, core, bounds = self.draw, self.core, self._bounds
        names = op.fields.replace("d", "")
        if op.built_in:
            sources = {name: self._register() for name in names}
            copied = [bounds[sources[name]] for name in "ab" if name in sources]
            moves = op in (Op.MOVE, Op.SELECT, Op.PEER)
            return sources, max(copied) if moves else max(behaviour.bound, 2)
        if op is Op.TAKE:
            # The last start may have been under any modulus.
            choices = self._choices[lane]
            return {}, max(b.bound for other, _, b in choices if other is op or b.replaces_result)
        if isinstance(core.units[core.unit_index(op, lane)], _TOTAL_UNITS) and draw.random() < 0.3:
            return {name: self._register() for name in names}, 1 << core.width
        most = dict.fromkeys(names, behaviour.limit)
        if op is Op.MUL and behaviour.takes_plain and draw.random() < 0.2:
            most = {"a": 1 << modulus.plain_bits, "b": min(behaviour.limit, modulus.value)}
        if op in (Op.MADD, Op.MSUB) and isinstance(core.units[0], _TOTAL_UNITS):
            most["c"] = 2 * modulus.value
        return {name: self._register(most=most[name]) for name in names}, behaviour.bound

    def _immediate(self, op):
        """It, the table that it reads, and a bound on the result."""
        draw = self.draw
        if op is Op.LOAD:
            bound, segment = self._tables[index := draw.randrange(len(self._tables))]
            width = draw.randrange((len(segment.values) // _MOST_TURNS).bit_length())
            base = draw.randint(0, len(segment.values) - (_MOST_TURNS << width))
            size = draw.randrange(len(isa.LOAD_WORDS))
            return isa.LOAD_IMMEDIATE.pack(base=base, width=width, size=size), index, bound
        if op in (Op.BITS, Op.MIRROR):
            offset = draw.randrange(draw.choice([8, self.core.width + 8, 1024]))
            fields = {"offset": offset, "step": draw.randrange(8), "width": draw.randrange(8)}
            return isa.DIGIT_IMMEDIATE.pack(**fields), None, 1 << fields["width"]
        if op is Op.PEER:
            fields = {"keep": draw.choice([0, 15, draw.randrange(16)]), "flip": draw.randrange(16)}
            fields["flip"] %= draw.choice([2, 4, 8, 16])
            return isa.PEER_IMMEDIATE.pack(**fields), None, 0
        return draw.getrandbits(isa.BUNDLE.widths["immediate"]), None, 0

    def _operation(self, step, lane, op, index, behaviour):
        sources, bound = self._operands(lane, op, self._moduli[index], behaviour)
        immediate = step.bundle.immediate
        if op.built_in:
            immediate, segment, least = self._immediate(op)
            bound = max(bound, least)
        if op is Op.PEER:
            self._stand_still(step, sources["a"])
        if op is Op.INVERT and self.core.peers:
            # The other contexts keep their last inverse, so they must have had one on this modulus.
            started = self.core.unit_index(op, lane) in self._started
            alone = started and len(self._moduli) == 1 and self.draw.random() < 0.7
            immediate = isa.START_IMMEDIATE.pack(alone=alone)
        # Fields that an operation does not use hold noise, as do a register number's high bits.
        fields = {name: self.draw.getrandbits(isa.SLOT.widths[name]) for name in "dabc"}
        targets = {"d": self._register(least=bound)} if "d" in op.fields else {}
        if op is Op.PEER and targets["d"] == sources["a"]:
            raise LookupError
        for name, number in (sources | targets).items():
            fields[name] += number - fields[name] % self.core.registers
        slots = list(step.bundle.slots)
        slots[lane] = Slot(op, modulus=index, **fields)
        step.bundle = replace(step.bundle, slots=tuple(slots), immediate=immediate)
        step.segment = segment if op.built_in else step.segment

    def _stand_still(self, step, number):
        """Nothing may land in a register while other contexts read it."""
        step.guarded = True
        other = step.bundle.slots[0]
        if "d" in other.op.fields and other.d % self.core.registers == number:
            raise LookupError

    def _fill(self, step, lane, wanted):
        draw, core = self.draw, self.core
        choices = [each for each in self._choices[lane] if wanted in (None, each[0])]
        if not choices or (not wanted and draw.random() < 0.15):
            return
        op = draw.choice(sorted({op for op, _, _ in choices}))
        _, index, behaviour = draw.choice([each for each in choices if each[0] is op])
        unit = None if op.built_in else core.unit_index(op, lane)
        if self._done_at.get(unit, 0) > self._now or (op is Op.TAKE and unit not in self._started):
            return
        # Slow operations would take nearly all the cycles, and a fault hides a job's outputs.
        rare = behaviour.duration or op in (Op.FAULT, Op.PEER, Op.COMPRESS)
        if not wanted and rare and draw.random() < 0.7:
            return
        uses = core.reservation(op, behaviour, self._contexts, lane)
        if gap := wait_for(uses, self._reserved):
            first = all(slot.op is Op.NOP for slot in step.bundle.slots)
            if not (first and self._steps and (gap < 12 or draw.random() < 0.15)):
                return
            self._pass(self._steps[-1], gap)
        try:
            self._operation(step, lane, op, index, behaviour)
        except LookupError:
            return
        self._reserved |= uses
        self._landed_at = max(self._landed_at, self._now + behaviour.latency)
        if behaviour.duration:
            self._started.add(unit)
            longest = ASYNC_LAG + self._contexts * behaviour.worst_duration(op)
            self._done_at[unit] = self._now + longest

    def _pass(self, step, cycles):
        step.bundle = replace(step.bundle, delay=step.bundle.delay + cycles)
        self._now, self._reserved = self._now + cycles, remaining(self._reserved, cycles)

    def _emit(self, control=Control.NEXT, target=None, *, step=None, argument=0, wanted=None):
        step = step or _Step()
        for lane in range(isa.LANES):
            self._fill(step, lane, wanted if wanted and lane in self.core.lanes(wanted) else None)
        step.bundle, step.target = replace(step.bundle, control=control, argument=argument), target
        self._steps.append(step)
        self._now += self._contexts
        self._reserved = remaining(self._reserved, self._contexts)
        self._pass(step, self.draw.choice([0, 0, 0, 0, 0, 1, 2, 3, 9]))
        if control is Control.WAIT:
            self._done_at.clear()
        # A slow result that stays in flight where paths part multiplies the states to be walked.
        if control is not Control.NEXT and self.draw.random() < 0.9:
            self._pass(step, max(0, self._landed_at - self._now - self.draw.randrange(20)))
        return step

    def _whole(self, size):
        """Subroutines come first, so that calls go backwards. Each calls only those before it."""
        main = _Step()
        if self.core.hashes:
            self._emit(wanted=Op.CHAIN)  # COMPRESS is undefined before it
        self._emit(Control.JUMP, main)
        for _ in range(self.draw.randint(0, min(isa.STACK_DEPTH, size // 8))):
            self._started, entry = set(), len(self._steps)
            if self._subroutines:
                self._emit(Control.CALL, self._subroutines[-1])
            self._block(size // 16, depth=isa.STACK_DEPTH)
            self._emit(Control.RETURN)
            self._subroutines.append(self._steps[entry])
        self._started = set()
        self._emit(step=main)
        self._block(size, depth=0)
        self._emit()
        self._steps.append(_Step(Bundle(control=Control.STOP), guarded=True))

    def _block(self, size, depth):
        end = len(self._steps) + size
        while (left := end - len(self._steps)) > 0:
            kinds = self._plain, self._loop, self._branch, self._call, self._beside, self._stray
            self.draw.choices(kinds, (12, 2, 2, 1, 1, 0.3))[0](self.draw.randrange(left), depth)

    def _maybe(self, size, depth):
        started = set(self._started)
        self._block(size, depth)
        self._started = started

    def _plain(self, size, depth):
        self._emit(Control.WAIT if self.draw.random() < 0.08 else Control.NEXT)

    def _loop(self, size, depth):
        """A fifth loop pushes the outermost off the stack, which then ends early."""
        if depth <= isa.STACK_DEPTH:
            self._emit(Control.LOOP, argument=self.draw.randrange(2 if depth else _MOST_TURNS))
            head = len(self._steps)
            self._block(size, depth + 1)
            again = self._emit(Control.AGAIN)
            again.target = self._steps[head]

    def _branch(self, size, depth):
        """At any distance from its TEST. With no body, it goes backwards."""
        self._emit(wanted=Op.TEST)
        self._block(self.draw.randrange(3), isa.STACK_DEPTH + 1)
        join, started = _Step(), set(self._started)
        if size % 3:
            self._emit(Control.BRANCH, join)
            self._maybe(size // 2 + 1, depth)
        else:
            self._emit(Control.JUMP, decision := _Step())
            behind = self._emit(Control.JUMP, join)
            self._started = set(started)
            self._emit(Control.BRANCH, behind, step=decision)
            self._started = started
            self._maybe(1, depth)
        self._emit(step=join)

    def _call(self, size, depth):
        if self._subroutines:
            self._emit(Control.CALL, self.draw.choice(self._subroutines))

    def _beside(self, size, depth):
        """Other work while a unit runs by itself."""
        starts = [
            op for _, op in operations_of(self.core) if not op.built_in and "d" not in op.fields
        ]
        self._emit(wanted=self.draw.choice(starts))
        self._block(size // 4, depth)
        self._emit(Control.WAIT)
        self._emit(wanted=Op.TAKE)

    def _stray(self, size, depth):
        """An AGAIN with no LOOP of its own takes a turn from whichever is open, if any."""
        self._emit(Control.AGAIN, join := _Step())
        self._maybe(1, isa.STACK_DEPTH + 1)
        self._emit(step=join)

    def _without_undefined(self):
        """Packing looks only at the bundle before. Where paths meet, operations may collide."""
        while True:
            code, owners = self._laid_out()
            try:
                found = [each for each in findings(code, self.core) if each.sink is Sink.UNDEFINED]
            except InvalidProgram:
                # Too many paths. With nothing in flight where they meet, they become few.
                joins = [step.target for step in self._steps if step.target]
                assert not all(step.guarded for step in joins)
                for step in joins:
                    step.guarded = True
                continue
            if not found:
                return code
            steps = {owners[each.address] for each in found}
            for step in steps:
                if step.guarded:  # its two lanes collide with each other
                    step.bundle = replace(step.bundle, slots=(Slot(), *step.bundle.slots[1:]))
                step.guarded = True

    def _laid_out(self):
        guard = padded(Bundle(control=Control.WAIT, delay=self._drain), self._contexts)
        bundles, owners, addresses, jumps, loads = [], [], {}, {}, {}
        for step in self._steps:
            addresses[step] = len(bundles)
            bundles += guard * step.guarded
            if step.segment is not None:
                loads[len(bundles)] = step.segment
            bundles += padded(step.bundle, self._contexts)
            owners += [step] * (len(bundles) - len(owners))
            if step.target:
                jumps[len(bundles) - 1] = step.target
        for address, target in jumps.items():
            bundles[address] = replace(bundles[address], argument=addresses[target])
        code = program(
            bundles,
            inputs=self._inputs,
            outputs=self._inputs,
            core=self.core,
            contexts=self._contexts,
            moduli=tuple(self._moduli),
            segments=tuple(segment for _, segment in self._tables),
            segment_of=loads,
        )
        return code, owners

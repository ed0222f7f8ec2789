"""Chooses a core's operations for a routine: number domains, ranges, constants and loops."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.image_core import require_bundles
from hw.spec.isa import Control, Op
from hw.spec.jobs import ASYNC_LAG
from hw.spec.polynomials import Polynomial, field_size
from hw.spec.unit import Behaviour, Modulus
from pynq_driver.engine.compiler import substitutes
from pynq_driver.engine.compiler.blocks import BasicBlock, Lowered, MachineOp
from pynq_driver.engine.compiler.graph import Kind, Loop, Node, Table, nodes
from pynq_driver.engine.compiler.language import graph_of
from pynq_driver.engine.compiler.moduli import behaviour_of, setups_for
from pynq_driver.engine.compiler.program import Segment
from pynq_driver.engine.compiler.routine import Routine, Target
from pynq_driver.errors import InvalidProgram

_ARITHMETIC = {Kind.ADD: Op.ADD, Kind.SUB: Op.SUB, Kind.MUL: Op.MUL}
_SIGNALLING = {Op.INVERT, Op.DIVIDE, Op.TAKE}


def lower(
    routine: Routine, core: Core, targets: Sequence[int] | None = None, contexts: int = 1
) -> Lowered:
    """Turn a routine's trace into a core's operations.

    With `targets`, each result replaces the parameter of that index.
    """
    try:
        require_bundles(core)
        return _Lowering(routine, Target(core, contexts), targets).lowered
    except ValueError as error:  # as for a unit that the core lacks
        raise InvalidProgram(str(error)) from None


def load_format(words: int, core: Core) -> tuple[int, int]:
    """For values of this many words: LOAD's `size`, and the words to write for each."""
    size = sum(words > kept for kept in isa.LOAD_WORDS)
    return size, min(isa.LOAD_WORDS[size], core.words)


@lru_cache(maxsize=32)
def _table_segment(table: Table, modulus: int, radix: int, words: int) -> Segment:
    return Segment(tuple(entry * radix % modulus for entry in table.entries), words)


class _Lowering:
    def __init__(self, routine: Routine, chosen: Target, targets: Sequence[int] | None) -> None:
        core, graph = chosen.core, graph_of(routine, chosen)
        if routine.bits > core.width:
            # If the field is the cause, say so, and which core has it.
            for modulus in filter(None, (node.modulus for node in nodes(graph.body))):
                setups_for(core, Modulus(modulus, modulus.bit_length()))
            raise InvalidProgram(
                f"{routine.name} has values of {routine.bits} bits, "
                f"and the {core.name} core's registers hold {core.width}"
            )
        self._core, self._contexts = chosen
        self._plain_bits = routine.bits
        self._size, self._segment_words = load_format(routine.words, core)
        self._keeps_secrets = routine.secret and core.constant_time
        self._blocks = [BasicBlock()]
        self._outer_block = self._blocks[0]
        self._depth = 0
        self._moduli: list[Modulus] = []
        self._tables: list[Segment] = []
        self._constants: dict[int, MachineOp] = {}
        self._inverting: dict[Node, int | None] = {}
        """The lane of each inversion that is not yet taken, or None if it has yet to start."""
        self._shares: dict[int, tuple[MachineOp, MachineOp]] = {}
        """For the lane of a shared inversion: this job's operand, and the others' product."""

        inputs = [self._variable(node) for node in graph.parameters]
        self._values = dict(zip(graph.parameters, inputs, strict=True))
        self._body(graph.body)
        if self._inverting:
            raise InvalidProgram("an inversion is started, but its result is never taken")
        if targets is None:
            outputs = [MachineOp() for _ in graph.results]
            for output, result in zip(outputs, graph.results, strict=True):
                self._move(output, self._value(result))
        else:
            outputs = [inputs[target] for target in targets]
            self._carry(outputs, [self._value(result) for result in graph.results])
        self._blocks[-1].control = Control.STOP
        segments = [Segment(tuple(self._constants), self._segment_words), *self._tables]
        self.lowered = Lowered(self._blocks, inputs, outputs, self._moduli, segments)

    def _body(self, body: Sequence[Node | Loop]) -> None:
        for step in body:
            if isinstance(step, Loop):
                self._loop(step)
            elif step.kind is not Kind.CONSTANT:
                self._values[step] = self._node(step)

    def _variable(self, node: Node) -> MachineOp:
        bound = self._lazy_bound(self._modulus(node)) if node.modulus else 1 << self._plain_bits
        return MachineOp(bound=bound)

    def _value(self, node: Node) -> MachineOp:
        if node.kind is Kind.CONSTANT and node.modulus is None:
            return self._constant(node.detail)
        if node.kind is Kind.CONSTANT:
            modulus = self._modulus(node)
            return self._constant(node.detail * self._core.radix(modulus) % modulus.value)
        if node not in self._values:
            raise InvalidProgram("a value made inside a loop is used after it: carry it out")
        return self._values[node]

    def _node(self, node: Node) -> MachineOp:
        operands = [self._value(argument) for argument in node.arguments]
        if node.kind is Kind.SELECT:
            return self._built_in(Op.SELECT, operands, max(value.bound for value in operands[:2]))
        if node.kind is Kind.EQUAL:
            return self._built_in(Op.EQUAL, operands, 2)
        if node.kind is Kind.DIGIT:
            digit = node.detail
            fields = {"width": digit.width, "step": digit.step, "offset": digit.offset}
            op = Op.MIRROR if digit.mirrored else Op.BITS
            return self._built_in(
                op, operands, 1 << digit.width, isa.DIGIT_IMMEDIATE.pack(**fields)
            )
        if node.kind is Kind.FAULT:
            bits, when = node.detail
            return self._built_in(
                Op.FAULT, operands, 0, isa.FAULT_IMMEDIATE.pack(bits=bits, when=when)
            )
        if node.kind is Kind.COMPRESS:
            return self._compress(*operands)
        if node.kind is Kind.KEY:
            part = isa.KEY_IMMEDIATE.pack(part=node.detail)
            return self._built_in(Op.KEY, operands, 1 << self._plain_bits, part)
        return self._in_field(node, self._modulus(node), operands)

    def _compress(self, chaining: MachineOp, high: MachineOp, low: MachineOp) -> MachineOp:
        """The unit holds one chaining value, so its operations keep their written order."""
        earlier = [each for each in self._blocks[-1].operations if each.op is Op.COMPRESS]
        chain = self._built_in(Op.CHAIN, [chaining], 0)
        compress = self._built_in(Op.COMPRESS, [high, low], 1 << isa.HASH_BITS)
        chain.after, compress.after = tuple(earlier[-1:]), (chain,)
        return compress

    def _in_field(self, node: Node, modulus: Modulus, operands: list[MachineOp]) -> MachineOp:
        p, radix, value = modulus.value, self._core.radix(modulus), operands[0]
        match node.kind:
            case Kind.ENTER if radix == 1 and value.bound <= self._lazy_bound(modulus):
                return value
            case Kind.UNCONVERTED:
                return value
            case Kind.ENTER:
                return self._enter(modulus, value)
            case Kind.LEAVE:
                if radix != 1:
                    value = self._arithmetic(Op.MUL, modulus, [value, self._constant(1)])
                return self._below(p, modulus, value)
            case Kind.IS_ZERO:
                return self._built_in(
                    Op.EQUAL, [self._below(p, modulus, value), self._constant(0)], 2
                )
            case Kind.PEER:
                return self._peer(*operands, **node.detail)
            case Kind.LOOKUP:
                return self._lookup(modulus, value, *node.detail)
            case Kind.INVERT:
                self._inverting[node] = None
                if self._runs_beside(Op.INVERT, modulus):
                    self._inverting[node] = self._start(Op.INVERT, modulus, operands)
                return value
            case Kind.TAKE:
                if node.arguments[0] not in self._inverting:
                    raise InvalidProgram("an inversion's result is taken twice")
                lane = self._inverting.pop(node.arguments[0])
                return self._inverse(modulus, value) if lane is None else self._take(modulus, lane)
            case Kind.DIVIDE if self._serves(Op.DIVIDE, modulus):
                return self._take(modulus, self._start(Op.DIVIDE, modulus, operands))
            case Kind.DIVIDE:
                inverse = self._inverse(modulus, operands[1])
                return self._arithmetic(Op.MUL, modulus, [value, inverse])
        return self._arithmetic(_ARITHMETIC[node.kind], modulus, operands)

    def _enter(self, modulus: Modulus, value: MachineOp) -> MachineOp:
        p, radix = modulus.value, self._core.radix(modulus)
        multiply, reduce = (behaviour_of(self._core, op, modulus) for op in (Op.MUL, Op.REDUCE))
        if not (multiply and (multiply.takes_plain or value.bound <= multiply.limit)):
            if reduce and value.bound <= reduce.limit:
                value = self._emit(Op.REDUCE, modulus, [value])
            elif isinstance(p, Polynomial):
                raise InvalidProgram(f"the {self._core.name} core cannot cut a word to m bits")
            else:
                bits = (value.bound - 1).bit_length()
                (value,) = self._inline(substitutes.residue_by_doubling(p, bits), value)
            if radix == 1:
                return value
        return self._emit(Op.MUL, modulus, [value, self._constant(radix * radix % p)])

    def _inverse(self, modulus: Modulus, value: MachineOp) -> MachineOp:
        p = modulus.value
        if self._serves(Op.INVERT, modulus):
            return self._take(modulus, self._start(Op.INVERT, modulus, [value]))
        if self._serves(Op.DIVIDE, modulus):
            one = self._constant(self._core.radix(modulus) % p)
            return self._take(modulus, self._start(Op.DIVIDE, modulus, [one, value]))
        fermat = field_size(p) - 2
        power = substitutes.power(p, fermat.bit_length())
        return self._inline(power, value, self._constant(fermat))[0]

    def _inline(self, routine: Routine, *operands: MachineOp) -> list[MachineOp]:
        graph = routine.graph
        self._values.update(zip(graph.parameters, operands, strict=True))
        self._body(graph.body)
        return [self._value(result) for result in graph.results]

    def _serves(self, op: Op, modulus: Modulus) -> bool:
        return behaviour_of(self._core, op, modulus) is not None

    def _runs_beside(self, op: Op, modulus: Modulus) -> bool:
        """Whether the unit has nothing else to do, so that other work can go on meanwhile."""
        units = self._core.units
        return self._serves(op, modulus) and units[self._core.unit_index(op)].ops <= _SIGNALLING

    def _start(self, op: Op, modulus: Modulus, operands: list[MachineOp]) -> int:
        """Start an operation that signals, and return its lane."""
        free = [lane for lane in self._core.lanes(op) if lane not in self._inverting.values()]
        if not free:
            raise InvalidProgram("an inversion starts before the last one's result is taken")
        alone = isa.START_IMMEDIATE.pack(alone=1)
        for_group = self._contexts > 1 and self._core.starts_alone(op, free[0], alone)
        if for_group:
            operands = [self._group_product(modulus, operands[0], free[0])]
        limit = self._behaviour(op, modulus).limit
        operands = [self._below(limit, modulus, value) for value in operands]
        # The unit must be done with its other work, and its last result be taken.
        shared = not self._runs_beside(op, modulus)
        earlier = self._blocks[-1].operations
        if shared and earlier:
            self._end_block(Control.NEXT)
        start = self._emit(op, modulus, operands, free[0])
        start.immediate = alone if for_group else None
        start.after = () if shared else tuple(each for each in earlier if each.op is Op.TAKE)
        # WAIT sees a unit as busy only this long after its start.
        start.behaviour = replace(start.behaviour, latency=max(start.behaviour.latency, ASYNC_LAG))
        return free[0]

    def _take(self, modulus: Modulus, lane: int) -> MachineOp:
        ops = {operation.op for operation in self._blocks[-1].operations}
        if ops != {Op.TAKE}:
            self._end_block(Control.WAIT)
        taken = self._emit(Op.TAKE, modulus, [], lane)
        if lane not in self._shares:
            return taken
        return self._inline(substitutes.own_inverse(modulus.value), *self._shares.pop(lane), taken)[
            0
        ]

    def _group_product(self, modulus: Modulus, value: MachineOp, lane: int) -> MachineOp:
        # A product is in range even if a fault has put its operand out of range.
        one = self._constant(self._core.radix(modulus) % modulus.value)
        own = self._arithmetic(Op.MUL, modulus, [value, one])
        total, others = self._inline(substitutes.group_products(modulus.value, self._contexts), own)
        self._shares[lane] = own, others
        return total

    def _peer(self, value: MachineOp, otherwise: MachineOp, **context: int) -> MachineOp:
        bound, immediate = max(value.bound, otherwise.bound), isa.PEER_IMMEDIATE.pack(**context)
        peer = self._built_in(Op.PEER, [value, otherwise], bound, immediate)
        peer.reach = self._contexts - 1
        return peer

    def _modulus(self, node: Node) -> Modulus:
        assert node.modulus is not None
        modulus = Modulus(node.modulus, self._plain_bits)
        if modulus not in self._moduli:
            setups_for(self._core, modulus)
            self._moduli.append(modulus)
        return modulus

    def _behaviour(self, op: Op, modulus: Modulus, lane: int | None = None) -> Behaviour:
        behaviour = behaviour_of(self._core, op, modulus, lane)
        if behaviour is None:
            raise InvalidProgram(f"the {self._core.name} core has no {op.name} for this modulus")
        return behaviour

    def _lazy_bound(self, modulus: Modulus) -> int:
        """What a field element may reach between operations."""
        return self._behaviour(Op.ADD, modulus).limit

    def _below(self, limit: int, modulus: Modulus, value: MachineOp) -> MachineOp:
        return value if value.bound <= limit else self._emit(Op.REDUCE, modulus, [value])

    def _arithmetic(self, op: Op, modulus: Modulus, operands: list[MachineOp]) -> MachineOp:
        limit = self._behaviour(op, modulus).limit
        return self._emit(op, modulus, [self._below(limit, modulus, value) for value in operands])

    def _emit(
        self, op: Op, modulus: Modulus, operands: list[MachineOp], lane: int | None = None
    ) -> MachineOp:
        behaviour = self._behaviour(op, modulus, lane)
        index = self._moduli.index(modulus)
        operation = MachineOp(op, tuple(operands), behaviour, behaviour.bound, index, lane=lane)
        self._blocks[-1].operations.append(operation)
        return operation

    def _built_in(
        self,
        op: Op,
        operands: list[MachineOp],
        bound: int,
        immediate: int | None = None,
        block: BasicBlock | None = None,
    ) -> MachineOp:
        if not self._core.has(op):
            raise InvalidProgram(f"the {self._core.name} core has no {op.name}")
        behaviour = self._core.built_in(op)
        operation = MachineOp(op, tuple(operands), behaviour, bound, immediate=immediate)
        (block or self._blocks[-1]).operations.append(operation)
        return operation

    def _constant(self, value: int) -> MachineOp:
        """Loaded once, and outside every loop."""
        if value not in self._constants:
            immediate = isa.LOAD_IMMEDIATE.pack(base=len(self._constants), size=self._size)
            load = self._built_in(Op.LOAD, [], value + 1, immediate, self._outer_block)
            load.segment = 0
            self._constants[value] = load
        return self._constants[value]

    def _lookup(self, modulus: Modulus, index: MachineOp, table: Table, row: int) -> MachineOp:
        radix = self._core.radix(modulus)
        segment = _table_segment(table, modulus.value, radix, self._segment_words)
        if segment not in self._tables:
            self._tables.append(segment)
        immediate = isa.LOAD_IMMEDIATE.pack(
            base=row << table.width, width=table.width, size=self._size
        )
        load = self._built_in(Op.LOAD, [index], field_size(modulus.value), immediate)
        load.segment = 1 + self._tables.index(segment)
        return load

    def _move(self, variable: MachineOp, value: MachineOp) -> MachineOp:
        move = self._built_in(Op.MOVE, [value], value.bound)
        move.variable = variable
        return move

    def _end_block(self, control: Control) -> BasicBlock:
        ended = self._blocks[-1]
        ended.control = control
        self._blocks.append(BasicBlock())
        if self._depth == 0:
            self._outer_block = self._blocks[-1]
        return ended

    def _loop(self, loop: Loop) -> None:
        if self._depth == isa.STACK_DEPTH:
            raise InvalidProgram(f"loops nest more than {isa.STACK_DEPTH} deep")
        variables = []
        for node, initial in zip(loop.variables, loop.initial, strict=True):
            variables.append(self._variable(node))
            self._move(variables[-1], self._value(initial))
            self._values[node] = variables[-1]

        inverting, outside = dict(self._inverting), dict(self._values)
        self._depth += 1
        opening = self._branch(loop.condition) if loop.condition else self._end_block(Control.LOOP)
        opening.turns = loop.count
        head = self._blocks[-1]
        self._body(loop.body)
        if self._inverting != inverting:
            raise InvalidProgram("an inversion starts and ends on different sides of a loop")
        self._carry(variables, [self._value(node) for node in loop.following])
        self._depth -= 1
        if loop.condition:
            self._end_block(Control.NEXT)
            opening.skips_to = self._blocks[-1]
        else:
            self._end_block(Control.AGAIN).head = head
        self._values = outside

    def _branch(self, flag: Node) -> BasicBlock:
        """A block that branches if the flag is clear."""
        if self._keeps_secrets:
            raise InvalidProgram(
                f"a branch would show secrets in the {self._core.name} core's time"
            )
        operands = [self._constant(0), self._constant(1), self._value(flag)]
        self._built_in(Op.TEST, [self._built_in(Op.SELECT, operands, 2)], 0)
        # The test must have landed when the branch is issued.
        self._end_block(Control.NEXT)
        return self._end_block(Control.BRANCH)

    def _carry(self, variables: list[MachineOp], following: list[MachineOp]) -> None:
        """Write the next turn's values: in place where no reader of the old one waits for it."""
        operations = self._blocks[-1].operations
        # A variable that feeds another is copied first, as it may be overwritten.
        following = [
            self._built_in(Op.MOVE, [value], value.bound)
            if value in variables and value is not variable
            else value
            for variable, value in zip(variables, following, strict=True)
        ]
        for variable, value in zip(variables, following, strict=True):
            if value is variable:
                continue
            readers = [other for other in operations if variable in other.operands]
            readers = [reader for reader in readers if reader is not value]
            if value in operations and not value.variable and value not in _awaited_by(readers):
                value.variable = variable
            else:
                value = self._move(variable, value)
                readers = [other for other in operations if variable in other.operands]
            value.after += tuple(readers)


def _awaited_by(operations: list[MachineOp]) -> set[MachineOp]:
    found, unvisited = set(operations), list(operations)
    while unvisited:
        operation = unvisited.pop()
        new = {*operation.operands, *operation.after} - found
        found |= new
        unvisited += new
    return found

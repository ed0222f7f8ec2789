"""Chooses a core's operations for a routine: number domains, ranges, constants and loops."""

from collections.abc import Sequence
from functools import lru_cache

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.isa import Control, Op
from hw.spec.unit import Behaviour, Modulus, Setup
from pynq_driver.compiler.blocks import Block, Lowered, Operation, Segment
from pynq_driver.compiler.graph import Kind, Loop, Node, Routine, Table
from pynq_driver.errors import InvalidProgram

_ARITHMETIC = {Kind.ADD: Op.ADD, Kind.SUB: Op.SUB, Kind.MUL: Op.MUL}


def lower(routine: Routine, core: Core, targets: Sequence[int] | None = None) -> Lowered:
    """With `targets`, each result replaces the parameter of that index."""
    try:
        return _Lowering(routine, core, targets).lowered
    except ValueError as error:  # as for a unit that the core lacks
        raise InvalidProgram(str(error)) from None


@lru_cache(maxsize=64)
def setups_for(core: Core, modulus: Modulus) -> tuple[Setup, ...]:
    try:
        return core.setups(modulus)
    except ValueError as error:
        raise InvalidProgram(str(error)) from None


@lru_cache(maxsize=512)
def behaviour_of(core: Core, op: Op, modulus: Modulus) -> Behaviour | None:
    return core.behaviour(op, setups_for(core, modulus))


def load_format(words: int, core: Core) -> tuple[int, int]:
    """For values of this many words: LOAD's `size`, and the words to write for each."""
    size = sum(words > kept for kept in isa.LOAD_WORDS)
    return size, min(isa.LOAD_WORDS[size], core.words)


@lru_cache(maxsize=32)
def _table_segment(table: Table, modulus: int, radix: int, words: int) -> Segment:
    return Segment(tuple(entry * radix % modulus for entry in table.entries), words)


class _Lowering:
    def __init__(self, routine: Routine, core: Core, targets: Sequence[int] | None) -> None:
        if routine.bits > core.width:
            raise InvalidProgram(
                f"{routine.name} has values of {routine.bits} bits, "
                f"and the {core.name} core's registers hold {core.width}"
            )
        self._core = core
        self._plain_bits = routine.bits
        self._size, self._segment_words = load_format(routine.words, core)
        self._blocks = [Block()]
        self._outer_block = self._blocks[0]
        self._depth = 0
        self._moduli: list[Modulus] = []
        self._tables: list[Segment] = []
        self._constants: dict[int, Operation] = {}
        self._inverting: Node | None = None

        inputs = [self._variable(node) for node in routine.parameters]
        self._values = dict(zip(routine.parameters, inputs, strict=True))
        self._body(routine.body)
        if self._inverting:
            raise InvalidProgram("an inversion is started, but its result is never taken")
        if targets is None:
            outputs = [Operation() for _ in routine.results]
            for output, result in zip(outputs, routine.results, strict=True):
                self._move(output, self._value(result))
        else:
            outputs = [inputs[target] for target in targets]
            self._carry(outputs, [self._value(result) for result in routine.results])
        self._blocks[-1].control = Control.STOP
        segments = [Segment(tuple(self._constants), self._segment_words), *self._tables]
        self.lowered = Lowered(self._blocks, inputs, outputs, self._moduli, segments)

    def _body(self, body: Sequence[Node | Loop]) -> None:
        for step in body:
            if isinstance(step, Loop):
                self._loop(step)
            elif step.kind is not Kind.CONSTANT:
                self._values[step] = self._node(step)

    def _variable(self, node: Node) -> Operation:
        bound = self._lazy_bound(self._modulus(node)) if node.modulus else 1 << self._plain_bits
        return Operation(bound=bound)

    def _value(self, node: Node) -> Operation:
        if node.kind is Kind.CONSTANT and node.modulus is None:
            return self._constant(node.detail)
        if node.kind is Kind.CONSTANT:
            modulus = self._modulus(node)
            return self._constant(node.detail * self._core.radix(modulus) % modulus.value)
        if node not in self._values:
            raise InvalidProgram("a value made inside a loop is used after it: carry it out")
        return self._values[node]

    def _node(self, node: Node) -> Operation:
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
        return self._in_field(node, self._modulus(node), operands)

    def _in_field(self, node: Node, modulus: Modulus, operands: list[Operation]) -> Operation:
        p, radix, value = modulus.value, self._core.radix(modulus), operands[0]
        match node.kind:
            case Kind.ENTER if radix == 1 and value.bound <= self._lazy_bound(modulus):
                return value
            case Kind.ENTER:
                # Against a factor below p, a multiplier takes any plain integer.
                return self._emit(Op.MUL, modulus, [value, self._constant(radix * radix % p)])
            case Kind.LEAVE:
                if radix != 1:
                    value = self._arithmetic(Op.MUL, modulus, [value, self._constant(1)])
                return self._below(p, modulus, value)
            case Kind.IS_ZERO:
                return self._built_in(
                    Op.EQUAL, [self._below(p, modulus, value), self._constant(0)], 2
                )
            case Kind.LOOKUP:
                return self._lookup(node.detail, modulus, value)
            case Kind.INVERT:
                if self._inverting:
                    raise InvalidProgram(
                        "an inversion starts before the last one's result is taken"
                    )
                self._inverting = node
                return self._arithmetic(Op.INVERT, modulus, operands)
            case Kind.TAKE:
                if self._inverting is not node.arguments[0]:
                    raise InvalidProgram("an inversion's result is taken twice")
                self._inverting = None
                self._end_block(Control.WAIT)
                return self._emit(Op.TAKE, modulus, [])
        return self._arithmetic(_ARITHMETIC[node.kind], modulus, operands)

    def _modulus(self, node: Node) -> Modulus:
        assert node.modulus is not None
        modulus = Modulus(node.modulus, self._plain_bits)
        if modulus not in self._moduli:
            setups_for(self._core, modulus)
            self._moduli.append(modulus)
        return modulus

    def _behaviour(self, op: Op, modulus: Modulus) -> Behaviour:
        behaviour = behaviour_of(self._core, op, modulus)
        if behaviour is None:
            raise InvalidProgram(f"the {self._core.name} core has no {op.name} for this modulus")
        return behaviour

    def _lazy_bound(self, modulus: Modulus) -> int:
        """What a field element may reach between operations."""
        return self._behaviour(Op.ADD, modulus).limit

    def _below(self, limit: int, modulus: Modulus, value: Operation) -> Operation:
        return value if value.bound <= limit else self._emit(Op.REDUCE, modulus, [value])

    def _arithmetic(self, op: Op, modulus: Modulus, operands: list[Operation]) -> Operation:
        limit = self._behaviour(op, modulus).limit
        return self._emit(op, modulus, [self._below(limit, modulus, value) for value in operands])

    def _emit(self, op: Op, modulus: Modulus, operands: list[Operation]) -> Operation:
        behaviour = self._behaviour(op, modulus)
        index = self._moduli.index(modulus)
        operation = Operation(op, tuple(operands), behaviour, behaviour.bound, index)
        self._blocks[-1].operations.append(operation)
        return operation

    def _built_in(
        self,
        op: Op,
        operands: list[Operation],
        bound: int,
        immediate: int | None = None,
        block: Block | None = None,
    ) -> Operation:
        behaviour = Behaviour(isa.BUILT_IN_LATENCY)
        operation = Operation(op, tuple(operands), behaviour, bound, immediate=immediate)
        (block or self._blocks[-1]).operations.append(operation)
        return operation

    def _constant(self, value: int) -> Operation:
        """Loaded once, and outside every loop."""
        if value not in self._constants:
            immediate = isa.LOAD_IMMEDIATE.pack(base=len(self._constants), size=self._size)
            load = self._built_in(Op.LOAD, [], value + 1, immediate, self._outer_block)
            load.segment = 0
            self._constants[value] = load
        return self._constants[value]

    def _lookup(self, table: Table, modulus: Modulus, index: Operation) -> Operation:
        radix = self._core.radix(modulus)
        segment = _table_segment(table, modulus.value, radix, self._segment_words)
        if segment not in self._tables:
            self._tables.append(segment)
        immediate = isa.LOAD_IMMEDIATE.pack(width=table.width, size=self._size)
        load = self._built_in(Op.LOAD, [index], modulus.value, immediate)
        load.segment = 1 + self._tables.index(segment)
        return load

    def _move(self, variable: Operation, value: Operation) -> Operation:
        move = self._built_in(Op.MOVE, [value], value.bound)
        move.variable = variable
        return move

    def _end_block(self, control: Control) -> Block:
        ended = self._blocks[-1]
        ended.control = control
        self._blocks.append(Block())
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

        inverting, outside = self._inverting, dict(self._values)
        self._depth += 1
        self._end_block(Control.LOOP).turns = loop.count
        head = self._blocks[-1]
        self._body(loop.body)
        if self._inverting is not inverting:
            raise InvalidProgram("an inversion starts and ends on different sides of a loop")
        self._carry(variables, [self._value(node) for node in loop.following])
        self._depth -= 1
        self._end_block(Control.AGAIN).head = head
        self._values = outside

    def _carry(self, variables: list[Operation], following: list[Operation]) -> None:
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
            value.after = tuple(readers)


def _awaited_by(operations: list[Operation]) -> set[Operation]:
    found, unvisited = set(operations), list(operations)
    while unvisited:
        operation = unvisited.pop()
        new = {*operation.operands, *operation.after} - found
        found |= new
        unvisited += new
    return found

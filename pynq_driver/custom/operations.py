"""From one assembly operation to the core's: constants, number domains and ranges included."""

from collections import defaultdict
from dataclasses import replace

from hw.spec import isa
from hw.spec.isa import Op, Slot
from hw.spec.unit import Behaviour
from pynq_driver.custom.declarations import Declarations, Kind, suggestion
from pynq_driver.custom.disassembler import OPTIONS
from pynq_driver.custom.drafts import Draft
from pynq_driver.custom.syntax import Operand, Statement, Token
from pynq_driver.custom.timing import signals
from pynq_driver.custom.values import ZERO_DIVISOR
from pynq_driver.engine.compiler.graph import BIT_POSITIONS
from pynq_driver.engine.compiler.lower import load_format
from pynq_driver.engine.compiler.moduli import behaviour_of
from pynq_driver.engine.compiler.program import Segment

CONVERSIONS = ("ENTER", "LEAVE", "ISZERO")
"""The assembler's own operations, each `d, a`, between plain integers and field elements."""


class Operations:
    """Turns the statements of assembly into operations.

    Each method that takes a statement gives its drafts, with one operation in each.
    """

    def __init__(self, declared: Declarations) -> None:
        self._declared, self._core = declared, declared.core
        self.kinds: dict[int, list[Kind]] = defaultdict(list)
        """What the source writes to each register, in order."""
        self.turns = [1]
        """Of each loop that is open at this point of the source."""
        self.reads: list[Operand] = []
        """Each operand that names a register to read."""
        self._constants: dict[int, int] = {}
        self._scratch: list[int] = []
        self._kept: list[int] = []
        self._drafts: list[Draft] = []
        self._started_lane: int | None = None
        self._place = Token("name", "", 1, 1)
        self._size, self._words = load_format(-(-declared.bits // 32), self._core)

    def expand(self, statement: Statement) -> list[Draft]:
        drafts = self._start(statement.head)
        mnemonic, _, suffix = statement.head.text.partition(".")
        mnemonic = mnemonic.upper()
        operands = [operand for operand in statement.operands if not operand.key]
        op = Op.__members__.get(mnemonic)
        immediate = self._immediate(op, [each for each in statement.operands if each.key])
        if op is not None and op.built_in:
            if suffix:
                raise self._place.error(f"{mnemonic} has no modulus")
            self._built_in(op, operands, immediate)
            return drafts
        if not self._declared.moduli:
            raise self._place.error(f"{mnemonic} needs a modulus: add a line such as .modulus 23")
        modulus = self._declared.modulus(replace(self._place, text=suffix)) if suffix else 0
        if op is None:
            self._convert(mnemonic, modulus, operands)
        else:
            self._on_unit(op, modulus, operands)
        return drafts

    def inputs(self) -> list[Draft]:
        drafts = self._start(self._place)
        for register, operand in enumerate(self._declared.inputs):
            self._place = operand.value[0]
            kind = None if self._declared.raw else self._declared.kind(operand.kind)
            self.kinds[register].append(kind)
            if kind is not None:
                self._enter(kind, register, register)
        return drafts

    def outputs(self, first: int, place: Token) -> list[Draft]:
        """Copy each, as a plain integer, to the registers from `first` up."""
        drafts = self._start(place)
        for target, operand in enumerate(self._declared.outputs, first):
            self._declared.register(operand)
            kind = self._kind_of(operand)
            source = self._source(operand, kind)
            if kind is None:
                self._emit(Op.MOVE, target, source)
            else:
                self._leave(kind, target, source)
        return drafts

    def constants(self) -> list[Draft]:
        """The loads of all that the other drafts have asked for."""
        drafts = self._start(Token("name", "", 0, 0))
        for base, register in enumerate(self._constants.values()):
            load = self._emit(Op.LOAD, register, 0)
            load.immediate = isa.LOAD_IMMEDIATE.pack(base=base, size=self._size)
            load.segment = len(self._declared.tables)
        return drafts

    def segments(self) -> list[Segment]:
        tables = [
            [self._held(value, None if self._declared.raw else kind) for value in values]
            for kind, values in self._declared.tables.values()
        ]
        tables += [list(self._constants)] if self._constants else []
        return [Segment(tuple(values), self._words) for values in tables]

    def check_reads(self) -> None:
        registers = self._declared.registers
        for operand in self.reads:
            if not self.kinds[self._declared.register(operand)] and not self._declared.raw:
                known = (name for name, number in registers.items() if self.kinds[number])
                hint = suggestion(str(operand.name), known)
                raise operand.error(f"{operand.name} is read but never given a value{hint}")

    def _start(self, place: Token) -> list[Draft]:
        self._place, self._drafts = place, []
        return self._drafts

    def _emit(self, op: Op, *registers: int, modulus: int = 0) -> Draft:
        if not op.built_in:
            self._behaviour(op, modulus)
        slot = Slot(op, modulus=modulus, **dict(zip(op.fields, registers, strict=True)))
        self._drafts.append(Draft(self._place, [] if op is Op.NOP else [slot]))
        if signals(op) and self._declared.raw:
            self._started_lane = self._core.lane(op)
        elif op is Op.TAKE:
            self._drafts[-1].take_lane = self._started_lane
        return self._drafts[-1]

    def _behaviour(self, op: Op, modulus: int) -> Behaviour:
        behaviour = behaviour_of(self._core, op, self._declared.moduli[modulus])
        if behaviour is None:
            raise self._place.error(f"the {self._core.name} core has no {op.name} for this modulus")
        return behaviour

    def _expect(self, operands: list[Operand], *forms: str) -> None:
        if len(operands) not in map(len, forms):
            wanted = " or ".join(", ".join(form) or "none" for form in forms)
            raise self._place.error(
                f"{self._place.text} has {len(operands)} operands here, and takes {wanted}"
            )

    def _immediate(self, op: Op | None, given: list[Operand]) -> dict[str, int]:
        layout, defaults = OPTIONS.get(op or Op.NOP, (None, {}))
        values = dict(defaults)
        for operand in given:
            assert operand.key is not None
            if layout is None or (key := operand.key.text.lower()) not in defaults:
                known = ", ".join(defaults) or "none"
                raise operand.key.error(f"unknown option; {self._place.text} has {known}")
            values[key] = self._declared.ranged(operand, key, range(1 << layout.widths[key]))
        return values

    def _kind_of(self, *operands: Operand) -> Kind:
        """As the first of them says that says anything."""
        for operand in operands:
            if operand.kind:
                return self._declared.kind(operand.kind)
            named = self._declared.is_register(operand)
            if named and (kinds := self.kinds[self._declared.register(operand)]):
                return kinds[-1]
        return self._declared.kind(None)

    def _source(self, operand: Operand, kind: Kind) -> int:
        if not self._declared.is_register(operand) and not self._declared.raw:
            return self._constant(self._held(operand, kind))
        self.reads.append(operand)
        register = self._declared.register(operand)
        if (kinds := self.kinds[register]) and kind not in kinds and not self._declared.raw:
            if kind is None:
                cause = "a field element, and a plain integer is needed: use LEAVE, or `:word`"
            elif kinds[-1] is None:
                cause = "a plain integer, and a field element is needed: use ENTER"
            else:
                cause = "an element of another field: use LEAVE and ENTER"
            raise operand.error(f"{operand.name} is {cause}")
        return register

    def _target(self, operand: Operand, kind: Kind) -> int:
        register = self._declared.register(operand)
        self.kinds[register].append(kind)
        return register

    def _held(self, operand: Operand, kind: Kind) -> int:
        """A number as the core holds it."""
        value = operand.number(self._declared.constants)
        if kind is not None:
            modulus = self._declared.moduli[kind]
            return value * self._core.radix(modulus) % modulus.value
        if value < 0 or value >> self._declared.bits:
            raise operand.error(f"a plain integer here has at most {self._declared.bits} bits")
        return value

    def _constant(self, value: int) -> int:
        if value not in self._constants:
            self._constants[value] = self._declared.unnamed(self._place)
        return self._constants[value]

    def _temporary(self, index: int) -> int:
        while len(self._scratch) <= index:
            self._scratch.append(self._declared.unnamed(self._place))
        return self._scratch[index]

    def _built_in(self, op: Op, operands: list[Operand], options: dict[str, int]) -> None:
        if not self._core.has(op):
            raise self._place.error(f"the {self._core.name} core has no {op.name}")
        if op is Op.LOAD:
            return self._load(operands, options)
        self._expect(operands, op.fields)
        named = dict(zip(op.fields, operands, strict=True))
        kind = None
        if op in (Op.MOVE, Op.SELECT, Op.EQUAL):
            kind = self._kind_of(*(named[name] for name in "abd" if name in named))
        sources = [
            self._source(operand, None if name == "c" else kind)
            for name, operand in named.items()
            if name != "d"
        ]
        targets = (
            [self._target(named["d"], None if op is Op.EQUAL else kind)] if "d" in named else []
        )
        if op is Op.EQUAL and kind is not None and not self._declared.raw:
            # An element has more than one form, so it is the difference that counts.
            self._emit(Op.SUB, self._temporary(0), *sources, modulus=kind)
            return self._is_zero(kind, targets[0], self._temporary(0))
        draft = self._emit(op, *targets, *sources)
        if op is Op.FAULT and options["bits"] & ZERO_DIVISOR and not self._declared.raw:
            raise self._place.error(f"a program's own fault bits are below {ZERO_DIVISOR}")
        position = options.get("offset", 0) + (self.turns[-1] - 1) * options.get("step", 0)
        if position >= BIT_POSITIONS and not self._declared.raw:
            raise self._place.error(
                f"in the loop's first turn this lies beyond bit {BIT_POSITIONS - 1}"
            )
        draft.immediate = OPTIONS[op][0].pack(**options) if options else 0

    def _load(self, operands: list[Operand], options: dict[str, int]) -> None:
        if len(operands) not in (2, 3):
            raise self._place.error("LOAD takes d, TABLE or d, TABLE, c")
        tables, name = self._declared.tables, operands[1].name
        if name not in tables:
            raise operands[1].error(f"expected the name of a .table{suggestion(str(name), tables)}")
        kind, values = tables[name]
        turns = self.turns[-1] if options["width"] and not self._declared.raw else 1
        # A compiled table's last row may be short, where its index is known to be small.
        reach = 1 if self._declared.raw else turns << options["width"]
        if options["base"] + reach > len(values):
            why = ": each turn of a loop has entries of its own" if turns > 1 else ""
            raise operands[1].error(f"this reads beyond the {len(values)} entries of {name}{why}")
        if bool(options["width"]) != (len(operands) == 3) and not self._declared.raw:
            raise self._place.error("an index and its width go together: LOAD d, TABLE, c, width=2")
        index = self._source(operands[2], None) if len(operands) == 3 else 0
        draft = self._emit(Op.LOAD, self._target(operands[0], kind), index)
        draft.immediate = isa.LOAD_IMMEDIATE.pack(**options, size=self._size)
        draft.segment = list(tables).index(name)

    def _on_unit(self, op: Op, modulus: int, operands: list[Operand]) -> None:
        takes_too = signals(op) and not self._declared.raw
        self._expect(operands, op.fields, *["d" + op.fields] * takes_too)
        writes = "d" in op.fields or len(operands) > len(op.fields)
        sources = [self._source(operand, modulus) for operand in operands[writes:]]
        targets = [self._target(operand, modulus) for operand in operands[:writes]]
        if takes_too:
            limit = self._behaviour(op, modulus).limit
            sources = [self._below(limit, modulus, each, at) for at, each in enumerate(sources)]
            self._emit(op, *sources, modulus=modulus)
            flag = self._temporary(0)
            self._is_zero(modulus, flag, sources[-1], bound=limit)
            self._emit(Op.FAULT, flag).immediate = isa.FAULT_IMMEDIATE.pack(
                bits=ZERO_DIVISOR, when=1
            )
            for target in targets + self._kept_result(modulus):
                self._emit(Op.TAKE, target, modulus=modulus)
        elif op is Op.TAKE and (kept := self._kept_result(modulus)):
            self._emit(Op.MOVE, *targets, *kept)
        elif op is Op.MADD and not self._declared.raw and not self._fuses(modulus):
            self._emit(Op.MUL, self._temporary(0), *sources[:2], modulus=modulus)
            self._emit(Op.ADD, *targets, self._temporary(0), sources[2], modulus=modulus)
        else:
            self._emit(op, *targets, *sources, modulus=modulus)

    def _kept_result(self, modulus: int) -> list[int]:
        """The register where a result waits for TAKE, if other work would push it from its unit."""
        declared = self._declared
        behaviours = (behaviour_of(self._core, op, declared.moduli[modulus]) for op in Op)
        at_risk = declared.takes and any(each and each.replaces_result for each in behaviours)
        if at_risk and not declared.raw and not self._kept:
            self._kept.append(declared.unnamed(self._place))
        return self._kept

    def _fuses(self, modulus: int) -> bool:
        fused = behaviour_of(self._core, Op.MADD, self._declared.moduli[modulus])
        return fused is not None and fused.bound <= self._lazy_bound(modulus)

    def _lazy_bound(self, modulus: int) -> int:
        """What any element may reach."""
        return self._behaviour(Op.ADD, modulus).limit

    def _below(self, limit: int, modulus: int, source: int, temporary: int) -> int:
        if self._lazy_bound(modulus) <= limit:
            return source
        self._emit(Op.REDUCE, self._temporary(temporary), source, modulus=modulus)
        return self._temporary(temporary)

    def _convert(self, mnemonic: str, modulus: int, operands: list[Operand]) -> None:
        if self._declared.raw:
            raise self._place.error(f"{mnemonic} is not one of the core's own, so .raw lacks it")
        self._expect(operands, "da")
        enters = mnemonic == "ENTER"
        source = self._source(operands[1], None if enters else modulus)
        target = self._target(operands[0], modulus if enters else None)
        convert = self._enter if enters else self._leave if mnemonic == "LEAVE" else self._is_zero
        convert(modulus, target, source)

    def _enter(self, modulus: int, target: int, source: int) -> None:
        chosen = self._declared.moduli[modulus]
        radix = self._core.radix(chosen)
        if radix != 1 or 1 << chosen.plain_bits > self._lazy_bound(modulus):
            multiply = self._behaviour(Op.MUL, modulus)
            if not multiply.takes_plain and 1 << chosen.plain_bits > multiply.limit:
                raise self._place.error(
                    f"the {self._core.name} core's multiplier cannot ENTER a plain integer: "
                    "write the program as a Python function, or as .raw"
                )
            factor = self._constant(radix * radix % chosen.value)
            self._emit(Op.MUL, target, source, factor, modulus=modulus)
        else:
            self._emit(Op.MOVE, target, source)

    def _leave(self, modulus: int, target: int, source: int) -> None:
        chosen = self._declared.moduli[modulus]
        if self._core.radix(chosen) != 1:
            self._emit(Op.MUL, target, source, self._constant(1), modulus=modulus)
            source = target
        if self._lazy_bound(modulus) > chosen.value:
            self._emit(Op.REDUCE, target, source, modulus=modulus)
        else:
            self._emit(Op.MOVE, target, source)

    def _is_zero(self, modulus: int, target: int, source: int, bound: int | None = None) -> None:
        if bound is None or bound > self._declared.moduli[modulus].value:
            source = self._below(self._declared.moduli[modulus].value, modulus, source, 0)
        self._emit(Op.EQUAL, target, source, self._constant(0))

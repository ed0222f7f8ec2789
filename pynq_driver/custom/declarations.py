"""What an assembly program's directives declare, and the registers that its names stand for."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice

from hw.spec import isa
from hw.spec.core import Core
from hw.spec.unit import Modulus
from pynq_driver.crypto.curves import get_curve
from pynq_driver.crypto.curves.primes import as_prime
from pynq_driver.custom.syntax import Line, Operand, Statement, Token, operands_of
from pynq_driver.custom.values import default_bits
from pynq_driver.engine.compiler.moduli import setups_for
from pynq_driver.errors import InvalidArgument

Kind = int | None
"""What a value is: an element under the modulus of this index, or None for a plain integer."""

_NUMBERED = re.compile(r"[rR]([0-9]{1,9})")
IDENTIFIER = re.compile(r"[^\W\d]\w*")
_MOST_COMPARED = 256
_DIRECTIVES = (
    *("const", "modulus", "bits", "raw", "serial", "secret", "checks"),
    *("register", "input", "output", "table"),
)
"""They take effect in this order, wherever they stand."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """Give the end of a message that suggests a known name like this one, if there is one."""
    close = get_close_matches(name, list(islice(known, _MOST_COMPARED)), 1)
    return f": did you mean {close[0]}?" if close else ""


class Declarations:
    """What an assembly source declares: its moduli, inputs, outputs, constants and tables."""

    def __init__(self, lines: Sequence[Line], core: Core) -> None:
        self.core = core
        self.raw = self.serial = self.secret = self.checks = False
        self.constants: dict[str, int] = {}
        self.registers: dict[str, int] = {}
        self.inputs: list[Operand] = []
        self.outputs: list[Operand] = []
        self.tables: dict[str, tuple[Kind, list[Operand]]] = {}
        self.primes: dict[str, int] = {}
        self._prime_places: list[Token] = []
        self._plain_bits: dict[str, int] = {}
        self._bits: int | None = None

        statements = [statement for line in lines for statement in line.statements]
        numbered = (_NUMBERED.fullmatch(token.text) for each in statements for token in each.tokens)
        self._taken = {int(match[1]) for match in numbered if match}
        heads = (statement.head for statement in statements)
        self.takes = [head for head in heads if head.text.upper().partition(".")[0] == "TAKE"]
        directives = [each for each in statements if each.head.text.startswith(".")]
        for directive in sorted(directives, key=_rank):
            getattr(self, f"_{directive.head.text[1:].lower()}_directive")(directive)
        self.bits = self._bits or min(default_bits(self.primes.values()), core.width)
        self.moduli = [
            Modulus(prime, self._plain_bits.get(name, self.bits))
            for name, prime in self.primes.items()
        ]
        for modulus, place in zip(self.moduli, self._prime_places, strict=True):
            try:
                setups_for(core, modulus)
            except InvalidArgument as error:
                raise place.error(str(error)) from None
            if modulus.value >> self.bits:
                raise place.error(f"this modulus is wider than the program's {self.bits} bits")
            if modulus.plain_bits != self.bits and not self.raw:
                raise place.error("only in .raw assembly may a modulus have bits of its own")

    def kind(self, annotation: Token | None) -> Kind:
        """Without an annotation: the first modulus, if there is one."""
        if annotation is None:
            return 0 if self.primes else None
        return None if annotation.text.lower() == "word" else self.modulus(annotation)

    def modulus(self, name: Token) -> int:
        if name.text not in self.primes:
            raise name.error(f"no .modulus is named {name.shown}")
        return list(self.primes).index(name.text)

    def is_register(self, operand: Operand) -> bool:
        return operand.name is not None and operand.name not in self.constants

    def register(self, operand: Operand) -> int:
        """A new name gets a register that the source does not mention by number."""
        name = operand.name
        if name is None or not self.is_register(operand):
            raise operand.error("expected a register here, not a number")
        if match := _NUMBERED.fullmatch(name):
            if int(match[1]) >= self.core.registers:
                last = self.core.registers - 1
                raise operand.error(f"the {self.core.name} core's registers are r0 to r{last}")
            return int(match[1])
        if name not in self.registers:
            self._check_new(operand.value[0])
            self.registers[name] = self.unnamed(operand.value[0])
        return self.registers[name]

    def unnamed(self, place: Token, count: int = 1) -> int:
        """The first of `count` free registers in a row."""
        for first in range(self.core.registers - count + 1):
            if self._taken.isdisjoint(row := range(first, first + count)):
                self._taken.update(row)
                return first
        raise place.error(
            f"the program needs more than the {self.core.name} core's "
            f"{self.core.registers} registers"
        )

    def ranged(self, operand: Operand, what: str, allowed: range) -> int:
        if (value := operand.number(self.constants)) not in allowed:
            raise operand.error(f"{what} must be from {allowed.start} to {allowed.stop - 1}")
        return value

    def _check_new(self, name: Token) -> str:
        if not IDENTIFIER.fullmatch(name.text) or _NUMBERED.fullmatch(name.text):
            raise name.error(f"{name.shown} cannot be a name")
        if any(name.text in names for names in (self.constants, self.registers, self.tables)):
            raise name.error(f"{name.text} is already defined")
        return name.text

    def _definitions(self, directive: Statement) -> Iterable[tuple[str, Operand]]:
        operands = directive.operands
        if not operands or not all(operand.key for operand in operands):
            raise directive.head.error(f"expected {directive.head.text} NAME = VALUE")
        return ((self._check_new(operand.key), operand) for operand in operands if operand.key)

    def _const_directive(self, directive: Statement) -> None:
        for name, operand in self._definitions(directive):
            self.constants[name] = operand.number(self.constants)

    def _register_directive(self, directive: Statement) -> None:
        for name, operand in self._definitions(directive):
            self.registers[name] = self.register(operand)

    def _modulus_directive(self, directive: Statement) -> None:
        operands = directive.operands
        has_bits = len(operands) == 2 and operands[1].key and operands[1].key.text == "bits"
        operand = operands[0] if has_bits else _only(directive)
        name = operand.key.shown if operand.key else "p"
        if has_bits:
            self._plain_bits[name] = self._bit_count(operands[1])
        if name in self.primes or name.lower() == "word" or not IDENTIFIER.fullmatch(name):
            raise directive.head.error(f"this modulus cannot be named {name}: write NAME = VALUE")
        if len(self.primes) == isa.MODULUS_SLOTS:
            raise directive.head.error(f"a core holds {isa.MODULUS_SLOTS} moduli")
        number = None if self.is_register(operand) else operand.number(self.constants)
        try:
            if number is None:
                text = operand.value[0].text
                curve = get_curve(text.removesuffix(".order"))
                number = curve.order if text.endswith(".order") else curve.p
            self.primes[name] = as_prime(number)
        except InvalidArgument as error:
            raise operand.error(str(error)) from None
        self._prime_places.append(operand.value[0])

    def _bits_directive(self, directive: Statement) -> None:
        self._bits = self._bit_count(_only(directive))

    def _bit_count(self, operand: Operand) -> int:
        return self.ranged(operand, "the bits", range(1, self.core.width + 1))

    def _raw_directive(self, directive: Statement) -> None:
        self.raw = _flag(directive)

    def _serial_directive(self, directive: Statement) -> None:
        self.raw = self.serial = _flag(directive)

    def _secret_directive(self, directive: Statement) -> None:
        self.secret = _flag(directive)

    def _checks_directive(self, directive: Statement) -> None:
        self.checks = _flag(directive)

    def _input_directive(self, directive: Statement) -> None:
        for operand in directive.operands:
            number, name = len(self.inputs), operand.name
            is_new = name is not None and not _NUMBERED.fullmatch(name)
            if is_new and name not in self.registers and number < self.core.registers:
                self.registers[self._check_new(operand.value[0])] = number
            if self.register(operand) != number:
                raise operand.error(f"this input arrives in r{number}, and {name} is another")
            self._taken.add(number)
            self.inputs.append(operand)

    def _output_directive(self, directive: Statement) -> None:
        self.outputs += directive.operands

    def _table_directive(self, directive: Statement) -> None:
        tokens = list(directive.tokens)
        marks = [token.text for token in tokens[1:4:2]]
        annotation = tokens[2] if marks == [":", "="] else None
        if annotation is None and marks[:1] != ["="]:
            raise directive.head.error("expected .table NAME = VALUE, VALUE, ...")
        values = operands_of(tokens[4 if annotation else 2 :])
        self.tables[self._check_new(tokens[0])] = self.kind(annotation), values


def _rank(directive: Statement) -> int:
    name = directive.head.text[1:].lower()
    if name not in _DIRECTIVES:
        hint = suggestion(f".{name}", (f".{known}" for known in _DIRECTIVES))
        raise directive.head.error(f"unknown directive {directive.head.text}{hint}")
    return _DIRECTIVES.index(name)


def _only(directive: Statement) -> Operand:
    if len(operands := directive.operands) != 1:
        raise directive.head.error(f"{directive.head.text} takes one value")
    return operands[0]


def _flag(directive: Statement) -> bool:
    if directive.tokens:
        raise directive.tokens[0].error(f"{directive.head.text} takes nothing")
    return True

"""Every operation of a unit, in every built-in job, is made to give wrong values in the model."""

import random
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import pytest

import pynq_driver as ecc
from hw.spec.cores import FAST
from hw.spec.isa import Op
from pynq_driver.crypto.formulas import edwards, routines
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.schemes.ecdh import routines as ecdh
from pynq_driver.crypto.schemes.ecdsa import recovery_routines as recovery
from pynq_driver.crypto.schemes.ecdsa import routines as ecdsa
from pynq_driver.crypto.schemes.ed25519 import routines as ed25519
from pynq_driver.crypto.schemes.sm2 import routines as sm2
from pynq_driver.crypto.schemes.x25519 import routines as x25519
from pynq_driver.engine.backends.model.machine import Machine
from pynq_driver.engine.compiler.evaluate import evaluate
from pynq_driver.engine.compiler.language import Word
from pynq_driver.engine.supervisor import Outcome
from tests.inside import supervisor_of

# Large enough that no wrong value passes a check by chance.
PRIME_ORDER = ecc.Curve(
    p=1072693283, a=1072693280, b=25, generator=(2, 553763122), order=1072704001
)
COFACTOR = ecc.Curve(
    p=1072693283, a=1072693280, b=71, generator=(1035069561, 877735348), order=268167397, cofactor=4
)
P256 = ecc.get_curve("P-256")

MULTIPLIES = [f"multiply by {low} modulo 8" for low in range(4)]
OTHER_OPERATION = {Op.ADD: Op.SUB, Op.SUB: Op.ADD, Op.MADD: Op.MSUB, Op.MSUB: Op.MADD}


def wrong_values(right, operands, other, p, core):
    """What a flip in a unit's data or control can make of a result."""
    return {
        "low bit": right ^ 2,
        "high bit": right ^ 1 << core.width - 2,
        "zero": 0,
        "out of range": right + p,
        "far out of range": right + 2 * p,
        "an operand": operands[0] if operands else 2 * p - right,  # or an inverse's sign
        "another operation": other(*operands) if other else right ^ 1,
    }


class Step(NamedTuple):
    """One issued operation. A value is named by the number of the step that gave it."""

    place: tuple
    issue: Any
    sources: list
    turn: int
    cycle: int
    other: Any
    """What a unit would compute if it mistook a sum for a difference."""
    p: int | None


class Recording:
    """A clean run of a compiled job in the model, from which any later part can be run again."""

    def __init__(self, monkeypatch, routine, inputs, core):
        self.steps, self.values, self._origins = [], {}, {}
        honest = Machine._issue

        def issue(machine, lane, slot, immediate):
            made, place = honest(machine, lane, slot, immediate), (machine.address, slot.op)
            self.machine, other, p = machine, None, None
            if not slot.op.built_in and made.target is not None:
                setups = machine._memories.setups(slot.modulus)
                p = setups[machine._core.unit_index(Op.ADD)][0]
                if slot.op in OTHER_OPERATION:
                    other = machine._core.behaviour(OTHER_OPERATION[slot.op], setups, lane).compute

            def execute(*columns):
                sources = list(map(self._origin, columns))
                if (result := made.execute(*columns)) is not None:
                    self.values[len(self.steps)] = result = list(result)
                    self._origins[id(result)] = len(self.steps)
                turn, cycle = machine._turns[0], machine.cycles
                self.steps.append(Step(place, made, sources, turn, cycle, other, p))
                return result

            return replace(made, execute=execute)

        with monkeypatch.context() as patch, ecc.connect("model", core) as device:
            patch.setattr(Machine, "_issue", issue)
            # A new routine, so that it is traced anew, with whatever check a test has taken out.
            self.outcome = supervisor_of(device).run(replace(routine, identity=None), *inputs)
        self._outputs = list(map(self._origin, self.machine.registers[-routine.outputs :]))
        self._faults = [at for at, step in enumerate(self.steps) if step.place[1] is Op.FAULT]
        self._mask = (1 << 32 * routine.words) - 1

    def _origin(self, column):
        name = self._origins.setdefault(id(column), -1 - len(self.values))
        self.values.setdefault(name, column)
        return name

    def with_value(self, spoiled, value):
        """The job's outcome if one step gives another value."""
        machine, values = self.machine, self.values | {spoiled: [value]}
        machine.faults[0], machine._units_free = 0, [0] * len(machine._units_free)
        rest = range(spoiled + 1, len(self.steps))
        inverting = False
        for at in (*(at for at in self._faults if at < spoiled), *rest):
            _, issue, sources, machine._turns[0], machine.cycles, *_ = step = self.steps[at]
            inverting |= step.place[1] is Op.INVERT
            if inverting or step.place[1] is not Op.TAKE:
                values[at] = issue.execute(*[values[source] for source in sources])
            if machine.faults[0] & Fault.CORRUPT:
                break
        faults = machine.faults[0]
        return Outcome(
            faults, tuple(0 if faults else values[at][0] & self._mask for at in self._outputs)
        )


def escapes(monkeypatch, job, core=FAST):
    """Yield each wrong value that changes the outcome without a fault that the host would report.

    A loop's operations are struck in its first three turns and its last three.
    """
    routine, inputs, refusing = job
    clean, by_place = Recording(monkeypatch, routine, inputs, core), defaultdict(list)
    assert clean.outcome == evaluate(routine, inputs) and bool(clean.outcome.faults) == refusing
    for at, step in enumerate(clean.steps):
        by_place[step.place] += [at] * (step.p is not None)
    struck = sorted({at for turns in by_place.values() for at in turns[:3] + turns[-3:]})
    assert clean.with_value(struck[0], *clean.values[struck[0]]) == clean.outcome
    for at in struck:
        step = clean.steps[at]
        operands = [clean.values[source][0] for source in step.sources]
        for kind, value in wrong_values(
            *clean.values[at], operands, step.other, step.p, core
        ).items():
            # The model does not invert a value that is out of range.
            with suppress(ecc.HardwareError):
                found = clean.with_value(at, value)
                if found != clean.outcome and is_released(routine, found):
                    yield step.place, step.turn, kind


def is_released(routine, outcome):
    """The host repeats a refusal, and knows X25519's zeros, but takes infinity at its word."""
    if outcome.faults == Fault.INFINITY:
        return routine.name in ("masked_multiply", "add_points")
    return not outcome.faults and not ("x25519" in routine.name and outcome.values == (0,))


@cache
def jobs_on(curve):
    """By name, a routine, its inputs, and whether it must refuse them."""
    draw, n = random.Random(0), curve.order
    mask, d, e, k, m, z = (draw.randrange(2, min(n, curve.p)) for _ in range(6))

    def of(formula, *inputs):
        return evaluate(formula(curve), inputs)[1]

    key, point = of(routines.public_point, d), of(routines.public_point, m)
    r, s = of(ecdsa.sign, d, k, z)
    alone = of(routines.public_point, z * pow(s, -1, n) % n)[0] % n
    jobs = {
        "sign": (ecdsa.sign.masked, mask, d, k, z),
        "blinded sign": (ecdsa.blinded_sign, mask, d, e, k, m, z),
        "recoverable sign": (recovery.sign_recoverably.masked, mask, d, k, z),
        "SM2 sign": (sm2.sign.masked, mask, d, k, z),
        "SM2 blinded sign": (sm2.blinded_sign, mask, d, e, k, m, z),
        "public key": (routines.public_point.masked, mask, d),
        "blinded public key": (routines.blinded_public_point, mask, d, e),
        "exchange": (ecdh.exchange.masked, mask, d, *point),
        "blinded exchange": (ecdh.blinded_exchange, mask, d, e, *point),
        **{
            f"multiply by {low} modulo 8": (routines.multiply.masked, mask, k & ~7 | low, *point)
            for low in range(8)
        },
        "multiply by 1": (routines.multiply.masked, mask, 1, *point),
        "multiply by -2": (routines.multiply.masked, mask, n - 2, *point),
        "add": (routines.add_points, *key, *point),
        "fold": (routines.fold_scalar, d, e),
        "mix": (sm2.mix_secrets, d, e, k),
        "recover": (recovery.recover, *of(routines.public_point, k), s, z),
        "decompress": (recovery.decompress_and_recover, point[0], 1, s, z),
    }
    # Each of these forgeries would pass if one part of the verification were lost.
    refused = {
        "multiply by 0": (routines.multiply.masked, mask, 0, *point),
        "forgery without the key": (ecdsa.verify, *key, alone, s, z),
        "forgery without the digest": (ecdsa.verify, *key, *of(ecdsa.sign, d, k, 0), z),
        "forgery out of range": (ecdsa.verify, *key, r, s + n, z),
        "SM2 forgery without x": (sm2.verify, *key, z, s, z),
    }
    return {
        name: (formula(curve), inputs, name in refused)
        for name, (formula, *inputs) in (jobs | refused).items()
    }


@cache
def jobs_on_25519():
    draw = random.Random(0)
    mask, a, b, c, d, e = (draw.getrandbits(255) for _ in range(6))
    y, mark = evaluate(ed25519.ed25519_point, (0, a))[1]
    key, s = y | (mark == ed25519.ODD) << 255, b % edwards.ORDER
    keyless = evaluate(ed25519.ed25519_point, (0, s))[1]
    return {
        "X25519": (x25519.MASKED_LADDER, (mask, a & ~7 | 1 << 254, b), False),
        "X25519, other bits": (x25519.MASKED_LADDER, (mask, ~a % 2**255 & ~7 | 1 << 254, b), False),
        "X25519 blinded": (x25519.BLINDED_LADDER, (mask, c | 1 << 255, a & ~7 | 8, b), False),
        "Ed25519 point": (ed25519.masked_ed25519_point, (mask, a, b), False),
        "Ed25519 blinded point": (ed25519.blinded_ed25519_point, (mask, a, b), False),
        "Ed25519 answer": (ed25519.masked_ed25519_answer, (mask, a, b, c, d, e), False),
        "Ed25519 forgery": (ed25519.ed25519_verify, (key, *keyless, s, c, d), True),
    }


def job_named(name, curve):
    return jobs_on_25519()[name] if "25519" in name else jobs_on(curve)[name]


def test_no_wrong_value_gets_out_of_a_signature(monkeypatch):
    assert list(escapes(monkeypatch, jobs_on(PRIME_ORDER)["sign"])) == []


@pytest.mark.full
@pytest.mark.parametrize(
    ("curve", "name"),
    [
        *product([PRIME_ORDER], jobs_on(PRIME_ORDER)),
        *product([COFACTOR], [*MULTIPLIES, "multiply by 0", "blinded exchange", "recover"]),
        *product([P256], ["sign", "add", *MULTIPLIES[:2]]),  # a prime that needs no Montgomery form
        *product([None], jobs_on_25519()),
    ],
    ids=lambda value: str(getattr(value, "order", value))[:30],
)
def test_no_wrong_value_gets_out(monkeypatch, curve, name):
    assert list(escapes(monkeypatch, job_named(name, curve))) == []


def unchecked(*_):
    """Stands in for a check."""


# By name: what to replace, and a job from which a wrong value then gets out.
TAKEN_OUT = {
    "second computations": ({"agreed": lambda first, _: first}, "sign"),
    "the inverse's product": ({"check_inverse": unchecked}, "sign"),
    "the curve's equation": (
        {"formulas.checks.is_on_curve": lambda *_: Word.constant(1)},
        "public key",
    ),
    "infinity on the way": ({"check_finite": unchecked}, "public key"),
    "the negation in two steps": ({"opposite": lambda value: -value}, "public key"),
    "the ladder's relation": ({"montgomery.fault_unless": unchecked}, "X25519"),
    "the ladder's end": ({"ladder.fault_if": unchecked}, MULTIPLIES[0]),
}


def take_out(monkeypatch, replacements):
    """Replace each name in every module of the formulas and schemes that has it."""
    for (dotted, replacement), module in product(replacements.items(), list(sys.modules)):
        home, _, name = dotted.rpartition(".")
        if module.startswith("pynq_driver.crypto.") and module.endswith(home):
            monkeypatch.setattr(sys.modules[module], name, replacement, raising=False)


@pytest.mark.full
@pytest.mark.parametrize("check", TAKEN_OUT)
def test_each_check_is_needed(monkeypatch, check):
    replacements, name = TAKEN_OUT[check]
    job = job_named(name, PRIME_ORDER)
    take_out(monkeypatch, replacements)
    assert next(escapes(monkeypatch, job))

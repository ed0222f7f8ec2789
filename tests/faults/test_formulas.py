"""Every operation of a unit, in every built-in job, is made to give wrong values in the model."""

import random
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import product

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
from tests.inside import supervisor_of

# Large enough that no wrong value passes a check by chance.
PRIME_ORDER = ecc.Curve(
    p=1072693283, a=1072693280, b=25, generator=(2, 553763122), order=1072704001
)
COFACTOR = ecc.Curve(
    p=1072693283, a=1072693280, b=71, generator=(1035069561, 877735348), order=268167397, cofactor=4
)
P256 = ecc.get_curve("P-256")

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


KINDS = list(wrong_values(0, (), None, 3, FAST))


class Injector:
    """Spoils one result in a run: the `turn`th of the operation at some `place` in the program."""

    def __init__(self, monkeypatch):
        self.aim, self.seen = None, Counter()
        honest = Machine._issue

        def issue(machine, lane, slot, immediate):
            made = honest(machine, lane, slot, immediate)
            if slot.op.built_in or made.target is None:
                return made
            place, setups = (machine.address, lane, slot.op), machine._memories.setups(slot.modulus)
            p = setups[machine._core.unit_index(Op.ADD)][0]
            other = OTHER_OPERATION.get(slot.op)
            other = other and machine._core.behaviour(other, setups, lane).compute

            def execute(*columns):
                results = list(made.execute(*columns))
                self.seen[place] += 1
                if self.aim and self.aim[:2] == (place, self.seen[place]):
                    operands = [column[0] for column in columns]
                    wrong = wrong_values(results[0], operands, other, p, machine._core)
                    results[0] = wrong[self.aim[2]]
                return results

            return replace(made, execute=execute)

        monkeypatch.setattr(Machine, "_issue", issue)


def escapes(monkeypatch, job, core="fast", kinds=KINDS):
    """Yield each wrong value that changes the outcome without a fault that the host would report.

    A loop's operations are struck in its first and last turns.
    """
    routine, inputs, refusing = job
    # A new routine, so that it is traced anew, with whatever check a test has taken out.
    routine, injector = replace(routine, identity=None), Injector(monkeypatch)
    with ecc.connect("model", core) as device:
        right = supervisor_of(device).run(routine, *inputs)
        assert right == evaluate(routine, inputs) and bool(right.faults) == refusing
        for (place, turns), kind in product(dict(injector.seen).items(), kinds):
            for turn in {1, turns}:
                injector.aim, injector.seen = (place, turn, kind), Counter()
                try:
                    found = supervisor_of(device).run(routine, *inputs)
                except ecc.HardwareError:
                    continue  # The model does not invert a value that is out of range.
                if found != right and is_released(routine, found):
                    yield place, turn, kind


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
        "multiply": (routines.multiply.masked, mask, k & ~7, *point),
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
        "Ed25519 point": (ed25519.masked_ed25519_point, (mask, a, b), False),
        "Ed25519 blinded point": (ed25519.blinded_ed25519_point, (mask, a, b), False),
        "Ed25519 answer": (ed25519.masked_ed25519_answer, (mask, a, b, c, d, e), False),
        "Ed25519 forgery": (ed25519.ed25519_verify, (key, *keyless, s, c, d), True),
    }


def job_named(name, curve):
    return jobs_on_25519()[name] if "25519" in name else jobs_on(curve)[name]


def test_no_wrong_value_gets_out_of_a_signature(monkeypatch):
    assert list(escapes(monkeypatch, jobs_on(PRIME_ORDER)["sign"], kinds=["zero", "low bit"])) == []


@pytest.mark.full
@pytest.mark.parametrize(
    ("curve", "name"),
    [
        *product([PRIME_ORDER], jobs_on(PRIME_ORDER)),
        *product([COFACTOR], ["multiply", "multiply by 0", "blinded exchange", "recover"]),
        *product([P256], ["sign", "multiply", "add"]),  # a prime that needs no Montgomery form
        *product([None], jobs_on_25519()),
    ],
    ids=lambda value: str(getattr(value, "order", value))[:30],
)
def test_no_wrong_value_gets_out(monkeypatch, curve, name):
    assert list(escapes(monkeypatch, job_named(name, curve))) == []

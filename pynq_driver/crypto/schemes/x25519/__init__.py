"""X25519 (RFC 7748). Private and public values are strings of 32 bytes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from hw.spec.core import Core
from hw.spec.unit import Modulus
from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.formulas.faults import Fault, fault_error
from pynq_driver.crypto.schemes.columns import joined, reversed_rows, split
from pynq_driver.crypto.schemes.ecies import ECIES
from pynq_driver.crypto.schemes.family import Family, PrivateHalf, PublicHalf
from pynq_driver.crypto.schemes.operation import Operation, Steps, errors_of
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import LocalSecret
from pynq_driver.crypto.schemes.slot_stage import slot_stage
from pynq_driver.crypto.schemes.stage import Stage
from pynq_driver.crypto.schemes.x25519.routines import (
    BLINDED_LADDER,
    LADDER,
    MASKED_LADDER,
    PRIME,
    blinded_inputs,
)
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import InvalidKey

SIZE = 32
BASE_POINT = (9).to_bytes(SIZE, "little")
_OF_SMALL_ORDER = (
    *(0, 1, PRIME - 1),
    0x00B8495F16056286FDB1329CEB8D09DA6AC49FF1FAE35616AEB8413B7C7AEBE0,
    0x57119FD0DD4E22D8868E1C58C45C44045BEF839C55B1D0B1248C50A3BC959C5F,
)
"""The u of each point of order 2, 4 or 8. Only these have a secret of zero."""
_WITHOUT_TOP_BIT = [bytes([byte & 0x7F]) for byte in range(256)]


def as_string(name: str, value: Any) -> bytes:
    """Check that a value is 32 bytes."""
    if not isinstance(value, BytesLike) or len(string := bytes(value)) != SIZE:
        raise InvalidKey(f"X25519's {name} is {SIZE} bytes")
    return string


def clamped(private: bytes) -> int:
    """Give a private key's scalar (RFC 7748, section 5)."""
    return int.from_bytes(private, "little") % 2**255 & ~7 | 2**254


class Ladder(Operation):
    """Takes peers' keys to RFC 7748's function of them. With `refuse_zero`, to shared secrets."""

    def __init__(
        self,
        runner: Runner,
        secret: LocalSecret,
        *,
        twice: bool,
        refuse_zero: bool = False,
        batch: bool = False,
    ) -> None:
        super().__init__(runner, twice=twice)
        self._string, self._refuse_zero = secret.value, refuse_zero
        k = clamped(secret.value)
        if runner.blinding:
            self._ladder = Stage(BLINDED_LADDER, [k], [[SIZE]], SIZE, PRIME, blinded_inputs)
        elif batch and (in_slot := slot_stage(runner, MASKED_LADDER, k, [SIZE], PRIME)):
            self._ladder = in_slot
        else:
            routine = MASKED_LADDER if runner.masks else LADDER
            self._ladder = Stage(routine, [k], [[SIZE]], SIZE, PRIME, masked=runner.masks)

    def row(self, item: Any) -> bytes:
        u = item if type(item) is bytes and len(item) == SIZE else _coordinate(item)
        return u if u[-1] < 0x80 else u[:-1] + _WITHOUT_TOP_BIT[u[-1]]

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        stage, errors = self._ladder, {}
        if self.runner.takes_openssl(stage.routine, tally) and (work := _in_openssl()):
            self.runner.note_openssl(tally)
            shared = [work(self._string, u) for u in rows]
        else:
            found, faults = stage.outputs((yield stage.jobs(reversed_rows(joined(rows), SIZE))))
            shared, errors = split(reversed_rows(found, SIZE), SIZE), errors_of(faults)
        for row, secret in enumerate(shared):
            # Counting looks at every byte, where a comparison would stop at the first.
            if secret.count(0) < SIZE or row in errors:
                continue
            if int.from_bytes(rows[row], "little") % PRIME not in _OF_SMALL_ORDER:
                errors[row] = fault_error(Fault.CORRUPT)
            elif self._refuse_zero:
                small = "the peer's point has small order, so the secret would be zero"
                errors[row] = InvalidKey(small)
        return shared, errors


def _in_openssl() -> Any:
    from pynq_driver.crypto.schemes.openssl import openssl_x25519, serves_x25519

    return serves_x25519() and openssl_x25519


def _coordinate(given: Any) -> bytes:
    if isinstance(given, PrivateHalf):
        raise InvalidKey("expected a public key, and got a private one")
    if not isinstance(given, PublicHalf):
        return as_string("public key", given)
    if given._family is not X25519:
        raise InvalidKey(f"the public key is on {given._family.name}, not on X25519")
    return given._value


class _Agreement:
    def agreement(
        self, runner: Runner, secret: LocalSecret, batch: bool, cofactor: bool
    ) -> Operation:
        return Ladder(runner, secret, twice=runner.verify_results, refuse_zero=True, batch=batch)


class _X25519(Family):
    name = "X25519"
    agreement, encryption = _Agreement(), ECIES

    def served_by(self, core: Core) -> bool:
        return core.serves(Modulus(PRIME, PRIME.bit_length()))

    def secret(self, value: Any) -> LocalSecret:
        return LocalSecret(self, as_string("private key", value))

    def random_secret(self) -> LocalSecret:
        return LocalSecret(self, os.urandom(SIZE))

    def derive_public(self, runner: Runner, secret: LocalSecret, twice: bool) -> bytes:
        return Ladder(runner, secret, twice=twice).one(BASE_POINT)

    def public_value(self, runner: Runner, given: Any) -> bytes:
        return _coordinate(given)

    def encode(self, public: bytes) -> bytes:
        return public

    def encoded_length(self, data: BytesLike) -> int:
        return SIZE


X25519 = _X25519()

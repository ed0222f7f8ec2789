"""Ed25519's verification as jobs for the core. Its equation is the one that OpenSSL uses."""

from collections.abc import Sequence
from typing import Any

from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.formulas.edwards import PRIME
from pynq_driver.crypto.formulas.faults import Fault, fault_error
from pynq_driver.crypto.schemes.columns import joined, part_of, split
from pynq_driver.crypto.schemes.ed25519.encoding import (
    OFF_THE_CURVE,
    SIZE,
    as_public,
    as_signature,
    hashed,
    point_row,
)
from pynq_driver.crypto.schemes.ed25519.routines import ed25519_verify
from pynq_driver.crypto.schemes.family import Family
from pynq_driver.crypto.schemes.operation import Errors, Operation, Steps
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.stage import Stage
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import InvalidKey, InvalidSignature


class EdwardsVerifier(Operation):
    """Takes (signature, message) to True, or to an `InvalidSignature`.

    Without a `public` value, each item has a key of its own before those two.
    """

    def __init__(
        self, runner: Runner, family: Family, public: bytes | None, *, twice: bool
    ) -> None:
        super().__init__(runner, twice=twice)
        self._family, self._public = family, public
        self._verify = Stage(ed25519_verify, [], [[SIZE] * ed25519_verify.inputs], SIZE, PRIME)

    def row(self, item: Any) -> bytes:
        public, signature = self._public or self._key_of(item[0]), as_signature(item[-2])
        return row_of(public, signature, hashed(signature[:SIZE] + public, item[-1]))

    def _key_of(self, given: Any) -> bytes:
        if isinstance(given, BytesLike):
            return as_public(given, on_curve=False)  # The job checks that.
        return self._family.public_value(self.runner, given)

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        column = joined(rows)
        found, faults = self._verify.outputs((yield self._verify.jobs(column)))
        # The core gives the R that it found, so that acceptance does not hang on one fault bit.
        given = part_of(column, len(rows[0]), SIZE, 3 * SIZE)
        if found == given and not faults:
            return [True] * len(rows), {}
        faults = yield from self._confirmed(self._verify, rows, faults, tally)
        errors: Errors = {}
        for row, pair in enumerate(
            zip(split(found, 2 * SIZE), split(given, 2 * SIZE), strict=True)
        ):
            status = faults.get(row, 0)
            if status & Fault.BAD_POINT:
                errors[row] = InvalidKey(OFF_THE_CURVE)
            elif status == Fault.BAD_SIGNATURE:
                errors[row] = InvalidSignature("the signature does not match the message and key")
            elif status or pair[0] != pair[1]:
                errors[row] = fault_error(status or Fault.CORRUPT)
        return [row not in errors for row in range(len(rows))], errors


def row_of(public: bytes, signature: bytes, k: bytes) -> bytes:
    """Make a verifier's row. `k` is the row of the hash of R, the key and the message."""
    return public[::-1] + point_row(signature[:SIZE]) + signature[: SIZE - 1 : -1] + k

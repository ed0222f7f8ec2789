"""Ed25519's private keys and signing, as jobs for the core. The host hashes between them."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from hashlib import sha512
from typing import Any

from pynq_driver.crypto.formulas.edwards import ORDER, PRIME
from pynq_driver.crypto.schemes.columns import split
from pynq_driver.crypto.schemes.ed25519 import routines
from pynq_driver.crypto.schemes.ed25519.encoding import SIZE, encoded_point, hashed
from pynq_driver.crypto.schemes.ed25519.verifying import EdwardsVerifier, row_of
from pynq_driver.crypto.schemes.hashes import as_bytes
from pynq_driver.crypto.schemes.operation import Errors, Operation, Steps, errors_of
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import LocalSecret
from pynq_driver.crypto.schemes.stage import Stage
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import HardwareError

_HASH = [SIZE, SIZE]
_WITHHELD = "a signature was made that does not verify; it was withheld"


def expanded(private: bytes) -> tuple[int, bytes]:
    """Hash a private key to its scalar, and the prefix that nonces come from."""
    digest = sha512(private).digest()
    return int.from_bytes(digest[:SIZE], "little") & (1 << 254) - 8 | 1 << 254, digest[SIZE:]


class _OnSecret(Operation):
    """Work on a private key."""

    def __init__(self, runner: Runner, secret: LocalSecret, *, twice: bool = False) -> None:
        super().__init__(runner, twice=twice)
        self._secret = secret
        self._scalar, self._prefix = expanded(secret.value)
        if self.runner.blinding:
            routine, blind_inputs = routines.blinded_ed25519_point, routines.blinded_point_inputs
            self._point = Stage(routine, [], [_HASH], SIZE, PRIME, blind_inputs)
        else:
            routine = routines.masked_ed25519_point if runner.masks else routines.ed25519_point
            self._point = Stage(routine, [], [_HASH], SIZE, PRIME, masked=runner.masks)

    def _points(
        self, scalars: bytes
    ) -> Generator[tuple[Routine, bytes], bytes, tuple[list[bytes], Errors]]:
        found, faults = self._point.outputs((yield self._point.jobs(scalars)))
        return [encoded_point(row) for row in split(found, 2 * SIZE)], errors_of(faults)

    def _in_openssl(self, tally: Tally) -> Any:
        """Give the key as OpenSSL's, if this work falls to the host and OpenSSL can take it."""
        if not self.runner.takes_openssl(self._point.routine, tally):
            return None
        from pynq_driver.crypto.schemes.openssl import OpenSslEd25519, serves_ed25519

        if not serves_ed25519():
            return None
        self.runner.note_openssl(tally)
        return OpenSslEd25519(self._secret.value)


class PublicPoint(_OnSecret):
    """Computes the encoded public key."""

    def steps(self, rows: Sequence[None], tally: Tally) -> Steps:
        if key := self._in_openssl(tally):
            return [key.point()], {}
        return (yield from self._points(self._scalar.to_bytes(2 * SIZE, "big")))


class EdwardsSigner(_OnSecret):
    """Takes messages to signatures, and verifies each one before it is released.

    A message always has the same nonce, so a faulty signature and a good one would reveal the key.
    """

    def __init__(self, runner: Runner, secret: LocalSecret) -> None:
        super().__init__(runner, secret)
        layout = [self._scalar], [_HASH, _HASH], SIZE, ORDER
        if runner.blinding:
            self._answer = Stage(
                routines.blinded_ed25519_answer, *layout, routines.blinded_answer_inputs
            )
        else:
            routine = routines.masked_ed25519_answer if runner.masks else routines.ed25519_answer
            self._answer = Stage(routine, *layout, masked=runner.masks)
        self._verifier = EdwardsVerifier(runner, secret.family, None, twice=False)

    def row(self, item: Any) -> bytes:
        # A copy: a message that changed between its two hashes would reveal the key too.
        return as_bytes("a message", item)

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        if key := self._in_openssl(tally):
            signed = [key.checked_signature(message) for message in rows]
            return signed, {at: HardwareError(_WITHHELD) for at, s in enumerate(signed) if not s}
        public = self._secret.public(self.runner)
        nonces = b"".join([hashed(self._prefix, message) for message in rows])
        points, errors = yield from self._points(nonces)
        ks = [hashed(r + public, message) for r, message in zip(points, rows, strict=True)]
        answers, faults = self._answer.outputs((yield self._answer.jobs(nonces, b"".join(ks))))
        errors = errors_of(faults) | errors
        signatures = [r + s[::-1] for r, s in zip(points, split(answers, SIZE), strict=True)]
        checks = [row_of(public, *pair) for pair in zip(signatures, ks, strict=True)]
        _, invalid = yield from self._verifier.steps(checks, tally)
        if invalid.keys() - errors.keys():
            self._secret.forget_public()
        return signatures, {row: HardwareError(_WITHHELD) for row in invalid} | errors

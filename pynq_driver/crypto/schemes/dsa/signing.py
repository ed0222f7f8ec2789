"""Signing as jobs for the core."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from pynq_driver.crypto.formulas.faults import Fault, fault_error
from pynq_driver.crypto.schemes.columns import joined, part_of, row_of, split, unpack_pair, with_row
from pynq_driver.crypto.schemes.dsa.rules import Rules
from pynq_driver.crypto.schemes.dsa.signing_jobs import SigningJobs
from pynq_driver.crypto.schemes.dsa.verifying import DigestVerifier
from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.crypto.schemes.hashes import Hash, hash_of_digest
from pynq_driver.crypto.schemes.operation import Errors, Steps, errors_of
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import LocalSecret
from pynq_driver.crypto.schemes.signature_formats import RECOVERY_IDS, choose_format, pack_signature
from pynq_driver.crypto.schemes.stage import Faults
from pynq_driver.crypto.schemes.weierstrass import ScalarOperation
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import HardwareError, InvalidSignature

# Only on a toy curve is r or s ever zero, and only on the very smallest is it so for every nonce.
_MAX_NONCES = 128
_ZERO_IS_A_FAULT = 1 << 128
"""From this order up, a flipped bit is by far the likelier cause."""


class Signer(ScalarOperation):
    """Takes digests of one size, or padded messages, to signatures, with one key and its options.

    Deterministic signatures are always checked before they are released: a faulty one and a good
    one with the same nonce would reveal the key.
    """

    def __init__(
        self,
        rules: Rules,
        runner: Runner,
        secret: LocalSecret,
        options: SignatureOptions,
        digest_size: int,
        jobs: SigningJobs,
    ) -> None:
        super().__init__(runner, secret)
        rules.check_signer(secret, options.low_s)
        self._cut, self._draw, self._sign, self._check_nonce, takes_digests = jobs
        self._may_use_openssl = runner.may_use_openssl and takes_digests
        self._hash = hash_of_digest(options.hash, digest_size, self._curve)
        self._format = choose_format(options.format)
        self._deterministic, self._low_s = options.deterministic, options.low_s
        self._recoverable = recoverable = self._format.recoverable
        self._raw_size = (2 + recoverable) * self._curve.order_bytes
        self._checks = options.deterministic or runner.verify_results
        retries = self._curve.order < _ZERO_IS_A_FAULT
        self._is_one_job = self._sign.routine.keyed and not (self._checks or self._low_s or retries)
        """Whether a signature is just what one job on the core gives."""
        if self._checks or recoverable:
            format = "recoverable" if recoverable else "raw"
            self._verifier = DigestVerifier(
                rules, runner, secret.family, None, format, digest_size, twice=False
            )

    def run_row(self, row: bytes, tally: Tally) -> bytes:
        """Sign one digest. The usual case needs no generator, which would add a tenth to it."""
        if tally.redoing or not self._is_one_job:
            return super().run_row(row, tally)
        z = self._cut(row, 1) if self._cut else row
        routine, job = self._sign.jobs(self._draw(1, z, 0), z)
        raw, faults = self._sign.outputs(self.supervisor.run_job(routine, job, tally))
        if faults:
            raise fault_error(faults[0])
        return self._format.encode(raw)

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        errors: Errors = {}
        raw = self._by_openssl(rows, tally) if self._may_use_openssl else None
        if raw is None:
            z, count = joined(rows), len(rows)
            if self._cut:
                z = self._cut(z, count)
            k = self._draw(count, z, 0)
            raw, faults = self._sign.outputs((yield self._sign.jobs(k, z)))
            if faults:
                k, raw, errors = yield from self._retry_zero_signatures(k, z, raw, faults)
            if self._check_nonce:
                # A signature that was made with a corrupted nonce still verifies.
                pairs = part_of(raw, self._raw_size, 0, 2 * self._curve.order_bytes)
                _, faults = self._check_nonce.outputs((yield self._check_nonce.jobs(k, z, pairs)))
                errors = errors_of(faults) | errors
        elif self._recoverable:
            raw = yield from self._with_recovery_ids(rows, raw, tally)
        if self._low_s:
            raw = b"".join(map(self._normalize_s, split(raw, self._raw_size)))
        signatures = self._format.encode_column(raw, self._raw_size)
        if self._checks:
            errors = (
                yield from self._verify_before_release(rows, signatures, errors, tally)
            ) | errors
        return signatures, errors

    def _by_openssl(self, digests: Sequence[bytes], tally: Tally) -> bytes | None:
        if (key := self._in_openssl(self._sign.routine, tally)) is None:
            return None
        pairs = [key.sign(each, self._hash, deterministic=self._deterministic) for each in digests]
        return None if None in pairs else b"".join(pack_signature(self._curve, *p) for p in pairs)

    def _retry_zero_signatures(
        self, k: bytes, z: bytes, raw: bytes, faults: Faults
    ) -> Generator[tuple[Routine, bytes], bytes, tuple[bytes, bytes, Errors]]:
        """Sign again, with other nonces, where r or s was zero. Other faults are errors."""
        errors = errors_of(faults)
        if self._curve.order >= _ZERO_IS_A_FAULT:
            return k, raw, errors
        for row in [row for row, status in faults.items() if status == Fault.ZERO_SIGNATURE]:
            signed = row_of(z, len(z) * self._raw_size // len(raw), row)
            for attempt in range(1, _MAX_NONCES):
                nonce = self._draw(1, signed, attempt)
                pair, again = self._sign.outputs((yield self._sign.jobs(nonce, signed)))
                if again != {0: Fault.ZERO_SIGNATURE}:
                    break
            else:
                errors[row] = HardwareError(
                    "r or s was zero for every nonce: a faulty core, or too small a curve"
                )
                continue
            k, raw = with_row(k, row, nonce), with_row(raw, row, pair)
            del errors[row]
            if again:
                errors[row] = errors_of(again)[0]
        return k, raw, errors

    def _normalize_s(self, raw: bytes) -> bytes:
        """Take the smaller of s and order - s. s is public by now, so the host may look at it."""
        curve, end = self._curve, 2 * self._curve.order_bytes
        r, s = unpack_pair(raw[:end])
        if s <= curve.order - s:
            return raw
        # The other s belongs to -R, whose y has the other low bit.
        recovery_id = raw[end:-1] + bytes([raw[-1] ^ 1]) if self._recoverable else b""
        return pack_signature(curve, r, curve.order - s) + recovery_id

    def _with_recovery_ids(
        self, digests: Sequence[bytes], pairs: bytes, tally: Tally
    ) -> Generator[tuple[Routine, bytes], bytes, bytes]:
        """OpenSSL does not tell its R, so try each recovery id until the signature verifies."""
        point, size, raw = self._secret.public(self.runner), self._curve.order_bytes, b""
        for pair, digest in zip(split(pairs, 2 * size), digests, strict=True):
            for v in RECOVERY_IDS:
                row = self._verifier.row_with_key(point, pair + bytes([v]), digest)
                if not (yield from self._verifier.steps([row], tally))[1]:
                    break
            else:
                raise HardwareError(
                    "OpenSSL made a signature that does not verify; it was withheld"
                )
            raw += pair + v.to_bytes(size, "big")
        return raw

    def _verify_before_release(
        self, digests: Sequence[bytes], signatures: Sequence[bytes], failed: Errors, tally: Tally
    ) -> Generator[tuple[Routine, bytes], bytes, Errors]:
        """Verify the very bytes that are to be returned, and give an error for each that fails."""
        if len(failed) == len(digests):
            return {}
        point = self._secret.public(self.runner)
        rows = [
            self._verifier.row_with_key(point, self._read_back(signature), digest)
            for signature, digest in zip(signatures, digests, strict=True)
        ]
        _, invalid = yield from self._verifier.steps(rows, tally)
        if invalid.keys() - failed.keys():
            self._secret.forget_public()
        withheld = "the core made a signature that does not verify; it was withheld"
        return {row: HardwareError(withheld) for row in invalid}

    def _read_back(self, signature: bytes) -> bytes:
        """Give the signature as the verifier takes it, or zeros if it is malformed."""
        with suppress(InvalidSignature):
            raw = self._format.decode(signature, self._curve)
            return signature if self._recoverable else raw
        return bytes(2 * self._curve.order_bytes + self._recoverable)


class OwnersHash:
    """Hashes messages for SM2, whose digests cover the signer's ID and public key."""

    def __init__(
        self,
        rules: Rules,
        runner: Runner,
        secret: LocalSecret,
        options: SignatureOptions,
        hash: Hash,
        owner: bytes,
    ) -> None:
        # Verifying a signature against its digest would miss a wrong public key in that digest.
        public = secret.confirmed_public if options.deterministic else secret.public
        self._public = partial(public, runner)
        hash_for = partial(rules.hash_for, hash, secret.family.curve, owner=owner)
        self._hash_for = lru_cache(maxsize=1)(hash_for)

    def digest(self, message: Any) -> bytes:
        """Give the digest that is signed."""
        return self._hash_for(self._public()).digest(message)

"""ECDSA and SM2 signing as jobs for the core."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from pynq_driver import programs
from pynq_driver.backends.bus import Words
from pynq_driver.backends.words import from_words, to_words
from pynq_driver.errors import (
    BatchError,
    HardwareError,
    InvalidArgument,
    InvalidKey,
    InvalidSignature,
)
from pynq_driver.keys.batch import Batch, Block
from pynq_driver.keys.blinding import Step, secret_step
from pynq_driver.keys.secret import Secret
from pynq_driver.keys.verifying import Verifier
from pynq_driver.schemes.hashes import Hash, digest_value, digest_values
from pynq_driver.schemes.nonces import block_nonces, rfc6979_nonces
from pynq_driver.schemes.rows import (
    Octets,
    as_jobs,
    join_rows,
    rows_to_words,
    split_rows,
    unpack_pair,
    words_to_rows,
)
from pynq_driver.schemes.signature_formats import SignatureFormat, pack_signature
from pynq_driver.supervisor.faults import Faults, check_status, flagged, values_below

# Only on a toy curve is r or s ever zero, and only on the very smallest is it so for every nonce.
_MAX_NONCES = 128
_ZERO_IS_A_FAULT = 1 << 128
"""From this order up, a flipped bit is by far the likelier cause."""


class Signer:
    """Makes signatures with one key, one hash, one format and one kind of nonce.

    Deterministic signatures are always checked before they are released: a faulty one and a good
    one with the same nonce would reveal the key.
    """

    def __init__(
        self, secret: Secret, hash: Hash, format: SignatureFormat, deterministic: bool, low_s: bool
    ) -> None:
        curve = secret.curve
        if curve.sm2 and low_s:
            raise InvalidArgument("low_s belongs to ECDSA: an SM2 signature has only one s")
        if curve.sm2 and secret.d == curve.order - 1:
            raise InvalidKey("SM2 divides by d + 1, so it cannot sign with the key order-1")
        self._secret = secret
        self._supervisor = secret.supervisor
        self._curve = curve
        self._d = secret.d
        self._hash = hash
        self._format = format
        self._deterministic = deterministic
        self._checks = deterministic or secret.supervisor.verify_results
        self._low_s = low_s

    @cached_property
    def _step(self) -> Step:
        return secret_step(self._supervisor, programs.sign, self._curve)

    @cached_property
    def _nonce_check(self) -> Step:
        return secret_step(self._supervisor, programs.check_nonce, self._curve)

    @cached_property
    def _verifier(self) -> Verifier:
        return Verifier(self._supervisor, self._curve, once=True)

    def one(self, digest: bytes) -> bytes:
        def work() -> bytes:
            raw = self._by_openssl(digest) or self._first_nonzero(digest)
            signature = self._format.encode(self._lowered(raw) if self._low_s else raw)
            if self._checks:
                point, raw = self._secret.point(), self._read_back(signature)
                if not self._verifier.accepts(point, raw, digest):
                    raise self._unverified()
            return signature

        return self._supervisor.guarded(work)

    def many(self, items: Iterable[Any], digest_of: Callable[[Any], bytes]) -> list[bytes]:
        batch, encode = Batch(self._supervisor, []), self._format.encode
        blocks = batch.gather(items, digest_of)
        return self._run(batch, blocks, lambda raw: list(map(encode, split_rows(raw))), self.one)

    def array(self, digests: Octets) -> Octets:
        """The format is raw."""
        signatures = np.zeros((len(digests), 2 * self._curve.order_bytes), np.uint8)
        batch = Batch(self._supervisor, signatures)
        blocks = (Block(indices, digests[span]) for indices, span in batch.spans())
        return self._run(
            batch, blocks, lambda raw: raw, lambda row: np.frombuffer(self.one(row), np.uint8)
        )

    def _nonces(self, z: int) -> Iterator[int]:
        return rfc6979_nonces(self._curve, self._d, z, self._hash, hedged=not self._deterministic)

    def _lowered(self, raw: bytes) -> bytes:
        """s is public by now, so the host may look at it."""
        r, s = unpack_pair(raw)
        return pack_signature(self._curve, r, min(s, -s % self._curve.order))

    def _read_back(self, signature: Any) -> bytes:
        """What a verifier would find in the very bytes that are returned."""
        with suppress(InvalidSignature):
            return self._format.decode(signature, self._curve)
        return bytes(2 * self._curve.order_bytes)

    def _unverified(self) -> HardwareError:
        self._secret.doubt_point()
        return HardwareError("the core made a signature that does not verify; it was withheld")

    def _by_openssl(self, digest: bytes) -> bytes | None:
        if (key := self._secret.openssl(programs.sign)) is None:
            return None
        pair = self._supervisor.in_openssl(
            lambda: key.sign(digest, self._hash, deterministic=self._deterministic)
        )
        return pair and pack_signature(self._curve, *pair)

    def _needs_another_nonce(self, status: int) -> bool:
        return status == programs.Fault.ZERO_SIGNATURE and self._curve.order < _ZERO_IS_A_FAULT

    def _first_nonzero(self, digest: bytes) -> bytes:
        z = digest_value(digest, self._curve)
        for nonce in islice(self._nonces(z), _MAX_NONCES):
            outcome = self._step.run(self._supervisor, self._d, nonce, z)
            if self._needs_another_nonce(outcome.faults):
                continue
            r, s = values_below(self._curve.order, outcome)
            if self._checks:
                inputs = self._d, nonce, z, r, s
                check_status(self._nonce_check.run(self._supervisor, *inputs).faults)
            return pack_signature(self._curve, r, s)
        raise HardwareError("r or s was zero for every nonce: a faulty core, or too small a curve")

    def _run(
        self,
        batch: Batch,
        blocks: Iterable[Block],
        encode: Callable[[Octets], Any],
        single: Callable[[bytes], Any],
    ) -> Any:
        if self._secret.openssl(programs.sign):
            return batch.run_singly(blocks, single)
        routine = self._step.routine

        def collect(block: Block, status: Words, outputs: Words) -> Faults:
            raw = words_to_rows(outputs, routine.words, self._curve.order_bytes)
            if self._low_s:
                raw = join_rows([self._lowered(row) for row in split_rows(raw)])
            signatures, faults = encode(raw), flagged(status)
            if self._checks:
                faults = self._refuted(block, outputs, signatures, status) | faults
            batch.store(block.indices, signatures)
            if zeros := [row for row in faults if self._needs_another_nonce(status[row])]:
                batch.compute(block.only(zeros), single)
            return {row: fault for row, fault in faults.items() if row not in zeros}

        return batch.run(routine, blocks, self._jobs, collect, single, repeatable=False)

    def _jobs(self, digests: Octets) -> Words:
        curve, words = self._curve, self._step.routine.words
        d = to_words([self._d], words)
        z = rows_to_words(digest_values(digests, curve), words)
        if self._deterministic:
            # From our copy: if the caller's array changed meanwhile, two digests would share one.
            k = to_words((next(self._nonces(value)) for value in from_words(z, words)), words)
        else:
            k = block_nonces(curve, d, z)
        return self._step.block(as_jobs(d, k, z))

    def _refuted(self, block: Block, outputs: Words, signatures: Any, status: Words) -> Faults:
        """The signatures that used another nonce, or do not verify."""
        jobs = np.hstack((block.jobs, outputs))
        (nonces,) = self._supervisor.run_blocks(self._nonce_check.routine, [jobs])
        raw = join_rows(list(map(self._read_back, signatures)))
        try:
            verified = self._verifier.array(self._secret.point(), raw, block.rows)
        except BatchError as partial:
            verified = partial.results
        unverified = np.flatnonzero(~verified & (status == 0)).tolist()
        return flagged(nonces[:, 0]) | {row: self._unverified() for row in unverified}

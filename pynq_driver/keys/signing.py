"""ECDSA and SM2 signing as jobs for the core."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from pynq_driver import programs
from pynq_driver.backends.bus import Words
from pynq_driver.backends.words import to_words
from pynq_driver.errors import BatchError, Error, HardwareError, InvalidArgument, InvalidKey
from pynq_driver.keys.batch import Batch, Block
from pynq_driver.keys.faults import check_status, fault_error
from pynq_driver.keys.formats.signatures import SignatureFormat, pack_signature
from pynq_driver.keys.hashes import Hash, digest_value, digest_values
from pynq_driver.keys.nonces import block_nonces, rfc6979_nonces
from pynq_driver.keys.rows import (
    Octets,
    as_jobs,
    join_rows,
    rows_to_words,
    split_rows,
    unpack_pair,
    words_to_rows,
)
from pynq_driver.keys.secret import Secret
from pynq_driver.keys.verifying import Verifier

# Only on a toy curve is r or s ever zero, and only on the very smallest is it so for every nonce.
_MAX_NONCES = 128
_UNVERIFIED = "the core made a signature that does not verify; it was withheld"


class Signer:
    """Makes raw signatures with one key, one hash and one kind of nonce.

    Deterministic signatures are verified before they are released: a faulty one and a good one
    with the same nonce would reveal the key.
    """

    def __init__(self, secret: Secret, hash: Hash, *, deterministic: bool, low_s: bool) -> None:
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
        self._deterministic = deterministic
        self._low_s = low_s

    @cached_property
    def _routine(self) -> programs.Routine:
        return programs.sign(self._curve)

    def one(self, digest: bytes) -> bytes:
        with self._supervisor.call():
            raw = self._by_openssl(digest) or self._first_nonzero(digest)
            if self._deterministic:
                verifier = Verifier(self._supervisor, self._curve)
                if not verifier.accepts(self._secret.point(), raw, digest):
                    raise HardwareError(_UNVERIFIED)
        return self._lowered(raw) if self._low_s else raw

    def many(
        self, items: Iterable[Any], digest_of: Callable[[Any], bytes], format: SignatureFormat
    ) -> list[bytes]:
        batch = Batch(self._supervisor, [])
        blocks = batch.gather(items, digest_of)
        return self._run(batch, blocks, lambda raw: map(format.encode, split_rows(raw)))

    def array(self, digests: Octets) -> Octets:
        signatures = np.zeros((len(digests), 2 * self._curve.order_bytes), np.uint8)
        batch = Batch(self._supervisor, signatures)
        blocks = (Block(indices, digests[span]) for indices, span in batch.spans())
        return self._run(batch, blocks, lambda raw: raw)

    def _nonces(self, z: int) -> Iterator[int]:
        return rfc6979_nonces(self._curve, self._d, z, self._hash, hedged=not self._deterministic)

    def _lowered(self, raw: bytes) -> bytes:
        """s is public by now, so the host may look at it."""
        r, s = unpack_pair(raw)
        return pack_signature(self._curve, r, min(s, self._curve.order - s))

    def _by_openssl(self, digest: bytes) -> bytes | None:
        if (key := self._secret.openssl(programs.sign)) is None:
            return None
        pair = self._supervisor.in_openssl(
            lambda: key.sign(digest, self._hash, deterministic=self._deterministic)
        )
        return pair and pack_signature(self._curve, *pair)

    def _first_nonzero(self, digest: bytes) -> bytes:
        z = digest_value(digest, self._curve)
        for nonce in islice(self._nonces(z), _MAX_NONCES):
            outcome = self._supervisor.run(self._routine, self._d, nonce, z)
            if outcome.faults != programs.Fault.ZERO_SIGNATURE:
                check_status(outcome.faults)
                return pack_signature(self._curve, *outcome.values)
        raise HardwareError("r or s was zero for every nonce: a faulty core, or too small a curve")

    def _run(self, batch: Batch, blocks: Iterable[Block], encode: Callable[[Octets], Any]) -> Any:
        if self._secret.openssl(programs.sign):
            return batch.run_singly(
                blocks, lambda digest: next(iter(encode(join_rows([self.one(digest)]))))
            )
        words = self._routine.words

        def collect(block: Block, status: Words, outputs: Words) -> None:
            raw = words_to_rows(outputs, words, self._curve.order_bytes)
            for row, error in self._settle(block.rows, status, raw).items():
                batch.fail(block.indices[row], error)
            if self._low_s:
                raw = join_rows([self._lowered(row) for row in split_rows(raw)])
            batch.store(block.indices, encode(raw))

        return batch.run(self._routine, blocks, self._jobs, collect)

    def _jobs(self, digests: Octets) -> Words:
        curve, words = self._curve, self._routine.words
        d = to_words([self._d], words)
        z = rows_to_words(digest_values(digests, curve), words)
        if self._deterministic:
            firsts = (next(self._nonces(digest_value(row, curve))) for row in split_rows(digests))
            return as_jobs(d, to_words(firsts, words), z)
        return as_jobs(d, block_nonces(curve, d, z), z)

    def _settle(self, digests: Octets, status: Words, raw: Octets) -> dict[int, Error]:
        """Sign again where r or s was zero, and return the errors of the rows that failed."""
        errors: dict[int, Error] = {}
        for row in status.nonzero()[0].tolist():
            if status[row] == programs.Fault.ZERO_SIGNATURE:
                raw[row] = np.frombuffer(self._first_nonzero(digests[row].tobytes()), np.uint8)
            else:
                errors[row] = fault_error(int(status[row]))
        if self._deterministic:
            verifier = Verifier(self._supervisor, self._curve)
            try:
                verified = verifier.array(self._secret.point(), raw, digests)
            except BatchError as partial:
                verified = partial.results
            for row in np.flatnonzero(~verified).tolist():
                errors.setdefault(row, HardwareError(_UNVERIFIED))
        return errors

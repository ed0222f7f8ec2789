"""ECDSA signing as jobs for the core."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from pynq_driver import programs
from pynq_driver.backends.bus import Words
from pynq_driver.backends.words import to_words
from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point
from pynq_driver.errors import BatchError, Error, HardwareError
from pynq_driver.keys.batch import Batch, Block
from pynq_driver.keys.faults import check_status, fault_error
from pynq_driver.keys.formats.signatures import SignatureFormat
from pynq_driver.keys.hashes import Hash, leftmost_bits, leftmost_bits_of_rows
from pynq_driver.keys.nonces import block_nonces, rfc6979_nonces
from pynq_driver.keys.rows import (
    Octets,
    as_jobs,
    rows_to_words,
    split_rows,
    words_to_rows,
)
from pynq_driver.keys.verifying import Verifier
from pynq_driver.supervisor import Supervisor

# Only on a toy curve is r or s ever zero, and only on the very smallest is it so for every nonce.
_MAX_NONCES = 128
_UNVERIFIED = "the core made a signature that does not verify; it was withheld"


class Signer:
    """Makes raw signatures with one key, one hash and one kind of nonce.

    Deterministic signatures are verified before they are released: a faulty one and a good one
    with the same nonce would reveal the key.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        curve: Curve,
        d: int,
        public_point: Callable[[], Point],
        hash: Hash,
        *,
        deterministic: bool,
    ) -> None:
        self._supervisor = supervisor
        self._curve = curve
        self._d = d
        self._public_point = public_point
        self._hash = hash
        self._deterministic = deterministic
        self._routine = programs.sign(curve)

    def one(self, digest: bytes) -> bytes:
        with self._supervisor.call():
            raw = self._first_nonzero(digest)
            if self._deterministic:
                verifier = Verifier(self._supervisor, self._curve)
                if not verifier.accepts(self._public_point(), raw, digest):
                    raise HardwareError(_UNVERIFIED)
        return raw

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

    def _first_nonzero(self, digest: bytes) -> bytes:
        z = leftmost_bits(digest, self._curve)
        for nonce in islice(self._nonces(z), _MAX_NONCES):
            outcome = self._supervisor.run(self._routine, self._d, nonce, z)
            if outcome.faults != programs.Fault.ZERO_SIGNATURE:
                check_status(outcome.faults)
                size = self._curve.order_bytes
                return b"".join(value.to_bytes(size, "big") for value in outcome.values)
        raise HardwareError("r or s was zero for every nonce: a faulty core, or too small a curve")

    def _run(self, batch: Batch, blocks: Iterable[Block], encode: Callable[[Octets], Any]) -> Any:
        words = self._routine.words

        def collect(block: Block, status: Words, outputs: Words) -> None:
            raw = words_to_rows(outputs, words, self._curve.order_bytes)
            for row, error in self._settle(block.rows, status, raw).items():
                batch.fail(block.indices[row], error)
            batch.store(block.indices, encode(raw))

        return batch.run(self._routine, blocks, self._jobs, collect)

    def _jobs(self, digests: Octets) -> Words:
        curve, words = self._curve, self._routine.words
        d = to_words([self._d], words)
        z = rows_to_words(leftmost_bits_of_rows(digests, curve), words)
        if self._deterministic:
            firsts = (next(self._nonces(leftmost_bits(row, curve))) for row in split_rows(digests))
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
                verified = verifier.array(self._public_point(), raw, digests)
            except BatchError as partial:
                verified = partial.results
            for row in np.flatnonzero(~verified).tolist():
                errors.setdefault(row, HardwareError(_UNVERIFIED))
        return errors

"""ECDSA and SM2 verification as jobs for the core."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pynq_driver import programs
from pynq_driver.backends.bus import Words
from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point
from pynq_driver.curves.points import pack_point
from pynq_driver.errors import InvalidArgument, InvalidSignature
from pynq_driver.keys.batch import Batch, Block
from pynq_driver.schemes.hashes import BytesLike, Hash, digest_value, digest_values
from pynq_driver.schemes.rows import (
    Octets,
    as_jobs,
    join_rows,
    pair_to_words,
    rows_to_words,
    unpack_pair,
)
from pynq_driver.schemes.signature_formats import SignatureFormat
from pynq_driver.schemes.sm2.identity import owner_hash
from pynq_driver.supervisor import Supervisor
from pynq_driver.supervisor.faults import Faults, check_status, checked, fault_error, flagged


class Verifier:
    """Verifies on one curve. Every point given to it has been validated.

    A verdict that is itself the check on a signature needs no second one, and is reached `once`.
    """

    def __init__(self, supervisor: Supervisor, curve: Curve, *, once: bool = False) -> None:
        self._once = once
        self._supervisor = supervisor
        self._curve = curve
        self._routine = programs.verify(curve)

    def accepts(self, point: Point, raw: bytes, digest: bytes) -> bool:
        r, s = unpack_pair(raw)
        z = digest_value(digest, self._curve)

        def work() -> bool:
            outcome = self._supervisor.run(self._routine, *point, r, s, z)
            if outcome.faults == programs.Fault.BAD_SIGNATURE:
                return False
            check_status(outcome.faults)
            if not r or outcome.values != (r,):
                raise fault_error(programs.Fault.CORRUPT)
            return True

        return self._supervisor.guarded(work) if self._once else checked(self._supervisor, work)

    def many(
        self,
        items: Iterable[tuple[Any, ...]],
        point_of: Callable[[Any], bytes],
        hash: Hash,
        format: SignatureFormat,
        id: bytes | None,
    ) -> list[bool]:
        """Verify (key, signature, message) items. `point_of` packs a key's coordinates."""
        curve = self._curve
        out_of_range = bytes(2 * curve.order_bytes)

        def encode(item: tuple[Any, BytesLike, BytesLike]) -> bytes:
            key, signature, message = item
            try:
                raw = format.decode(signature, curve)
            except InvalidSignature:
                raw = out_of_range
            point = point_of(key)
            return point + raw + owner_hash(hash, curve, point, id).digest(message)

        batch = Batch(self._supervisor, [])
        return self._run(batch, batch.gather(items, encode))

    def array(self, point: Point, signatures: Octets, digests: Octets) -> Any:
        shape = (len(digests), 2 * self._curve.order_bytes)
        if signatures.shape != shape:
            raise InvalidArgument(f"signatures must have shape {shape}, not {signatures.shape}")
        packed = join_rows([pack_point(self._curve, point)])
        batch = Batch(self._supervisor, np.zeros(len(digests), bool))
        blocks = (
            Block(at, np.hstack((packed.repeat(len(at), 0), signatures[span], digests[span])))
            for at, span in batch.spans()
        )
        return self._run(batch, blocks)

    def _run(self, batch: Batch, blocks: Iterable[Block]) -> Any:
        """Each row holds a packed point, a raw signature and a digest."""
        curve, words = self._curve, self._routine.words
        starts = [2 * curve.field_bytes, 2 * (curve.field_bytes + curve.order_bytes)]

        def prepare(rows: Octets) -> Words:
            points, signatures, digests = np.hsplit(rows, starts)
            z = rows_to_words(digest_values(digests, curve), words)
            return as_jobs(*pair_to_words(points, words), *pair_to_words(signatures, words), z)

        def collect(block: Block, status: Words, found: Words) -> Faults:
            r = block.jobs[:, 2 * words : 3 * words]
            unfounded = (status == 0) & ~((found == r).all(axis=1) & r.any(axis=1))
            status = np.where(unfounded, programs.Fault.CORRUPT, status).astype(np.uint32)
            batch.store(block.indices, (status == 0).tolist())
            return flagged(status & ~np.uint32(programs.Fault.BAD_SIGNATURE))

        def single(row: bytes) -> bool:
            first, second = starts
            return self.accepts(unpack_pair(row[:first]), row[first:second], row[second:])

        return batch.run(self._routine, blocks, prepare, collect, single, repeatable=not self._once)

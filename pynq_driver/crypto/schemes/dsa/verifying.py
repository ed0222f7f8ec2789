"""Verification as jobs for the core."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from operator import itemgetter
from typing import Any

import numpy as np

from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.points import pack_point
from pynq_driver.crypto.formulas.faults import Fault, fault_error
from pynq_driver.crypto.formulas.hashing import HALF_BLOCK_BYTES
from pynq_driver.crypto.schemes.columns import Column, Octets, as_array, joined, part_of, split
from pynq_driver.crypto.schemes.dsa.fabric_routines import verifying_message
from pynq_driver.crypto.schemes.dsa.rules import Rules
from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.crypto.schemes.hashes import Hash
from pynq_driver.crypto.schemes.operation import Errors, Operation, Steps
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.signature_formats import choose_format
from pynq_driver.crypto.schemes.stage import Stage
from pynq_driver.crypto.schemes.weierstrass import Weierstrass
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import InvalidSignature


class DigestVerifier(Operation):
    """Takes (signature, digest) to True, or to an `InvalidSignature`. Digests have one size.

    A row is a prefix, of r and s, and then the number that is signed. Without a `point`, the prefix
    begins with a key's x and y.
    """

    def __init__(
        self,
        rules: Rules,
        runner: Runner,
        family: Weierstrass,
        point: Point | None,
        format: str,
        digest_size: int,
        *,
        twice: bool,
    ) -> None:
        super().__init__(runner, twice=twice)
        curve, size = family.curve, family.curve.order_bytes
        self._rules, self._family, self._curve = rules, family, curve
        chosen = choose_format(format)
        self._decode, self._decode_all, recoverable = (
            chosen.decode,
            chosen.decode_all,
            chosen.recoverable,
        )
        self._formula = rules.recoverable(curve)[1] if recoverable else rules.verify
        self._cut, self._point = rules.cut(curve, digest_size), point or ()
        key = [] if point else [curve.field_bytes] * 2
        self._prefix_sizes = [*key, *[size] * (2 + recoverable)]
        self.prefix_size, self._r_start = sum(self._prefix_sizes), sum(key)
        self._take(self._formula(curve), [min(digest_size, size)])
        self._zero, self._mismatch = bytes(size), rules.mismatch

    def _take(self, routine: Routine, z_sizes: list[int]) -> None:
        """Lay out the jobs of a routine whose last inputs have these sizes."""
        sizes, size = self._prefix_sizes + z_sizes, self._curve.order_bytes
        self._verify = Stage(routine, self._point, [sizes], size, self._curve.order)
        self._r_span = sum(sizes), self._r_start, self._r_start + size

    def on_blocks(self, blocks: int) -> DigestVerifier | None:
        """Give the verifier whose rows end in a message padded to `blocks`, if the core has one."""
        routine = verifying_message(self._formula, self._curve, blocks)
        if not self.runner.core_runs(routine, batch=True):
            return None
        verifier = copy(self)
        verifier._take(routine, [HALF_BLOCK_BYTES] * 2 * blocks)
        return verifier

    def row(self, item: Any) -> bytes:
        return self.row_from(self.prefix_of(item), item[-1])

    def prefix_of(self, item: Any) -> bytes:
        """Make the start of an item's row."""
        return self._decode(item[0], self._curve)

    def prefixes_of(self, items: Sequence[Any]) -> list[bytes] | None:
        """Give the `prefix_of` each of a block's items at once, or None if that cannot be done."""
        signatures = list(map(itemgetter(0), items))
        if self._point and {*map(type, signatures)} == {bytes}:
            return self._decode_all(signatures, self._curve)
        return None

    def row_from(self, prefix: bytes, digest: bytes) -> bytes:
        """Complete a row with its digest."""
        return prefix + (self._cut(digest, 1) if self._cut else digest)

    def rows(self, signatures: Octets, digests: Octets) -> Column:
        """`row` for arrays of raw signatures and of digests."""
        if self._cut:
            digests = as_array(self._cut(digests.tobytes(), len(digests)), len(self._zero))
        rows = np.hstack((signatures, digests))
        return Column(rows.tobytes(), rows.shape[1])

    def row_with_key(self, point: Point, signature: Any, digest: bytes) -> bytes:
        """Make the row for a verifier that has no point of its own."""
        return self.row_from(
            pack_point(self._curve, point) + self._decode(signature, self._curve), digest
        )

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        column, (width, start, stop) = joined(rows), self._r_span
        found, faults = self._verify.outputs((yield self._verify.jobs(column)))
        # The core gives the r that it found, so that acceptance does not hang on one fault bit.
        given = column[start:stop] if len(rows) == 1 else part_of(column, width, start, stop)
        if found == given and not faults and self._zero not in given:
            return [True] * len(rows), {}
        faults = yield from self._confirmed(self._verify, rows, faults, tally)
        errors: Errors = {}
        pairs = zip(split(found, len(self._zero)), split(given, len(self._zero)), strict=True)
        for row, (theirs, ours) in enumerate(pairs):
            if faults.get(row) == Fault.BAD_SIGNATURE:
                errors[row] = InvalidSignature(self._mismatch)
            elif row in faults or theirs != ours or ours == self._zero:
                errors[row] = fault_error(faults.get(row, Fault.CORRUPT))
        return [row not in errors for row in range(len(rows))], errors


class Verifier(DigestVerifier):
    """Takes (signature, message) to True, or to an `InvalidSignature`."""

    def __init__(
        self,
        rules: Rules,
        runner: Runner,
        family: Weierstrass,
        point: Point,
        options: SignatureOptions,
        hash: Hash,
    ) -> None:
        twice = runner.verify_results
        super().__init__(rules, runner, family, point, options.format, hash.size, twice=twice)
        if (owner := rules.owner(family.curve, options.id)) is not None:
            hash = rules.hash_for(hash, family.curve, point, owner)
        self._digest = hash.digest
        self._mismatch += f". It was checked with {hash.name}, and hash= chooses another"

    def row(self, item: Any) -> bytes:
        signature, message = item
        digest = self._digest(message)
        return self._decode(signature, self._curve) + (
            self._cut(digest, 1) if self._cut else digest
        )


class ManyKeyVerifier(DigestVerifier):
    """Takes (key, signature, message) to True, or to an `InvalidSignature`."""

    def __init__(
        self,
        rules: Rules,
        runner: Runner,
        family: Weierstrass,
        options: SignatureOptions,
        hash: Hash,
    ) -> None:
        twice = runner.verify_results
        super().__init__(rules, runner, family, None, options.format, hash.size, twice=twice)
        self._hash, self._owner = hash, rules.owner(family.curve, options.id)

    def prefix_of(self, item: Any) -> bytes:
        point = self._family.public_value(self.runner, item[0])
        return pack_point(self._curve, point) + self._decode(item[1], self._curve)

    def row(self, item: Any) -> bytes:
        key, signature, message = item
        point, hash = self._family.public_value(self.runner, key), self._hash
        if self._owner is not None:
            hash = self._rules.hash_for(hash, self._curve, point, self._owner)
        return self.row_with_key(point, signature, hash.digest(message))

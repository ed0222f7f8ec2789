"""Public-key recovery: the key under which a recoverable ECDSA signature is valid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.number_theory import square_root
from pynq_driver.crypto.formulas.faults import Fault, fault_error
from pynq_driver.crypto.schemes.columns import joined, split, unpack_pair
from pynq_driver.crypto.schemes.ecdsa import recovery_routines as routines
from pynq_driver.crypto.schemes.hashes import hash_of_digest
from pynq_driver.crypto.schemes.operation import Errors, Operation, Steps
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.signature_formats import choose_format
from pynq_driver.crypto.schemes.stage import Stage
from pynq_driver.crypto.schemes.weierstrass import Weierstrass
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import InvalidSignature

SQUARE_ROOT = "a square root"
_NO_KEY = "no public key has this signature: its r, s or recovery id is wrong"


class Recovery(Operation):
    """Takes (signature, digest) to the signer's point. Digests have one size.

    A row is the x of R, its y, s and the number that is signed. Where the core takes the square
    root, the row has only y's low bit.
    """

    def __init__(self, runner: Runner, family: Weierstrass, digest_size: int) -> None:
        super().__init__(runner, twice=runner.verify_results)
        self._curve = curve = family.curve
        family.signature.recoverable(curve)
        hash_of_digest(None, digest_size, curve)
        self._cut = family.signature.cut(curve, digest_size)
        self._root_on_core = curve.p % 4 == 3
        formula = routines.decompress_and_recover if self._root_on_core else routines.recover
        size = curve.field_bytes
        sizes = [size, size, curve.order_bytes, min(digest_size, curve.order_bytes)]
        self._recover = Stage(formula(curve), (), [sizes], size, curve.p)

    def row(self, item: Any) -> bytes:
        (signature, digest), curve = item, self._curve
        r, s, v = split(choose_format("recoverable").decode(signature, curve), curve.order_bytes)
        high, odd = divmod(v[-1], 2)
        x = (given := int.from_bytes(r, "big")) + high * curve.order
        if given >= curve.order or x >= curve.p:
            raise InvalidSignature(_NO_KEY)
        y = odd if self._root_on_core else self._y(x, odd)
        point = b"".join(each.to_bytes(curve.field_bytes, "big") for each in (x, y))
        return point + s + (self._cut(digest, 1) if self._cut else digest)

    def _y(self, x: int, odd: int) -> int:
        curve = self._curve
        if (root := square_root((x * x + curve.a) * x + curve.b, curve.p)) is None:
            raise InvalidSignature(_NO_KEY)
        return root if root & 1 == odd else curve.p - root

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        if not self._root_on_core and self.supervisor.core:
            tally.in_software |= {SQUARE_ROOT}
        packed, faults = self._recover.outputs((yield self._recover.jobs(joined(rows))))
        faults = yield from self._confirmed(self._recover, rows, faults, tally)
        points: list[Point] = list(map(unpack_pair, split(packed, 2 * self._curve.field_bytes)))
        errors: Errors = {}
        for row, point in enumerate(points):
            # An R that is off the curve spoils the result too, which then adds its own fault.
            if faults.get(row, 0) & Fault.BAD_SIGNATURE:
                errors[row] = InvalidSignature(_NO_KEY)
            elif row in faults or not self._curve.contains(point):
                errors[row] = fault_error(faults.get(row, Fault.CORRUPT))
        return points, errors

"""ECDH: the x of a private key times a peer's point. Binary curves add the cofactor by default."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pynq_driver.crypto.curves.points import as_point, pack_point
from pynq_driver.crypto.schemes.columns import Column, joined, part_of, split, unpack_pair
from pynq_driver.crypto.schemes.ecdh import routines
from pynq_driver.crypto.schemes.operation import Errors, Operation, Steps, errors_of
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import LocalSecret
from pynq_driver.crypto.schemes.slot_stage import slot_stage
from pynq_driver.crypto.schemes.weierstrass import ScalarOperation
from pynq_driver.engine.supervisor import Tally
from pynq_driver.errors import InvalidKey

_UNCOMPRESSED = 4


class _Exchange(ScalarOperation):
    """Takes peers' keys to shared secrets. A row is the peer's x and y.

    Every job checks its point against the curve. The host does so too, before the key meets the
    point, unless the check is `left_to_core`: there it would cost more than all the rest.
    """

    def __init__(self, runner: Runner, secret: LocalSecret, batch: bool, cofactor: bool) -> None:
        super().__init__(runner, secret, twice=runner.verify_results)
        curve, d, self._size = self._curve, secret.value, self._curve.field_bytes
        if curve.binary and cofactor:
            # Peers are known to lie in the generator's group, so the cofactor can join the scalar.
            d = d * curve.cofactor % curve.order
        sizes, masked = [self._size] * 2, routines.exchange.masked(curve)
        in_slot = batch and not curve.binary and slot_stage(runner, masked, d, sizes, curve.p)
        self._exchange = in_slot or self._point_stage(routines.exchange, d, [sizes])
        left_to_core = batch and curve.cofactor == 1 and not runner.verify_results
        self._unchecked_length = 1 + 2 * self._size if left_to_core else -1

    def row(self, item: Any) -> bytes:
        if type(item) is bytes and len(item) == self._unchecked_length and item[0] == _UNCOMPRESSED:
            return item[1:]
        return pack_point(self._curve, self._secret.family.public_value(self.runner, item))

    def rows_of(self, items: Sequence[Any]) -> Column | None:
        if type(items) is not Column:
            return None
        data, width = items.data, items.width
        if width != self._unchecked_length or data[::width].count(_UNCOMPRESSED) != len(items):
            return None
        return Column(part_of(data, width, 1, None), width - 1)

    def steps(self, rows: Sequence[bytes], tally: Tally) -> Steps:
        stage = self._exchange
        if self.runner.may_use_openssl and (key := self._in_openssl(stage.routine, tally)):
            errors = self._off_curve(rows, range(len(rows)))
            peers = enumerate(map(unpack_pair, rows))
            return [None if row in errors else key.exchange(peer) for row, peer in peers], errors
        shared, faults = stage.outputs((yield stage.jobs(joined(rows))))
        errors = errors_of(faults) | self._off_curve(rows, list(faults)) if faults else {}
        return split(shared, self._size), errors

    def _off_curve(self, rows: Sequence[bytes], suspects: Sequence[int]) -> Errors:
        errors: Errors = {}
        for row in suspects:
            try:
                as_point(self._curve, unpack_pair(rows[row]))
            except InvalidKey as error:
                errors[row] = error
        return errors


class Ecdh:
    """The `AgreementScheme` of Weierstrass curves."""

    def agreement(
        self, runner: Runner, secret: LocalSecret, batch: bool, cofactor: bool
    ) -> Operation:
        """Prepare to take peers' keys to shared secrets."""
        return _Exchange(runner, secret, batch, cofactor)


ECDH = Ecdh()

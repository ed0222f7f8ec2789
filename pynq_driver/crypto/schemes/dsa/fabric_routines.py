"""Signing and verifying with the digest, the nonce and the mask made inside the job.

Each routine wraps a scheme's own equations. The hash unit does not guard its values, so all that
comes from it is computed a second time, while the job would wait for its last inversion anyway.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from hw.spec.isa import HASH_BITS
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas.faults import Fault
from pynq_driver.crypto.formulas.formula import Equations, Formula, OnCurve
from pynq_driver.crypto.formulas.hashing import (
    HALF_BLOCK_BYTES,
    absorbed,
    joined,
    leftmost_bits,
    message_digest,
    padding,
)
from pynq_driver.crypto.formulas.redundancy import agreed
from pynq_driver.crypto.formulas.slots import NamedSlot
from pynq_driver.crypto.schemes.dsa.slot_key import BLOCK_BYTES, signed_halves, z_sizes
from pynq_driver.engine.compiler.language import (
    Field,
    Word,
    beside_last_inversion,
    compress,
    fault_if,
    select,
)
from pynq_driver.engine.compiler.routine import Routine

if TYPE_CHECKING:
    from pynq_driver.crypto.formulas.group import Group

_SPARE_BITS = 64
"""A nonce is reduced from so many more bits than the order has (FIPS 186-5, A.3.1)."""


@lru_cache(maxsize=64)
def signing_in_slot(sign: Formula, curve: Curve, blocks: int, z_bytes: int) -> Routine:
    """Make the routine that signs with a slot's key. It takes a ticket, and what it signs.

    That is a message in `blocks` blocks or, if there are none, a number of `z_bytes` in pieces.
    """

    def equations(group: Group, ticket: Word, *signed: Word) -> Sequence[Word]:
        scalars, slot = group.scalars, NamedSlot(ticket, 3)
        d, inner_chaining, outer_chaining = slot.values

        def derived() -> tuple[Word, Word, Word]:
            pieces = [leftmost_bits(scalars, message_digest(signed))] if blocks else signed
            zeros = [Word.constant(0)] * (signed_halves(curve) - len(pieces))
            inner = absorbed(inner_chaining, [*zeros, *pieces, ticket])
            z = joined(scalars, pieces).residue() if len(pieces) > 1 else pieces[0]
            return inner, _nonce(scalars, outer_chaining, inner), z

        def check() -> None:
            for one, other in zip(first, derived(), strict=True):
                agreed(one, other)
            slot.check(scalars)

        # HMAC's inner hash is secret and pseudorandom too, and tells nothing of the nonce.
        random, k, z = first = derived()
        # Only on a toy curve. The host then draws another ticket.
        fault_if(is_zero := k.equals(0), Fault.ZERO_SIGNATURE)
        outputs = sign.equations(group.masked_by(random), d, select(is_zero, is_zero, k), z)
        beside_last_inversion(check)
        return outputs

    inputs = 1 + (2 * blocks or len(z_sizes(z_bytes)))
    in_fabric = {"nonce", "hash"} if blocks else {"nonce"}
    return _wrapped(sign, curve, equations, inputs, in_fabric, keyed=True)


@lru_cache(maxsize=64)
def verifying_message(verify: Formula, curve: Curve, blocks: int) -> Routine:
    """Make the routine that takes a message in `blocks` blocks, where `verify` takes z."""

    def equations(group: Group, *inputs: Word) -> Sequence[Word]:
        def derived() -> Word:
            return leftmost_bits(group.scalars, message_digest(inputs[-2 * blocks :]))

        z = derived()
        outputs = verify.equations(group, *inputs[: -2 * blocks], z)
        beside_last_inversion(lambda: agreed(z, derived()))
        return outputs

    return _wrapped(verify, curve, equations, verify(curve).inputs - 1 + 2 * blocks, {"hash"})


def _nonce(scalars: Field, outer: Word, inner: Word) -> Word:
    """The first piece is HMAC's result. Each further one hashes its own number after `inner`."""
    count = -(-(scalars.modulus.bit_length() + _SPARE_BITS) // HASH_BITS)
    suffixes = [b"", *(bytes([number]) for number in range(1, count))]
    ends = [padding(each, BLOCK_BYTES + HALF_BLOCK_BYTES + len(each)) for each in suffixes]
    return joined(scalars, [compress(outer, inner, Word.constant(end)) for end in ends]).residue()


def _wrapped(
    formula: Formula,
    curve: Curve,
    equations: Equations,
    inputs: int,
    in_fabric: set[str],
    **traits: Any,
) -> Routine:
    plain = formula(curve)
    return replace(
        plain,
        name="_".join([plain.name, "with", *sorted(in_fabric)]),
        inputs=inputs,
        bits=max(plain.bits, HASH_BITS),
        formula=OnCurve(equations, curve, divisible=False),
        in_fabric=frozenset(in_fabric),
        **traits,
    )

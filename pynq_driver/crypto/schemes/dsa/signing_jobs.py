"""The two forms of a signing job: with the key and a nonce in it, or naming a key slot."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pynq_driver.crypto.formulas.hashing import HALF_BLOCK_BYTES
from pynq_driver.crypto.schemes.blinding import secret_stage
from pynq_driver.crypto.schemes.dsa.nonces import DeterministicNonces, HedgedNonces
from pynq_driver.crypto.schemes.dsa.rules import Cut, Rules
from pynq_driver.crypto.schemes.dsa.slot_key import z_sizes
from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.crypto.schemes.hashes import hash_of_digest
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import LocalSecret, SlotSecret
from pynq_driver.crypto.schemes.signature_formats import choose_format
from pynq_driver.crypto.schemes.stage import Stage


class SigningJobs(NamedTuple):
    """How rows become signing jobs. Each job takes a number that is drawn for it, and then z."""

    cut: Cut | None
    """Takes a column of rows to that of z. None if they are the same."""
    draw: Callable[[int, bytes, int], bytes]
    """From the number of rows, their z and the attempt, gives a column of nonces or tickets."""
    sign: Stage
    check_nonce: Stage | None
    """Checks afterwards that a signature was made with its nonce, if that is wanted."""
    takes_digests: bool = True
    """Whether rows are digests, which OpenSSL could sign too, and not padded messages."""


def jobs_with_key(
    rules: Rules, runner: Runner, secret: LocalSecret, options: SignatureOptions, digest_size: int
) -> SigningJobs:
    """Prepare jobs that hold the key, and a nonce that the host draws."""
    curve, d = secret.family.curve, secret.value
    size, hash = curve.order_bytes, hash_of_digest(options.hash, digest_size, curve)
    nonces = (
        DeterministicNonces(curve, d, hash) if options.deterministic else HedgedNonces(curve, d)
    )
    formula = (
        rules.recoverable(curve)[0] if choose_format(options.format).recoverable else rules.sign
    )
    inputs, outputs = [[size], [min(digest_size, size)]], (size, curve.order)
    sign, check = secret_stage(runner, formula, curve, [d], inputs, *outputs), None
    if options.deterministic or runner.verify_results:
        check = secret_stage(
            runner, rules.check_nonce, curve, [d], [*inputs, [size, size]], *outputs
        )
    return SigningJobs(rules.cut(curve, digest_size), nonces.draw, sign, check)


def jobs_with_slot(
    rules: Rules,
    runner: Runner,
    secret: SlotSecret,
    options: SignatureOptions,
    digest_size: int,
    blocks: int,
) -> SigningJobs | None:
    """Prepare jobs that hold a ticket, which names the key's slot and seeds the core's nonce.

    With `blocks`, z is a padded message for the core to hash. Such a job checks its own nonce. The
    result is None if the device or the options do not allow these jobs.
    """
    curve = secret.family.curve
    # To verify a signature before its release, the host needs a digest of its own making.
    if options.deterministic or not runner.uses_slots or (blocks and runner.verify_results):
        return None
    z_size = 0 if blocks else min(digest_size, curve.order_bytes)
    recoverable = choose_format(options.format).recoverable
    in_slot = rules.recoverable_in_slot if recoverable else rules.sign_in_slot
    if not runner.core_runs(routine := in_slot(curve, blocks, z_size), batch=bool(blocks)):
        return None
    z = [HALF_BLOCK_BYTES] * 2 * blocks or z_sizes(z_size)
    sign = Stage(routine, [], [[HALF_BLOCK_BYTES], z], curve.order_bytes, curve.order)
    cut = None if blocks else rules.cut(curve, digest_size)
    return SigningJobs(cut, secret.slot_key.tickets, sign, None, not blocks)

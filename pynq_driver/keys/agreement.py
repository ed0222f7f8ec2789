"""Batches of ECDH as jobs for the core."""

from collections.abc import Callable, Iterable
from typing import Any

from pynq_driver import programs
from pynq_driver.backends.bus import Words
from pynq_driver.backends.words import to_words
from pynq_driver.keys.batch import Batch, Block
from pynq_driver.keys.blinding import secret_step
from pynq_driver.keys.secret import Secret
from pynq_driver.schemes.rows import (
    Octets,
    as_jobs,
    pair_to_words,
    split_rows,
    unpack_pair,
    words_to_rows,
)
from pynq_driver.supervisor.faults import Faults, flagged


def shared_secrets(
    secret: Secret, peers: Iterable[Any], point_of: Callable[[Any], bytes]
) -> list[bytes]:
    """`point_of` validates a peer and packs its coordinates."""
    curve, d, batch = secret.curve, secret.exchange_scalar, Batch(secret.supervisor, [])
    blocks = batch.gather(peers, point_of)

    def single(point: bytes) -> bytes:
        return secret.exchange(unpack_pair(point))

    if secret.openssl(programs.exchange):
        return batch.run_singly(blocks, single)
    step = secret_step(secret.supervisor, programs.exchange, curve)
    words = step.routine.words

    def prepare(points: Octets) -> Words:
        return step.block(as_jobs(to_words([d], words), *pair_to_words(points, words)))

    def collect(block: Block, status: Words, x: Words) -> Faults:
        batch.store(block.indices, split_rows(words_to_rows(x, words, curve.field_bytes)))
        return flagged(status)

    return batch.run(step.routine, blocks, prepare, collect, single)

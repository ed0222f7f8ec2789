"""Batches of ECDH as jobs for the core."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pynq_driver import programs
from pynq_driver.backends.bus import Words
from pynq_driver.backends.words import to_words
from pynq_driver.keys.batch import Batch, Block
from pynq_driver.keys.faults import fault_error
from pynq_driver.keys.rows import (
    Octets,
    as_jobs,
    pair_to_words,
    split_rows,
    unpack_pair,
    words_to_rows,
)
from pynq_driver.keys.secret import Secret


def shared_secrets(
    secret: Secret, peers: Iterable[Any], point_of: Callable[[Any], bytes]
) -> list[bytes]:
    """`point_of` validates a peer and packs its coordinates."""
    curve, d, batch = secret.curve, secret.exchange_scalar, Batch(secret.supervisor, [])
    blocks = batch.gather(peers, point_of)
    if secret.openssl(programs.exchange):
        return batch.run_singly(blocks, lambda row: secret.exchange(unpack_pair(row)))
    routine = programs.exchange(curve)

    def prepare(points: Octets) -> Words:
        return as_jobs(to_words([d], routine.words), *pair_to_words(points, routine.words))

    def collect(block: Block, status: Words, x: Words) -> None:
        batch.store(block.indices, split_rows(words_to_rows(x, routine.words, curve.field_bytes)))
        for row in np.flatnonzero(status):
            batch.fail(block.indices[row], fault_error(int(status[row])))

    return batch.run(routine, blocks, prepare, collect)

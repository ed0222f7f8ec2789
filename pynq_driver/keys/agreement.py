"""ECDH as jobs for the core."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pynq_driver import programs
from pynq_driver.backends.bus import Words
from pynq_driver.backends.words import to_words
from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point
from pynq_driver.keys.batch import Batch, Block
from pynq_driver.keys.faults import check_status, fault_error
from pynq_driver.keys.rows import (
    Octets,
    as_jobs,
    pair_to_words,
    split_rows,
    words_to_rows,
)
from pynq_driver.supervisor import Supervisor


def shared_secret(supervisor: Supervisor, curve: Curve, d: int, peer: Point) -> bytes:
    with supervisor.call():
        outcome = supervisor.run(programs.exchange(curve), d, *peer)
    check_status(outcome.faults)
    return outcome.values[0].to_bytes(curve.field_bytes, "big")


def shared_secrets(
    supervisor: Supervisor,
    curve: Curve,
    d: int,
    peers: Iterable[Any],
    point_of: Callable[[Any], bytes],
) -> list[bytes]:
    """`point_of` validates a peer and packs its coordinates."""
    routine = programs.exchange(curve)
    batch = Batch(supervisor, [])

    def prepare(points: Octets) -> Words:
        return as_jobs(to_words([d], routine.words), *pair_to_words(points, routine.words))

    def collect(block: Block, status: Words, x: Words) -> None:
        batch.store(block.indices, split_rows(words_to_rows(x, routine.words, curve.field_bytes)))
        for row in np.flatnonzero(status):
            batch.fail(block.indices[row], fault_error(int(status[row])))

    return batch.run(routine, batch.gather(peers, point_of), prepare, collect)

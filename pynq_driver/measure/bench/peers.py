"""Others' speed: published for hardware, and timed here for software."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

PUBLISHED = {
    "Awaludin et al. 2021, XC7Z020": "206 us for one constant-time kP, any 256-bit prime curve",
    "Hu et al. 2019, Virtex-6": "370 us (14,242 cycles) for one variable-time kP, SM2 only",
    "Sasdrich and Gueneysu 2014, XC7Z020": "over 32,000 kP/s on many cores, Curve25519 only",
    "IPECC, Zynq-7000": "34 signatures or 32 verifications a second on P-256, with countermeasures",
    "Ananyi 2006, estimate": "9,790 us for one variable-time kP on P-256",
}
PYCA = "pyca/cryptography"
_MESSAGE = bytes(32)


@dataclass(frozen=True)
class Peer:
    """CPU microseconds for each P-256 operation on this host."""

    name: str
    multiply: float
    sign: float
    verify: float


def measure_peers() -> list[Peer]:
    """Time the software libraries that we compare with. Those that are installed."""
    peers = []
    for measure in (_pyca, _python_ecdsa):
        with suppress(ImportError):
            peers.append(measure())
    return peers


def _microseconds(call: Callable[[], object], calls: int) -> float:
    def once() -> float:
        start = time.process_time()
        for _ in range(calls):
            call()
        return (time.process_time() - start) / calls * 1e6

    return median(once() for _ in range(5))


def _pyca() -> Peer:
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec

    key, scheme = ec.generate_private_key(ec.SECP256R1()), ec.ECDSA(hashes.SHA256())
    public, signature = key.public_key(), key.sign(_MESSAGE, scheme)
    return Peer(
        PYCA,
        _microseconds(lambda: key.exchange(ec.ECDH(), public), 256),
        _microseconds(lambda: key.sign(_MESSAGE, scheme), 256),
        _microseconds(lambda: public.verify(signature, _MESSAGE, scheme), 256),
    )


def _python_ecdsa() -> Peer:
    from hashlib import sha256

    import ecdsa

    key = ecdsa.SigningKey.generate(ecdsa.NIST256p, hashfunc=sha256)
    public, signature = key.verifying_key, key.sign(_MESSAGE)
    point, k = public.pubkey.point, key.privkey.secret_multiplier
    return Peer(
        "python-ecdsa",
        _microseconds(lambda: (point * k).to_affine(), 16),
        _microseconds(lambda: key.sign(_MESSAGE), 16),
        _microseconds(lambda: public.verify(signature, _MESSAGE), 16),
    )

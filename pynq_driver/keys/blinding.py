"""Jobs on secrets: as they are, or with `blinding` in a fresh random disguise each time."""

import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple

from hw.spec.polynomials import field_size
from pynq_driver import programs
from pynq_driver.backends.bus import Words
from pynq_driver.backends.words import from_words, to_words
from pynq_driver.curves import Curve
from pynq_driver.custom import x25519
from pynq_driver.programs import Factory, Routine
from pynq_driver.supervisor import Outcome, Supervisor

_BLINDED: dict[Factory, tuple[Factory, int]] = {
    programs.public_point: (programs.blinded_public_point, 1),
    programs.sign: (programs.blinded_sign, 2),
    programs.check_nonce: (programs.blinded_check_nonce, 2),
    programs.exchange: (programs.blinded_exchange, 1),
    programs.multiply: (programs.blinded_multiply, 1),
}
"""Each routine's twin, and how many of its first inputs are secret."""

_CURVE25519_POINTS = 8 * (2**252 + 27742317777372353535851937790883648493)
_TWIST_POINTS = 2 * x25519.PRIME + 2 - _CURVE25519_POINTS
_X25519_WORD = 1 << 256


class Step(NamedTuple):
    """A routine, given the inputs of the plain one that it stands for."""

    routine: Routine
    disguise: Callable[..., Sequence[int]] | None = None

    def run(self, supervisor: Supervisor, *inputs: int) -> Outcome:
        return supervisor.run(self.routine, *(self.disguise(*inputs) if self.disguise else inputs))

    def block(self, jobs: Words) -> Words:
        if self.disguise is None:
            return jobs
        words = self.routine.words
        values = (value for job in jobs for value in self.disguise(*from_words(job, words)))
        return to_words(values, words).reshape(len(jobs), -1)


def shares(curve: Curve, scalar: int) -> tuple[int, int]:
    """Each is uniform by itself, and they add up to the scalar modulo the order."""
    first = secrets.randbelow(curve.order)
    return first, (scalar - first) % curve.order


def secret_step(supervisor: Supervisor, plain: Factory, curve: Curve) -> Step:
    if not supervisor.blinding:
        return Step(plain(curve))
    supervisor.check_private_use()
    blinded, count = _BLINDED[plain]

    def disguise(*inputs: int) -> list[int]:
        split = (share for scalar in inputs[:count] for share in shares(curve, scalar))
        return [_mask(min(field_size(curve.p), curve.order)), *split, *inputs[count:]]

    return Step(blinded(curve), disguise)


def x25519_step(supervisor: Supervisor) -> Step:
    supervisor.check_private_use()
    if not supervisor.blinding:
        return Step(x25519.ladder_routine())
    return Step(x25519.blinded_ladder_routine(), _disguise_x25519)


def _disguise_x25519(k: int, u: int) -> list[int]:
    """With u alone, points cannot be added. So k gains a random multiple of its group's size."""
    p = x25519.PRIME
    on_twist = pow(((u + 486662) * u + 1) * u, p // 2, p) == p - 1
    k += secrets.randbelow(_X25519_WORD) * (_TWIST_POINTS if on_twist else _CURVE25519_POINTS)
    return [_mask(p), *divmod(k, _X25519_WORD), u]


def _mask(limit: int) -> int:
    return 1 + secrets.randbelow(limit - 1)

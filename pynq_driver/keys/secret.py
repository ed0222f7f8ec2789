"""A secret scalar, long-lived or ephemeral, and the multiples that protocols take by it."""

import secrets
from collections.abc import Callable

from pynq_driver import programs
from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point
from pynq_driver.keys.faults import check_status
from pynq_driver.keys.openssl import OpenSslKey, pyca_curve
from pynq_driver.supervisor import Supervisor


def random_scalar(curve: Curve) -> int:
    return 1 + secrets.randbelow(curve.order - 1)


class Secret:
    """d lies in 1..order-1, and every peer is a validated point."""

    def __init__(self, supervisor: Supervisor, curve: Curve, d: int) -> None:
        self.supervisor, self.curve, self.d = supervisor, curve, d
        self._point: Point | None = None
        self._openssl: OpenSslKey | None = None

    @classmethod
    def random(cls, supervisor: Supervisor, curve: Curve) -> "Secret":
        return cls(supervisor, curve, random_scalar(curve))

    def openssl(self, routine: Callable[[Curve], programs.Routine]) -> OpenSslKey | None:
        """The key in OpenSSL, if that is to do this routine's work."""
        curve = self.curve
        if not (self.supervisor.prefers_openssl(lambda: routine(curve)) and pyca_curve(curve)):
            return None
        self._openssl = self._openssl or OpenSslKey(curve, self.d)
        return self._openssl

    def point(self) -> Point:
        """d times the generator, computed on first use."""
        if self._point is None:
            with self.supervisor.call():
                if key := self.openssl(programs.public_point):
                    x, y = self.supervisor.in_openssl(key.point)
                else:
                    x, y = self._run(programs.public_point, self.d)
            self._point = x, y
        return self._point

    @property
    def exchange_scalar(self) -> int:
        """Peers are known to lie in the generator's group, so the cofactor can join the scalar."""
        curve = self.curve
        return self.d * curve.cofactor % curve.order if curve.binary else self.d

    def exchange(self, peer: Point) -> bytes:
        with self.supervisor.call():
            if key := self.openssl(programs.exchange):
                return self.supervisor.in_openssl(lambda: key.exchange(peer))
            (x,) = self._run(programs.exchange, self.exchange_scalar, *peer)
        return x.to_bytes(self.curve.field_bytes, "big")

    def times(self, peer: Point) -> Point:
        self.supervisor.check_private_use()
        with self.supervisor.call():
            x, y = self._run(programs.multiply, self.d, *peer)
        return x, y

    def _run(self, routine: Callable[[Curve], programs.Routine], *inputs: int) -> tuple[int, ...]:
        outcome = self.supervisor.run(routine(self.curve), *inputs)
        check_status(outcome.faults)
        return outcome.values

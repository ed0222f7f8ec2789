"""A secret scalar, long-lived or ephemeral, and the multiples that protocols take by it."""

import secrets

from hw.spec.polynomials import field_size
from pynq_driver import programs
from pynq_driver.curves import Curve
from pynq_driver.curves.checks import Point
from pynq_driver.keys.blinding import secret_step, shares
from pynq_driver.programs import Factory
from pynq_driver.schemes.openssl import OpenSslKey, pyca_curve
from pynq_driver.supervisor import Supervisor
from pynq_driver.supervisor.faults import checked, fault_error, values_below


def random_scalar(curve: Curve) -> int:
    return 1 + secrets.randbelow(curve.order - 1)


class Secret:
    """d lies in 1..order-1, and every peer is a validated point."""

    def __init__(self, supervisor: Supervisor, curve: Curve, d: int) -> None:
        self.supervisor, self.curve, self.d = supervisor, curve, d
        self._point: Point | None = None
        self._confirmed: Point | None = None
        self._openssl: OpenSslKey | None = None

    @classmethod
    def random(cls, supervisor: Supervisor, curve: Curve) -> "Secret":
        return cls(supervisor, curve, random_scalar(curve))

    def openssl(self, routine: Factory) -> OpenSslKey | None:
        """The key in OpenSSL, if that is to do this routine's work."""
        curve = self.curve
        if not (self.supervisor.prefers_openssl(lambda: routine(curve)) and pyca_curve(curve)):
            return None
        self._openssl = self._openssl or OpenSslKey(curve, self.d)
        return self._openssl

    def point(self) -> Point:
        """d times the generator, computed on first use."""
        # Another thread may doubt it at any moment.
        if (point := self._point) is None:
            point = self._point = checked(self.supervisor, self._compute_point)
        return point

    def confirmed_point(self) -> Point:
        """`point`, computed twice."""
        if self._confirmed is None:
            self._confirmed = self._point = checked(
                self.supervisor, self._compute_point, twice=True
            )
        return self._confirmed

    def _compute_point(self) -> Point:
        if key := self.openssl(programs.public_point):
            return self.supervisor.in_openssl(key.point)
        x, y = self._run(programs.public_point, self.d)
        if not self.curve.contains((x, y)):
            raise fault_error(programs.Fault.CORRUPT)
        return x, y

    def doubt_point(self) -> None:
        """A fault in the scalar gives a wrong point that is on the curve."""
        self._point = None

    @property
    def exchange_scalar(self) -> int:
        """Peers are known to lie in the generator's group, so the cofactor can join the scalar."""
        curve = self.curve
        return self.d * curve.cofactor % curve.order if curve.binary else self.d

    def exchange(self, peer: Point) -> bytes:
        def work() -> bytes:
            if key := self.openssl(programs.exchange):
                return self.supervisor.in_openssl(lambda: key.exchange(peer))
            (x,) = self._run(programs.exchange, self.exchange_scalar, *peer)
            return x.to_bytes(self.curve.field_bytes, "big")

        return checked(self.supervisor, work)

    def times(self, peer: Point) -> Point:
        self.supervisor.check_private_use()
        x, y = checked(self.supervisor, lambda: self._run(programs.multiply, self.d, *peer))
        return x, y

    def mixed(self, weight: int, other: "Secret") -> "Secret | None":
        """This scalar plus `weight` times the other, or None if that is zero."""
        supervisor, curve = self.supervisor, self.curve

        def mix(own: int, others: int) -> int:
            outcome = supervisor.run(programs.mix_secrets(curve), own, weight, others)
            return values_below(curve.order, outcome)[0]

        def work() -> int:
            if not supervisor.blinding:
                return mix(self.d, other.d)
            # The sum is linear, so it can be taken share by share.
            return sum(map(mix, shares(curve, self.d), shares(curve, other.d))) % curve.order

        return Secret(supervisor, curve, d) if (d := checked(supervisor, work)) else None

    def _run(self, routine: Factory, *inputs: int) -> tuple[int, ...]:
        outcome = secret_step(self.supervisor, routine, self.curve).run(self.supervisor, *inputs)
        return values_below(field_size(self.curve.p), outcome)

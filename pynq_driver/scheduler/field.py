"""The field operations on their own."""

from hw.spec.polynomials import Polynomial, field_size
from pynq_driver.common.arguments import as_integer
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.crypto.curves.primes import as_prime
from pynq_driver.crypto.formulas.arithmetic import field_operation
from pynq_driver.crypto.formulas.faults import Fault, fault_error
from pynq_driver.engine.compiler.graph import Kind
from pynq_driver.engine.supervisor import Supervisor
from pynq_driver.errors import DivisionByZero, InvalidArgument
from pynq_driver.scheduler.schedule import settle_inversion


class FiniteField:
    """The integers modulo a prime, or a curve's field, on a device. Each operation is one job."""

    def __init__(self, supervisor: Supervisor, p: int | str | Curve) -> None:
        self._supervisor = supervisor
        self.p = get_curve(p).p if isinstance(p, str | Curve) else as_prime(p)

    def add(self, a: int, b: int) -> int:
        """Give a + b."""
        return self._run(Kind.ADD, a, b)

    def subtract(self, a: int, b: int) -> int:
        """Give a - b."""
        return self._run(Kind.SUB, a, b)

    def multiply(self, a: int, b: int) -> int:
        """Give a * b."""
        return self._run(Kind.MUL, a, b)

    def divide(self, a: int, b: int) -> int:
        """Directly if the core has a divider, and else as a times the inverse of b."""
        if as_integer("an operand", b) == 0:
            raise DivisionByZero("the divisor is zero")
        return self._run(Kind.DIVIDE, a, b)

    def invert(self, a: int, *, inversion: str | None = None) -> int:
        """By the core's "unit", or by "fermat": as a^(q - 2) in a field of q elements."""
        inversion = settle_inversion(inversion, self._supervisor.core)
        if as_integer("an operand", a) == 0:
            raise DivisionByZero("zero has no inverse")
        return self._run(Kind.INVERT, a, inversion=inversion)

    def _run(self, kind: Kind, *operands: int, inversion: str = "unit") -> int:
        values = [as_integer("an operand", operand) for operand in operands]
        if not all(0 <= value < field_size(self.p) for value in values):
            size = self._size if isinstance(self.p, Polynomial) else "p"
            raise InvalidArgument(f"an operand must lie in 0..{size}-1")
        routine = field_operation(kind, self.p, inversion)

        def checked() -> int:
            outcome = self._supervisor.run(routine, *values)
            if outcome.faults or outcome.values[0] >= field_size(self.p):
                raise fault_error(outcome.faults or Fault.CORRUPT)
            return outcome.values[0]

        return self._supervisor.guarded(checked)

    @property
    def _size(self) -> str:
        return f"2^{self.p.degree}" if isinstance(self.p, Polynomial) else str(self.p)

    def __repr__(self) -> str:
        return f"<GF({self._size}) on {self._supervisor.backend}>"

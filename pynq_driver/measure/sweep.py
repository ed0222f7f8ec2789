"""What `pynq-ecc sweep` measures on each variant of a core."""

import random
from typing import Any

from hw.spec.core import Core
from hw.spec.isa import Op
from hw.spec.polynomials import Polynomial, field_size
from hw.spec.unit import Modulus, Unit
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.number_theory import largest_prime
from pynq_driver.device import connect
from pynq_driver.engine.compiler.moduli import behaviour_of, setups_for
from pynq_driver.errors import HardwareError, InvalidArgument

_TIMED = {"add": Op.ADD, "multiply": Op.MUL, "invert": Op.INVERT, "divide": Op.DIVIDE}


def unit_of(core: Core, role: str) -> Unit:
    """Find a core's unit by its role."""
    for unit in core.units:
        if unit.role == role:
            return unit
    roles = ", ".join(dict.fromkeys(unit.role for unit in core.units))
    raise InvalidArgument(f"the {core.name} core has no unit {role!r}: it has {roles}")


def cycles(core: Core, curve: Curve, backend: str) -> dict[str, Any]:
    """Each operation's declared worst case, and a measured kP if the core serves the curve.

    If it does not, the operations are in the largest field that fits.
    """
    modulus = Modulus(curve.p, curve.p.bit_length())
    served = core.serves(modulus)
    if not served:
        widest = Modulus(_largest_modulus(core), core.modulus_bits)
        modulus = widest if core.serves(widest) else modulus
    setups_for(core, modulus)
    return {
        "field_bits": (field_size(modulus.value) - 1).bit_length(),
        **{f"{name}_cycles": _declared(core, op, modulus) for name, op in _TIMED.items()},
        "kp_cycles": _measured(core, curve, backend) if served else None,
    }


def _largest_modulus(core: Core) -> int:
    bits = core.modulus_bits
    if any(unit.binary for unit in core.units):
        return Polynomial.of(bits - 1, 1, 0)  # nothing is computed, so only its degree matters
    return largest_prime(bits)


def _declared(core: Core, op: Op, modulus: Modulus) -> int | None:
    behaviour = behaviour_of(core, op, modulus)
    if behaviour is None:
        return None
    return behaviour.worst_duration(op) if behaviour.duration else behaviour.latency


def _measured(core: Core, curve: Curve, backend: str) -> int | None:
    k = random.Random(0).randrange(1, curve.order)
    with connect(backend, core) as device, connect("software") as software:
        if len({each.multiply(curve, k, curve.generator) for each in (device, software)}) > 1:
            raise HardwareError(f"the {core.name} core gave a wrong kP on {curve.name}")
        assert device.last_run is not None
        return device.last_run.cycles

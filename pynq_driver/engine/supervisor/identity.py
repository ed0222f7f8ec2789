"""Finding out which core answers on a bus."""

from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.cores import CORES
from hw.spec.registers import Register
from pynq_driver.engine.backends.bus import Bus
from pynq_driver.errors import HardwareError

_REBUILD = "build the overlay again with `pynq-ecc build`"


def identify(bus: Bus, expected: Core | None = None) -> Core:
    """Describe the core behind a bus, by its own identity registers."""
    magic, version, low, high, build_hash = map(int, bus.read(Register.MAGIC, 5))
    if magic != registers.MAGIC:
        raise HardwareError("no pynq-ecc coprocessor answers here: load its overlay first")
    name = (high << 32 | low).to_bytes(8, "little").rstrip(b"\0").decode("ascii", "replace")
    if version != isa.ISA_VERSION:
        raise HardwareError(
            f"the overlay has instruction set {version}, "
            f"and this driver needs {isa.ISA_VERSION}: {_REBUILD}"
        )
    core = expected or CORES.get(name)
    if core is None or core.name != name:
        wanted = f"{core.name}: load that core's overlay" if core else "one that this driver knows"
        raise HardwareError(f"the loaded overlay holds the {name} core, not {wanted}")
    if build_hash == core.build_hash:
        return core
    raise HardwareError(
        f"the overlay is stale: its {name} core is build {build_hash:08x}, "
        f"and this driver needs {core.build_hash:08x}: {_REBUILD}"
    )

"""The whole coprocessor."""

from hw.ananyi.port import SupervisorPort
from hw.axi.shell import Shell
from hw.processor.processor import Processor
from hw.spec.cores import Core
from hw.spec.image_core import ImageCore


class Coprocessor(Shell):
    """A core's processor behind its AXI slave and master."""

    def __init__(self, core: Core) -> None:
        super().__init__(SupervisorPort(core) if isinstance(core, ImageCore) else Processor(core))

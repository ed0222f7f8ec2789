"""The whole coprocessor."""

from hw.axi.shell import Shell
from hw.processor.processor import Processor
from hw.spec.cores import Core


class Coprocessor(Shell):
    """A core's processor behind its AXI slave and master."""

    def __init__(self, core: Core) -> None:
        super().__init__(Processor(core))

"""The host on a real board."""

import os
import select
import sys
import time
from pathlib import Path
from typing import IO

from hw.spec import registers
from hw.spec.registers import Command, Register, Status
from pynq_driver.engine.backends.board.guard import Guard
from pynq_driver.engine.backends.board.record import (
    is_of_this_boot,
    read_record,
    record_paths,
)
from pynq_driver.errors import BackendUnavailable, HardwareError

FPGA_MANAGER = Path("/sys/class/fpga_manager/fpga0")
PROCESSES = Path("/proc")
DEVICE_MEMORY = Path("/dev/mem")


def check_system() -> None:
    """Name what is missing, where PYNQ would say only "No Devices Found"."""
    if not FPGA_MANAGER.exists():
        raise BackendUnavailable("this machine is not a Zynq board: it has no FPGA manager")
    if os.geteuid() != 0:
        raise BackendUnavailable("not root, which PYNQ needs: use `sudo -i`")
    if not os.environ.get("XILINX_XRT"):
        raise BackendUnavailable(
            "XILINX_XRT is unset, so PYNQ finds no device: use `sudo -i`, "
            "which reads the image's /etc/profile.d"
        )


class Uio:
    """An interrupt, through a UIO file of our own.

    PYNQ's `Interrupt` is tied to the event loop that was current when it was made, and hangs under
    any other. The kernel counts interrupts for each open file, so this takes none from PYNQ.
    """

    def __init__(self, path: str) -> None:
        self._file = open(path, "r+b", buffering=0)  # noqa: SIM115
        self._poll = select.poll()
        self._poll.register(self._file, select.POLLIN)

    def wait(self, seconds: float) -> None:
        # The kernel masks the line each time it fires.
        self._file.write((1).to_bytes(4, sys.byteorder))
        if self._poll.poll(1000 * seconds):
            self._file.read(4)

    def close(self) -> None:
        self._file.close()


class Linux:
    """The `Host` on a real board."""

    name = "board"
    lock_directory = Path("/run/pynq-ecc")
    shortest_sleep = 250e-6
    """Seconds. A job that ends sooner is polled for, as waking from a sleep takes about as long."""

    def __init__(self) -> None:
        check_system()
        # Windows lacks what this imports, and `auto` imports this module there too.
        from pynq_driver.engine.backends.board.watch import RecordWatch

        self.download_stamp = RecordWatch().stamp

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def open_interrupt(self, irq: int) -> Uio:
        from pynq.interrupt import get_uio_irq

        path = get_uio_irq(irq)
        if path is None:
            raise HardwareError(
                f"no UIO device serves interrupt {irq}: connect the axi_intc to bit 0 of "
                "IRQ_F2P or pl_ps_irq0, or use polling"
            )
        return Uio(path)

    def last_download(self) -> tuple[Path, str] | None:
        from pynq.pl_server import global_state

        # This removes the record only if the fabric is blank, which it seldom is after a boot.
        global_state.initial_global_state_file_boot_check()
        record = read_record()
        if record is None or not is_of_this_boot(record, self.lock_directory):
            return None
        return record.bitstream, record.digest

    def recorded_digest(self) -> str | None:
        return record.digest if (record := read_record()) else None

    def forget_download(self) -> None:
        for record in record_paths():
            Path(record).unlink(missing_ok=True)

    def fabric_configured(self) -> bool:
        return (FPGA_MANAGER / "state").read_text().strip() == "operating"

    def start_guard(self, address: int, lock: IO[str]) -> Guard:
        settings = {
            "memory": str(DEVICE_MEMORY),
            "address": address,
            "command": Register.COMMAND,
            "reset": registers.COMMAND.pack(command=Command.RESET),
            "status": Register.STATUS,
            "busy": Status.BUSY,
            "records": record_paths(),
            "digest": self.recorded_digest(),
        }
        return Guard(settings, lock)

    def fabric_in_use(self) -> bool:
        for maps in PROCESSES.glob("[0-9]*/maps"):
            try:
                if maps.parent.name != str(os.getpid()) and b" /dev/mem\n" in maps.read_bytes():
                    return True
            except OSError:  # the process has just ended
                continue
        return False

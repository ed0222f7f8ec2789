"""The stand-in for PYNQ that `make bench-arm` uses must keep up with the board code."""

import os
import subprocess
import sys

from hw.spec.cores import get_core
from scripts.arm.board import EmulatedBoard

OPEN = """
import pynq
from hw.spec.cores import get_core
from pynq_driver.engine.backends.board import open_bus
bus = open_bus(get_core("fast"), None, False, True)
bus.check_overlay()
bus.allocate(1).flush()
print(bus.name, bus.read(0, 1).tobytes().decode())
"""


def test_the_board_code_opens_on_it(tmp_path, pytestconfig):
    board, root = EmulatedBoard(None, get_core("fast"), tmp_path), pytestconfig.rootpath
    path = os.pathsep.join(map(str, (root / "scripts" / "arm" / "guest", root)))
    environment = {**os.environ, **board.settings, "PYTHONPATH": path}
    shown = subprocess.check_output([sys.executable, "-c", OPEN], env=environment, text=True)
    assert shown == "board pECC\n"

"""The suite ends by itself, however it is started."""

import signal
import subprocess
import sys


def test_each_test_runs_against_a_timer():
    remaining, _ = signal.getitimer(signal.ITIMER_REAL)
    assert remaining > 0


def test_ctrl_c_reaches_the_tests_and_their_children():
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    child = "import signal; assert signal.getsignal(signal.SIGINT) is signal.default_int_handler"
    subprocess.run([sys.executable, "-c", child], check=True)

"""Every command reads all of its input and writes all of its output, or fails."""

import fcntl
import os
import random
import struct
import subprocess
import termios
import threading
import time
from pathlib import Path

import pytest

import pynq_driver as ecc
from overlay.files import write_whole
from overlay.simulator import missing_tools
from pynq_driver.cores import toy_core
from tests.commands.processes import ENVIRONMENT, PROGRAM, shell
from tests.references.openssl import openssl_key

MESSAGE = random.Random(0).randbytes(300_000)
KEY = "--backend software --key key.pem"
SQUARE = ".modulus 23\n.input x\n.output z\nMUL z, x, x\n"


@pytest.fixture(autouse=True)
def files(command):
    Path("key.pem").write_bytes(openssl_key())
    Path("file").write_bytes(MESSAGE)
    Path("square.s").write_text(SQUARE)
    assert command("encrypt --key key.pem --out sealed file").status == 0


@pytest.fixture
def simulator_tools():
    if missing := missing_tools():
        pytest.skip(f"this machine lacks {missing}")


def names():
    return sorted(os.listdir())


@pytest.mark.parametrize(
    "line",
    [
        f"PYTHONUNBUFFERED=1 ecc decrypt {KEY} --out - sealed > out",
        f"PYTHONUNBUFFERED=1 ecc ecdh {KEY} --peer key.pem > out",
        "PYTHONUNBUFFERED=1 ecc --help > out",
    ],
)
def test_a_short_write_fails(line):
    finished = shell(line, disk_bytes=40)
    assert finished.returncode == 2 and b"standard output: File too large" in finished.stderr


def test_a_file_that_does_not_fit_does_not_appear():
    before = names()
    assert shell(f"ecc decrypt {KEY} --out out sealed", disk_bytes=100_000).returncode == 2
    assert names() == before


def test_a_message_that_cannot_be_written_changes_no_status():
    assert shell(f"ecc verify {KEY} --signature missing file 2>/dev/full").returncode == 2


def waiting_bytes(descriptor):
    return struct.unpack("i", fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))[0]


def test_pipes_that_do_not_block():
    (source, feed), (drain, sink) = os.pipe(), os.pipe()
    os.set_blocking(source, False)
    os.set_blocking(sink, False)
    sealed = Path("sealed").read_bytes()

    def feed_with_a_pause():
        with open(feed, "wb") as pipe:
            pipe.write(sealed[:1000])
            pipe.flush()
            while waiting_bytes(source):
                time.sleep(0.01)
            time.sleep(0.1)
            pipe.write(sealed[1000:])

    line = f"decrypt {KEY} --out - -".split()
    with subprocess.Popen([*PROGRAM, *line], stdin=source, stdout=sink, env=ENVIRONMENT) as process:
        os.close(sink)
        threading.Thread(target=feed_with_a_pause, daemon=True).start()
        while not waiting_bytes(drain) and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.1)
        with open(drain, "rb") as pipe:
            assert pipe.read() == MESSAGE
    os.close(source)
    assert process.returncode == 0


@pytest.mark.parametrize("spelling", ["/dev/fd/{}", "/proc/self/fd/{}", "link"])
def test_a_descriptor_is_written_where_it_stands(command, spelling):
    with open("log", "ab", buffering=0) as log:
        log.write(b"before ")
        Path("link").symlink_to(f"/dev/fd/{log.fileno()}")
        out = spelling.format(log.fileno())
        assert command(f"decrypt --key key.pem --force --out {out} sealed").status == 0
        log.write(b" after")
    assert Path("log").read_bytes() == b"before " + MESSAGE + b" after"


def test_a_descriptor_that_is_not_open_is_not_taken_for_the_input():
    assert shell(f"ecc encrypt {KEY} --force --out /dev/fd/3 file 3>&-").returncode == 2
    assert Path("file").read_bytes() == MESSAGE


def test_one_pipe_under_two_names_is_refused(command):
    source, feed = os.pipe()
    os.write(feed, Path("key.pem").read_bytes())
    os.close(feed)
    with open(source), open(os.dup(source)) as twin:
        finished = command(f"sign --key /dev/fd/{source} --out s /proc/self/fd/{twin.fileno()}")
    assert finished.status == 2 and "same stream" in finished.err
    os.mkfifo("fifo")
    assert "same stream" in command("sign --key fifo --out s ./fifo").err


def test_an_output_that_feeds_the_input_is_refused(command):
    with open("file", "ab") as file:
        finished = command(f"encrypt --key key.pem --out /dev/fd/{file.fileno()} file")
    assert finished.status == 2 and Path("file").read_bytes() == MESSAGE


def test_the_helper_keeps_links_and_refuses_to_replace():
    Path("link").symlink_to("file")
    write_whole("link", b"new")
    with pytest.raises(FileExistsError):
        write_whole("link", b"newer", replace=False)
    assert Path("link").is_symlink() and Path("file").read_bytes() == b"new"


def test_build_leaves_no_part_of_a_file(command):
    assert command("build --no-vivado --out whole", None).status == 0
    assert shell("ecc build --no-vivado --out b", disk_bytes=50_000).returncode == 2
    assert not list(Path().glob("b/*.v")) and not list(Path().glob("b/.*"))


@pytest.mark.full
def test_a_waveform_that_fills_the_disk_leaves_the_old_one(simulator_tools, command):
    Path("toy.py").write_text("from pynq_driver.cores import toy_core")
    line = "run square.s 5 --core toy.py:toy_core --waveform w.vcd --force"
    assert command(line, None).status == 0
    before = names(), Path("w.vcd").read_bytes()
    finished = shell(f"ecc {line}", disk_bytes=50_000, timeout=300)
    assert finished.returncode == 2 and b"cannot write the waveform" in finished.stderr
    assert (names(), Path("w.vcd").read_bytes()) == before


@pytest.mark.full
@pytest.mark.parametrize("backend", ["rtl", "amaranth"])
def test_a_device_reports_a_waveform_that_it_cannot_write(simulator_tools, backend):
    core = toy_core()
    with pytest.raises(ecc.InvalidArgument, match="cannot write the waveform: No space"):
        with ecc.connect(backend, core, waveform="/dev/full") as device:
            ecc.assemble(SQUARE, core)(device, 5)

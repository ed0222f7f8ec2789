import io
import json
import re
from pathlib import Path

import overlay.report
import pynq_driver as ecc
from overlay.errors import ToolError
from overlay.timing import TimedPath


def test_demo(command, device):
    status, out, _ = command("demo", device.backend)
    assert status == 0
    assert b"OpenSSL accepts it" in out and b"the same 32-byte secret" in out
    costs = re.findall(rb"([\d,]+) cycles +([\d,.]+) us", out)
    assert len(costs) == (4 if device.core else 0)
    for cost in costs:
        cycles, microseconds = (float(figure.replace(b",", b"")) for figure in cost)
        assert abs(cycles / device.clock_mhz - microseconds) < 0.1


def test_demo_says_what_is_missing(command, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    Path("letter").write_text("Dear reader")
    status, out, _ = command("demo --curve P-192 letter", backend=None)
    assert status == 0
    assert re.search(rb"Back end: model.*\n.*cannot be simulated: .*verilator", out, re.IGNORECASE)
    assert b"Signing letter" in out and b"openssl command is not installed" in out


def test_demo_signs_standard_input(command, monkeypatch):
    letter = io.BytesIO(b"Dear reader")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(letter))
    assert command("demo -").status == 0 and letter.read() == b""


def test_demo_fails_if_openssl_refuses(command, monkeypatch):
    stranger = ecc.connect("software").generate_key("P-256").public_key().to_pem()
    monkeypatch.setattr(ecc.PublicKey, "to_pem", lambda _: stranger)
    status, _, err = command("demo")
    assert status == 1 and "OpenSSL refused" in err


def test_report_prints_what_synthesis_found(command, monkeypatch):
    figures = {"luts": 41_000, "flip_flops": 2, "dsps": 3, "brams": 4.5, "arrival_ps": 5}
    figures |= {"fan_out": 151, "widest_net": "select"}
    path = {"period_ps": 7123, "start": "here", "end": "there", "cells": ["LUT6"], "fan_out": 9}
    found = overlay.report.Report(**figures, clock_mhz=125.0, worst_paths=(TimedPath(**path),))
    monkeypatch.setattr(overlay.report, "report", lambda _core: found)
    printed = json.loads(command("report --core fast --json", backend=None).out)
    assert printed == figures | {
        "core": "fast",
        "clock_mhz": 125.0,
        "fits": False,
        "worst_paths": [path],
    }
    text = command("report", backend=None).out
    assert b"41,000 of 40,000" in text and b"exceeds" in text
    assert b"151 at select" in text and b"7,123 ps,  1 cells, fan-out   9: here -> there" in text


def test_a_tool_fault(command, monkeypatch):
    def report(_core):
        raise ToolError("Yosys is missing")

    monkeypatch.setattr(overlay.report, "report", report)
    assert command("report", backend=None) == (3, b"", "pynq-ecc: Yosys is missing\n")

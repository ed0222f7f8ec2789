"""This machine's own OpenSSL, timed on P-256."""

import subprocess
import tempfile
import time
from pathlib import Path


def run(*arguments: str) -> str | None:
    """The command's output, or None if it is missing or fails."""
    try:
        return subprocess.run(
            ["openssl", *arguments], input="", capture_output=True, text=True, check=True
        ).stdout
    except (OSError, subprocess.CalledProcessError):
        return None


def seconds_each() -> dict[str, float]:
    """What `openssl speed` gives for "sign", "verify" and "exchange", on one processor."""
    output = run("speed", "-mr", "-seconds", "1", "ecdsap256", "ecdhp256") or ""
    seconds = {}
    for line in output.splitlines():
        # +F4:index:bits:signatures a second:verifications a second, and +F5 likewise for ECDH.
        tag, *fields = line.split(":")
        names = {"+F4": ("sign", "verify"), "+F5": ("exchange",)}.get(tag, ())
        for name, rate in zip(names, map(float, fields[2:]), strict=False):
            if rate > 0:
                seconds[name] = 1 / rate
    return seconds


def cold_start_seconds(key_pem: bytes) -> float | None:
    """One whole run of the command, to sign with a throw-away key."""
    with tempfile.TemporaryDirectory() as directory:
        key = Path(directory, "key.pem")
        key.write_bytes(key_pem)
        started = time.perf_counter()
        output = run("dgst", "-sha256", "-hex", "-sign", str(key))
        return None if output is None else time.perf_counter() - started

"""`demo`: sign a file, have OpenSSL check it, verify it, and agree on a secret."""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from pynq_driver.cli.inputs import open_input
from pynq_driver.cli.options import add_device_options, connect_from, core_from
from pynq_driver.cli.status import Status, fail
from pynq_driver.common import display
from pynq_driver.crypto.curves import get_curve
from pynq_driver.crypto.curves.served import usual_curve
from pynq_driver.crypto.keys import PublicKey
from pynq_driver.device import Device
from pynq_driver.device.selection import why_not_rtl
from pynq_driver.errors import HardwareError, InvalidSignature


def add_parser(subparsers: Any) -> None:
    """Add this file's commands and their options."""
    parser = subparsers.add_parser("demo", help="sign, verify and run an ECDH, counting cycles")
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs="?",
        default=__file__,
        help="the file to sign, or - for standard input; default: the demo's own source",
    )
    parser.add_argument("--curve", help="default: P-256, or one that the core serves")
    add_device_options(parser, "best")
    parser.set_defaults(run=_demo)


def _demo(args: argparse.Namespace) -> int:
    curve = get_curve(args.curve) if args.curve else usual_curve(core_from(args))
    with open_input(args.file) as file, connect_from(args) as device:
        _introduce(device, args.backend)
        print(f"Signing {args.file} with {curve.name} and {curve.default_hash}.\n")
        key = device.generate_key(curve)
        public = key.public_key()
        _show_cost("generate a key", device)
        digest = public.digest_file(file)
        signature = key.sign_digest(digest)
        _show_cost("sign", device)
        public.verify_digest(signature, digest)
        _show_cost("verify", device)
        peer = device.generate_key(curve)
        secret = key.exchange(peer.public_key())
        _show_cost("ECDH", device)

        print(f"\nSignature: {signature.hex()}")
        try:
            print(_ask_openssl(public, signature, digest))
        except InvalidSignature as refusal:
            return fail(str(refusal), Status.INVALID_SIGNATURE)
        if peer.exchange(public) != secret:
            raise HardwareError("the two sides of the ECDH disagree")
        print(f"Both sides of the ECDH have the same {len(secret)}-byte secret.")
    return Status.DONE


def _introduce(device: Device, requested: str) -> None:
    print(f"Back end: {device.backend} ({display.BACKENDS[device.backend]}).")
    if requested == "best" and device.backend == "model":
        reason = why_not_rtl() or "the cache cannot be written"
        print(f"There is no board, and the Verilog cannot be simulated: {reason}.")
    if core := device.core:
        print(f"Core: {core.name}. Times are estimates: cycles at {device.clock_mhz:.1f} MHz.")


def _show_cost(step: str, device: Device) -> None:
    run = device.last_run
    if run is None or run.cycles is None:
        print(f"  {step:<16}done", flush=True)
    else:
        helped = f", and on the host: {', '.join(run.in_software)}" if run.in_software else ""
        cost = f"{run.cycles:>9,} cycles {run.breakdown.compute * 1e6:>9,.1f} us"
        print(f"  {step:<16}{cost}{helped}", flush=True)


def _ask_openssl(public: PublicKey, signature: bytes, digest: bytes) -> str:
    openssl = shutil.which("openssl")
    if openssl is None:
        return "The openssl command is not installed, so it has not checked the signature."
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "public.pem").write_bytes(public.to_pem())
        Path(directory, "signature").write_bytes(signature)
        files = ["-pubin", "-inkey", "public.pem", "-sigfile", "signature"]
        command = [openssl, "pkeyutl", "-verify", *files]
        answer = subprocess.run(command, input=digest, cwd=directory, capture_output=True)
    said = (answer.stdout + answer.stderr).decode(errors="replace").strip()
    if answer.returncode:
        if "verification failure" in said.lower():
            raise InvalidSignature(f"OpenSSL refused it: {said}")
        raise HardwareError(f"OpenSSL could not judge the signature: {said}")
    return f"OpenSSL accepts it: {said}"

"""Checks of a device's results. Each raises one of our errors if it fails."""

from collections.abc import Callable
from functools import partial

from pynq_driver.crypto.curves.served import usual_curve
from pynq_driver.device import Device, connect
from pynq_driver.errors import HardwareError, InvalidSignature

# RFC 6979, A.2.5: P-256 and SHA-256, on the message "sample".
_KEY = 0xC9AFA9D845BA75166B5C215767B1D6934E50C3DB36E89B127B8A622B120F6721
_SIGNATURE = bytes.fromhex(
    "EFD48B2AACB6A8FD1140DD9CD45E81D69D2C877B56AAF991C34D0EA84EAF3716"
    "F7CB1C942D657C41D436C7A1B6E29F65F3E900DBB9AFF4064DC4AB2F843ACDA8"
)
_BATCH = 8


def checks(device: Device, curves: list[str]) -> dict[str, Callable[[], None]]:
    """Name the checks of a device's answers."""
    published = {"RFC 6979's P-256 signature": partial(_published_signature, device)}
    return {
        **(published if device.serves("P-256") else {}),
        **{f"{curve} against software": partial(_compare, device, curve) for curve in curves},
        "a batch of signatures": partial(_batch, device),
    }


def _published_signature(device: Device) -> None:
    key = device.private_key("P-256", _KEY)
    _expect(key.sign(b"sample", deterministic=True, format="raw") == _SIGNATURE, "signature")


def _compare(device: Device, curve: str) -> None:
    with connect("software") as software:
        key, peer = device.generate_key(curve), software.generate_key(curve)
        public = software.public_key(curve, key.public_key().point)
        public.verify(key.sign(b"ours"), b"ours")
        _expect(key.exchange(peer.public_key().point) == peer.exchange(public), "shared secret")

        signer, signature = device.public_key(curve, peer.public_key().point), peer.sign(b"theirs")
        signer.verify(signature, b"theirs")
        try:
            signer.verify(signature, b"altered")
        except InvalidSignature:
            return
        raise HardwareError("an altered message was accepted")


def _batch(device: Device) -> None:
    key = device.generate_key(usual_curve(device.core))
    messages = [bytes([index]) for index in range(_BATCH)]
    signatures = key.sign_many(messages)
    with connect("software") as software:
        public = software.public_key(key.curve, key.public_key().point)
        _expect(public.verify_many(signatures, messages) == [True] * _BATCH, "signatures")


def _expect(right: bool, what: str) -> None:
    if not right:
        raise HardwareError(f"wrong {what}")

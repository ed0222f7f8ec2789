"""`small` does for every prime up to 256 bits what `fast` does."""

import pytest

import pynq_driver as ecc
from hw.spec.cores import SMALL
from tests.references.pyca import Twin

CURVES = [
    name
    for name in ecc.curve_names()
    if not (curve := ecc.get_curve(name)).binary and curve.p.bit_length() <= 256
]


@pytest.mark.parametrize("blinding", [False, True], ids=["plain", "blinded"])
@pytest.mark.parametrize(
    "curve",
    [pytest.param(name, marks=[] if name == "P-256" else pytest.mark.full) for name in CURVES],
)
def test_no_secret_arithmetic_falls_to_the_host(software, curve, blinding):
    reference, peer = (software.private_key(curve, d) for d in (3**60, 5**40))
    with ecc.connect("model", "small", blinding=blinding, verify_results=True) as device:
        key = device.private_key(curve, 3**60)
        assert key.public_key().point == reference.public_key().point
        reference.public_key().verify(key.sign(b"message"), b"message")
        assert (device.last_run.backend, device.last_run.in_software) == ("model", ())
        assert key.exchange(peer.public_key().point) == reference.exchange(peer.public_key())
        assert (device.last_run.backend, device.last_run.in_software) == ("model", ())


def test_a_longer_curve_is_sent_to_fast():
    with ecc.connect("model", "small") as device:
        with pytest.raises(ecc.InvalidArgument, match="the fast core serves it"):
            device.generate_key("P-384").sign(b"message")


@pytest.mark.full
@pytest.mark.usefixtures("rtl")
def test_the_verilog_agrees_with_openssl_within_the_target_time():
    twin, peer = Twin("P-256", 3**150), Twin("P-256", 5**100)
    with ecc.connect("rtl", "small") as device:
        x, _ = device.multiply("P-256", 3**150, peer.point)
        assert x.to_bytes(32, "big") == twin.exchange(peer)
        assert device.last_run.cycles <= 450 * SMALL.clock_mhz
        messages = [b"one", b"two", b"three"]
        signatures = device.private_key("P-256", 3**150).sign_many(messages)
        assert all(map(twin.accepts, signatures, messages))

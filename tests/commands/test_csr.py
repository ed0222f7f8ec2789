"""`csr`, as OpenSSL judges it."""

import subprocess
from pathlib import Path

import pytest

from pynq_driver.cli import main
from tests.references.openssl import openssl, openssl_key, openssl_public

CSR = ["csr", "--backend", "software", "--key", "key", "--out", "request", "--subject"]


@pytest.fixture(autouse=True)
def with_a_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("key").write_bytes(openssl_key())


def verifies(*options):
    """OpenSSL 3.0 exits with 0 either way."""
    command = ["openssl", "req", "-in", "request", "-noout", "-verify", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    return "verify OK" in done.stdout + done.stderr


@pytest.mark.parametrize(
    "curve", ["P-256", "P-384", "P-521", "secp256k1", "brainpoolP256r1", "K-163", "Ed25519", "SM2"]
)
def test_openssl_verifies_the_request(curve):
    own = curve in ("Ed25519", "SM2")
    Path("key").write_bytes(
        key := openssl("genpkey", "-algorithm", curve) if own else openssl_key(curve)
    )
    options = ["-vfyopt", "distid:1234567812345678"] if curve == "SM2" else []
    assert main([*CSR, "CN=gateway"]) == 0 and verifies(*options)
    assert openssl("req", "-in", "request", "-noout", "-pubkey") == openssl_public(key)
    der = openssl("req", "-in", "request", "-outform", "der")
    Path("request").write_bytes(der.replace(b"gateway", b"getaway"))
    assert not verifies("-inform", "der", *options)


@pytest.mark.parametrize(
    "subject",
    [
        r"C=DE, O = Müller\, Söhne,ou=a/b,DC=org,serialNumber=7,emailAddress=a@b.org,CN=x=y",
        r"/C=DE/O=Müller, Söhne/OU=a\/b/DC=org/serialNumber=7/emailAddress=a@b.org/CN=x=y",
    ],
)
def test_the_names_are_encoded_as_openssl_encodes_them(subject):
    names = ["DNS:*.plant.example", "IP:10.0.0.1", "IP:::1", "email:a@b.org", "URI:urn:a:B%2fc"]
    assert main([*CSR, subject, *(f"--san={each}" for each in names)]) == 0 and verifies()
    same = r"/C=DE/O=Müller, Söhne/OU=a\/b/DC=org/serialNumber=7/emailAddress=a@b.org/CN=x=y"
    options = [
        "-key",
        "key",
        "-utf8",
        "-subj",
        same,
        "-addext",
        f"subjectAltName={','.join(names)}",
    ]
    theirs = openssl("req", "-new", *options)

    def signed_part(request):
        return openssl("asn1parse", "-strparse", 4, "-noout", "-out", "-", input=request)

    assert b"plant.example" in signed_part(theirs) == signed_part(Path("request").read_bytes())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gateway"], "is not NAME=VALUE"),
        (["O=Plant, Inc."], "a comma in a value"),
        ([""], "is empty"),
        (["CN="], "0 characters"),
        (["CN=" + "x" * 65], "65 characters"),
        (["CN=a\nb"], "unprintable"),
        (["CN=a\\"], "backslash"),
        (["C=Germany"], "two letters"),
        (["CN=a", "--san", "gateway.local"], "DNS:HOST"),
        (["CN=a", "--san", "DNS:a,DNS:b"], "one name"),
        (["CN=a", "--san", "IP:10.0.0"], "not an IP address"),
        (["CN=a", "--out", "key"], "--force"),
        (["CN=a", "--key", "exchanging"], "cannot sign"),
    ],
)
def test_what_it_refuses(arguments, cause, capsys):
    Path("exchanging").write_bytes(openssl_key("X25519"))
    assert main([*CSR, *arguments]) == 2
    assert cause in capsys.readouterr().err and not Path("request").exists()

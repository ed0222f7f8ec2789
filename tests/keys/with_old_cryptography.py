"""Prints the version of cryptography, and then what fails with it. Run in a scratch directory."""

import datetime
import hashlib
import subprocess
import sys
from pathlib import Path

import cryptography
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

import pynq_driver as ecc

NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "a board")])
device = ecc.connect("software")
key, peer = device.generate_key("P-256"), ec.generate_private_key(ec.SECP256R1())
adapted = key.to_cryptography()


def signatures():
    adapted.public_key().verify(
        adapted.sign(b"m", ec.ECDSA(hashes.SHA256())), b"m", ec.ECDSA(hashes.SHA256())
    )
    prehashed = ec.ECDSA(utils.Prehashed(hashes.SHA256()))
    key.public_key().verify(adapted.sign(hashlib.sha256(b"m").digest(), prehashed), b"m")
    assert key.sign(b"m", deterministic=True) == key.sign(b"m", deterministic=True)


def exchanges():
    secret = peer.exchange(ec.ECDH(), adapted.public_key())
    assert adapted.exchange(ec.ECDH(), peer.public_key()) == secret
    one, other = (device.generate_key("X25519").to_cryptography() for _ in range(2))
    assert one.exchange(other.public_key()) == other.exchange(one.public_key())


def conversions():
    assert device.from_cryptography(adapted).to_pem() == key.to_pem()
    assert (
        device.from_cryptography(peer).public_key().point[0] == peer.public_key().public_numbers().x
    )


def certificates():
    now, days = datetime.datetime.now(), datetime.timedelta(2)
    builder = x509.CertificateBuilder(NAME, NAME, adapted.public_key(), 1, now - days, now + days)
    certificate = builder.sign(adapted, hashes.SHA256())
    key.public_key().verify(certificate.signature, certificate.tbs_certificate_bytes)
    request = x509.CertificateSigningRequestBuilder(NAME).sign(adapted, hashes.SHA256())
    assert device.load_key(request.public_bytes(serialization.Encoding.PEM)) == key.public_key()


def encryption():
    assert key.decrypt(key.public_key().encrypt(b"m")) == b"m"


def files():
    for file in (key.to_pem(password="pw"), key.to_openssh(), key.to_openssh(password="pw")):
        assert device.load_key(file, "pw").to_pem() == key.to_pem()
    assert device.load_key(key.public_key().to_openssh()) == key.public_key()
    Path("key").write_bytes(key.to_pem())
    for cipher in ("aes-256-cbc", "PBE-SHA1-3DES"):
        export = f"openssl pkcs12 -export -nocerts -inkey key -passout pass:pw -keypbe {cipher}"
        assert (
            device.load_key(subprocess.check_output(export.split()), "pw").to_pem() == key.to_pem()
        )


print(cryptography.__version__)
for check in (signatures, exchanges, conversions, certificates, encryption, files):
    try:
        check()
    except Exception as error:
        print(check.__name__)
        print(repr(error), file=sys.stderr)

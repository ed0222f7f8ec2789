"""Our keys in pyca/cryptography and PyJWT, and theirs in ours."""

import copy
import datetime
import hashlib

import jwt
import pytest
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa, utils, x25519

import pynq_driver as ecc
from tests.references.openssl import openssl

PEM = serialization.Encoding.PEM
NAME = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "a board")])


def signed_on(device, sign):
    before = device.last_run
    signed = sign()
    assert device.last_run is not before and device.last_run.cycles > 0
    return signed


def test_a_certificate_and_a_request(rtl, tmp_path):
    key, now = rtl.generate_key("P-256").to_cryptography(), datetime.datetime.now()
    days = datetime.timedelta(2)
    builder = x509.CertificateBuilder(NAME, NAME, key.public_key(), 1, now - days, now + days)
    builder = builder.add_extension(x509.BasicConstraints(True, None), critical=True)
    certificate = signed_on(rtl, lambda: builder.sign(key, hashes.SHA256()))
    path = tmp_path / "certificate"
    path.write_bytes(certificate.public_bytes(PEM))
    openssl("verify", "-check_ss_sig", "-CAfile", path, path)
    assert rtl.from_cryptography(certificate).to_cryptography() == key.public_key()

    asking = x509.CertificateSigningRequestBuilder(NAME)
    request = signed_on(rtl, lambda: asking.sign(key, hashes.SHA384())).public_bytes(PEM)
    # Unlike `req -verify`, issuing fails on a bad signature in every version.
    (tmp_path / "key").write_bytes(rtl.from_cryptography(key).to_pem())
    openssl("x509", "-req", "-CA", path, "-CAkey", tmp_path / "key", input=request)
    assert x509.load_pem_x509_csr(request).is_signature_valid


@pytest.mark.parametrize(
    ("algorithm", "curve"), [("ES256", "P-256"), ("ES384", "P-384"), ("ES512", "P-521")]
)
def test_tokens(rtl, algorithm, curve):
    key = rtl.generate_key(curve)
    adapted = key.to_cryptography()
    token = signed_on(rtl, lambda: jwt.encode({"sub": "me"}, adapted, algorithm))
    assert jwt.decode(token, key.public_key().to_pem(), [algorithm]) == {"sub": "me"}


def test_it_behaves_as_their_own_key(software):
    theirs, peer = (ec.generate_private_key(ec.SECP256K1()) for _ in range(2))
    ours = software.from_cryptography(theirs).to_cryptography()
    assert isinstance(ours, ec.EllipticCurvePrivateKey) and copy.deepcopy(ours) is ours
    form = serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    prehashed = utils.Prehashed(hashes.SHA3_256())
    for call in (
        lambda key: (key.curve.name, key.key_size, key.public_key(), key.private_numbers()),
        lambda key: key.private_bytes(PEM, *form),
        lambda key: key.exchange(ec.ECDH(), peer.public_key()),
        lambda key: key.sign(b"text", ec.ECDSA(hashes.SHA512_224(), True)),
        lambda key: key.sign(hashlib.sha3_256().digest(), ec.ECDSA(prehashed, True)),
    ):
        assert call(ours) == call(theirs)
    for error, call in (
        (ValueError, lambda key: key.sign(b"short", ec.ECDSA(prehashed))),
        (UnsupportedAlgorithm, lambda key: key.sign(b"", hashes.SHA256())),
        (UnsupportedAlgorithm, lambda key: key.exchange(None, peer.public_key())),
    ):
        for key in (ours, theirs):
            with pytest.raises(error):
                call(key)
    with pytest.raises(ValueError, match="on secp384r1, not on secp256k1"):
        ours.exchange(ec.ECDH(), ec.generate_private_key(ec.SECP384R1()).public_key())


def test_x25519(software):
    theirs, peer = (x25519.X25519PrivateKey.generate() for _ in range(2))
    ours = software.from_cryptography(theirs).to_cryptography()
    assert isinstance(ours, x25519.X25519PrivateKey) and ours.public_key() == theirs.public_key()
    assert ours.exchange(peer.public_key()) == peer.exchange(theirs.public_key())
    assert software.from_cryptography(ours).to_der().endswith(theirs.private_bytes_raw())


def test_what_does_not_convert(software):
    with pytest.raises(ecc.InvalidCurve, match="does not serve SM2"):
        software.generate_key("SM2").to_cryptography()
    with pytest.raises(ecc.InvalidKey, match="RSA"):
        software.from_cryptography(rsa.RSAPublicNumbers(65537, 2**1024 - 105).public_key())
    with pytest.raises(ecc.InvalidArgument, match="not bytes"):
        software.from_cryptography(b"a file")

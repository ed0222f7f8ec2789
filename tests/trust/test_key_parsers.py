"""Keys, curves, points, signatures and ciphertexts: only our own errors, within stated limits."""

import base64
import hashlib
from contextlib import suppress
from functools import cache

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import strategies as st

import pynq_driver as ecc
from hw.spec.polynomials import Polynomial
from pynq_driver.crypto.curves import binary
from pynq_driver.crypto.curves.points import encode_point
from pynq_driver.crypto.keys.formats import passwords, writing
from pynq_driver.crypto.keys.formats.reading import read_curve, read_key
from pynq_driver.crypto.schemes import der
from pynq_driver.crypto.schemes.sm2 import ciphertexts
from tests.programs.toys import GF23
from tests.trust.small_curves import COFACTOR_CURVE
from tests.trust.strategies import (
    BITS,
    NULL,
    OCTETS,
    OID,
    Der,
    changed_trees,
    damaged,
    der_trees,
    examples,
    huge_integers,
    integer,
    nested,
    node_at,
    oid,
    paths_in,
    sequence,
    trees_in,
)

P256, SM2 = ecc.get_curve("P-256"), ecc.get_curve("SM2")
GF16 = ecc.BinaryCurve(polynomial=0b10011, a=0b1000, b=0b1001, generator=(8, 1), order=11)
SMALL_CURVES = [GF23, GF16, COFACTOR_CURVE]
PASSWORD, SALT = b"sesame", Der(OCTETS, bytes(16))
PBES2, PBKDF2, SCRYPT = "1.2.840.113549.1.5.13", "1.2.840.113549.1.5.12", "1.3.6.1.4.1.11591.4.11"
AES128 = "2.16.840.1.101.3.4.1.2"
PKCS12_RC4, PKCS12_DES3 = "1.2.840.113549.1.12.1.1", "1.2.840.113549.1.12.1.3"


@pytest.fixture
def cheap(monkeypatch):
    monkeypatch.setattr(passwords, "_MAX_WORK", 1000)


def tree_of(data):
    return next(trees_in(data))


def private(curve, format="sec1"):
    return writing.private_file(curve, 1, curve.generator, format, None).der


def pem(data, label="PUBLIC KEY", headers=""):
    body = base64.encodebytes(bytes(data)).decode()
    return f"-----BEGIN {label}-----\n{headers}{body}-----END {label}-----\n"


def under_pbes2(function, key, plain):
    spare = 16 - len(plain) % 16
    encryptor = Cipher(algorithms.AES(key), modes.CBC(SALT.body)).encryptor()
    scheme = sequence(oid(PBES2), sequence(function, sequence(oid(AES128), SALT)))
    return sequence(scheme, Der(OCTETS, encryptor.update(plain + bytes([spare]) * spare)))


def with_pbkdf2(plain, rounds=1, stated=None):
    key = hashlib.pbkdf2_hmac("sha1", PASSWORD, SALT.body, rounds, 16)
    return under_pbes2(sequence(oid(PBKDF2), sequence(SALT, integer(stated or rounds))), key, plain)


def with_scrypt(plain, *stated):
    key = hashlib.scrypt(PASSWORD, salt=SALT.body, n=2, r=1, p=1, dklen=16)
    costs = stated or map(integer, (2, 1, 1))
    return under_pbes2(sequence(oid(SCRYPT), sequence(SALT, *costs)), key, plain)


def with_older_scheme(rounds, size=64, cipher=PKCS12_DES3):
    scheme = sequence(oid(cipher), sequence(SALT, integer(rounds)))
    return sequence(scheme, Der(OCTETS, bytes(size)))


@cache
def plain_keys():
    files = [writing.x25519_private_file(bytes(32)).der, writing.x25519_public_file(bytes(32)).der]
    for curve in (P256, SM2, *SMALL_CURVES):
        files += [private(curve), private(curve, "pkcs8")]
        files += [writing.public_file(curve, curve.generator).der]
    trees = [tree_of(data) for data in files]
    algorithm, empty = sequence(oid("1.2.840.10045.4.3.2")), sequence()
    signed = sequence(integer(1), algorithm, empty, empty, empty, trees[-1])
    parameters = [tree_of(writing._parameters(curve).dump()) for curve in SMALL_CURVES]
    return [*trees, *parameters, sequence(signed, algorithm, Der(BITS, b"\0"))]


@cache
def locked_keys():
    plain = private(GF23, "pkcs8")
    return [with_pbkdf2(plain), with_scrypt(plain), with_older_scheme(1)]


@cache
def changed(originals):
    trees = [*plain_keys(), *locked_keys()]
    parts = dict.fromkeys(node_at(tree, path) for tree in trees for path in paths_in(tree))
    return changed_trees(st.sampled_from(originals()), list(parts))


def outcome(errors, call, *arguments, **options):
    """The result, or None after one of these errors, which is short and quotes no other."""
    try:
        return call(*arguments, **options)
    except errors as error:
        assert len(str(error)) < 600
        assert error.__cause__ is None and (error.__suppress_context__ or not error.__context__)
    return None


def load(device, data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(passwords, "_MAX_WORK", 1000)
        key = outcome(ecc.InvalidKey, device.load_key, data, PASSWORD)
    contents = data.encode(errors="replace") if isinstance(data, str) else data
    outcome(ecc.InvalidKey, read_curve, contents)
    if isinstance(key, ecc.PublicKey):
        assert key.curve.contains(key.point)
    return key


def test_the_files_that_are_changed_are_valid(software):
    loaded = [load(software, bytes(tree)) for tree in (*plain_keys(), *locked_keys())]
    assert loaded.count(None) == len(SMALL_CURVES) + 1  # bare parameters, and the older scheme


@examples(250)
def test_changed_key_files(device, draw):
    load(device, draw(changed(plain_keys)))


@examples(150)
def test_changed_encryption(device, draw):
    load(device, draw(changed(locked_keys) | changed(plain_keys).map(with_pbkdf2).map(bytes)))


@examples(60)
def test_generated_der(device, draw):
    load(device, bytes(draw(der_trees)))


@cache
def pem_texts():
    labels = st.sampled_from(["EC PRIVATE KEY", "RSA PRIVATE KEY", "EC PARAMETERS", "CERTIFICATE"])
    ciphers = st.sampled_from(["AES-128-CBC", "DES-EDE3-CBC", "RC2-CBC"])
    headers = st.builds(
        "Proc-Type: 4,ENCRYPTED\nDEK-Info: {},{}\n\n".format,
        ciphers,
        st.sampled_from([16, 17, 32]).map("A".__mul__),
    )
    bodies = st.sampled_from([*plain_keys(), *locked_keys(), bytes(32), b""])
    blocks = st.builds(pem, bodies, labels, st.just("") | headers)
    scraps = st.sampled_from(["-----BEGIN ", "-----END ", "-----", "\\n", "\0", "=", "\u2013"])
    return st.lists(blocks | scraps | st.text(max_size=8), max_size=6).map("".join)


@examples(120)
def test_armor(device, draw):
    text, encoding = draw(pem_texts()), draw(st.sampled_from([None, "utf-8", "utf-16"]))
    load(device, draw(damaged(st.just(text.encode(encoding)))) if encoding else text)


@examples(100)
def test_curve_parameters(device, draw):
    curve = draw(st.sampled_from(SMALL_CURVES))
    fields = {name: getattr(curve, name) for name in ("a", "b", "generator", "order", "cofactor")}
    fields["polynomial" if curve.binary else "p"] = curve.p
    values = huge_integers | st.tuples(huge_integers, huge_integers) | st.none() | st.floats()
    fields |= draw(st.dictionaries(st.sampled_from(sorted(fields)), values, min_size=1, max_size=2))
    if made := outcome(ecc.InvalidCurve, type(curve), **fields):
        assert made.contains(made.generator)


NAMED = [*map(ecc.get_curve, ["P-224", "P-521", "K-163"]), *SMALL_CURVES]


@examples(120)
def test_points(device, draw):
    curve = draw(st.sampled_from(NAMED))
    forms = [encode_point(curve, curve.generator, compressed=short) for short in (False, True)]
    encoded = st.builds(
        lambda first, rest: bytes([first]) + rest[1:], st.integers(0, 7), st.sampled_from(forms)
    )
    others = st.lists(huge_integers | st.none() | st.text(), max_size=3) | st.text() | st.none()
    given = draw(damaged(encoded) | damaged(st.sampled_from(forms)) | others)
    if key := outcome(ecc.InvalidKey, device.public_key, curve, given):
        assert curve.contains(key.point)


@cache
def signed(device):
    key = device.private_key("brainpoolP160r1", 7)
    return key.public_key(), key.sign(b"", deterministic=True)


@examples(40)
def test_only_the_signature_itself_verifies(device, draw):
    public, signature = signed(device)
    tree = tree_of(signature)
    data = draw(changed_trees(st.just(tree), tree.body) | damaged(st.just(signature)) | st.binary())
    for format in ("der", "raw"):
        verified = []
        with suppress(ecc.InvalidSignature):
            verified.append(public.verify(data, b"", format=format))
        assert bool(verified) == (data == signature and format == "der")
        assert public.verify_many([data], [b""], format=format) == [bool(verified)]


@cache
def sealed(device, curve, format):
    key = device.private_key(curve, bytes(range(32)) if curve == "X25519" else 7)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("secrets.randbelow", lambda bound: 5)
        patch.setattr("secrets.token_bytes", bytes)
        return key, key.public_key().encrypt(b"message", format=format)


@examples(80)
def test_ciphertexts(device, draw):
    schemes = [("SM2", "der"), ("SM2", "c1c3c2"), ("SM2", "c1c2c3"), (GF23, None), ("X25519", None)]
    curve, format = draw(st.just(schemes[0]) | st.sampled_from(schemes))
    key, ciphertext = sealed(device, curve, format)
    changes = damaged(st.just(ciphertext)) | st.binary()
    if format == "der":
        changes = changed_trees(st.just(tree := tree_of(ciphertext)), tree.body) | changes
    message = outcome(ecc.InvalidCiphertext, key.decrypt, draw(changes), format=format)
    assert message in (None, b"message")


def public_key_with(*more):
    """Readers pass over what follows the fields that they know. The key has five elements."""
    tree = tree_of(writing.public_file(P256, P256.generator).der)
    return bytes(sequence(*tree.body, *more))


def copies(count, make):
    return "".join(pem(make(index)) for index in range(count))


PUBLIC, NOTHING = pem(public_key_with()), Der(NULL, b"")
# Each makes a file that is read at the limit, and refused just beyond it.
LIMITS = {
    "file": (1 << 20, lambda size: PUBLIC.ljust(size)),
    "blocks": (500, lambda count: PUBLIC + copies(count - 1, integer)),
    "bytes": (1 << 15, lambda size: public_key_with(Der(OCTETS, bytes(size - 97)))),
    "elements": (1000, lambda count: public_key_with(*[NOTHING] * (count - 5))),
    "depth": (16, lambda depth: public_key_with(nested(NOTHING, depth - 1))),
    "identifier": (64, lambda size: public_key_with(Der(OID, b"\1" * size))),
    "tag": (30, lambda number: public_key_with(Der(0x80 | number, b"\0" * 32 + b"\0"))),
    "keys": (4, lambda count: copies(count, lambda index: public_key_with(integer(index)))),
    "encrypted keys": (
        4,
        lambda count: copies(count, lambda index: with_pbkdf2(private(P256, "pkcs8"), index + 1)),
    ),
    "curves": (
        4,
        lambda count: PUBLIC + copies(count, lambda index: oid(f"1.2.{index}")),
    ),
    "rounds": (1000, lambda rounds: bytes(with_pbkdf2(private(P256, "pkcs8"), rounds))),
    "wrapped": (
        1000,
        lambda count: bytes(
            sequence(
                *tree_of(private(P256, "pkcs8")).body[:2],
                Der(OCTETS, (sequence(*tree_of(private(P256)).body, *[NOTHING] * (count - 7)),)),
            )
        ),
    ),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_key_file_at_and_beyond_each_limit(cheap, name):
    limit, make = LIMITS[name]
    assert read_key(make(limit), PASSWORD).point == P256.generator
    with pytest.raises(ecc.InvalidKey):
        read_key(make(limit + 1), PASSWORD)


def test_open_lengths_are_read():
    tree = tree_of(writing.public_file(P256, P256.generator).der)
    algorithm, point = tree.body
    data = bytes(Der(tree.tag, (algorithm._replace(length="open"), point), "open"))
    assert read_key(data, None).point == P256.generator
    assert not der.within_limits(data[:-2])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: with_pbkdf2(b"", stated=10_000_001), "rounds of hashing"),
        (lambda: with_scrypt(b"", *map(integer, (1 << 14, 8, 77))), "rounds of hashing"),
        (lambda: with_scrypt(b"", SALT, integer(1 << 50), integer(1)), "does not open"),
        (lambda: with_older_scheme(10_000_001), "rounds of hashing"),
        (lambda: with_older_scheme(1, size=1032, cipher=PKCS12_RC4), "not supported"),
        (lambda: copies(5, lambda index: with_pbkdf2(b"", stated=index + 1)), "4 encrypted keys"),
    ],
)
def test_costly_encryption_is_refused_before_any_work(monkeypatch, make, cause):
    made = make()
    monkeypatch.setattr(passwords, "hashlib", type("", (), {"algorithms_available": ["sha1"]}))
    with pytest.raises(ecc.InvalidKey, match=cause):
        read_key(made if isinstance(made, str) else bytes(made), PASSWORD)


def test_a_ciphertext_has_only_its_four_fields(monkeypatch):
    loaded = []
    monkeypatch.setattr(ciphertexts._Der, "load", lambda data, strict: loaded.append(data))
    for fields in ([Der(0x1F, b"\xff" * 1000)], [NOTHING] * 5, [nested(NOTHING, 4)]):
        assert ciphertexts.split(SM2, bytes(sequence(*fields)), "der") is None
    assert not loaded


@pytest.mark.parametrize("curve", [GF23, GF16], ids=["prime", "binary"])
def test_a_cofactor_too_long_to_print(curve):
    fields = tree_of(writing._parameters(curve).dump()).body
    with pytest.raises(ecc.InvalidCurve, match="cofactor has 20001 bits"):
        read_curve(bytes(sequence(*fields[:-1], integer(1 << 20_000))))


@pytest.mark.parametrize(
    "exponents", [(4, 1), (4, 3), (8, 4, 3, 1), (7, 1), (162, 27), (562, 11, 4, 2)]
)
def test_a_compressed_point_costs_a_few_products_for_each_bit(monkeypatch, exponents):
    """In a field of even degree, hundreds of powers of x can have a trace of zero."""
    p, products, multiply = Polynomial.of(*exponents, 0), [], Polynomial.multiply
    x, y, a = 0b110, 0b1011, 1
    b = p.multiply(y, y ^ x) ^ p.multiply(p.multiply(x, x), x ^ a)
    bit = binary.y_bit((x, y), p)

    def counted(*operands):
        products.append(None)
        assert len(products) < 4 * p.degree + 4
        return multiply(*operands)

    monkeypatch.setattr(Polynomial, "multiply", counted)
    assert binary.recover_y(x, bit, p, a, b) == y

"""Points, scalars, keys, tables and further moduli in users' programs."""

from itertools import product

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

import pynq_driver as ecc
from pynq_driver.custom.values import Check
from tests.inside import tamper
from tests.references.affine import multiple

TOY = ecc.Curve(p=43, a=0, b=7, generator=(2, 12), order=31)
SMALL, P256, EDWARDS = map(ecc.CurveGroup, (TOY, "P-256", "Ed25519"))


def toy(k):
    return multiple(TOY.p, TOY.a, k % TOY.order, TOY.generator)


def openssl_point(d, curve=None):
    numbers = ec.derive_private_key(d, curve or ec.SECP256R1()).public_key().public_numbers()
    return numbers.x, numbers.y


@ecc.program(SMALL, secret=True)
def combination(k: ecc.Scalar, m: ecc.Word, q: ecc.Point):
    total = m * (k * SMALL.generator - q) + 2 * q
    return total.is_identity(), ecc.select(total == SMALL.identity, q, total)


def test_every_special_case_of_sums_and_multiples(software, model):
    cases = list(product((0, 1, 7, 30, 31), (0, 1, 2, 29, 30, 40), (1, 7, 30)))
    totals = [toy(m * (k - j) + 2 * j) for k, m, j in cases]
    expected = [
        (int(not total), *(total or toy(j))) for total, (*_, j) in zip(totals, cases, strict=True)
    ]
    assert {each[0] for each in expected} == {0, 1}
    for device in (software, model):
        assert combination.map(device, [(k, m, toy(j)) for k, m, j in cases]) == expected


def test_points_and_tables_mean_the_same_inside_a_loop(software, model):
    weights = ecc.Table([3, 1, 4], SMALL.scalars)

    @ecc.program(SMALL)
    def horner(k: ecc.Word):
        def step(total):
            return 5 * total + weights[k.digit(2, step=2)] * SMALL.generator

        return ecc.repeat(3, step, SMALL.identity)

    for device in (software, model):
        assert horner(device, 0b10_00_01) == toy(25 * 4 + 5 * 3 + 1)


@ecc.program("P-256")
def exchange(d: ecc.PrivateKey, peer: ecc.Point):
    return d * P256.generator, (d * peer).x


@pytest.mark.parametrize("core", ["fast", "small"])
def test_keys_as_inputs_with_a_table_that_fits_each_core(core):
    with ecc.connect("model", core) as device:
        key, peer = (
            device.private_key("P-256", 2**200 + 9),
            device.public_key("P-256", openssl_point(5)),
        )
        expected = (*openssl_point(2**200 + 9), openssl_point(5 * (2**200 + 9))[0])
        assert exchange(device, key, peer) == expected


def test_a_key_makes_it_secret_masked_and_saved_with_its_checks(model):
    program = ecc.load_program(exchange.compile().to_bytes())
    assert program.inputs == ("d", "peer_x", "peer_y", "mask")
    assert ".secret" in program.disassemble()
    with pytest.raises(ecc.ProgramFault, match="not on its curve"):
        program(model, 3, 1, 1, 77)


def test_each_job_has_a_fresh_mask(model, monkeypatch):
    masks = []
    tamper(monkeypatch, model, lambda _, inputs, outcome, row: masks.append(inputs[-1]) or outcome)
    function = ecc.program(SMALL, bits=128, secret=True)(lambda: 3 * SMALL.generator)
    assert [function(model), function(model)] == [toy(3)] * 2
    assert len(set(masks)) == 2


def test_wrong_keys_and_points_are_refused(software):
    key, point = software.generate_key("P-256"), openssl_point(5)
    for arguments, error, cause in [
        ((5, point), ecc.InvalidKey, "takes a private key here"),
        ((software.generate_key("SM2"), point), ecc.InvalidKey, "is on SM2"),
        ((key, software.generate_key("Ed25519").public_key()), ecc.InvalidKey, "is on Ed25519"),
        ((key, b"point"), ecc.InvalidKey, r"peer is a public key or \(x, y\)"),
        ((key, (point[0], point[1] + 1)), ecc.ProgramFault, "not on its curve"),
        ((key,), ecc.InvalidArgument, "takes the inputs d, peer"),
    ]:
        with pytest.raises(error, match=cause):
            exchange(software, *arguments)
    with pytest.raises(ecc.ProgramFault, match="infinity"):
        ecc.program(SMALL)(lambda: 31 * SMALL.generator)(software)
    with pytest.raises(ecc.InvalidKey, match="not on P-256"):
        P256.point(1, 2)
    with pytest.raises(ecc.InvalidCurve, match="order 2"):
        ecc.CurveGroup("K-163")


def test_a_failed_check_is_a_fault_and_a_refusal_is_repeated(model, monkeypatch):
    faults = []

    def spoil(routine, inputs, outcome, row):
        return outcome._replace(faults=faults.pop()) if faults else outcome

    tamper(monkeypatch, model, spoil)
    row = 3, 4, toy(1)
    calls = (lambda: combination(model, *row), lambda: combination.map(model, [row] * 2))
    for bits, call in product((Check.CORRUPT, Check.BAD_INPUT, Check.INFINITY), calls):
        faults.append(bits)
        with pytest.raises(ecc.HardwareError):
            call()


def test_ed25519(model, software):
    @ecc.program("Ed25519")
    def relations(a: ecc.PrivateKey, public: ecc.Point):
        own = a * EDWARDS.generator
        again = EDWARDS.decompress(own.y, own.x.bit(0))
        return own, again == public, 3 * own - public == public + again, own == -public

    seed = bytes(range(32))
    encoded = ed25519.Ed25519PrivateKey.from_private_bytes(seed).public_key().public_bytes_raw()
    for device in (model, software):
        keys = device.private_key("Ed25519", seed), device.public_key("Ed25519", encoded)
        x, y, *flags = relations(device, *keys)
        assert (y | (x & 1) << 255).to_bytes(32, "little") == encoded
        assert flags == [1, 1, 0]


def test_an_x25519_key_arrives_clamped(software):
    @ecc.program(2**255 - 19)
    def scalar(k: ecc.X25519PrivateKey):
        return k

    assert scalar(software, software.private_key("X25519", b"\xff" * 32)) == 2**255 - 8


def test_two_curves_and_so_four_moduli(model):
    other = ecc.CurveGroup("secp256k1")

    @ecc.program(P256)
    def both(k: ecc.Word):
        return k * P256.generator, k * other.generator

    assert both(model, 12345) == (*openssl_point(12345), *openssl_point(12345, ec.SECP256K1()))


@pytest.mark.parametrize("p", [3, 17, 23, 29, 97])
def test_every_square_root(software, model, p):
    root_of = ecc.program(p)(lambda x: ecc.sqrt(x))
    squares = {x * x % p for x in range(p)}
    for device in (software, model):
        for x, (root, exists) in enumerate(root_of.map(device, range(p))):
            assert exists == (x in squares) == (root * root % p == x)


@pytest.mark.parametrize("name", ["P-224", "P-521"])
def test_decompression(software, name):
    group, (x, y) = ecc.CurveGroup(name), ecc.get_curve(name).generator

    @ecc.program(group)
    def decompress(x: ecc.Word, odd: ecc.Word):
        return group.decompress(x, odd)

    assert decompress(software, x, y & 1) == (x, y)
    assert decompress(software, x, ~y & 1) == (x, ecc.get_curve(name).p - y)


@pytest.mark.parametrize("count", [1, 5, 8, 128])
def test_a_table_is_read_by_a_traced_index(model, count):
    table = ecc.Table(7 * each + 1 for each in range(count))
    read = ecc.program(1009)(lambda k: table[k])
    assert read.map(model, range(count)) == [7 * each + 1 for each in range(count)]
    for index in (count, count + 2, 256):
        with pytest.raises(ecc.ProgramFault, match="past its table"):
            read(model, index)


def test_further_moduli_set_the_length(model):
    wide = ecc.field(2**127 - 1)
    function = ecc.program(23)(lambda x: (x * x, wide(x.residue()) ** 40))
    assert function(model, 20) == (9, pow(20, 40, 2**127 - 1))


def test_the_function_is_traced_only_once(model):
    factor = 3
    function = ecc.program(SMALL)(lambda: factor * SMALL.generator)
    factor = 4
    assert function(model) == toy(3)


def needs_curve(k: ecc.Scalar):
    return k


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: [1, 2][x], "ecc.Table"),
        (lambda x: range(x), "ecc.repeat"),
        (lambda x: x < 3, "cannot be ordered"),
        (lambda x: int(x), "Python number"),
        (lambda x: ecc.connect("software").multiply(TOY, x, toy(1)), "device's methods"),
        (lambda x: combination(x), "plain function"),
        (lambda x: combination(ecc.connect("software"), x, x, x), "plain function"),
        (lambda x: x * SMALL.generator, "modulo its order"),
        (lambda x: SMALL.generator + P256.generator, "two curves"),
        (lambda x: SMALL.generator + x, "another point"),
        (lambda x: 1 if SMALL.generator else 0, "branch on a point"),
        (lambda x: [ecc.field(p)(x.residue()) for p in (3, 5, 7, 11)], "5 moduli"),
        (lambda x: ecc.fault_if(SMALL.generator.x, 32), "1 to 15"),
        (lambda x: ecc.Table(range(129)), "1 to 128 entries"),
        (needs_curve, "needs a curve"),
    ],
)
def test_each_limit_has_its_own_message(function, cause):
    with pytest.raises(ecc.InvalidProgram, match=cause):
        ecc.program(23)(function)


def test_a_started_inversion_gives_zero_for_zero(device):
    function = ecc.program(23)(lambda x: x.start_inverse()())
    assert function.map(device, [0, 2]) == [0, 12]
    with pytest.raises(ecc.DivisionByZero):
        ecc.program(23)(lambda x: x.inverse())(device, 0)


@pytest.mark.parametrize("line", ["KEY r0, r0", "CHAIN r0", "COMPRESS r0, r0, r0"])
def test_assembly_reaches_neither_the_key_slots_nor_the_hash_unit(line):
    with pytest.raises(ecc.AssemblyError, match="unknown instruction"):
        ecc.assemble(f".input r0\n{line}")

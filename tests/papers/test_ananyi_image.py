"""Memory images in the thesis's 32-bit format."""

import random

import pytest

import pynq_driver as ecc
from pynq_driver.papers.ananyi import ADDITION, DOUBLING, assemble
from tests.papers.support import twins
from tests.references.pyca import Twin
from tests.references.vectors import NIST_CURVES

ADD, MULT, INV, SUB, JUMP, STOP = 0b00000, 0b01000, 0b10000, 0b11000, 0b11110, 0b11111
PRIMES = [ecc.get_curve(name).p for name in NIST_CURVES]
SIZES = [6, 7, 8, 12, 17]


def instruction(opcode, operand1=0, operand2=0, result=0):
    return opcode << 27 | operand1 << 18 | operand2 << 9 | result


def image(*instructions, **at):
    words = [0, *instructions] + [0] * (511 - len(instructions))
    for address, word in at.items():
        words[int(address[2:])] = word
    return words


def value(words, address, size):
    return sum(word << 32 * index for index, word in enumerate(words[address : address + size]))


@pytest.fixture(scope="module")
def devices():
    yield from twins("nist")


@pytest.fixture(scope="module")
def model():
    with ecc.connect("model", "nist") as device:
        yield device


@pytest.mark.full
@pytest.mark.parametrize("curve", NIST_CURVES)
def test_the_listings_double_and_add(devices, curve):
    p = ecc.get_curve(curve).p
    z = random.Random(curve).randrange(p)
    (x1, y1), (x2, y2) = Twin(curve, 1001).point, Twin(curve, 77).point
    jacobian = {"X1": x1 * z**2 % p, "Y1": y1 * z**3 % p, "Z1": z}
    for made, k in [
        (assemble(DOUBLING, curve, T4=(p + 1) // 2, **jacobian), 2002),
        (assemble(ADDITION, curve, X2=x2, Y2=y2, **jacobian), 1078),
    ]:
        after = devices.agree(lambda device, made=made: device.run_image(made.words))
        x3, y3, z3 = (made.read(after, name) for name in ("X3", "Y3", "Z3"))
        assert (x3 * pow(z3, -2, p) % p, y3 * pow(z3, -3, p) % p) == Twin(curve, k).point


def test_the_assembler_writes_the_thesiss_format():
    made = assemble("MULT A, A, 0\nINV 0, B", "P-384", A=2**32 + 5)
    assert made.words[:6] == (
        0,
        instruction(MULT | 3, 4, 4, 0),
        instruction(INV | 3, 0, 0, 16),
        instruction(STOP),
        5,
        1,
    )


@pytest.mark.full
def test_jump_and_the_operand_register(devices):
    words = image(
        instruction(JUMP, 300),
        instruction(SUB | 2, 100, 0, 120),
        instruction(STOP),
        at100=3,
        at300=instruction(MULT | 2, 100, 100, 0),
        at301=instruction(INV | 2, 0, 0, 0),
        at302=instruction(JUMP, 2),
    )
    after = devices.agree(lambda device: device.run_image(words))
    assert value(after, 120, 8) == (3 - pow(9, -1, PRIMES[2])) % PRIMES[2]
    assert after[:120] + after[128:] == words[:120] + words[128:]


@pytest.mark.full
def test_each_instruction_chooses_its_prime(devices):
    steps = [instruction(SUB | code, 50, 100, 200 + 20 * code) for code in range(5)]
    words = image(*steps, instruction(STOP), at100=1)
    after = devices.agree(lambda device: device.run_image(words))
    for code, (p, size) in enumerate(zip(PRIMES, SIZES, strict=True)):
        assert value(after, 200 + 20 * code, size) == p - 1


def test_a_result_can_become_an_instruction(model):
    words = image(instruction(ADD, 100, 110, 2), at100=instruction(STOP))
    assert model.run_image(words)[2] == instruction(STOP)


@pytest.mark.parametrize("seed", range(4))
def test_long_programs_on_values_that_overlap(model, seed):
    draw, code = random.Random(seed), seed % 2
    p, size = PRIMES[code], SIZES[code]
    spacing = size if seed < 2 else 3
    expected = [0] * 100 + [draw.getrandbits(32) for _ in range(412)]
    data, steps = expected[100:], []
    for _ in range(90):
        opcode = draw.choice([ADD, SUB, MULT])
        first, second, result = (100 + spacing * draw.randrange(50) for _ in range(3))
        a, b = value(expected, first, size), value(expected, second, size)
        total = {ADD: a + b, SUB: a - b, MULT: a * b}[opcode] % p
        expected[result : result + size] = [(total >> 32 * at) % 2**32 for at in range(size)]
        steps.append(instruction(opcode | code, first, second, result))
    after = model.run_image(image(*steps, instruction(STOP))[:100] + data)
    assert after[100:] == expected[100:]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ([0] * 513, "513 words"),
        ([0, 2**32], "address 1 is not an unsigned 32-bit"),
        ([0, -1], "address 1 is not an unsigned 32-bit"),
        (b"\0\0\0\0", "sequence of 32-bit integers"),
        (image(instruction(ADD | 5, 9, 9, 9)), "at address 1, the opcode 00101 names no prime"),
        (image(instruction(ADD, 0, 9, 9)), "register is read before"),
        (image(instruction(ADD | 4, 500, 9, 9)), "past the end"),
        (image(instruction(ADD | 4, 9, 9, 9), at25=512), "address 9 is not below the prime"),
        (image(instruction(JUMP, 1)), "returns to address 1"),
        (image(instruction(JUMP, 0)), "reaches address 0"),
        (image(instruction(JUMP, 511), at511=instruction(ADD, 9, 9, 9)), "reaches address 512"),
        (image(instruction(INV, 9, 0, 9)), "at address 1, INV has an operand of zero"),
    ],
)
def test_bad_images_are_refused_by_name(model, words, reason):
    with pytest.raises(ecc.InvalidArgument, match=reason):
        model.run_image(words)


@pytest.mark.parametrize(
    ("listing", "curve", "reason"),
    [
        (DOUBLING, "P-256", "reads Z1, which has no value"),
        ("DIV A, A, A", "P-256", "not one of"),
        ("INV A, A, A", "P-256", "3 addresses, not 2"),
        ("ADD A, A, A\n" * 510, "P-256", "520 words"),
        ("ADD A, A, A", "brainpoolP256r1", "five NIST primes"),
    ],
    ids=range(5),
)
def test_bad_listings_are_refused_by_name(listing, curve, reason):
    with pytest.raises(ecc.InvalidArgument, match=reason):
        assemble(listing, curve, A=1)

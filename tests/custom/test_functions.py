"""The decorator, and X25519 on it."""

import re
from dataclasses import replace

import pytest
from cryptography_vectors import open_vector_file

import pynq_driver as ecc
from hw.spec.cores import FAST
from hw.spec.units.inverter import DivstepInverter

P = 2**127 - 1


@ecc.program(P)
def power(x, k: ecc.Word):
    """x to the k."""
    return ecc.repeat(128, lambda r: ecc.select(k.bit(), r * r * x, r * r), 1)


@ecc.program(P)
def mixture(x, y):
    return (x - 5) / y, -x, pow(x, 70, P) % P + 2 * y**-2, x == y, (x != 3) ^ (y == 3), 7


def test_on_every_back_end(device):
    assert power(device, 3, 2**128 - 5) == pow(3, 2**128 - 5, P)
    assert device.last_run.backend == device.backend
    inverse = pow(9, -1, P)
    expected = (-2 * inverse % P, P - 3, (3**70 + 2 * inverse**2) % P, 0, 0, 7)
    assert mixture(device, P + 3, 9) == expected
    with pytest.raises(ecc.DivisionByZero):
        mixture(device, 1, P)


def test_the_time_is_the_same_for_every_input(model):
    cycles = set()
    for inputs in ((0, 0), (P - 1, 2**128 - 1)):
        power(model, *inputs)
        cycles.add(model.last_run.cycles)
    assert len(cycles) == 1 and power.__doc__ == "x to the k."


def test_faults(device):
    @ecc.program(23)
    def nonzero(x):
        ecc.fault_if(x == 0, 5)

    assert nonzero(device, 1) is None
    with pytest.raises(ecc.ProgramFault) as raised:
        nonzero(device, 23)
    assert raised.value.bits == 5


def test_compiled_it_round_trips_and_steps(model):
    for function, inputs in ((power, (3, 77)), (mixture, (4, 4))):
        program = function.compile()
        again = ecc.assemble(program.disassemble())
        loaded = ecc.load_program(program.to_bytes())
        assert again.instructions == loaded.instructions == program.instructions
        assert again.disassemble() == program.disassemble()
        assert loaded.inputs == function.inputs
        expected = function(model, *inputs)
        assert again(model, *inputs) == loaded(model, *inputs) == expected
        assert program.stepper(*inputs).run().result == expected


def leak(x):
    inside = []
    ecc.repeat(2, lambda y: inside.append(y * y) or y, x)
    return inside[0]


def branch(x):
    return 1 if x == 0 else x


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (branch, "cannot branch"),
        (lambda x: x or 1, "cannot branch"),
        (lambda x: x in (1, 2), "cannot branch"),
        (lambda x: max(x, x * x), "cannot be ordered"),
        (lambda x: [x for _ in range(x)], "cannot be a count"),
        (lambda x: x**x, "exponent must be a Python integer"),
        (lambda x: x % 2, "its own modulus"),
        (lambda x: x * 0.5, "from a float"),
        (lambda x: "x", "from a str"),
        (lambda x: x.residue() >> 1, "bit or digit"),
        (lambda x: x.residue() & 1, "bit or digit"),
        (lambda x: x.residue().digit(8), "below 8"),
        (lambda x: x.residue() == 2**40, "wider than"),
        (lambda x: ecc.select(x, 1, 2), "a flag is a Word"),
        (lambda x: ecc.select(x == 0, x, x.residue()), "same field"),
        (lambda x: ecc.repeat(5000, lambda y: y, x), "4096 turns"),
        (lambda x: ecc.repeat(2, lambda y: (y, y), x), "takes 1 values, and returns 2"),
        (lambda x: ecc.repeat(2000, lambda y: y.bit(), x.residue()), "beyond bit"),
        (lambda x: ecc.fault_if(x == 0, 128), "1 to 127"),
        (leak, "outside the loop"),
        (lambda *values: values, "fixed in number"),
    ],
)
def test_refused_when_traced(function, cause):
    with pytest.raises(ecc.InvalidProgram, match=cause):
        ecc.program(23)(function)


def chain(x, length):
    values = [x]
    for _ in range(length):
        values.append(values[-1] * x)
    return values


@pytest.mark.parametrize(
    ("function", "core", "cause"),
    [
        (lambda x: chain(x, 2100)[-1], FAST, r"needs \d+ instructions"),
        (lambda x: chain(x, 9000)[-1], FAST, r"needs at least \d+ instructions"),
        (lambda x: sum(reversed(chain(x, 70))), FAST, "64 registers"),
        (lambda x: x * x, replace(FAST, name="adds", units=FAST.units[1:2]), "MUL"),
    ],
)
def test_refused_before_it_runs(function, core, cause):
    with ecc.connect("model", core) as device:
        with pytest.raises(ecc.InvalidProgram, match=cause):
            ecc.program(23)(function)(device, 2)
        assert device.last_run is None


def test_many_constants_fit_in_their_source_order(model):
    @ecc.program(P)
    def horner(x):
        total = 0
        for coefficient in range(100, 200):
            total = total * x + coefficient
        return total

    assert horner(model, 3) == sum(c * 3 ** (199 - c) for c in range(100, 200)) % P


def test_bad_calls(model):
    for call, cause in (
        (lambda: power(model, 1), "takes the inputs x, k, and got 1"),
        (lambda: power(model, 1, -1), r"k must be from 0 to 2\^128"),
        (lambda: power(model, 1.0, 1), "x must be an integer"),
        (lambda: power(1, 2), r"power\(device"),
        (lambda: ecc.program(branch), "needs a modulus"),
        (lambda: ecc.program(15), "prime"),
        (lambda: ecc.select(True, 1, 2), "a flag is a Word"),
    ):
        with pytest.raises(ecc.InvalidArgument, match=cause):
            call()


def test_a_leaky_core_refuses_a_secret_program():
    class Leaky(DivstepInverter):
        constant_time = False

    core = replace(FAST, name="leaky", units=(*FAST.units[:2], Leaky(lane=1)))
    with ecc.connect("model", core) as device:
        assert power(device, 2, 5) == 32
        with pytest.raises(ecc.InvalidArgument, match="allow_variable_time"):
            ecc.x25519(device, bytes(32))


def test_x25519_vectors(device):
    with open_vector_file("asymmetric/X25519/rfc7748.txt", "r") as file:
        values = [bytes.fromhex(text) for text in re.findall(r"= (\w{64})", file.read())]
    assert len(values) == 9
    for scalar, u, expected in zip(*[iter(values)] * 3, strict=True):
        assert ecc.x25519(device, scalar, u) == expected
        assert device.last_run.backend == device.backend


def test_x25519_key_exchange_of_section_6_1(rtl):
    alice = bytes.fromhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a")
    bob = bytes.fromhex("5dab087e624a8a4b79e17f8b83800ee66f3bb1292618b6fd1c2f8b27ff88e0eb")
    publics = [ecc.x25519(rtl, scalar) for scalar in (alice, bob)]
    assert publics[0].hex() == "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"
    assert publics[1].hex() == "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f"
    shared = ecc.x25519(rtl, alice, publics[1])
    assert shared.hex() == "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742"
    assert shared == ecc.x25519(rtl, bob, publics[0])


@pytest.mark.full
def test_x25519_a_thousand_times(rtl):
    k = u = (9).to_bytes(32, "little")
    for _ in range(1000):
        k, u = ecc.x25519(rtl, k, u), k
    assert k.hex() == "684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51"


def test_x25519_at_the_edges(model):
    p, scalar = 2**255 - 19, bytes(range(32))
    for u in (0, 1, p - 1, p, p + 1):
        assert ecc.x25519(model, scalar, u.to_bytes(32, "little")) == bytes(32)
    assert ecc.x25519(model, scalar, (p + 9).to_bytes(32, "little")) == ecc.x25519(model, scalar)
    with pytest.raises(ecc.InvalidKey, match="32 bytes"):
        ecc.x25519(model, scalar[:31])

"""The `ananyi` core's Verilog at its bus, against the thesis's Table 8 and against the model."""

import random
from collections import Counter

import pytest

from hw.spec.ananyi.bus import HALTED, MEMORY
from hw.spec.ananyi.instructions import Halt
from hw.spec.cores.ananyi import ANANYI
from hw.spec.registers import Command, Register, Status
from hw.spec.units.nist_primes import PRIMES
from pynq_driver.engine.ananyi.model import ImageModelBus
from tests.ananyi import bare
from tests.ananyi.bare import ADD, INV, JUMP, MULT, SIZES, STOP, SUB, image, instruction, put
from tests.conftest import opened_device

TABLE_8 = {
    ADD: (11, 11, 11, 13, 13),
    SUB: (11, 11, 11, 13, 13),
    MULT: (56, 56, 56, 148, 285),
    INV: (3072, 3584, 4096, 6144, 8336),
}
FETCH_AND_DECODE = 6


@pytest.fixture(scope="module")
def rtl():
    for device in opened_device("rtl", ANANYI):
        yield device._supervisor.coprocessor.bus


@pytest.fixture(params=["model", pytest.param("rtl", marks=pytest.mark.full)])
def bus(request):
    return ImageModelBus(ANANYI) if request.param == "model" else request.getfixturevalue("rtl")


def on_both(rtl, words, **options):
    ending = bare.run(rtl, words, **options)
    assert ending == bare.run(ImageModelBus(ANANYI), words, **options)
    return ending


def cycles(rtl, *instructions):
    ending = on_both(rtl, image(*instructions, instruction(STOP), at100=3, at120=5))
    assert ending.halt is Halt.STOP
    return ending.cycles - FETCH_AND_DECODE


@pytest.mark.full
def test_stop_and_jump_take_only_their_fetch_and_decode(rtl):
    assert cycles(rtl) == 0
    assert cycles(rtl, instruction(JUMP, 2)) == FETCH_AND_DECODE


@pytest.mark.full
@pytest.mark.parametrize("code", range(5))
def test_transfers_take_table_8s_cycles_and_operations_no_more(rtl, code):
    for opcode in (ADD, SUB, MULT):
        bare_operation = cycles(rtl, instruction(opcode | code))
        assert bare_operation - FETCH_AND_DECODE <= TABLE_8[opcode][code]
        for operands, result, transfers in [
            ((100, 120), 140, 2),
            ((100, 120), 0, 1),
            ((100, 0), 0, 1),
            ((0, 120), 0, 1),
            ((0, 0), 140, 1),
        ]:
            taken = cycles(rtl, instruction(opcode | code, *operands, result))
            assert taken == bare_operation + transfers * SIZES[code]
    product = instruction(MULT | code, 100, 120, 140)
    assert cycles(rtl, *[product] * 20) == 20 * cycles(rtl, product)


@pytest.mark.full
@pytest.mark.parametrize("code", range(5))
def test_inversions_stay_within_the_thesiss_worst_case(rtl, code):
    p, size = PRIMES[code].value, SIZES[code]
    for a in (1, 2, p - 1, p - 2, p // 2, p // 3, 1 << p.bit_length() - 1):
        put(words := image(instruction(INV | code, 100, 511, 0), instruction(STOP)), 100, size, a)
        words[1] |= 140
        ending = on_both(rtl, words)
        assert bare.value(ending.words, 140, size) == pow(a, -1, p)
        assert ending.cycles - 2 * (FETCH_AND_DECODE + size) <= TABLE_8[INV][code]


@pytest.mark.full
@pytest.mark.parametrize("code", range(5))
def test_an_operand_is_refused_exactly_from_the_prime_up(rtl, code):
    p, size = PRIMES[code].value, SIZES[code]
    near = {p ^ 1 << bit for bit in range(0, 32 * size, 31)} | {p - 1, p, p + 1}
    for index, number in enumerate(sorted(near)):
        words = image(instruction(ADD | code, 100, 120, 140), instruction(STOP))
        put(words, (100, 120)[index % 2], size, number)
        expected = Halt.STOP if number < p else Halt.UNREDUCED_OPERAND
        assert on_both(rtl, words).halt is expected


@pytest.mark.full
@pytest.mark.parametrize(
    ("words", "halt", "pc"),
    [
        *[
            (image(instruction(opcode, 9, 9, 9)), Halt.UNDEFINED_OPCODE, 2)
            for opcode in range(30)
            if opcode % 8 > 4
        ],
        (image(instruction(ADD | 4, 496, 9, 9)), Halt.PAST_THE_END, 2),
        (image(instruction(ADD, 9, 507, 9)), Halt.PAST_THE_END, 2),
        (image(instruction(ADD | 2, 9, 9, 505)), Halt.PAST_THE_END, 2),
        (image(instruction(ADD | 4, 495, 495, 495), instruction(STOP)), Halt.STOP, 3),
        (image(instruction(JUMP, 0)), Halt.RESERVED_ADDRESS, 0),
        (image(instruction(JUMP, 511)), Halt.RESERVED_ADDRESS, 0),
        (image(instruction(JUMP, 511), at511=instruction(STOP)), Halt.STOP, 0),
        (image(instruction(INV, 9, 0, 9)), Halt.ZERO_INVERSE, 2),
        (
            image(instruction(SUB | 4, 0, 9, 0), instruction(ADD, 9, 0, 9), at9=1),
            Halt.UNREDUCED_OPERAND,
            3,
        ),
    ],
    ids=lambda each: each.name if isinstance(each, Halt) else "",
)
def test_a_failed_check_stops_the_machine_before_it_writes(rtl, words, halt, pc):
    ending = on_both(rtl, words)
    assert (ending.halt, ending.pc, ending.words) == (halt, pc, words)


def random_image(draw):
    """Mostly sound instructions on values that may overlap each other, and the program."""
    codes = draw.choice([range(5), *([code] for code in range(5))])
    words = [draw.getrandbits(32) for _ in range(512)]
    places = [draw.randrange(60, 496) for _ in range(4)] + list(range(100, 480, 40))
    for place in places:
        put(words, place, 17, draw.randrange(PRIMES[min(codes)].value))

    def address():
        odd = draw.randrange(512)
        return draw.choices([0, draw.choice(places[4:]), draw.choice(places), odd], [30, 60, 3, 1])[
            0
        ]

    length = draw.randrange(1, 58)
    for at in range(1, length):
        opcode = draw.choices([ADD, SUB, MULT, INV, JUMP, None], [30, 30, 30, 4, 4, 0.5])[0]
        if opcode is JUMP:
            words[at] = instruction(JUMP, draw.choice([at + 2, at + 3, 511]), address(), address())
        elif opcode is not None:
            words[at] = instruction(opcode | draw.choice(codes), address(), address(), address())
    words[length] |= instruction(STOP)
    return words


@pytest.mark.full
def test_random_images_agree_in_every_word_and_cycle(rtl):
    images = 5000
    draw = random.Random(images)
    endings = [on_both(rtl, random_image(draw), patience=200_000) for _ in range(images)]
    halts = Counter(ending.halt for ending in endings if ending)
    assert halts.keys() == set(Halt) - {Halt.UNFINISHED}
    assert halts[Halt.STOP] > images // 5


def test_a_busy_machine_refuses_its_memory_and_a_second_start(bus):
    words = image(*[instruction(MULT | 4, 100, 100, 100)] * 9, instruction(STOP), at100=3)
    expected = bare.run(bus, words).words
    for access in (
        lambda: bare.write(bus, MEMORY.offset + 400, 7),
        lambda: bare.write(bus, Register.PROGRAM, 7),
        lambda: bare.write(bus, Register.COMMAND, Command.RUN),
        lambda: bus.read(MEMORY.offset + 400, 1).tolist() == [0] or pytest.fail("it was read"),
    ):
        bare.begin(bus, words)
        access()
        assert bare.status(bus) == Status.BUSY | Status.REFUSED
        assert bare.finish(bus)
        assert bus.read(MEMORY.offset, 512).tolist() == expected


def test_what_the_machine_lacks_is_refused(bus):
    for access in (
        lambda: bare.write(bus, Register.COMMAND, Command.RUN_BLOCK),
        lambda: bare.write(bus, Register.SHAPE, 1),
        lambda: bare.write(bus, HALTED.offset, 1),
        lambda: bare.write(bus, MEMORY.offset + 2048, 1),
        lambda: bus.read(MEMORY.offset + 2044, 2),
    ):
        bare.reset(bus)
        access()
        assert bare.status(bus) == Status.REFUSED
        assert not bus.read(MEMORY.offset, 512).any()


@pytest.mark.parametrize("opcode", [ADD, MULT, INV])
def test_a_reset_in_any_cycle_leaves_nothing(bus, opcode):
    endless = image(instruction(opcode | 3, 100, 100, 140), instruction(JUMP, 1), at100=3)
    store_a = image(instruction(ADD | 4, 0, 0, 100), instruction(STOP), at100=1)
    for delay in range(0, 60, 2) if opcode == ADD else range(0, 130, 13):
        bare.begin(bus, endless)
        bus.pause(delay)
        bare.reset(bus)
        assert not bus.read(MEMORY.offset, 512).any()
        assert bare.run(bus, store_a).words[100:] == [0] * 412

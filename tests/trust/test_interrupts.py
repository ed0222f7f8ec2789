"""Ctrl-C at any point: the next call is right, from any thread, and the core is wiped."""

import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from random import Random

import pytest

import pynq_driver as ecc
from hw.spec import registers
from pynq_driver.engine.backends.model import ModelBus
from pynq_driver.engine.supervisor.jobs import unpack_values
from tests.inside import auto_on_model, buffers_of, bus_of, supervisor_of
from tests.references.pyca import Twin
from tests.trust.cores import each_core
from tests.trust.small_curves import SMALL_CURVES, Judge

PACKAGE = Path(ecc.__file__).parent
CURVE = SMALL_CURVES[0]
JUDGE, OTHER = Judge(CURVE, 101), Judge(SMALL_CURVES[1], 202)
MESSAGES = [b"one", b"two", b"three"]
PATIENCE = 60
FULL = pytest.mark.full


class Trap:
    """Raises KeyboardInterrupt at the events of these numbers."""

    def __init__(self, *numbers):
        self.numbers, self.events = numbers, 0

    def event(self):
        self.events += 1
        if self.events - 1 in self.numbers:
            raise KeyboardInterrupt


@contextmanager
def at_bus_calls(device, trap):
    """An event just before and just after each."""
    bus = bus_of(device)

    def trapped(method):
        def call(*arguments):
            trap.event()
            result = method(*arguments)
            trap.event()
            return result

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("read", "write", "read_word", "write_word", "pause", "allocate"):
            patch.setattr(bus, name, trapped(getattr(bus, name)))
        yield


def traced(work, trap, *where):
    """Run `work` with an event at each line of these parts of the package, and of contextlib."""
    prefixes = (*(str(PACKAGE / part) for part in where), sys.modules["contextlib"].__file__)

    def line(frame, event, _):
        if event == "line":
            trap.event()
        return line

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: line if frame.f_code.co_filename.startswith(prefixes) else None)
    try:
        work()
    finally:
        sys.settrace(before)


def interrupted(work):
    """The exception. A notebook keeps it, and with it every frame that it came through."""

    # A tracer that raises as an `except` block ends leaves that block's exception current, for all
    # later tests. A generator has an exception state of its own.
    def apart():
        try:
            work()
        except KeyboardInterrupt as interrupt:
            yield interrupt

    return next(apart(), None)


def batch_then_single(device):
    key = device.private_key(CURVE, JUDGE.d)
    key.sign_many(MESSAGES)
    key.exchange(JUDGE.point)


def failing_batch(device):
    """Its clean-up is there to be interrupted."""

    def messages():
        yield from MESSAGES
        raise ConnectionError

    try:
        device.private_key(CURVE, JUDGE.d).sign_many(messages())
    except ConnectionError:
        device.private_key(OTHER.curve, OTHER.d).public_key()


def check_goes_on(device):
    def next_call():
        before = device.last_run
        signatures = device.private_key(CURVE, JUDGE.d).sign_many(MESSAGES[:2], hash="sha256")
        assert device.last_run is not before and device.last_run.backend == device.backend
        verdicts.extend(map(JUDGE.accepts, signatures, MESSAGES))

    verdicts = []
    thread = threading.Thread(target=next_call, daemon=True)
    thread.start()
    thread.join(PATIENCE)
    assert verdicts == [True, True]


def is_free(device):
    """Whether this thread has left its call, and another can take the core."""
    supervisor, taken = supervisor_of(device), []

    def take():
        with supervisor.call():
            taken.append(True)

    thread = threading.Thread(target=take, daemon=True)
    thread.start()
    thread.join(PATIENCE)
    return taken and not supervisor._tallies


def check_wiped(device):
    assert not any(buffer.array.any() for buffer in buffers_of(device))
    if isinstance(bus := bus_of(device), ModelBus):
        engine = bus._engine
        assert bus._activity is None
        assert not any(engine.data) and not engine.windows[registers.JOBS].any()


@pytest.fixture
def core():
    return "fast"


@pytest.fixture
def small_blocks(request, core):
    backend = request.param
    if backend == "auto":
        device = auto_on_model()
    else:
        request.getfixturevalue(backend)
        device = ecc.connect(backend, core)
    supervisor_of(device).BLOCK_JOBS = 2
    with device:
        yield device


@each_core
@pytest.mark.parametrize(
    ("small_blocks", "again"),
    [
        ("model", 1),
        *(
            pytest.param(*each, marks=FULL)
            for each in [("model", None), ("model", 4), ("virtual", None)]
        ),
    ],
    indirect=["small_blocks"],
)
def test_at_every_bus_call(small_blocks, again):
    """With `again`, a second Ctrl-C comes that many events later, in the clean-up."""
    device = small_blocks

    def run(trap):
        supervisor_of(device).reload()
        with at_bus_calls(device, trap):
            return interrupted(lambda: batch_then_single(device))

    run(Trap())
    run(counter := Trap())
    assert counter.events > 60
    for number in range(0, counter.events, 5 if again else 1):
        kept = run(Trap(number, again and number + again))
        assert kept or number > 60  # the number of polls can differ
        check_wiped(device)
        check_goes_on(device)


@pytest.mark.full
@pytest.mark.parametrize(
    ("small_blocks", "work", "sample"),
    [
        ("model", failing_batch, 15),
        ("auto", batch_then_single, 15),
        pytest.param("model", batch_then_single, 500, marks=FULL),
        pytest.param("auto", failing_batch, 500, marks=FULL),
        pytest.param("virtual", failing_batch, 15, marks=FULL),
    ],
    indirect=["small_blocks"],
)
def test_at_seeded_lines(small_blocks, work, sample):
    """Most lines that run are the compiler's or the model's, so the others get samples too."""
    for where in (
        ["engine/supervisor"],
        ["crypto/keys", "crypto/schemes", "engine/backends/board"],
        [""],
    ):
        work(small_blocks)
        traced(lambda: work(small_blocks), counter := Trap(), *where)
        for number in Random(8).sample(range(counter.events), min(sample, counter.events)):
            trap = Trap(number)
            kept = interrupted(lambda t=trap, w=where: traced(lambda: work(small_blocks), t, *w))
            check_goes_on(small_blocks)
            check_wiped(small_blocks)
            del kept
    assert sys.exc_info() == (None, None, None)


def test_at_every_line_of_taking_and_leaving_the_device(software):
    def empty_call():
        with supervisor_of(software).call():
            pass

    traced(empty_call, counter := Trap(), "engine/supervisor")
    for number in range(counter.events):
        kept = interrupted(lambda n=number: traced(empty_call, Trap(n), "engine/supervisor"))
        assert kept and is_free(software)


def test_at_every_line_of_a_warm_call():
    device = ecc.connect("model")
    key = device.private_key(CURVE, JUDGE.d)

    def work():
        assert key.exchange(JUDGE.point) == JUDGE.exchange(JUDGE.point)

    work()
    traced(work, counter := Trap(), "engine/supervisor", "crypto/schemes/operation.py")
    for number in range(counter.events):
        trap = Trap(number)
        kept = interrupted(
            lambda t=trap: traced(work, t, "engine/supervisor", "crypto/schemes/operation.py")
        )
        assert kept and is_free(device)
        check_wiped(device)
        work()


def test_at_every_line_of_autos_redo():
    """The next call is on the core again."""
    device = auto_on_model()

    def redone():
        with supervisor_of(device).call() as tally:
            supervisor_of(device).after_fault(ecc.HardwareError("a flipped bit"), list, tally)

    traced(redone, counter := Trap(), "engine/supervisor/supervisor.py")
    for number in range(counter.events):
        interrupted(lambda n=number: traced(redone, Trap(n), "engine/supervisor/supervisor.py"))
        check_goes_on(device)


def test_at_every_line_of_closing():
    def opened():
        device = ecc.connect("model")
        device.private_key(CURVE, JUDGE.d).sign_many(MESSAGES[:1])
        device.add(CURVE, JUDGE.point, JUDGE.point)
        return device

    where = (
        "engine/supervisor/supervisor.py",
        "engine/supervisor/core_driver.py",
        "engine/supervisor/lease.py",
    )
    traced(opened().close, counter := Trap(), *where)
    for number in range(counter.events):
        device = opened()
        kept = interrupted(lambda d=device, n=number: traced(d.close, Trap(n), *where))
        device.close()
        assert kept and not buffers_of(device)
        check_wiped(device)


def test_no_nonce_of_an_interrupted_block_is_used_again(monkeypatch):
    """Every nonce that reaches the core counts, whether or not its signature came out."""
    model = ecc.connect("model", blinding=False)  # whose jobs are d, k and z
    supervisor, nonces = supervisor_of(model), []
    start, key = supervisor.start_block, model.private_key("P-192", 7)

    def interrupt_two_blocks(routine, jobs, *rest):
        nonces.extend(unpack_values(jobs, routine.words)[1::3])
        block = start(routine, jobs, *rest)
        if len(nonces) < 6:
            raise KeyboardInterrupt
        return block

    monkeypatch.setattr(supervisor, "start_block", interrupt_two_blocks)
    for _ in range(2):
        assert interrupted(lambda: key.sign_many([b"same"] * 2))
    assert all(Twin("P-192", 7).accepts(made, b"same") for made in key.sign_many([b"same"] * 2))
    assert len(set(nonces)) == 6


def test_an_interrupted_stream_never_slips(software):
    key = software.private_key(CURVE, JUDGE.d)

    def read(stream, signatures):
        for signature in stream:
            signatures.append(signature)

    def run(trap):
        stream, signatures = key.sign_stream(MESSAGES, hash="sha256", max_delay=PATIENCE), []
        interrupted(lambda: traced(lambda: read(stream, signatures), trap, "crypto/keys/stream.py"))
        try:
            read(stream, signatures)
        except ecc.InvalidArgument as refusal:
            assert "interrupted" in str(refusal)
        else:
            assert len(signatures) == len(MESSAGES)
        assert all(map(JUDGE.accepts, signatures, MESSAGES))

    run(counter := Trap())
    for number in range(counter.events):
        run(Trap(number))

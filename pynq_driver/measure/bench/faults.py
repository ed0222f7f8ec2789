"""What single flipped bits do to calls on `rtl`, judged by pyca/cryptography."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from hw.spec.core import Core
from hw.spec.cores import FAST
from pynq_driver.crypto.curves import get_curve
from pynq_driver.crypto.schemes.columns import unpack_pair
from pynq_driver.crypto.schemes.ecdsa.routines import sign
from pynq_driver.crypto.schemes.optional import require_cryptography
from pynq_driver.device import Device
from pynq_driver.engine.supervisor import Block, CoreDriver, Supervisor, Tally
from pynq_driver.engine.supervisor.jobs import Work, unpack_values
from pynq_driver.errors import BatchError, Error, HardwareError, InvalidSignature
from pynq_driver.measure.bench.injection import RESIDENT, FaultyBus
from pynq_driver.measure.bench.text import table

HARMLESS, DETECTED, WRONG, STUCK = VERDICTS = ("harmless", "detected", "released wrong", "stuck")
OPERATIONS = (
    *("sign", "exchange", "verify", "public_key"),
    *("sign_many", "exchange_many", "verify_many"),
)
_CURVE = get_curve("P-256")
_BATCH = 2
_TRIES_TO_RECOVER = 2


@dataclass
class Campaign:
    """A fault is `stuck` if it was detected, but the device did not work again after its reset."""

    verify_results: bool
    by_part: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    by_operation: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    worst: list[str] = field(default_factory=list)
    """Each fault that was released wrong or stuck."""

    @property
    def total(self) -> Counter[str]:
        return sum(self.by_part.values(), Counter())


class _Witness(Supervisor):
    """Notes the nonces: a signature that used another one verifies, and may give the key away."""

    nonces: set[int]

    def run_job(self, work: Work, job: bytes, tally: Tally) -> bytes:
        self._note(work, job)
        return super().run_job(work, job, tally)

    def start_block(self, work: Work, jobs: bytes, *rest: Any, **named: Any) -> Block:
        self._note(work, jobs)
        return super().start_block(work, jobs, *rest, **named)

    def _note(self, work: Work, jobs: bytes) -> None:
        if work is sign(_CURVE):
            self.nonces.update(unpack_values(jobs, work.words)[1::3])


class _Subject:
    """A fresh core. Each operation says whether all that it returned was right."""

    def __init__(self, core: Core, verify_results: bool, draw: random.Random) -> None:
        from cryptography.hazmat.primitives.asymmetric import ec

        self.bus, self._draw, self._ec = FaultyBus(core), draw, ec
        self.supervisor = _Witness(CoreDriver(self.bus, core))
        self.supervisor.nonces = set()
        self._device = Device(self.supervisor, verify_results=verify_results)
        self._d = self._scalar()
        self._key, self._twin = self._device.private_key(_CURVE, self._d), self._pyca(self._d)
        self._public = self._device.public_key(_CURVE, _point(self._twin.public_key()))

    def _scalar(self) -> int:
        return self._draw.randrange(1, _CURVE.order)

    def _pyca(self, d: int) -> Any:
        return self._ec.derive_private_key(d, self._ec.SECP256R1())

    def _ecdsa(self) -> Any:
        from cryptography.hazmat.primitives.hashes import SHA256

        return self._ec.ECDSA(SHA256())

    def _is_right(self, raw: bytes, message: bytes) -> bool:
        from cryptography import exceptions
        from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

        r, s = unpack_pair(raw)
        try:
            self._twin.public_key().verify(encode_dss_signature(r, s), message, self._ecdsa())
        except exceptions.InvalidSignature:
            return False
        z, n = int.from_bytes(hashlib.sha256(message).digest(), "big"), _CURVE.order
        return (z + r * self._d) * pow(s, -1, n) % n in self.supervisor.nonces

    def _peer(self) -> tuple[Any, bytes]:
        public = self._pyca(self._scalar()).public_key()
        return _point(public), self._twin.exchange(self._ec.ECDH(), public)

    def sign(self) -> bool:
        message = self._draw.randbytes(8)
        return self._is_right(self._key.sign(message, format="raw"), message)

    def exchange(self) -> bool:
        point, secret = self._peer()
        return self._key.exchange(point) == secret

    def public_key(self) -> bool:
        d = self._scalar()
        found = self._device.private_key(_CURVE, d).public_key().point
        return found == _point(self._pyca(d).public_key())

    def verify(self) -> bool:
        forged = self._draw.random() < 0.5
        try:
            self._public.verify(self._twin.sign(b"", self._ecdsa()), b"?" * forged)
        except InvalidSignature:
            return forged
        return not forged

    def verify_many(self) -> bool:
        signatures = [self._twin.sign(b"", self._ecdsa())] * 2
        return _all_right(lambda: self._public.verify_many(signatures, [b"", b"?"]), [True, False])

    def sign_many(self) -> bool:
        messages = [self._draw.randbytes(8) for _ in range(_BATCH)]
        return _all_right(
            lambda: self._key.sign_many(messages, format="raw"), messages, self._is_right
        )

    def exchange_many(self) -> bool:
        points, secrets = zip(*(self._peer() for _ in range(_BATCH)), strict=True)
        return _all_right(lambda: self._key.exchange_many(points), secrets)


def _point(public: Any) -> tuple[int, int]:
    numbers = public.public_numbers()
    return numbers.x, numbers.y


def _all_right(
    call: Callable[[], list[Any]],
    expected: Iterable[Any],
    is_right: Callable[[Any, Any], bool] = lambda found, wanted: found == wanted,
) -> bool:
    """A batch that fails still releases its other items."""
    try:
        return all(map(is_right, call(), expected))
    except BatchError as error:
        pairs = zip(error.results, expected, strict=True)
        if all(found is None or is_right(found, wanted) for found, wanted in pairs):
            raise
        return False


def _verdict(call: Callable[[], bool]) -> str:
    """The struck call and the next, in which damage that stayed would show."""
    verdict = HARMLESS
    for _ in range(2):
        try:
            if not call():
                return WRONG
        except Error:
            verdict = DETECTED
            break
    for _ in range(_TRIES_TO_RECOVER * (verdict == DETECTED)):
        try:
            return DETECTED if call() else WRONG
        except Error:
            verdict = STUCK
    return verdict


def run_campaign(
    faults: int,
    verify_results: bool,
    *,
    core: Core = FAST,
    seed: int = 0,
    parts: Iterable[str] = (),
) -> Campaign:
    """The faults go to each operation and each part in turn, at a random cycle of the run."""
    require_cryptography("judge the results")
    from tqdm import tqdm

    campaign, subjects = Campaign(verify_results), {}
    for number in tqdm(range(faults), "Flipping bits", leave=False, disable=None):
        turn, position = divmod(number, len(OPERATIONS))
        operation, draw = OPERATIONS[position], random.Random(f"{seed} {number}")
        if operation not in subjects:
            subjects[operation] = _warmed(core, operation, verify_results, draw)
        subject, cycles = subjects[operation]
        choices = sorted(parts or subject.bus.parts)
        part = choices[turn % len(choices)]
        subject.bus.arm(draw.randrange(cycles), part, draw)
        verdict = _verdict(getattr(subject, operation))
        if subject.bus.struck is None:
            raise HardwareError(f"{operation} ended before its fault was due")
        campaign.by_part[part][verdict] += 1
        campaign.by_operation[operation][verdict] += 1
        if verdict in (WRONG, STUCK):
            campaign.worst.append(f"{verdict}: {operation}, {subject.bus.struck}")
        # No fault may meet what is left of another.
        if verdict in (WRONG, STUCK) or (verdict == HARMLESS and part in RESIDENT):
            subjects.pop(operation)[0].bus.close()
    for subject, _ in subjects.values():
        subject.bus.close()
    return campaign


def _warmed(
    core: Core, operation: str, verify_results: bool, draw: random.Random
) -> tuple[_Subject, int]:
    """A core with the operation's programs resident, and the cycles that it runs for in a call."""
    subject = _Subject(core, verify_results, draw)
    for _ in range(2):
        before = subject.bus.running_cycles
        if not getattr(subject, operation)():
            raise HardwareError(f"{operation} gave a wrong result with no fault")
    return subject, subject.bus.running_cycles - before


def describe(campaign: Campaign) -> Iterator[str]:
    """Give the lines that report a campaign."""
    setting = "With verify_results" if campaign.verify_results else "By default"
    for rows in (campaign.by_operation, campaign.by_part | {"all": campaign.total}):
        yield from table(
            (setting, *VERDICTS),
            [(name, *(str(counts[each]) for each in VERDICTS)) for name, counts in rows.items()],
        )

"""The entry point: a back end, and the keys and point arithmetic that run on it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast, overload

from hw.spec.core import Core
from hw.spec.image_core import CYCLE_LIMIT, ImageCore
from pynq_driver.common import display
from pynq_driver.common.arguments import BytesLike, as_integer, in_step
from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.curves.points import as_point
from pynq_driver.crypto.keys import (
    PrivateKey,
    PublicKey,
    private_key_of,
    public_key_of,
)
from pynq_driver.crypto.keys.batch import run_items
from pynq_driver.crypto.schemes import arithmetic
from pynq_driver.crypto.schemes.families import curve_family, family_of
from pynq_driver.crypto.schemes.family import PublicLike, SignatureOptions
from pynq_driver.crypto.schemes.hashes import Identity, as_bytes
from pynq_driver.crypto.schemes.optional import require_cryptography
from pynq_driver.crypto.schemes.runner import Runner, RunnerOwner
from pynq_driver.crypto.schemes.secret import LocalSecret
from pynq_driver.device.assistance import assistant_for
from pynq_driver.device.selection import open_supervisor, swap_core
from pynq_driver.engine.supervisor import BusCost, Supervisor
from pynq_driver.errors import BackendUnavailable, InvalidArgument, InvalidKey

# What signing does not need is imported where it is used, as imports are slow on the board.
if TYPE_CHECKING:
    from overlay.simulator.simulator import Storage
    from pynq_driver.crypto.keys.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
    from pynq_driver.crypto.keys.x25519 import X25519PrivateKey, X25519PublicKey
    from pynq_driver.device.profile import Profile
    from pynq_driver.device.service.client import ClientSupervisor
    from pynq_driver.device.service.connection import Service
    from pynq_driver.device.service.keys import Keys
    from pynq_driver.device.traces import Traces
    from pynq_driver.engine.supervisor.activity import Activity
    from pynq_driver.engine.supervisor.run import Run
    from pynq_driver.papers.ananyi import Assembly
    from pynq_driver.scheduler import Schedule
    from pynq_driver.scheduler.choice import Choice
    from pynq_driver.scheduler.field import FiniteField
    from pynq_driver.scheduler.options import Options

_Private: TypeAlias = "PrivateKey | X25519PrivateKey | Ed25519PrivateKey"
_Public: TypeAlias = "PublicKey | X25519PublicKey | Ed25519PublicKey"
Key: TypeAlias = "_Private | _Public"
_ED25519: TypeAlias = Literal["Ed25519"]
_X25519: TypeAlias = Literal["X25519"]


def connect(
    backend: str = "auto",
    core: str | Core = "fast",
    *,
    overlay: Any = None,
    allow_variable_time: bool = False,
    use_openssl: bool = True,
    verify_results: bool = False,
    blinding: bool | None = None,
    **options: Any,
) -> Device:
    """Open a device. Close it when done, or use it in a `with` block.

    `backend` is "board", "service", "virtual", "rtl", "amaranth", "model" or "software"; or "auto"
    (the first of service, board and software) or "best" (the first of service, board, rtl and
    model). The option `address` is the service's socket, or "ssh://user@host".

    Where PYNQ is involved, `overlay` is a bitstream's path, a loaded `pynq.Overlay` or one block of
    it, and the option `completion` is "polling" or "interrupt".

    A core whose timing depends on secrets refuses private keys unless
    `allow_variable_time` is set. In software, private keys go to OpenSSL where pyca/cryptography
    serves their curve; `use_openssl=False` keeps them in the formulas that the core runs.

    Every job checks itself against a flipped bit. As a second opinion, `verify_results` verifies
    each signature and repeats the other work of keys. Work on secrets takes random masks, unless
    `blinding` is False. If it is True, the core also gets only fresh random shares of each key.
    """
    supervisor = open_supervisor(backend, core, overlay, **options)
    return Device(
        supervisor,
        allow_variable_time=allow_variable_time,
        use_openssl=use_openssl,
        verify_results=verify_results,
        blinding=blinding,
        overlay=overlay,
        options=options,
    )


class Device(RunnerOwner):
    """A coprocessor, or what stands in for one. Made by `connect`. Threads may share it."""

    def __init__(
        self,
        supervisor: Supervisor,
        *,
        allow_variable_time: bool = False,
        overlay: Any = None,
        options: dict[str, Any] | None = None,
        **protections: Any,
    ) -> None:
        self._supervisor = supervisor
        if supervisor.backend == "service":
            protections = self._client().connection.agree_on_protections(**protections)
        self._runner = Runner(supervisor, **protections)
        supervisor.routes.allow_variable_time = allow_variable_time
        supervisor.routes.assistant_for = assistant_for
        self._overlay, self._options = overlay, options or {}

    @property
    def backend(self) -> str:
        """The back end in use: never "auto" or "best", but the one that they chose."""
        return self._supervisor.backend

    @property
    def core(self) -> Core | None:
        """The core, with its `name`. None in software."""
        return self._supervisor.core

    @property
    def clock_mhz(self) -> float | None:
        """The board's clock, or off the board the core's estimated one. None in software."""
        return self._supervisor.clock_mhz

    @property
    def fallbacks(self) -> int:
        """How often "auto" has used software in place of the board or the service."""
        return self._supervisor.fallbacks

    @property
    def last_run(self) -> Run | None:
        """The cost of the last call that computed anything."""
        return self._supervisor.last_run

    def serves(self, curve: str | Curve) -> bool:
        """Whether the core has the curve's field. Software has every one."""
        family = family_of(curve)
        return self.core is None or family.served_by(self.core)

    @property
    def bus_cost(self) -> BusCost:
        """What `last_run.breakdown` prices transfers at, off the board. It can be set."""
        return self._supervisor.rates.bus_cost

    @bus_cost.setter
    def bus_cost(self, cost: BusCost) -> None:
        if not isinstance(cost, BusCost):
            raise InvalidArgument(f"bus_cost must be a BusCost, not {type(cost).__name__}")
        self._supervisor.rates = self._supervisor.rates._replace(bus_cost=cost)

    @overload
    def generate_key(self, curve: _X25519) -> X25519PrivateKey: ...  # type: ignore[overload-overlap]
    @overload
    def generate_key(self, curve: _ED25519) -> Ed25519PrivateKey: ...  # type: ignore[overload-overlap]
    @overload
    def generate_key(self, curve: str | Curve) -> PrivateKey: ...
    def generate_key(self, curve: str | Curve) -> _Private:
        """Draw a fresh private key."""
        family = family_of(curve)
        self._runner.check_private_use()
        return self._own_key(family.random_secret())

    @overload
    def private_key(self, curve: _X25519, d: BytesLike) -> X25519PrivateKey: ...
    @overload
    def private_key(self, curve: _ED25519, d: BytesLike) -> Ed25519PrivateKey: ...
    @overload
    def private_key(self, curve: str | Curve, d: int) -> PrivateKey: ...
    def private_key(self, curve: str | Curve, d: Any) -> _Private:
        """The key with the scalar d, in 1..order-1. X25519's and Ed25519's are 32 bytes."""
        self._runner.check_private_use()
        family = family_of(curve)
        value, public = family.split_private(d)
        key = self._own_key(family.secret(value))
        if public is not None and public != key.public_key()._value:
            raise InvalidKey(
                "the second half of the private key is not the public key of its first"
            )
        return key

    def _own_key(self, secret: LocalSecret) -> Any:
        if self.backend == "service":
            from pynq_driver.device.service.lending import lent_if_possible

            secret = lent_if_possible(self._runner, secret)
        return private_key_of(self._runner, secret)

    @overload
    def public_key(self, curve: _X25519, point: BytesLike) -> X25519PublicKey: ...  # type: ignore[overload-overlap]
    @overload
    def public_key(self, curve: _ED25519, point: BytesLike) -> Ed25519PublicKey: ...  # type: ignore[overload-overlap]
    @overload
    def public_key(self, curve: str | Curve, point: PublicLike) -> PublicKey: ...
    def public_key(self, curve: str | Curve, point: PublicLike) -> _Public:
        """The key with this point: (x, y) or SEC 1 bytes. X25519's and Ed25519's are 32 bytes."""
        return public_key_of(self._runner, family_of(curve), point)

    def load_key(
        self, data: BytesLike | str | dict[str, Any], password: BytesLike | str | None = None
    ) -> Key:
        """Open the key in a file's contents, or in a JWK: private, public or a certificate's."""
        from pynq_driver.crypto.keys.formats.reading import read_key

        curve, private, public = read_key(data, password).parts
        if private is None:
            return self.public_key(curve, public)
        key = self.private_key(curve, private)
        if public is not None and public != key.public_key()._value:
            raise InvalidKey("the public key stored in the file does not belong to its private key")
        return key

    @property
    def service(self) -> Service | None:
        """The service that this device is a client of, with its `address` and its own `backend`."""
        return self._client().connection.service if self.backend == "service" else None

    def key_names(self) -> list[str]:
        """List the service's keys that this user may use. Any other back end holds none."""
        return [each.name for each in self.keys.list()] if self.backend == "service" else []

    @property
    def keys(self) -> Keys:
        """The service's keys, to make, import, list, share and remove them."""
        from pynq_driver.device.service.keys import Keys

        return Keys(self._client().ask)

    def service_status(self) -> dict[str, Any]:
        """Give the service's health and counters, as `pynq-ecc status --json` prints them."""
        from pynq_driver.device.service.keys import service_status

        return service_status(self._client().ask)

    def key(self, name: str) -> Any:
        """Give a private key that the service holds. It works there, and cannot be exported."""
        from pynq_driver.device.service.named import named_key

        self._client()  # refuses any other back end
        return named_key(self._runner, name, self.load_key)

    def _client(self) -> ClientSupervisor:
        if self.backend != "service":
            raise BackendUnavailable(
                f"only the service holds keys by name, and this device is on {self.backend}: "
                "start `pynq-ecc serve --keys DIR`, and connect to it"
            )
        return cast("ClientSupervisor", self._supervisor)

    def from_cryptography(self, key: Any) -> Key:
        """A private key, a public key or a certificate's key of pyca/cryptography, as ours."""
        require_cryptography("convert a key")
        from pynq_driver.crypto.keys.adapter import key_file_of

        return self.load_key(key_file_of(key))

    def recover(self, curve: str | Curve, signature: BytesLike, digest: BytesLike) -> PublicKey:
        """Find the key under which a "recoverable" ECDSA signature of a digest is valid.

        Nearly any signature gives some key, so compare the result with the one that you expect.
        """
        from pynq_driver.crypto.schemes.ecdsa.recovery import Recovery

        family, digest = curve_family(get_curve(curve)), as_bytes("a digest", digest)
        point = Recovery(self._runner, family, len(digest)).one((signature, digest))
        return PublicKey(self._runner, family, point)

    def verify_many(
        self,
        curve: str | Curve,
        publics: Iterable[PublicLike],
        signatures: Iterable[BytesLike],
        messages: Iterable[BytesLike],
        *,
        hash: str | None = None,
        format: str = "der",
        id: Identity = None,
    ) -> list[bool]:
        """`PublicKey.verify_many`, with a key of its own for each signature."""
        family = family_of(curve)
        if not hasattr(family, "signature"):
            get_curve(curve)  # says what such keys can do
        options = SignatureOptions(hash, format, id)
        items = in_step(publics=publics, signatures=signatures, messages=messages)
        verifier = family.signature.verifier(self._runner, family, None, options, batch=True)
        return run_items(verifier, items, verdicts=True)

    def multiply(
        self,
        curve: str | Curve,
        k: int,
        point: Point | None,
        *,
        method: str | None = None,
        coordinates: str | None = None,
        partition: str | None = None,
        window: int | None = None,
        inversion: str | None = None,
        shape: str | None = None,
    ) -> Point | None:
        """k times any point of the curve, with None for infinity. k is any integer from 0 up.

        With no option, on a constant-time core, this takes constant time. Else k must be public.
        """
        curve = get_curve(curve)
        options = _options(method, coordinates, partition, window, inversion, shape)
        return self._sum_of_multiples(options, curve, [_term(curve, k, point)])

    def multiply_add(
        self,
        curve: str | Curve,
        k: int,
        first: Point | None,
        m: int,
        second: Point | None,
        **options: Any,
    ) -> Point | None:
        """k * first + m * second, for public scalars. It takes the options of `multiply`."""
        curve = get_curve(curve)
        terms = [_term(curve, k, first), _term(curve, m, second)]
        return self._sum_of_multiples(_options(**options), curve, terms)

    def _sum_of_multiples(
        self, options: Options, curve: Curve, terms: list[tuple[int, Point | None]]
    ) -> Point | None:
        with self._supervisor.call():
            settled = options.settled(curve, terms, self.core)
            if len(terms) == 1 and settled.is_built_in:
                ((k, point),) = terms
                found = point and arithmetic.multiply(self._runner, curve, k, point)
            else:
                scheduled = partial(settled.run, self._supervisor, curve, terms)
                found = arithmetic.checked_point(self._runner, curve, scheduled)
        return display.shown_point(found)

    def add(
        self,
        curve: str | Curve,
        first: Point | None,
        second: Point | None,
        *,
        coordinates: str | None = None,
        partition: str | None = None,
        inversion: str | None = None,
    ) -> Point | None:
        """The sum of any two points of the curve, with None for infinity."""
        if coordinates is None and isinstance(self.core, ImageCore) and self.serves(curve):
            coordinates = "affine"  # The complete formula chooses by value, which it cannot.
        options = {"coordinates": coordinates, "partition": partition, "inversion": inversion}
        if any(option is not None for option in options.values()):
            return self.multiply_add(curve, 1, first, 1, second, **options)
        curve = get_curve(curve)
        finite = [as_point(curve, point) for point in (first, second) if point is not None]
        if len(finite) < 2:
            return finite[0] if finite else None
        return arithmetic.add(self._runner, curve, *finite)

    def double(
        self,
        curve: str | Curve,
        point: Point | None,
        *,
        coordinates: str = "affine",
        partition: str | None = None,
        inversion: str | None = None,
    ) -> Point | None:
        """Twice any point of the curve, with None for infinity."""
        curve = get_curve(curve)
        options = _options("binary-lr", coordinates, partition, inversion=inversion)
        return self._sum_of_multiples(options, curve, [_term(curve, 2, point)])

    def field(self, p: int | str | Curve) -> FiniteField:
        """The operations modulo an odd prime or in a curve's field, each as a job of its own."""
        from pynq_driver.scheduler.field import FiniteField

        return FiniteField(self._supervisor, p)

    def schedule(self, curve: str | Curve, k: int, **options: Any) -> Schedule:
        """The steps of k times the generator under the options of `multiply`. Nothing runs."""
        curve = get_curve(curve)
        return _options(**options).schedule(curve, [_term(curve, k, curve.generator)], self.core)

    def choose(self, curve: str | Curve, k: int, point: Point, **options: Any) -> Choice:
        """What `multiply` picks for `method="auto"` under the same options, and why."""
        curve = get_curve(curve)
        if self.core is None:
            raise InvalidArgument("choosing needs a core's timing, and software has none")
        return _options(**options).choice(curve, [_term(curve, k, point)], self.core)

    def run_image(
        self, image: Iterable[int] | Assembly, *, entry: int = 1, cycle_limit: int = CYCLE_LIMIT
    ) -> list[int]:
        """Run a 512-word memory in the format of Ananyi's thesis, and return it after STOP.

        The `ananyi` core executes it, for at most `cycle_limit` cycles. On any other, the host
        decodes it and refuses every loop.
        """
        from pynq_driver.papers.ananyi.loader import run_image

        return run_image(self._supervisor, image, entry, cycle_limit)

    def profile(
        self,
        operation: str,
        curve: str | Curve,
        *,
        jobs: int | None = None,
        message_bytes: int = 32,
    ) -> Profile:
        """Where the cycles go in "sign", "verify", "exchange" or "multiply", or a batch of them."""
        from pynq_driver.device.profile import profile

        if self.core is None:
            raise InvalidArgument("software has no cycles to profile: connect to model")
        jobs = None if jobs is None else as_integer("jobs", jobs)
        return profile(
            self.core, operation, get_curve(curve), jobs, as_integer("message_bytes", message_bytes)
        )

    def swap_core(self, core: str | Core, *, overlay: Any = None) -> None:
        """Go on with another core, by loading its overlay. Keys stay usable.

        If that fails, the device keeps the core that it had. In software this does nothing.
        """
        swap_core(self._supervisor, core, overlay, self._overlay, self._options)
        self._overlay = overlay

    def activity(self) -> AbstractContextManager[Activity]:
        """Count switching activity in a `with` block, on `connect("rtl", activity=True)`."""
        from pynq_driver.engine.supervisor.activity import measure

        return measure(self._supervisor)

    def storage(self) -> list[Storage]:
        """List what `flip` can reach: each register and memory on `rtl`, and results on `model`."""
        from pynq_driver.device.flips import watched_bus

        return list(watched_bus(self._supervisor).storage)

    def flip(self, name: str, bit: int, entry: int = 0, after: int = 0) -> None:
        """Invert one bit of an item of `storage()`, once, `after` cycles into the next call.

        The cycles of bus transfers count. If that call ends sooner, the count goes on in the next.
        """
        from pynq_driver.device.flips import flip, watched_bus

        flip(watched_bus(self._supervisor), name, bit, entry, after)

    def traces(
        self,
        operation: Callable[[Any], Any],
        inputs: Iterable[Any],
        *,
        noise: float = 0.0,
        seed: int | None = None,
    ) -> Traces:
        """Record the activity of `operation(input)` for each input, as arrays for an attack.

        `noise` is the standard deviation of Gaussian noise, drawn from `seed`. The first input is
        also run once beforehand, to load the programs.
        """
        from pynq_driver.device.traces import record_traces

        return record_traces(self._supervisor, operation, inputs, noise, seed)

    def close(self) -> None:
        """Release the back end. The device's keys can compute nothing afterwards."""
        self._supervisor.close()

    def __enter__(self) -> Device:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        core = f", core {self.core.name}" if self.core else ""
        return f"<Device on {self.backend}{core}>"

    def _repr_html_(self) -> str:
        core, computing = self.core, (self.service or self).backend
        source = "" if computing == "board" else ", estimated"
        return display.facts(
            f"Device on {self.backend}",
            {
                "What runs": display.BACKENDS.get(self.backend),
                "Behind it": self.service and display.BACKENDS.get(computing),
                "Core": core and core.name,
                "Clock": self.clock_mhz and f"{self.clock_mhz:.1f} MHz{source}",
                "Constant time": core and core.constant_time,
            },
        )


def _options(*values: Any, **named: Any) -> Options:
    from pynq_driver.scheduler.options import Options

    return Options(*values, **named)


def _term(curve: Curve, k: Any, point: Point | None) -> tuple[int, Point | None]:
    if (k := as_integer("k", k)) < 0:
        raise InvalidArgument("k must not be negative")
    return k, None if point is None else as_point(curve, point)

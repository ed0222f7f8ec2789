"""From a back end's name to a supervisor. Each back end is imported only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from hw.spec.core import Core
from hw.spec.cores import CORES
from hw.spec.image_core import ImageCore
from overlay.errors import CacheError
from pynq_driver.common.named_cores import get_core
from pynq_driver.device.service.address import NO_SERVICE, address_to_try, chosen_address
from pynq_driver.engine.supervisor import CoreDriver, Supervisor
from pynq_driver.errors import BackendUnavailable, HardwareError, InvalidArgument

if TYPE_CHECKING:
    from threading import RLock

    from pynq_driver.engine.backends.bus import Bus

BACKENDS = ("auto", "best", "board", "virtual", "rtl", "amaranth", "model", "software", "service")
COMPLETIONS = ("polling", "interrupt")
_THROUGH_PYNQ = ("auto", "best", "board", "virtual")
_OBSERVING = {"waveform": ("rtl", "amaranth"), "activity": ("best", "rtl", "model")}
"""The options that look inside a simulation, and the back ends that take each."""
_TAKERS = {**_OBSERVING, "address": ("auto", "best", "service")}


def open_supervisor(
    backend: str, core: str | Core, overlay: Any = None, **options: Any
) -> Supervisor:
    """Open a back end. Only `auto` and `best` ever give another than the one named.

    `overlay` is a bitstream's path, a loaded `pynq.Overlay`, or one block of it, and the option
    `completion` is "polling" or "interrupt". Both apply only where PYNQ is involved. In a
    simulation, the option `waveform` names a VCD file to record to, and `activity` has it counted.
    The option `address` says where the service is.
    """
    _check_arguments(backend, overlay, options)
    core = get_core(core)

    def opened(name: str, replace: bool = True) -> CoreDriver:
        return _driven(_open_bus(name, core, overlay, options, replace), core)

    if backend == "software":
        return Supervisor()
    if backend == "service":
        return _client(chosen_address(options.get("address")), core)
    if backend not in ("auto", "best"):
        return Supervisor(opened(backend))

    # A service can neither load another overlay nor be looked into.
    needs_its_own = overlay is not None or options.get("activity")
    if not needs_its_own and (address := address_to_try(options.get("address"))):
        try:
            return _client(address, core, falls_back=backend == "auto")
        except BackendUnavailable as error:
            # Whoever names another core does not count on the service.
            tell = _log().warning if core == CORES["fast"] else _log().info
            tell("pynq-ecc is not using the service: %s", error)
    try:
        if options.get("activity"):
            raise BackendUnavailable("only a simulation can count activity")
        board = opened("board", replace=False)
    except HardwareError as error:
        if backend == "auto":
            supervisor = Supervisor(falls_back=True)
            supervisor.routes.warn_once(f"pynq-ecc is computing in software: {error}")
            return supervisor
        from pynq_driver.engine.backends.board.linux import FPGA_MANAGER

        # On a PC this is no news, but a board's owner expects the board.
        tell = _log().warning if FPGA_MANAGER.exists() else _log().info
        tell("pynq-ecc is not using the board: %s", error)
    else:
        return Supervisor(board, falls_back=backend == "auto")
    if reason := why_not_rtl():
        _log().info("pynq-ecc is not simulating the Verilog: %s", reason)
        return Supervisor(opened("model"))
    try:
        return Supervisor(opened("rtl"))
    except BackendUnavailable as error:
        if not isinstance(error.__cause__, CacheError):
            raise
        _log().warning("pynq-ecc is not simulating the Verilog: %s", error.__cause__)
        return Supervisor(opened("model"))


def _client(address: str | None, core: Core, falls_back: bool = False) -> Supervisor:
    from pynq_driver.device.service.client import ClientSupervisor

    if address is None:
        raise BackendUnavailable(f"the service's address is {NO_SERVICE!r}: name its socket")
    return ClientSupervisor(address, core, falls_back=falls_back)


def swap_core(
    supervisor: Supervisor, core: str | Core, overlay: Any, present: Any, options: dict[str, Any]
) -> None:
    """Open the same back end on another core. `present` is the overlay to go back to."""
    backend = supervisor.backend
    if options.get("waveform") is not None:
        raise InvalidArgument("a waveform holds one core: connect again, with another file")
    if supervisor.coprocessor and overlay is not None:
        _check_arguments(backend, overlay, {})
    wanted, before = get_core(core), supervisor.core

    def opener(core: Any, overlay: Any) -> Callable[[RLock], CoreDriver]:
        return lambda lock: _driven(_open_bus(backend, core, overlay, options), core, lock)

    supervisor.swap(opener(wanted, overlay), opener(before, present))


def why_not_amaranth() -> str | None:
    """Say what this machine lacks to run Amaranth, or None if it lacks nothing."""
    return "Amaranth is not installed" if find_spec("amaranth") is None else None


def why_not_rtl() -> str | None:
    """What this machine lacks to simulate the Verilog, or None if it lacks nothing."""
    if reason := why_not_amaranth():
        return reason
    from overlay.simulator import missing_tools

    missing = missing_tools()
    return f"this machine lacks {' and '.join(missing)}" if missing else None


def _check_arguments(backend: str, overlay: Any, options: dict[str, Any]) -> None:
    if backend not in BACKENDS:
        raise InvalidArgument(f"unknown back end {backend!r}: choose from {', '.join(BACKENDS)}")
    if unknown := sorted(options.keys() - {"completion", *_TAKERS}):
        raise InvalidArgument(f"unknown option {', '.join(unknown)}")
    for name, backends in _TAKERS.items():
        if options.get(name) not in (None, False) and backend not in backends:
            takers = ", ".join(backends)
            raise InvalidArgument(f"{name} does not apply to {backend}, only to {takers}")
    completion = options.get("completion")
    if completion is not None and completion not in COMPLETIONS:
        raise InvalidArgument(f"completion is {completion!r}: choose {' or '.join(COMPLETIONS)}")
    for name, value in (("overlay", overlay), ("completion", completion)):
        if value is not None and backend not in _THROUGH_PYNQ:
            raise InvalidArgument(
                f"{name} does not apply to {backend}, only to {', '.join(_THROUGH_PYNQ)}"
            )


def _open_bus(
    backend: str, core: Core, overlay: Any, options: dict[str, Any], replace: bool = True
) -> Bus:
    interrupts = options.get("completion") == "interrupt"
    if backend == "board":
        from pynq_driver.engine.backends import board

        return board.open_bus(core, overlay, interrupts, replace)
    if backend == "model" and isinstance(core, ImageCore):
        from pynq_driver.engine.ananyi.model import ImageModelBus

        return ImageModelBus(core, activity=bool(options.get("activity")))
    if backend == "model":
        from pynq_driver.engine.backends.model import ModelBus

        return ModelBus(core, activity=bool(options.get("activity")))
    if backend == "amaranth":
        if reason := why_not_amaranth():
            raise BackendUnavailable(f"amaranth cannot run here: {reason}")
        from pynq_driver.engine.backends.amaranth import AmaranthBus

        return AmaranthBus(core, waveform=options.get("waveform"))
    _require_simulator(backend)
    if backend == "virtual":
        from pynq_driver.engine.backends import virtual

        return virtual.open_bus(core, overlay, interrupts)
    from pynq_driver.engine.backends.rtl import RtlBus

    return RtlBus(core, waveform=options.get("waveform"), activity=bool(options.get("activity")))


def _require_simulator(backend: str) -> None:
    if reason := why_not_rtl():
        raise BackendUnavailable(
            f"{backend} cannot run here: {reason}. The model back end needs no tools."
        )


def _driven(bus: Bus, core: Core, lock: RLock | None = None) -> CoreDriver:
    """Take over the core behind a bus. One that PYNQ has loaded must first prove itself."""
    with ExitStack() as on_failure:
        on_failure.callback(bus.close)
        driver = _driver_of(core)(bus, core, lock)
        on_failure.callback(driver.close)
        if bus.shared:
            from pynq_driver.device.known_answer import check_known_answers

            check_known_answers(Supervisor(driver))
        on_failure.pop_all()
    return driver


def _driver_of(core: Core) -> type[CoreDriver]:
    if not isinstance(core, ImageCore):
        return CoreDriver
    from pynq_driver.engine.ananyi.driver import ImageDriver

    return ImageDriver


def _log() -> Any:
    import logging  # Slow to import on the board, where there is rarely anything to tell.

    return logging.getLogger("pynq_driver.selection")

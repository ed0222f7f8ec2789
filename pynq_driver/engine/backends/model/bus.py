"""The control registers and access rules of `hw.processor.control`, in Python."""

import numpy as np

from hw.spec import isa, registers
from hw.spec.core import Core
from hw.spec.jobs import RunShape
from hw.spec.registers import Command, Register, Status
from hw.spec.transfer import MEMORY_LATENCY
from overlay.simulator.simulator import Storage
from pynq_driver.engine.backends.bus import Buffer, Bus, Words
from pynq_driver.engine.backends.model.engine import Activity, Engine
from pynq_driver.engine.backends.model.flips import Flip, results_of
from pynq_driver.engine.backends.model.memory import Memory
from pynq_driver.engine.backends.model.observed import IssuedOp, Observer
from pynq_driver.engine.backends.model.toggles import Toggles
from pynq_driver.engine.backends.words import setup_crc
from pynq_driver.errors import InvalidArgument

_SETTING_BITS = {
    Register.INTERRUPT_ENABLE: 1,
    Register.SOURCE: 32,
    Register.TARGET: 32,
    Register.PROGRAM: registers.PROGRAM.width,
    Register.SHAPE: registers.SHAPE.width,
}


class ModelBus(Bus):
    """Time passes only in `pause`."""

    name = "model"

    def __init__(
        self, core: Core, memory_latency: int = MEMORY_LATENCY, *, activity: bool = False
    ) -> None:
        self._core, self.counts_activity = core, activity
        self._memory = Memory(memory_latency)
        self._engine = Engine(core, self._memory)
        self._settings: dict[int, int] = dict.fromkeys(_SETTING_BITS, 0)
        self._flags = Status(0)
        self._activity: Activity | None = None
        self._cycles = 0
        self._cycles_ahead = 0
        """Work that the activity has done beyond the time that has passed."""
        self._holds_secrets = False

    @property
    def _shape(self) -> RunShape:
        return RunShape.unpack(self._settings[Register.PROGRAM], self._settings[Register.SHAPE])

    def read(self, offset: int, count: int) -> Words:
        idle = self._activity is None
        offsets = range(offset, offset + 4 * count, 4)
        if offset in registers.CONTROL:
            values = self._control_values()
            return np.array([values.get(each, 0) for each in offsets], np.uint32)
        if offset in registers.RESULTS and idle:
            start = (offset - registers.RESULTS.offset) // 4
            return self._engine.windows[registers.RESULTS][start : start + count].copy()
        if offset in registers.DATA and idle and not self._shape.secret:
            return np.array([self._data_word(each) for each in offsets], np.uint32)
        self._flags |= Status.REFUSED
        return np.zeros(count, np.uint32)

    def _control_values(self) -> dict[int, int]:
        status = self._flags | (Status.SECRET if self._shape.secret else 0)
        status |= Status.BUSY if self._activity else 0
        return {
            **registers.identity(self._core.name, isa.ISA_VERSION, self._core.build_hash),
            Register.STATUS: status,
            Register.CYCLES_LOW: self._cycles % (1 << 32),
            Register.CYCLES_HIGH: self._cycles >> 32,
            Register.PROGRAM_CYCLES: self._engine.program_cycles % (1 << 32),
            Register.CRC: self._engine.crc,
            **self._settings,
        }

    def _data_word(self, offset: int) -> int:
        index = registers.DATA_INDEX.unpack((offset - registers.DATA.offset) // 4)
        data = self._engine.data
        value = data[index["address"]] if index["address"] < len(data) else 0
        return (value >> 32 * index["word"]) % (1 << 32)

    def write(self, offset: int, words: Words) -> None:
        if offset in registers.CONTROL:
            for index, word in enumerate(words):
                self._write_register(offset + 4 * index, int(word))
            return
        window = next((each for each in self._engine.windows if offset in each), None)
        if window is None or window is registers.RESULTS or self._activity:
            self._flags |= Status.REFUSED
            return
        if window is registers.JOBS:
            self._holds_secrets |= bool(self._shape.secret)
        elif window is not registers.KEYS:
            self._wipe_before_setup()
            self._engine.crc = setup_crc(offset, words, self._engine.crc)
        start = (offset - window.offset) // 4
        self._engine.windows[window][start : start + len(words)] = words
        if window is registers.MODULI:
            slots = np.arange(start, start + len(words)) >> registers.MODULI_INDEX.offsets["slot"]
            self._engine.loaded_slots.update((slots % isa.MODULUS_SLOTS).tolist())

    def _write_register(self, offset: int, word: int) -> None:
        if offset == Register.COMMAND:
            self._command(**registers.COMMAND.unpack(word))
        elif offset == Register.JOBS_CRC and not self._activity:
            self._engine.expected_crc = word
        elif offset in _SETTING_BITS and (
            not self._activity or offset == Register.INTERRUPT_ENABLE
        ):
            if offset in (Register.PROGRAM, Register.SHAPE):
                self._wipe_before_setup()
            self._settings[offset] = word % (1 << _SETTING_BITS[Register(offset)])
        else:
            self._flags |= Status.REFUSED

    def _wipe_before_setup(self) -> None:
        if self._holds_secrets:
            list(self._engine.reset())
            self._holds_secrets = False

    def _command(self, command: int, jobs: int) -> None:
        shape = self._shape
        source, target = self._settings[Register.SOURCE], self._settings[Register.TARGET]
        can_run = self._activity is None and shape.fits(self._core) and jobs > 0
        can_run &= Status.CORRUPT not in self._flags
        if command in (Command.CLEAR, Command.RECOVER):
            self._flags &= Status.CORRUPT if command == Command.CLEAR else Status(0)
            self._engine.crc = 0
        elif command == Command.RESET:
            self._engine.erase_keys()
            self._begin(self._engine.reset(), holds_secrets=False)
        elif command == Command.RUN and can_run and jobs <= shape.contexts:
            self._begin(self._engine.run(shape, jobs), bool(shape.secret))
        elif command == Command.RUN_BLOCK and can_run and (source | target) % 4 == 0:
            self._begin(self._engine.run_block(shape, jobs, source, target), bool(shape.secret))
        else:
            self._flags |= Status.REFUSED

    def _begin(self, activity: Activity, holds_secrets: bool) -> None:
        self._activity, self._holds_secrets = activity, holds_secrets
        self._cycles = self._cycles_ahead = 0
        self._flags &= ~Status.DONE
        self._engine.failure = Status(0)

    def pause(self, cycles: int) -> None:
        self._cycles_ahead -= cycles
        while self._activity and self._cycles_ahead <= 0:
            piece = next(self._activity, None)
            if piece is None:
                self._activity = None
                self._flags |= Status.DONE | self._engine.failure
            else:
                self._cycles += piece
                self._cycles_ahead += piece
                if observer := self._engine.observer:
                    observer.advance(piece)

    def observe(self, observer: Observer | None) -> None:
        self._engine.observer = observer

    def start_counting(self) -> None:
        self.observe(Toggles(self._core, self._engine.data))

    def note_operations(self, operations: list[tuple[int, IssuedOp]]) -> None:
        """Until counting stops, add each operation to this list, with its program's first cycle."""
        assert isinstance(self._engine.observer, Toggles)
        self._engine.observer.operations = operations

    def stop_counting(self) -> tuple[dict[str, int], Words]:
        toggles = self._engine.observer
        assert isinstance(toggles, Toggles)
        self.observe(None)
        return toggles.totals()

    @property
    def storage(self) -> list[Storage]:
        """What `flip` can reach."""
        return results_of(self._core)

    def flip(self, name: str, bit: int, entry: int, after: int) -> None:
        """Invert a bit of a unit's result, in place of any flip that is still to come."""
        if isinstance(self._engine.observer, Toggles):
            raise InvalidArgument("the model cannot flip a bit while it counts activity")
        self.observe(Flip(name, bit, entry, after))

    def allocate(self, words: int) -> Buffer:
        return self._memory.allocate(words)

    def close(self) -> None:
        pass

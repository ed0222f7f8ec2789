"""The three campaigns, and their report."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any

from tqdm import tqdm

from hw.spec.core import Core
from pynq_driver.crypto.schemes.families import family_of
from pynq_driver.errors import InvalidArgument
from pynq_driver.measure.bench.text import table
from pynq_driver.measure.faults import targets
from pynq_driver.measure.faults.calls import Calls, call_names
from pynq_driver.measure.faults.trials import (
    STUCK,
    VERDICTS,
    WRONG,
    Flip,
    Subject,
    seeded_randomness,
)

_CURVES = ("P-256", "X25519", "Ed25519", "SM2")
_LONG_CURVE, _LONG_CALLS = "P-384", ("public_key", "sign", "sign_many", "verify", "exchange")
"""Its calls take five times as long, and so only a few are struck unless it is asked for."""
_FEWEST_FLIPS_TO_A_CALL = 6
"""Recording a call costs as much as several flips, so a short campaign takes fewer calls."""


@dataclass
class Campaign:
    """The verdicts of some flips.

    A result is `released_wrong` if it differs or a fault is blamed on the input. A fault is `stuck`
    if it was detected, but the device did not work again.
    """

    core: Core
    seed: int = 0
    protections: dict[str, Any] = field(default_factory=dict)
    by_call: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    by_part: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    worst: list[str] = field(default_factory=list)
    """Each flip that was released wrong or stuck."""

    @property
    def total(self) -> Counter[str]:
        return sum(self.by_part.values(), Counter())

    def at_random(
        self,
        count: int,
        curve: str | None = None,
        *,
        calls: Sequence[str] = (),
        parts: Sequence[str] = (),
    ) -> None:
        """Spread flips evenly over the calls of some curves, and over the parts of the design."""
        draw, curves = random.Random(self.seed), [self._served(curve)] if curve else _CURVES
        chosen = [(each, name) for each in curves for name in calls or call_names(each)]
        if not curve and self._serves(_LONG_CURVE):
            chosen += [(_LONG_CURVE, name) for name in calls or _LONG_CALLS]
        chosen = _sample(chosen, max(1, count // _FEWEST_FLIPS_TO_A_CALL), draw)
        with self._subject() as subject, _progress(count) as progress:
            found = {targets.part_of(each.name, self.core) for each in subject.device.storage()}
            turns = cycle(parts or sorted(found))
            for number, (each, name) in enumerate(chosen):
                self._prepare(subject, each, name)
                struck = list(islice(turns, len(range(number, count, len(chosen)))))
                flips = list(targets.random_flips(subject, self.core, struck, draw))
                self._strike(subject, f"{each} {name}", flips, progress)

    def at_control(self, most: int, curve: str | None = None) -> None:
        """Flip each flip-flop outside the datapath while a signature loads, runs and is stored.

        Only a batch uses the AXI master. The other parts take a batch and a single call by turns.
        """
        draw = random.Random(self.seed)
        with self._subject(short_probe=True) as subject:
            aims = [(*bit, phase) for bit in targets.control_bits(subject) for phase in range(3)]
            by_call = defaultdict(list)
            for aim in (aims := _sample(aims, most, draw)):
                in_master = targets.part_of(aim[0], self.core) == "AXI master"
                by_call["sign_many" if in_master or draw.random() < 0.5 else "sign"].append(aim)
            with _progress(len(aims)) as progress:
                for call, own in by_call.items():
                    label = self._prepare_signing(subject, curve, call)
                    cycles = targets.phases(subject)
                    flips = [Flip(name, bit, 0, draw.choice(cycles[at])) for name, bit, at in own]
                    self._strike(subject, label, flips, progress)

    def at_engine(self, most: int, curve: str | None = None) -> None:
        """Flip each bit of the engine's state, in each cycle of loading and storing a signature."""
        with self._subject(short_probe=True) as subject:
            label = self._prepare_signing(subject, curve, "sign")
            loading, _, storing = targets.phases(subject)
            flips = [
                Flip(name, bit, 0, after)
                for name, bit in targets.control_bits(subject)
                if re.search(targets.ENGINE_STATE, name)
                for after in (*loading, *storing)
            ]
            flips = _sample(flips, most, random.Random(self.seed))
            with _progress(len(flips)) as progress:
                self._strike(subject, label, flips, progress)

    def _subject(self, short_probe: bool = False) -> "closing[Subject]":
        return closing(Subject(self.core, short_probe, **self.protections))

    def _serves(self, curve: str) -> bool:
        return family_of(curve).served_by(self.core)

    def _served(self, curve: str) -> str:
        if not self._serves(name := family_of(curve).name):
            raise InvalidArgument(f"the {self.core.name} core does not have the field of {name}")
        return name

    def _prepare(self, subject: Subject, curve: str, name: str) -> None:
        seed = f"{self.seed} {curve} {name}"
        with seeded_randomness(f"{seed} inputs"):
            call = getattr(Calls(subject.device, curve, random.Random(seed)), name)()
        subject.prepare(call, f"{seed} masks")

    def _prepare_signing(self, subject: Subject, curve: str | None, name: str) -> str:
        if (curve := self._served(curve or _CURVES[0])) in ("X25519", "Ed25519"):
            raise InvalidArgument(f"this campaign signs in one job, which {curve} does not")
        self._prepare(subject, curve, name)
        return f"{curve} {name}"

    def _strike(self, subject: Subject, call: str, flips: list[Flip], progress: Any) -> None:
        for flip in flips:
            verdict, seen = subject.strike(flip)
            self.by_call[call][verdict] += 1
            self.by_part[targets.part_of(flip.name, self.core)][verdict] += 1
            if verdict in (WRONG, STUCK):
                self.worst.append(f"{verdict}: {call}, flip{tuple(flip)}: {seen}")
            progress.update()

    def summary(self) -> dict[str, Any]:
        """Give the report as JSON's values."""
        counts = {verdict: self.total[verdict] for verdict in VERDICTS}
        details = {"by_call": self.by_call, "by_part": self.by_part, "worst": self.worst}
        return {"core": self.core.name, "seed": self.seed, **counts, **details}

    def describe(self) -> Iterator[str]:
        """Give the lines of the report."""
        headings = [verdict.replace("_", " ") for verdict in VERDICTS]
        for title, rows in (("Call", self.by_call), ("Part", self.by_part | {"all": self.total})):
            yield from table(
                (title, *headings),
                [(name, *(f"{row[each]:,}" for each in VERDICTS)) for name, row in rows.items()],
            )
        yield from self.worst


def _sample(items: list[Any], most: int, draw: random.Random) -> list[Any]:
    return items if len(items) <= most else draw.sample(items, most)


def _progress(total: int) -> Any:
    return tqdm(desc="Flipping bits", total=total, leave=False, disable=None)

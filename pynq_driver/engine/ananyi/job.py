"""One routine as programs of its own, from its inputs to its results."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from pynq_driver.engine.ananyi.code import arrange
from pynq_driver.engine.ananyi.formula import formula_of
from pynq_driver.engine.ananyi.program import ImageProgram, Packer, Passage, ValueArea
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.errors import InvalidProgram


class ImageJob:
    """A routine's place in the memory. Its results are saved under the names in `results`."""

    def __init__(self, routine: Routine) -> None:
        self.formula = formula_of(routine)
        watch = [routine.inputs] * self.formula.watches
        code = arrange(self.formula, (*[None] * routine.outputs, *watch))
        self._area = area = ValueArea([code])
        self._inputs, results = area.take(routine.inputs), area.take(routine.outputs)
        self.results = {f"out{index}": at for index, at in enumerate(results)}
        names = {at: f"in{index}" for index, at in enumerate(self._inputs)}
        names |= {at: name for name, at in self.results.items()} | area.names
        self._passage = Passage(routine.name, area.encode(code, self._inputs, results), names)

    def programs(self, inputs: Sequence[int]) -> Iterator[ImageProgram]:
        """The programs for these inputs, which are below the prime."""
        packer = Packer(self._area)
        yield from packer.transfer({}, dict(zip(self._inputs, inputs, strict=True)))
        yield from packer.append(self._passage)
        yield packer.finish(self.results)


@lru_cache(maxsize=256)
def image_job(routine: Routine) -> ImageJob:
    """Compile a routine. Raises InvalidProgram, with the reason, if the machine cannot run it."""
    formula_of(routine)
    try:
        return ImageJob(routine)
    except InvalidProgram as error:
        raise InvalidProgram(f"{routine.name} does not fit the ananyi core: {error}") from None

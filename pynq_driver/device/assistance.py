"""Finds the host's help for a core that cannot run a whole routine, as a paper's core cannot."""

from contextlib import suppress
from functools import partial

from hw.spec.core import Core
from pynq_driver.crypto.formulas.formula import OnCurve
from pynq_driver.engine.compiler.cache import compile_routine
from pynq_driver.engine.compiler.routine import Routine
from pynq_driver.engine.supervisor.routes import Assistant
from pynq_driver.errors import InvalidProgram


def assistant_for(routine: Routine, core: Core) -> Assistant | None:
    """Give what runs a routine with the host's help, or None if it needs none or can have none."""
    if not (isinstance(routine.formula, OnCurve) and routine.formula.divisible):
        return None
    if core.scalar_method is None:
        with suppress(InvalidProgram):
            compile_routine(routine, core, 1)
            return None
    # Imported late, so that a core which runs whole routines loads neither a paper nor the tracer.
    from pynq_driver.crypto.schemes.assisted import needs_host, run_assisted
    from pynq_driver.papers import multiplication_of

    own = None if core.scalar_method is None else multiplication_of(core.scalar_method)
    return partial(run_assisted, own) if needs_host(routine, core) else None

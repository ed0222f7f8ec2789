"""A core with one parameter changed."""

import inspect
from collections.abc import Callable
from dataclasses import fields, replace
from importlib import import_module
from typing import Any

from hw.spec.core import Core
from hw.spec.cores import get_core
from hw.spec.cores.files import is_file_reference, referenced, reporting_mistakes


def variant(name: str, parameter: str, value: Any) -> Core:
    """The parameter is one of the function that makes the core, its own, or a unit's ROLE.FIELD."""
    core, make = get_core(name), _maker(name)
    parameters = inspect.signature(make).parameters.values() if make else ()
    makers = {each.name: each.default for each in parameters}
    own = {name: held for name, held in _fields(core).items() if type(held) is int}
    of_units = {
        f"{unit.role}.{name}": held for unit in core.units for name, held in _fields(unit).items()
    }
    present = (of_units | own | makers).get(parameter)
    # Any word would pass for a flag that is set, and a fraction would fail far from here.
    if isinstance(present, bool) and value not in (True, False):
        raise ValueError(f"{parameter} cannot be {value!r}: it is True or False")
    if isinstance(present, int) and not isinstance(value, int):
        raise ValueError(f"{parameter} cannot be {value!r}: it is an integer")
    try:
        if make and parameter in makers:
            with reporting_mistakes():
                made = make(**{parameter: value})
            if not isinstance(made, Core):
                raise ValueError(f"{name} makes no core when {parameter} is {value!r}")
            return made
        if parameter in own:
            return replace(core, **{parameter: value})
    except TypeError as error:
        raise ValueError(f"{parameter} cannot be {value!r}: {error}") from error
    if parameter not in of_units:
        known = ", ".join(dict.fromkeys([*makers, *own, *of_units]))
        raise ValueError(f"the {core.name} core has no parameter {parameter}: it has {known}")
    role, field = parameter.split(".")
    units = (replace(each, **{field: value}) if each.role == role else each for each in core.units)
    return replace(core, units=tuple(units))


def _fields(holder: Any) -> dict[str, Any]:
    return {field.name: getattr(holder, field.name) for field in fields(holder)}


def _maker(name: str) -> Callable[..., Core] | None:
    if is_file_reference(name):
        found = referenced(name)
    else:
        found = getattr(import_module(f"hw.spec.cores.{name.lower()}"), name.lower(), None)
    return found if callable(found) else None

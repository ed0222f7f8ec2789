"""The `model` back end: the coprocessor in Python, with the RTL's results and cycle counts."""

from pynq_driver.engine.backends.model.bus import ModelBus

__all__ = ["ModelBus"]

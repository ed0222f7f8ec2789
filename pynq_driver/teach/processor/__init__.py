"""Pictures, widgets and exercises about the inside of the processor."""

from pynq_driver.teach.processor import judges  # noqa: F401
from pynq_driver.teach.processor.stepping import explore_steps
from pynq_driver.teach.processor.timeline import plot_timeline
from pynq_driver.teach.processor.trace import plot_activity
from pynq_driver.teach.processor.waveform import plot_waveform

__all__ = ["explore_steps", "plot_activity", "plot_timeline", "plot_waveform"]

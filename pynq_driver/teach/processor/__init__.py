"""Pictures, widgets and exercises about the inside of the processor."""

from pynq_driver.teach.processor.judges import timed_key
from pynq_driver.teach.processor.stepping import explore_steps
from pynq_driver.teach.processor.timeline import latencies, plot_timeline
from pynq_driver.teach.processor.trace import plot_activity
from pynq_driver.teach.processor.waveform import plot_waveform

__all__ = [
    "explore_steps",
    "latencies",
    "plot_activity",
    "plot_timeline",
    "plot_waveform",
    "timed_key",
]

"""Looking into the `ananyi` core: its control unit's signals, and an image step by step."""

from pynq_driver.teach.thesis import judges  # noqa: F401 (importing registers the judges)
from pynq_driver.teach.thesis.control import plot_control_unit
from pynq_driver.teach.thesis.stepping import explore_image

__all__ = ["explore_image", "plot_control_unit"]

"""The errors that this package raises on purpose."""

from hw.spec.errors import BriefError


class ToolError(BriefError):
    """A build tool or the simulator is missing, or failed. The message says what to do."""


class CacheError(ToolError):
    """There is no cache directory, or it cannot be written."""

"""The errors that this package raises on purpose."""


class ToolError(Exception):
    """A build tool or the simulator is missing, or failed. The message says what to do."""


class CacheError(ToolError):
    """There is no cache directory, or it cannot be written."""

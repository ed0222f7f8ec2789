"""Errors that a notebook shows as a few lines, in place of a traceback through our source."""

import sys

_NOT_THE_USERS = {"hw", "overlay", "pynq_driver", "amaranth", "IPython", *sys.stdlib_module_names}
_MOST_LINES = 4


class BriefError(Exception):
    """The base of all errors that this project raises on purpose."""

    def _render_traceback_(self) -> list[str]:
        """What IPython and Jupyter show: the message, and the user's own lines that led to it."""
        import linecache
        import traceback

        lines = [
            f"  line {number}: {linecache.getline(frame.f_code.co_filename, number).strip()}"
            for frame, number in traceback.walk_tb(self.__traceback__)
            if frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_THE_USERS
        ]
        return [
            f"\x1b[31m{type(self).__name__}\x1b[0m: {self}",
            *lines[-_MOST_LINES:],
            "For the whole traceback, run: import traceback; traceback.print_last()",
        ]


class DesignError(BriefError, ValueError):
    """A core or a unit that cannot work as it is described, or cannot do what it is asked."""

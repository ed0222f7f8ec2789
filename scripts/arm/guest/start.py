"""Counts the import, and then all from `connect` to the first signature."""

import numpy  # noqa: F401 (not ours to count)
from counting import EMPTY, count


def load():
    from pynq_driver import connect

    return connect


count(EMPTY, lambda: None)
connect = count("import ours", load)

import pynq  # noqa: E402, F401 (not ours either)

count("start ours", lambda: connect("board").generate_key("P-256").sign(b"message"))

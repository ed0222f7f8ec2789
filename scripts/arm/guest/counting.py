"""Marks the stretches of the guest that the plugin counts. This imports nothing new."""

import sys
from os import getppid as mark
from os import path

EMPTY = "empty"
"""The label of a stretch that holds only the cost of counting."""


def count(label, call):
    """Count one call, and return its result."""
    mark()
    result = call()
    mark()
    print(label)
    return result


def count_by_function(call):
    """Count one call, as a stretch for each visit to a function. Tracing slows Python down."""
    labels, stack = [], ["the call itself"]

    def event(frame, kind, builtin):
        mark()
        labels.append(stack[-1])
        if kind == "call":
            code = frame.f_code
            stack.append(f"{path.basename(code.co_filename)}:{code.co_firstlineno} {code.co_name}")
        elif kind == "c_call":
            stack.append(f"{stack[-1]} > {builtin.__qualname__}")
        elif len(stack) > 1:
            stack.pop()
        mark()

    mark()
    sys.setprofile(event)
    call()
    sys.setprofile(None)
    mark()
    print(*labels, "the call itself", sep="\n")

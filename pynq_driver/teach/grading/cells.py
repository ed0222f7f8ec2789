"""The process that runs one notebook's cells.

It reads the cells and the lecturer's files as JSON from standard input. It writes each event as a
line of JSON at once, so that a crash loses no mark.
"""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from pynq_driver.teach.exercises import LISTENERS, load_exercises
from pynq_driver.teach.extra import require


def main() -> None:
    """Run every cell in IPython, going on after errors."""
    request = json.load(sys.stdin)
    events = open(os.dup(1), "w", encoding="ascii")  # noqa: SIM115 (it lasts as long as the process)

    def tell(**event: object) -> None:
        print(json.dumps(event), file=events, flush=True)

    load_exercises(list(map(Path, request["exercise_files"])))
    LISTENERS.append(lambda verdict: tell(verdict=asdict(verdict)))
    shell = require("IPython.core.interactiveshell").InteractiveShell.instance()
    # `%matplotlib inline` asks for an event loop, which nothing here needs.
    shell.enable_gui = lambda gui=None: None
    with open(os.devnull, "wb") as nowhere:
        for descriptor in (1, 2):
            os.dup2(nowhere.fileno(), descriptor)
    for number, cell in enumerate(request["cells"], 1):
        tell(cell=number)
        result = shell.run_cell(cell)
        if error := result.error_before_exec or result.error_in_exec:
            tell(raised=type(error).__name__)
    tell(finished=True)
    os._exit(0)  # A thread that the notebook left running must not hold up the class.


if __name__ == "__main__":
    main()

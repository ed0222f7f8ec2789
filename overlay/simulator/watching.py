"""Marks a design's registers and memories, so that the harness can count their changes."""

import re

_NAME = r"(\\\S+ |[A-Za-z_]\w*)"
_CLOCKED = re.compile(rf"^(?!\s*assign).*?(?<!\S){_NAME} ?(?:\[.*\])? <= ", re.MULTILINE)
_DECLARED = re.compile(
    rf"^ *reg (?:signed )?(?:\[\d+:\d+\] )?{_NAME}(?: \[\d+:\d+\])?", re.MULTILINE
)


def watched(verilog: str) -> str:
    """The same logic. Wires stay unmarked: which of them exist is up to each tool."""

    def mark(module: str) -> str:
        clocked = set(_CLOCKED.findall(module))
        return _DECLARED.sub(
            lambda found: found[0] + " /*verilator public_flat_rd*/" * (found[1] in clocked), module
        )

    return "endmodule".join(map(mark, verilog.split("endmodule")))

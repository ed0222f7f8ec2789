"""Marks a design's registers and memories, so that the harness can count their changes."""

import re

_NAME = r"(\\\S+ |[A-Za-z_]\w*)"
_CLOCKED = re.compile(rf"^(?!\s*assign).*?(?<!\S){_NAME} ?(?:\[.*\])? <= ", re.MULTILINE)
_DECLARED = re.compile(
    rf"^ *reg (?:signed )?(?:\[\d+:\d+\] )?{_NAME}(?: \[\d+:\d+\])?", re.MULTILINE
)
_OUTPUT = re.compile(rf"^ *output (?:signed )?(?:\[\d+:\d+\] )?{_NAME};", re.MULTILINE)

BEHIND_PORT = "_behind_port"
"""Ends the name of a register that `watched` has parted from the output port of its own name."""


def watched(verilog: str) -> str:
    """The same logic. Wires stay unmarked: which of them exist is up to each tool."""
    return "endmodule".join(map(_marked, verilog.split("endmodule")))


def _marked(module: str) -> str:
    clocked = set(_CLOCKED.findall(module))
    # Verilator makes a port a copy of the parent's wire, in which a flip would not stay.
    inner = {
        port: f"{port.strip()}{BEHIND_PORT} " for port in _OUTPUT.findall(module) if port in clocked
    }

    def renamed(found: re.Match[str]) -> str:
        start, end = (each - found.start() for each in found.span(1))
        return found[0][:start] + inner.get(found[1], found[1]) + found[0][end:]

    module = _DECLARED.sub(
        lambda found: renamed(found) + " /*verilator public_flat_rd*/" * (found[1] in clocked),
        _CLOCKED.sub(renamed, module),
    )
    return module + "".join(f"  assign {port} = {name};\n" for port, name in inner.items())

"""The two AXI ports, as their masters see them. Members carry AXI's own signal names."""

from amaranth.lib import enum, wiring
from amaranth.lib.wiring import In, Out

from hw.axi.ports import WORD_ADDRESS_BITS


class Response(enum.IntEnum, shape=2):  # type: ignore[call-arg]
    """AXI's response codes."""

    OKAY = 0
    EXOKAY = 1
    SLVERR = 2
    DECERR = 3


def _channel(prefix: str, **widths: int) -> dict[str, wiring.Member]:
    members = {name: Out(width) for name, width in widths.items()}
    members |= {"valid": Out(1), "ready": In(1)}
    is_answer = prefix in ("b", "r")
    return {prefix + name: port.flip() if is_answer else port for name, port in members.items()}


AxiLite = wiring.Signature(
    _channel("aw", addr=WORD_ADDRESS_BITS + 2)
    | _channel("w", data=32, strb=4)
    | _channel("b", resp=2)
    | _channel("ar", addr=WORD_ADDRESS_BITS + 2)
    | _channel("r", data=32, resp=2)
)

_BURST = {"id": 1, "addr": 32, "len": 8, "size": 3, "burst": 2, "cache": 4, "prot": 3}

Axi = wiring.Signature(
    _channel("aw", **_BURST)
    | _channel("w", data=32, strb=4, last=1)
    | _channel("b", id=1, resp=2)
    | _channel("ar", **_BURST)
    | _channel("r", id=1, data=32, resp=2, last=1)
)

"""A clock belongs to the one description that it was estimated for."""

UNMEASURED_MHZ = 1000 / 60
"""For a variant that `report` has not timed: slow enough for every named core."""


class _Clock(float):
    hardware: str


def own_clock(clock_mhz: float, hardware: str) -> float:
    """Tie a clock to a description. One that is tied to another gives way to UNMEASURED_MHZ."""
    inherited = isinstance(clock_mhz, _Clock) and clock_mhz.hardware != hardware
    clock = _Clock(UNMEASURED_MHZ if inherited else clock_mhz)
    clock.hardware = hardware
    return clock

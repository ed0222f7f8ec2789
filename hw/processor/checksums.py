"""The CRCs by which the host and the core check all that passes between them."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hw.logic.comparator import equal_parts
from hw.logic.compressor import wire
from hw.logic.crc import crc_step
from hw.logic.pipeline import register

WordStream = wiring.Signature({"valid": Out(1), "data": Out(32)})

CrcControl = wiring.Signature(
    {
        "setup": Out(WordStream),
        "expected": Out(32),
        "restart": Out(1),
        "forget_jobs": Out(1),
        "crc": In(32),
    }
)
"""`crc` covers the setup words and results since `restart`, two cycles after the last of them.

`expected` is the host's CRC of the jobs. `forget_jobs` clears the core's own.
"""


class Checksums(wiring.Component):
    """Sums the words that enter the registers, and apart from them the results and the setup.

    The first sum depends on keys, so it never leaves: a cycle after `audit`, `corrupt` says if it
    was not as expected. At most one stream has a word in any cycle, and they share the logic.
    """

    control: In(CrcControl)  # type: ignore[valid-type]
    jobs: In(WordStream)  # type: ignore[valid-type]
    results: In(WordStream)  # type: ignore[valid-type]
    audit: In(1)  # type: ignore[valid-type]
    corrupt: Out(1)  # type: ignore[valid-type]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        control, jobs, results = self.control, self.jobs, self.results
        public = Mux(results.valid, results.data, control.setup.data)
        word = register(m, Mux(jobs.valid, jobs.data, public), "word")
        of_job = register(m, jobs.valid, "of_job")
        is_public = register(m, results.valid | control.setup.valid, "is_public")

        of_jobs, readable = (Signal(32, reset_less=True, name=name) for name in ("of_jobs", "crc"))
        mixed = wire(m, Mux(of_job, of_jobs, readable) ^ word, "mixed", keep=True)
        following = crc_step(mixed)
        for crc, takes, clears in (
            (of_jobs, of_job, control.forget_jobs),
            (readable, is_public, control.restart),
        ):
            with m.If(clears):
                m.d.sync += crc.eq(0)
            with m.Elif(takes):
                m.d.sync += crc.eq(following)
        m.d.comb += control.crc.eq(readable)
        m.d.sync += self.corrupt.eq(self.audit & ~equal_parts(of_jobs, control.expected).all())
        return m

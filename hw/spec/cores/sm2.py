"""The `sm2` core: Hu's processor, for the SM2 curve alone."""

from hw.spec.core import Core
from hw.spec.units.hu import FIELD_BITS, NAF_WIDTH, AddingInverter, KaratsubaMultiplier, NafRecoder

SM2 = Core(
    name="sm2",
    width=FIELD_BITS + NAF_WIDTH,
    modulus_bits=FIELD_BITS,
    addend_bits=FIELD_BITS,
    registers=32,
    contexts=1,
    instructions=1024,
    table_entries=16,
    units=(KaratsubaMultiplier(lane=0), AddingInverter(lane=1), NafRecoder(lane=0)),
    clock_mhz=1000 / 36,
    scalar_method="hu",
)

"""Makes a program file of version 1 give the same results on today's hardware.

Its instructions mean what they did. But they count on two things that the multiplier no longer
does, unless the file is marked `native` and its multiplier had a list of `primes`:

- It reduced only one prime by additions: its `sparse_prime`, or else P-256's. The others were held
  in Montgomery form. The multiplier still uses that form for values too long for its reducer, so
  these moduli are declared to meet such values.
- A product modulo that one prime landed a cycle later. `retiming` makes up for that.
"""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import product
from typing import Any

from hw.spec.core import Core
from hw.spec.identity import literal, record, sequence, unit_record
from hw.spec.unit import Modulus, Unit
from hw.spec.units.fold import WORD_BITS
from hw.spec.units.multiplier import P256_PRIME, Mode, RingMultiplier
from pynq_driver.custom.file import build_of
from pynq_driver.custom.retiming import not_migrated

_SIZES = (
    *("width", "modulus_bits", "addend_bits", "registers"),
    *("contexts", "instructions", "table_entries"),
)
_TOY_PRIME = 2**32 - 5
_MOST_OVERFLOW_BITS = 12


def upgraded(contents: dict[str, Any], core: Core) -> tuple[dict[str, Any], set[int]]:
    """Give a file's fields as today's version has them, and the slots of moduli that were late.

    The fields of any other build are left as they are.
    """
    builds = dict(_old_builds(core)) if contents["version"] == 1 else {}
    if contents["build"] not in builds:
        return contents, set()
    sparse_prime = builds[contents["build"]]
    plain_bits, late = None, set()
    with suppress(LookupError, TypeError, ValueError):  # The loader names a malformed field.
        moduli = [Modulus(int(digits, 16), contents["bits"]) for digits in contents["moduli"]]
        plain_bits = [each.plain_bits for each in moduli]
    if plain_bits and (sparse_prime or not contents.get("native")):
        for slot, modulus in enumerate(moduli):
            was_folded = modulus.value == (sparse_prime or P256_PRIME) and _was_sparse(
                modulus, core
            )
            if not _is_folded(modulus, core):
                if was_folded and sparse_prime:
                    raise not_migrated("its core's sparse prime is no short sum of powers of 2^32")
            elif was_folded:
                late.add(slot)
            else:
                plain_bits[slot] = modulus.value.bit_length() + 2
    return contents | {"build": build_of(core), "plain_bits": plain_bits}, late


def _is_folded(modulus: Modulus, core: Core) -> bool:
    rings = (unit for unit in core.units if isinstance(unit, RingMultiplier))
    return any(ring.mode(core, modulus) is Mode.SPARSE for ring in rings)


def _was_sparse(modulus: Modulus, core: Core) -> bool:
    """Whether the old reducer took it: whole words, whose folded sum overflowed only a little."""
    p, bits = modulus.value, modulus.value.bit_length()
    if bits % WORD_BITS or not modulus.plain_bits <= bits < core.width // 2:
        return False
    excess = (1 << bits) - p
    first = weights = _signed_words(excess, bits // WORD_BITS)
    added = taken = 0
    # Each high word of a product went to the low words with these weights. The last had 3 bits.
    for high_bits in (*[WORD_BITS] * len(first), 3):
        shares = [
            weight * (2**high_bits - 1) << WORD_BITS * at for at, weight in enumerate(weights)
        ]
        added += sum(share for share in shares if share > 0)
        taken -= sum(share for share in shares if share < 0)
        shifted = zip([0, *weights[:-1]], first, strict=True)
        weights = [lower + weights[-1] * own for lower, own in shifted]
    overflow = (1 << bits) + added + -(-taken // p) * p >> bits
    return overflow.bit_length() <= _MOST_OVERFLOW_BITS and (1 << bits) + overflow * excess <= 2 * p


def _signed_words(value: int, count: int) -> list[int]:
    half = 1 << WORD_BITS - 1
    biased = value + sum(half << WORD_BITS * at for at in range(count))
    return [(biased >> WORD_BITS * at) % (2 * half) - half for at in range(count)]


def _old_builds(core: Core) -> Iterator[tuple[str, int]]:
    """The hash for each way in which this core was spelled, with its `sparse_prime` or else 0."""
    sizes = {name: literal(getattr(core, name)) for name in ("name", *_SIZES)}
    spellings = product(*map(_old_spellings, core.units))
    for units, peers in product(spellings, ({}, {"peers": "True"})):
        texts, primes = zip(*units, strict=True)
        text = record("Core", sizes | {"units": sequence(list(texts))} | peers)
        yield sha256(f"1 {text}".encode()).digest()[3::-1].hex(), max(primes)


def _old_spellings(unit: Unit) -> Iterator[tuple[str, int]]:
    if type(unit) is not RingMultiplier:
        yield unit_record(unit), 0
        return
    yield f"FoldingMultiplier(lane={unit.lane}, primes={literal(unit.primes)})", 0
    # `toy_core` named a prime that was too wide for it to reduce by additions.
    for prime in (*unit.primes, vars(unit)["_sparse_prime"] or _TOY_PRIME):
        yield f"RingMultiplier(lane={unit.lane}, sparse_prime={prime})", prime

"""The field of a curve that a key file spells out: a prime or a `Polynomial`."""

from asn1crypto import core, keys

from hw.spec.polynomials import Polynomial
from pynq_driver.errors import InvalidArgument

# From X9.62. asn1crypto's names for the bases stand for other identifiers.
_TRINOMIAL, _PENTANOMIAL = "1.2.840.10045.1.2.3.2", "1.2.840.10045.1.2.3.3"
# A few bytes could otherwise name a polynomial that fills the memory.
_MAX_EXPONENT = 1 << 16


def read_field(field_id: keys.FieldID) -> int | None:
    """Read the field that a key file spells out.

    None for a binary field that gives no polynomial.
    """
    field = field_id["parameters"]
    if field_id["field_type"].native == "prime_field":
        return int(field)
    if field["basis"].dotted == _TRINOMIAL:
        middle = [int(core.Integer.load(field["parameters"].dump()))]
    elif field["basis"].dotted == _PENTANOMIAL:
        middle = list(keys.Pentanomial.load(field["parameters"].dump()).native.values())
    else:
        return None
    exponents = [int(field["m"]), *middle, 0]
    return Polynomial.of(*exponents) if all(0 <= e <= _MAX_EXPONENT for e in exponents) else None


def write_field(p: int) -> dict[str, object]:
    """Describe a curve's field as a key file spells it out."""
    if not isinstance(p, Polynomial):
        return {"field_type": "prime_field", "parameters": p}
    match p.exponents:
        case (_, k, 0):
            basis, middle = _TRINOMIAL, core.Integer(k)
        case (_, k3, k2, k1, 0):
            basis, middle = _PENTANOMIAL, keys.Pentanomial({"k1": k1, "k2": k2, "k3": k3})
        case _:
            raise InvalidArgument("a key file can only state a polynomial of three or five terms")
    field = {"m": p.degree, "basis": basis, "parameters": middle}
    return {"field_type": "characteristic_two_field", "parameters": field}

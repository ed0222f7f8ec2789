"""Limits on ASN.1, checked in one pass before asn1crypto sees it.

That library takes time that grows with the square of a tag's or an identifier's length, and
recurses as deep as its input nests.
"""

MOST_ELEMENTS = 1000
DEEPEST = 16
LONGEST_IDENTIFIER = 64

_OBJECT_IDENTIFIER, _CONSTRUCTED, _LONG_TAG, _LONG_LENGTH = 0x06, 0x20, 0x1F, 0x80


def within_limits(der: bytes, most_elements: int = MOST_ELEMENTS) -> bool:
    """Whether the bytes begin with a whole element within the limits. BER's open lengths pass."""
    at = 0
    ends: list[int | None] = []
    for _ in range(most_elements):
        if len(der) < at + 2 or der[at] & _LONG_TAG == _LONG_TAG:
            return False
        tag, length, at = der[at], der[at + 1], at + 2
        is_open = length == _LONG_LENGTH
        if length >= _LONG_LENGTH:
            start, at = at, at + length - _LONG_LENGTH
            length = int.from_bytes(der[start:at], "big")
        if at + length > len(der) or (tag == _OBJECT_IDENTIFIER and length > LONGEST_IDENTIFIER):
            return False
        if tag & _CONSTRUCTED:
            if len(ends) == DEEPEST or tag == _CONSTRUCTED | _OBJECT_IDENTIFIER:
                return False
            ends.append(None if is_open else at + length)
        elif is_open:
            return False
        else:
            at += length
        while ends and (ends[-1] == at or (ends[-1] is None and der[at : at + 2] == b"\0\0")):
            at += 2 if ends.pop() is None else 0
        if not ends:
            return True
    return False


def stated_length(der: bytes) -> int:
    """Read how many bytes the first element says that it has, with its tag and length."""
    length = sum(der[1:2])
    if length < _LONG_LENGTH:
        return 2 + length
    start = 2 + length - _LONG_LENGTH
    return start + int.from_bytes(der[2:start], "big")

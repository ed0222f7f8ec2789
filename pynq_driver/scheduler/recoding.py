"""A scalar's digits, lowest first. Digit i is worth 2^i, except in `windows`."""


def binary(k: int) -> list[int]:
    """Give k's bits, the lowest first."""
    return [int(bit) for bit in reversed(f"{k:b}")] if k else []


def naf(k: int, width: int = 2) -> list[int]:
    """Odd digits of either sign below 2^(width - 1), at most one in any `width` neighbours."""
    bits, digits, carry = binary(k), [0] * (k.bit_length() + 1), 0
    position = 0
    while position < len(digits):
        low = carry + sum(bit << at for at, bit in enumerate(bits[position : position + width]))
        if low % 2:
            carry = low >> width - 1
            digits[position] = low - (carry << width)
        position += width if low % 2 else 1
    while digits and not digits[-1]:
        digits.pop()
    return digits


def sliding(k: int, width: int) -> list[int]:
    """The NAF, with each window that starts and ends on a non-zero digit made one digit."""
    plain = naf(k)
    digits, top = [0] * len(plain), len(plain) - 1
    while top >= 0:
        if plain[top]:
            low = next(at for at in range(max(top - width + 1, 0), top + 1) if plain[at])
            digits[low] = sum(digit << at for at, digit in enumerate(plain[low : top + 1]))
            top = low
        top -= 1
    while digits and not digits[-1]:
        digits.pop()
    return digits


def windows(k: int, width: int) -> list[int]:
    """Base 2^width."""
    bits = binary(k)
    return [
        sum(bit << at for at, bit in enumerate(bits[low : low + width]))
        for low in range(0, len(bits), width)
    ]

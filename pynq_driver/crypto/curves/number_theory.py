"""Plain-integer arithmetic for checking public parameters. None of it is constant-time."""

import secrets

# A composite passes one round with probability below 1/4, whoever chose it.
_MILLER_RABIN_ROUNDS = 40


def split_twos(value: int) -> tuple[int, int]:
    """Return (odd, twos) with value == odd << twos."""
    twos = (value & -value).bit_length() - 1
    return value >> twos, twos


def is_odd_prime(candidate: int) -> bool:
    """Whether a number is an odd prime, by Miller and Rabin's test."""
    if candidate < 5 or candidate % 2 == 0:
        return candidate == 3
    odd, twos = split_twos(candidate - 1)
    for _ in range(_MILLER_RABIN_ROUNDS):
        power = pow(2 + secrets.randbelow(candidate - 3), odd, candidate)
        if power == 1:
            continue
        for _ in range(twos):
            if power == candidate - 1:
                break
            power = power * power % candidate
        else:
            return False
    return True


def largest_prime(bits: int) -> int:
    """The largest odd one of at most this many bits."""
    return next(filter(is_odd_prime, range((1 << bits) - 1, 0, -2)))


def legendre(value: int, p: int) -> int:
    """1 for a square, -1 for a non-square and 0 for zero, modulo the odd prime p."""
    symbol = pow(value, (p - 1) // 2, p)
    return -1 if symbol == p - 1 else symbol


def square_root(value: int, p: int) -> int | None:
    """A root modulo the odd prime p, by Tonelli and Shanks, or None if there is none."""
    symbol = legendre(value, p)
    if symbol != 1:
        return 0 if symbol == 0 else None
    odd, twos = split_twos(p - 1)
    root, error = pow(value, (odd + 1) // 2, p), pow(value, odd, p)
    if error == 1:
        return root
    unity = pow(next(z for z in range(2, p) if legendre(z, p) == -1), odd, p)
    # root^2 == value * error throughout, and each turn halves the bound on error's order.
    for remaining in range(twos - 1, 0, -1):
        if pow(error, 1 << (remaining - 1), p) != 1:
            root, error = root * unity % p, error * unity * unity % p
        unity = unity * unity % p
    return root

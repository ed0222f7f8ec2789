"""Square roots in a prime field, in constant time."""

from pynq_driver.crypto.curves.number_theory import legendre, split_twos
from pynq_driver.engine.compiler.language import Element, Word, repeat, select


def _power(base: Element, exponent: int) -> Element:
    """Raise to a public exponent in a loop, since spelled out it could fill the program memory."""
    bits, one = Word.constant(exponent), base.field(1)

    def step(total: Element) -> list[Element]:
        return [total * total * select(bits.bit(), base, one)]

    return repeat(exponent.bit_length() - 1, step, base)[0] if exponent else one


def square_root(value: Element) -> Element:
    """Give a root, by Tonelli and Shanks. If there is none, the result's square is not `value`."""
    p = value.field.modulus
    odd, twos = split_twos(p - 1)
    if twos == 1:
        return _power(value, (p + 1) // 4)

    def square_both(tested: Element, marker: Element) -> list[Element]:
        done = marker.equals(-1)
        return [select(done, each, each * each) for each in (tested, marker)]

    # root^2 == value * error throughout, and each turn halves the bound on error's order.
    def step(root: Element, error: Element, unity: Element) -> list[Element]:
        square = unity * unity
        settled = repeat(twos - 2, square_both, error, square)[0].equals(1)
        return [select(settled, root, root * unity), select(settled, error, error * square), square]

    factor = _power(value, odd // 2)
    root, non_square = factor * value, next(z for z in range(2, p) if legendre(z, p) == -1)
    return repeat(twos - 1, step, root, root * factor, value.field(pow(non_square, odd, p)))[0]

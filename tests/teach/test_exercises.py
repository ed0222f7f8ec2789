"""A wrong answer is told why. The notebooks' tests run each blank and each solution."""

import random
import re
from operator import itemgetter

import pytest

import pynq_driver as ecc
from pynq_driver import teach
from pynq_driver.teach.exercises import JUDGES
from pynq_driver.teach.toy import TOY


def chord_only(first, second):
    (x1, y1), (x2, y2) = first, second
    slope = (y2 - y1) * pow(x2 - x1, -1, 23)
    x = (slope**2 - x1 - x2) % 23
    return x, (slope * (x1 - x) - y1) % 23


def unreduced(first, second):
    x, y = chord_only(first, second)
    return x, y - 23


def endless_on_one_line(k):
    while True: pass  # fmt: skip  # noqa: E701


def mostly_unshared(d, n, draw=random.Random(0)):  # noqa: B008
    first = d if draw.random() < 0.8 else draw.randrange(n)
    return first, (d - first) % n


def unchecked(x, d, k, z):
    return d.field(x), (z + d.field(x) * d) / k


def checked_by_its_equation(x, d, k, z):
    r, s = unchecked(x, d, k, z)
    ecc.fault_if(s * k != z + r * d)
    return r, s


def endless(k):
    while k:
        k = k // 2 + 1


@pytest.mark.parametrize(
    ("number", "answers", "reason"),
    [
        ("1.1", ["key", b""], "must be a public key"),
        (
            "1.2",
            [lambda public, signatures, messages: [1, 4]],
            "none altered it gives [1, 4], and it should give []",
        ),
        ("1.2", [[3]], "the function itself"),
        ("2.1", [[(8, 8)]], "A point is missing"),
        ("2.1", [[(8, 8), (8, -8)]], "(8, -8) must be reduced"),
        ("2.1", [(8, 8)], "list of (x, y) pairs"),
        ("2.1", [8], "and is 8"),
        ("2.2", [(4, 7)], "third point"),
        ("2.2", [(4, 8)], "not on the curve"),
        ("2.2", [(13, 11)], "not on the line"),
        ("2.3", [chord_only], "Given (0, 2) + (0, 2), it raised ValueError"),
        ("2.3", [lambda first, second: None], "Is a return missing?"),
        ("2.4", [2], "2G is (10, 18)"),
        ("2.4", ["8"], "whole number"),
        ("4.1", [lambda k: [int(bit) for bit in reversed(f"{k:b}")]], "For 3 it gives [1, 1]"),
        ("4.1", [lambda k: [k]], "the only digits"),
        ("4.1", [lambda k: [0, 1]], "is worth 2"),
        ("4.2", [0xFFFF], "naf takes 16 D + 1 A, and binary-lr 15 D + 15 A"),
        ("4.2", [3], "exactly 16 bits"),
        ("4.3", [4], "11.5M in affine coordinates and 16M"),
        ("4.3", [float("nan")], "nan"),
        ("5.2", [1], "bus still takes longer"),
        ("5.2", [100], "A smaller batch"),
        ("6.1", ["lowpower"], "times the smallest"),
        ("6.1", ["fast"], "must be one of"),
        ("6.2", [1, 2**255], "256 bits"),
        ("6.2", [2**255, 2**255], "a ratio of 1.00"),
        ("8.1", [lambda *numbers: 5], "on the P-256 curve"),
        ("8.2", [lambda pair: pair], "yours decrypts to (13, 11)"),
        ("8.2", [lambda pair: TOY.generator], "does not decrypt"),
        ("8.3", [lambda token, public: True], "altered claims"),
        ("8.3", [lambda token, public: False], "a genuine token"),
        # The usual slips.
        ("2.2", [("4", "16")], "leave out the quotes"),
        ("2.2", [(4.0, 16.0)], "// divides whole numbers"),
        ("2.2", [(27, 16)], "must be reduced"),
        ("2.3", [unreduced], "right modulo 23, but it must be reduced"),
        ("2.3", [lambda first, second: (first[0] ^ 2, 0)], "^ is not a power"),
        ("3.2", ["60", 22], "leave out the quotes"),
        ("4.1", [lambda k: None], "Is a return missing?"),
        ("4.1", [lambda k: [k / 1]], "// divides whole numbers"),
        ("4.1", [endless], "does not stop"),
        ("4.1", [endless_on_one_line], "does not stop"),
        ("12.1", [lambda n, z, good, faulty: z], "it should give"),
        ("12.2", [unchecked], "A flipped product in cycle"),
        ("12.2", [checked_by_its_equation], "A flipped product in cycle"),
        ("12.2", [lambda x, d, k, z: (x, x)], "it should give"),
        ("10.3", [mostly_unshared], "must be equally likely"),
        ("4.2", [2 ^ 15], "^ is not a power"),
        ("4.3", ["7"], "leave out the quotes"),
        ("5.2", [7.0], "// divides whole numbers"),
        ("6.1", [["sm2"]], "must be one of"),
        ("6.2", [2 ^ 255, 2**255], "^ is not a power"),
        ("7.1", [6.0], "// divides whole numbers"),
        ("7.2", [lambda letters: "11"], "leave out the quotes"),
        ("8.1", [lambda n, *others: 5 + n], "must be reduced"),
        ("8.1", [lambda n, r, s1, z1, s2, z2: (z1 - z2) / (s1 - s2)], "// divides"),
        ("8.2", [lambda pair: None], "Is a return missing?"),
        ("8.3", [lambda token, public: None], "Is a return missing?"),
        ("8.3", [lambda token, public: 1], "gives 1, and it should give True"),
        ("10.1", [lambda old, new: old ^ new], "gives 6, and it should give 2. Hint"),
        ("10.2", [lambda held, radix, z, r, n: (held / radix - z) / r], "// divides"),
        ("10.3", [lambda d, n: (1, d - 1)], "only 1 of the 11 values"),
        ("10.3", [lambda d, n: (10, d - 10)], "must be reduced"),
        ("10.3", [lambda d, n: (d, d)], "add up to 2 and not to 1"),
        ("9.1", [lambda x, y: None], "Is a return missing?"),
        ("9.1", [lambda x, y: (x ^ 2, y)], "^ is not a power"),
        ("9.1", [lambda x, y: (x * x if x else y, y)], "cannot branch"),
        ("9.2", [lambda value: value % 2**16 + 15 * (value >> 16)], "It uses %"),
        ("9.2", [lambda value: (value & 0xFFFF) + 15 * (value // 2**16)], "It uses //"),
        ("9.2", [lambda value: divmod(int(value), 2**16)[1]], "It uses a conversion"),
        ("9.2", [lambda value: value & 0xFFFF], "it gives 0, and it should give 15"),
    ],
)
def test_wrong_answers(number, answers, reason):
    verdict = teach.check(number, *answers)
    assert not verdict and verdict.state == "wrong"
    assert reason in verdict.message and "Hint: " in verdict.message
    assert len(verdict.message) < 450


def test_dots_in_a_comment_are_no_blank():
    lines = "MUL z, x, x ; and so on ...\nADD z, z, 2\nMUL z, z, x\nADD z, z, 3"
    assert teach.check("3.1", f".modulus 83\n.input x\n.output z\n{lines}")


def test_the_hints_formulas_are_right_as_they_stand():
    def formulas(number, **names):
        for name, formula in re.findall(r"(\w+) = (.+?)(?:\. |, and |\.$)", JUDGES[number][1]):
            names[name] = eval(formula, names)
        return names

    assert teach.check("2.2", itemgetter("x", "y")(formulas("2.2")))
    assert teach.check("9.1", lambda x, y: itemgetter("x2", "y2")(formulas("9.1", x=x, y=y)))


def test_wrong_signatures(software):
    key, other = software.generate_key("P-384"), software.generate_key("P-256")
    for public, signature, reason in [
        (software.generate_key("P-192").public_key(), b"", "on P-192"),
        (key.public_key(), key.sign(b"I was here"), "check both the format and the key"),
        (key.public_key(), other.sign(b"I was here", format="raw"), "the key that signed"),
        (key.public_key(), key.sign(b"I was not", format="raw"), "not this key's"),
    ]:
        assert reason in teach.check("1.1", public, signature).message


def test_a_wrong_price(model):
    runs = {}
    for partition in ("software", "point"):
        model.multiply(TOY, 5, TOY.generator, partition=partition)
        runs[partition] = model.last_run
    assert "it should take 10 ms" in teach.check("5.1", runs, 30).message


@pytest.mark.parametrize(("number", "answer"), [("2.2", (4, ...)), ("4.1", lambda k: ...)])
def test_a_blank_is_not_wrong(number, answer):
    assert teach.check(number, answer).state == "unanswered"


def test_an_unknown_exercise():
    with pytest.raises(ecc.InvalidArgument, match=r"no exercise 0\.1"):
        teach.check("0.1", 1)

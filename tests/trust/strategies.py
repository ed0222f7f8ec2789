"""What the parser tests draw from: DER as trees, JSON, and valid input with a few changes."""

from typing import NamedTuple

import pytest
from asn1crypto import core, parser
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

INTEGER, BITS, OCTETS, NULL, OID, SEQUENCE = 2, 3, 4, 5, 6, 0x30
_FULL_FACTOR = 20


def examples(count):
    """Makes a test of a function of `draw`: on `count` seeded examples, and in `full` many more."""

    def decorate(check):
        @pytest.mark.parametrize(
            "total", [count, pytest.param(_FULL_FACTOR * count, marks=pytest.mark.full)]
        )
        def test(software, total):
            @settings(
                max_examples=total,
                suppress_health_check=list(HealthCheck),
            )
            @given(st.data())
            def each(data):
                check(software, data.draw)

            each()

        return test

    return decorate


def powers_of_two(*exponents):
    return st.builds(
        lambda bits, sign, offset: sign * (1 << bits) + offset,
        st.sampled_from(exponents),
        st.sampled_from([1, 1, 1, -1]),
        st.integers(-1, 1),
    )


integers = st.integers(-2, 40) | powers_of_two(7, 8, 16, 31, 32, 63, 64, 256, 521, 571, 4096)
huge_integers = integers | powers_of_two(20_000, 100_000)


@st.composite
def damaged(draw, originals):
    data = bytearray(draw(originals))
    for _ in range(draw(st.integers(0, 2))):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.integers(0, 2))] = draw(st.binary(max_size=2))
    return bytes(data)


class Der(NamedTuple):
    tag: int
    body: "bytes | tuple[Der, ...]"
    length: "int | str | None" = None
    """In place of the true one: another, or "open"."""

    def __bytes__(self):
        body = self.body if isinstance(self.body, bytes) else b"".join(map(bytes, self.body))
        if self.length == "open":
            return bytes([self.tag, 0x80]) + body + bytes(2)
        length = len(body) if self.length is None else self.length
        digits = length.to_bytes(max(1, -(-length.bit_length() // 8)), "big")
        return bytes([self.tag, *[0x80 | len(digits)] * (length > 0x7F)]) + digits + body

    def __repr__(self):
        return f"Der({bytes(self)[:400].hex()})"


def sequence(*members):
    return Der(SEQUENCE, members)


def integer(value):
    return Der(INTEGER, core.Integer(value).contents)


def oid(dotted):
    return Der(OID, core.ObjectIdentifier(dotted).contents)


def nested(tree, depth, length=None):
    """Built flat, so that only the reader has to recurse."""
    for _ in range(depth):
        tree = Der(SEQUENCE, bytes(tree), length)
    return tree


def trees_in(der):
    """A string that holds a sequence is opened too."""
    while der:
        *_, header, body, _ = parser.parse(der)
        opens = header[0] & 0x20 or (
            header[0] == OCTETS and body[:2] == bytes([SEQUENCE, len(body) - 2 & 0xFF])
        )
        yield Der(header[0], tuple(trees_in(body)) if opens else body)
        der = der[len(header) + len(body) :]


def paths_in(tree):
    yield ()
    for index, member in enumerate(() if isinstance(tree.body, bytes) else tree.body):
        yield from ((index, *path) for path in paths_in(member))


def node_at(tree, path):
    return node_at(tree.body[path[0]], path[1:]) if path else tree


def spliced(tree, path, nodes):
    index, *rest = path
    middle = [spliced(tree.body[index], rest, nodes)] if rest else nodes
    return tree._replace(body=(*tree.body[:index], *middle, *tree.body[index + 1 :]))


def _plain(tag, body):
    return Der(tag, body)


_TAGS = st.sampled_from([0, 1, 2, 3, 4, 5, 6, 0x0C, 0x1F, 0x23, 0x24, 0x26, 0x30, 0x31, 0xA0, 0xA1])
_RUNS = st.builds(
    bytes.__mul__, st.sampled_from([b"\0", b"\xff", b"\5\0"]), st.sampled_from([32, 65, 9000])
)
_LENGTHS = st.just("open") | integers.map(abs).filter(lambda length: length.bit_length() < 1000)
der_trees = st.recursive(
    huge_integers.map(integer) | st.builds(_plain, _TAGS, st.binary(max_size=40) | _RUNS),
    lambda trees: st.builds(
        _plain, st.just(SEQUENCE) | _TAGS, st.lists(trees, max_size=4).map(tuple)
    ),
    max_leaves=8,
)


@st.composite
def changed_trees(draw, originals, spare_parts):
    """One of the trees with a few nodes changed, and every length around them right."""
    root = sequence(draw(originals))
    for _ in range(draw(st.integers(1, 3))):
        if not root.body:
            break
        path = draw(st.sampled_from(list(paths_in(root))[:0:-1]))
        node = node_at(root, path)
        alike = [part for part in spare_parts if part.tag == node.tag] or spare_parts
        match draw(st.integers(0, 9)):
            case 0 | 1 | 2 if node.tag == INTEGER:
                nodes = [integer(draw(huge_integers))]
            case 0 | 1 | 2 | 3:
                nodes = [draw(st.sampled_from(alike))]
            case 4:
                nodes = [node] * draw(st.sampled_from([0, 2]))
            case 5:
                nodes = [node._replace(tag=draw(_TAGS))]
            case 6:
                nodes = [node._replace(length=draw(_LENGTHS))]
            case 7:
                depth = draw(st.sampled_from([1, 12, 1500]))
                nodes = [nested(node, depth, draw(st.sampled_from([None, "open"])))]
            case 8 if isinstance(node.body, bytes):
                nodes = [node._replace(body=draw(damaged(st.just(node.body))))]
            case _:
                nodes = [draw(der_trees)]
        root = spliced(root, path, nodes)
    return b"".join(map(bytes, root.body))

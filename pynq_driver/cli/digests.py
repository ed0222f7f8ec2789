"""Reading the file that `--digest` names."""

from itertools import groupby
from typing import BinaryIO

from pynq_driver.common.text import split_mark
from pynq_driver.errors import InvalidArgument

_LONGEST_DIGEST_BYTES = 128
_TELLING_RUN_BYTES = 27
"""As long as SHA-1 in base64. Fewer than one in 100 million SHA-256 digests has such a run."""
_SHORTEST_TEXT_BYTES = 12
"""A shorter digest, as for a toy curve, is too often all printable by chance."""


def read_digest(file: BinaryIO, name: str) -> bytes:
    """The digest's bytes. Text is refused, since only its start would be signed."""
    digest = file.read(_LONGEST_DIGEST_BYTES + 1)
    if _is_text(digest):
        cause = "is text, and --digest takes a digest's bytes, not hex or base64"
    elif len(digest) > _LONGEST_DIGEST_BYTES:
        cause = f"is no digest: it has more than {_LONGEST_DIGEST_BYTES} bytes"
    else:
        return digest
    raise InvalidArgument(
        f"{name} {cause}. Make one with `openssl dgst -binary`, "
        "or leave out --digest and name the message itself"
    )


def _is_text(data: bytes) -> bool:
    """Whether it is all printable, or has a longer printable run than chance would give."""
    # Without their zeros, UTF-16 and UTF-32 read as ASCII does.
    data = split_mark(data)[1].replace(b"\0", b"")
    characters = data.decode(errors="surrogateescape")
    runs = groupby(characters, lambda each: each.isprintable() or each in "\t\r\n")
    longest = max((len("".join(run).encode()) for printable, run in runs if printable), default=0)
    return longest >= max(_SHORTEST_TEXT_BYTES, min(_TELLING_RUN_BYTES, len(data)))

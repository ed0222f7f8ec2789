"""Finding DER in a file, however it was saved or pasted.

Libraries' PEM readers want each line as it was written, and refuse a key that has been through a
mail, a JSON string, an environment variable or a Windows editor.
"""

import base64
import binascii
import re
from typing import NamedTuple

from pynq_driver.common.text import decode_text

# Word processors turn hyphens into dashes.
_DASH = r"[-\u2010-\u2015]"
_MARKER = re.compile(rf"{_DASH}\s?(BEGIN|END)\s([A-Z0-9.\s]{{1,60}}){_DASH}", re.IGNORECASE)
_ESCAPED_SPACE = re.compile(r"\\{1,4}[nrt]")
_ENCRYPTION = re.compile(r"DEK-Info:\s*([\w-]{1,32},[0-9A-F]{16,32})", re.IGNORECASE)
_HEADER = re.compile(r"(Proc-Type:\s*4,\s*ENCRYPTED)|(Comment|Version):[^\r\n]*", re.IGNORECASE)
_NOT_BASE64 = re.compile(r"[^A-Za-z0-9+/]")
_LONG_SEQUENCE = re.compile(rb"\x30[\x80-\x84]")
_BARE_HEX = re.compile(r"[0-9A-Fa-f:\s]+")
# As in a .pub file, authorized_keys or known_hosts. The key begins with its type's short length.
_OPENSSH_LINE = re.compile(r"(?:ssh|ecdsa)-[\w@.-]{1,60}[ \t\xa0]+(AAAA[A-Za-z0-9+/]+)")
# RFC 4716's headers, which a backslash continues. Base64 has no colon.
_SSH2_HEADER = re.compile(r"^[ \t>]{0,80}[\w-]{1,64}:(?:[^\r\n]*\\\r?\n)*[^\r\n]*", re.MULTILINE)
_JWK = re.compile(r"""["'\u201c](kty|crv)\\?["'\u201d]\s{0,80}:""")

JWK_LABEL = "JSON WEB KEY"
"""The label of a block that holds the file's JSON in place of DER."""


class Armored(NamedTuple):
    """One PEM block, or a whole file without PEM."""

    label: str
    der: bytes
    encryption: str | None = None
    """The cipher and IV of OpenSSL's traditional encryption, which hides all of the DER."""


def find_blocks(data: bytes) -> list[Armored]:
    """Give the PEM blocks, or else OpenSSH's lines, or else the whole file in each decoding."""
    text = decode_text(data).replace("\0", "")
    text = _ESCAPED_SPACE.sub("\n", text)
    parts = _MARKER.split(text)
    blocks = [
        _read_block(label, body)
        for kind, label, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
        if kind.upper() == "BEGIN"
    ]
    if blocks:
        return blocks
    if _LONG_SEQUENCE.match(data):  # DER, whose strings may quote a key in another format.
        return [Armored("", data)]
    if lines := _OPENSSH_LINE.findall(text):
        return [Armored("SSH2 PUBLIC KEY", _decode_base64(digits)) for digits in lines]
    if _JWK.search(text):
        return [Armored(JWK_LABEL, decode_text(data).replace("\0", "").encode())]
    if _BARE_HEX.fullmatch(text):
        digits = re.sub(r"[:\s]", "", text)
        return [Armored("", b"" if len(digits) % 2 else bytes.fromhex(digits))]
    return [Armored("", data), Armored("", _decode_base64(text))]


def _read_block(label: str, body: str) -> Armored:
    if label.upper().startswith("SSH2"):
        body = _SSH2_HEADER.sub("", body)
    encryption = _ENCRYPTION.search(body)
    der = _decode_base64(_HEADER.sub("", _ENCRYPTION.sub("", body)))
    return Armored(label.upper(), der, encryption[1] if encryption else None)


def _decode_base64(text: str) -> bytes:
    """Decode base64 without its stray characters. If one replaced a digit, the DER is too short."""
    try:
        return base64.b64decode(_NOT_BASE64.sub("", text) + "==")
    except binascii.Error:
        return b""

"""ECIES of SEC 1 version 2.0, section 5.1, around any key agreement.

The KDF is X9.63's with SHA-256, the cipher AES-256 in counter mode and the MAC HMAC-SHA-256.
SharedInfo1 is the ephemeral key as it was sent, so that no other encoding of it decrypts.
"""

import hmac
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO

from pynq_driver.common.spelling import advice_on_excess, refusal
from pynq_driver.crypto.schemes.family import Family, PublicHalf
from pynq_driver.crypto.schemes.hashes import load_hash
from pynq_driver.crypto.schemes.kdf import derive
from pynq_driver.crypto.schemes.optional import require_cryptography
from pynq_driver.crypto.schemes.progress import chunks
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import Secret
from pynq_driver.errors import InvalidArgument, InvalidCiphertext, InvalidKey, KeyUnavailable

_KEY_BYTES = _TAG_BYTES = 32
_BLOCK_BYTES = 16
_PIECE_BYTES = 1 << 20
_START_BYTES = 256
"""Enough to hold any ephemeral key, and for a refusal to describe the input."""
_MOST_EXCESS_BYTES = 4096
"""How far from the end the tag of a refused ciphertext is looked for, to name the cause."""
_WANTED = "ECIES with X9.63's KDF, SHA-256, AES-256-CTR and HMAC-SHA-256"

Exchange = Callable[[bytes], bytes]
"""Validates an ephemeral key, and gives the secret that is shared with it."""


def _seal(ephemeral: bytes, shared: bytes, file: BinaryIO) -> Iterator[bytes]:
    """Give the ephemeral key, the enciphered rest of a file, and the tag, in pieces."""
    cipher, mac = _cipher_and_mac(ephemeral, shared)
    # The first read comes first, so that a file which cannot be read leaves no output.
    start = ephemeral
    for chunk in chunks(file, progress=False):
        body = cipher.update(chunk)
        mac.update(body)
        yield start + body
        start = b""
    yield start + mac.digest()


def _unseal(
    file: BinaryIO, ephemeral_length: Callable[[bytes], int], exchange: Exchange
) -> Iterator[bytes]:
    """Give the message in the rest of a file, in pieces. An empty one says that the tag is valid.

    The body is read twice, from a temporary copy if the file cannot seek. The file might change
    in between, so each piece must bring the MAC to the state that it did the first time.
    `ephemeral_length` tells from the ciphertext's start how long the ephemeral key is.
    """
    source = chunks(file, progress=False)
    origin = file.tell() if hasattr(file, "seekable") and file.seekable() else None
    held = bytearray()
    while len(held) < _PIECE_BYTES and (chunk := next(source, b"")):
        held += chunk
    start = bytes(held[:_START_BYTES])
    length = ephemeral_length(start)
    cipher, mac = _cipher_for(start, length, exchange, len(held))
    del held[:length]
    again, states = mac.copy(), []
    with ExitStack() as cleanup:
        body: Any = None if origin is None else file
        for piece in _leading_pieces(held, source):
            mac.update(piece)
            states.append(mac.digest())
            if origin is None:
                body = body or cleanup.enter_context(_temporary_file())
                body.write(piece)
        _check_tag(mac, held, start, before=length + len(states) * _PIECE_BYTES)
        yield b""

        if states:
            body.seek(0 if origin is None else origin + length)
        for state in states:
            again.update(piece := _read_piece(body))
            if not hmac.compare_digest(again.digest(), state):
                raise InvalidCiphertext("the ciphertext changed while it was being decrypted")
            yield cipher.update(piece)
        yield cipher.update(bytes(held[:-_TAG_BYTES]))


def _cipher_for(start: bytes, length: int, exchange: Exchange, size: int) -> tuple[Any, hmac.HMAC]:
    """Make the cipher and the MAC of a ciphertext from its start. `size` bytes were read."""
    if len(start) < length + _TAG_BYTES:
        raise _refusal("it is too short for a point of this key's curve and a tag", start, size)
    try:
        return _cipher_and_mac(start[:length], exchange(start[:length]))
    except KeyUnavailable:  # It is about the private key, and not the ciphertext's point.
        raise
    except InvalidKey:
        finding = "it does not begin with a valid point of this key's curve"
        raise _refusal(finding, start, size, whole=size < _PIECE_BYTES) from None


def _leading_pieces(held: bytearray, source: Iterator[bytes]) -> Iterator[bytes]:
    """Give whole pieces of the body. What follows them, with the tag, is left in `held`."""
    for chunk in source:
        held += chunk
        while len(held) >= _PIECE_BYTES + _MOST_EXCESS_BYTES + _TAG_BYTES:
            yield bytes(held[:_PIECE_BYTES])
            del held[:_PIECE_BYTES]


def _check_tag(mac: hmac.HMAC, rest: bytearray, start: bytes, before: int) -> None:
    """Raise `InvalidCiphertext` unless `rest` ends in the right tag.

    `mac` has taken the body up to `rest`, which begins `before` bytes into the ciphertext.
    """
    last = len(rest) - _TAG_BYTES
    first = max(0, last - _MOST_EXCESS_BYTES)
    mac.update(rest[:first])
    whole = mac.copy()
    whole.update(rest[first:last])
    if hmac.compare_digest(whole.digest(), rest[last:]):
        return
    for at in range(first, last):
        if hmac.compare_digest(mac.digest(), rest[at : at + _TAG_BYTES]):
            end = before + at + _TAG_BYTES
            raise InvalidCiphertext(advice_on_excess("ciphertext", before + len(rest), end))
        mac.update(rest[at : at + 1])
    finding = "its tag does not match, as with another key, another ECIES variant or changed bytes"
    raise _refusal(finding, start, before + len(rest))


def _refusal(finding: str, start: bytes, size: int, whole: bool = True) -> InvalidCiphertext:
    what = "ciphertext" if whole else "ciphertext's start"
    return InvalidCiphertext(f"{refusal(what, _WANTED, start, size)}; {finding}")


def _read_piece(file: BinaryIO) -> bytes:
    piece = b""
    while len(piece) < _PIECE_BYTES and (more := file.read(_PIECE_BYTES - len(piece))):
        piece += more
    return piece


def _temporary_file() -> Any:
    from tempfile import TemporaryFile

    return TemporaryFile()


def _cipher_and_mac(ephemeral: bytes, shared: bytes) -> tuple[Any, hmac.HMAC]:
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    both = derive(load_hash("sha256"), shared, 2 * _KEY_BYTES, ephemeral)
    # Each key serves one message, so SEC 1 starts the counter at zero.
    cipher = Cipher(algorithms.AES(both[:_KEY_BYTES]), modes.CTR(bytes(_BLOCK_BYTES)))
    return cipher.encryptor(), hmac.new(both[_KEY_BYTES:], digestmod="sha256")


class Ecies:
    """The `EncryptionScheme` of any family that has a key agreement."""

    def encrypt(
        self, runner: Runner, family: Family, public: Any, file: BinaryIO, format: str | None
    ) -> Iterator[bytes]:
        """Give the ephemeral key, the enciphered message and its tag."""
        _check_usable(format)
        k = family.random_secret()
        with runner.supervisor.call():
            ephemeral = family.encode(k.public(runner))
            shared = k.agreement(runner).one(PublicHalf(runner, family, public))
        return _seal(ephemeral, shared, file)

    def decrypt(
        self, runner: Runner, secret: Secret, file: BinaryIO, format: str | None
    ) -> Iterator[bytes]:
        """Check the whole ciphertext, or raise `InvalidCiphertext`, and then give the message."""
        _check_usable(format)
        pieces = _unseal(file, secret.family.encoded_length, secret.agreement(runner).one)
        next(pieces)
        return pieces


def _check_usable(format: str | None) -> None:
    if format is not None:
        raise InvalidArgument("a ciphertext's format belongs to SM2: ECIES has only one")
    require_cryptography("use ECIES")


ECIES = Ecies()

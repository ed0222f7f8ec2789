"""The keys in PKCS#12 files and PKCS#7 bundles, which asn1crypto takes apart."""

import hmac
from collections.abc import Iterator
from typing import Any

from asn1crypto import cms, keys, pkcs12

from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.keys.formats import passwords
from pynq_driver.crypto.keys.formats.armor import Armored
from pynq_driver.crypto.keys.formats.structures import Kind, Structure, recognize
from pynq_driver.crypto.schemes.der import within_limits
from pynq_driver.errors import InvalidKey, InvalidPassword

MOST_BYTES, MOST_ELEMENTS, MOST_LOCKED_PARTS = 1 << 18, 20_000, 4


def recognize_container(der: bytes) -> Structure:
    """Parse a PKCS#7 bundle, or mark a PKCS#12 file as one that must be opened."""
    if len(der) > MOST_BYTES or not within_limits(der, MOST_ELEMENTS):
        return Structure.refused(
            f"expected a whole PKCS#12 or PKCS#7 structure of at most {MOST_BYTES >> 10} KB and "
            f"{MOST_ELEMENTS:,} elements, and these {len(der):,} bytes are none",
            Kind.CERTIFICATE,
        )
    # asn1crypto raises errors of many kinds, and their messages quote the input.
    try:
        if _is_pkcs12(der):
            return Structure(Kind.ENCRYPTED, container="pkcs12")
        info = cms.ContentInfo.load(der)
        signed = info["content_type"].native == "signed_data"
        choices = info["content"]["certificates"] if signed else None
        certificates = [each.chosen for each in choices or () if each.name == "certificate"]
        return _leaf_key(certificates, "PKCS#7")
    except Exception:
        return Structure.refused(
            f"cannot read {len(der):,} bytes as a PKCS#7 bundle of X.509 certificates",
            Kind.CERTIFICATE,
        )


def _is_pkcs12(der: bytes) -> bool:
    try:
        return pkcs12.Pfx.load(der)["version"].native == "v3"
    except ValueError:
        return False


def _leaf_key(certificates: list[Any], container: str) -> Structure:
    """The key of the one certificate that issued no other. A bundle keeps no reliable order."""
    names = [
        (
            fields["issuer"].dump(),
            fields["subject"].dump(),
            fields["subject_public_key_info"].dump(),
        )
        for fields in (each["tbs_certificate"] for each in certificates)
    ]
    issuers = {issuer for issuer, subject, _ in names if issuer != subject}
    leaves = {key for _, subject, key in names if subject not in issuers}
    if not certificates:
        return Structure.refused(f"the {container} file holds no key", Kind.CERTIFICATE)
    if len(leaves) != 1:
        listing = "pkcs7 -print_certs" if container == "PKCS#7" else "pkcs12 -nokeys"
        return Structure.refused(
            f"the {container} file holds certificates of several owners: "
            f"list them with `openssl {listing}`, and keep the one to use",
            Kind.CERTIFICATE,
        )
    if (structure := recognize(Armored("", leaves.pop()))) is None:
        return Structure.refused(
            f"cannot read the SubjectPublicKeyInfo in the {container} file", Kind.CERTIFICATE
        )
    return structure.as_kind(Kind.CERTIFICATE)


def open_pkcs12(der: bytes, given: BytesLike | str | None) -> list[Structure]:
    """The file's private keys, or if it has none, its certificate's key."""
    try:
        pfx = pkcs12.Pfx.load(der)
        contents = pfx["auth_safe"]["content"].native
        # Many such files have the empty password, so it stands in for a missing one.
        password = passwords.password_bytes(given) or b""
        if not _is_authentic(pfx["mac_data"], contents, password):
            raise InvalidPassword(passwords.WRONG_PASSWORD)
        return _keys_in(_load(pkcs12.AuthenticatedSafe, contents), password)
    except InvalidPassword as error:
        failure: InvalidKey = InvalidPassword(passwords.NO_PASSWORD) if given is None else error
    except InvalidKey as error:
        failure = error
    except Exception:
        failure = InvalidKey(
            f"cannot read these {len(der):,} bytes as bags of keys and certificates"
        )
    # Raised out here, so that no foreign exception is chained to it.
    raise type(failure)(f"PKCS#12: {failure}")


def _is_authentic(mac: Any, contents: bytes, password: bytes) -> bool:
    if not mac:
        return True
    hash = mac["mac"]["digest_algorithm"]["algorithm"].native
    if hash not in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512"):
        raise InvalidKey(f"the file's MAC is not supported: {passwords.PKCS12_ADVICE}")
    stated, salt, rounds = (
        mac["mac"]["digest"].native,
        mac["mac_salt"].native,
        int(mac["iterations"]),
    )
    return any(
        hmac.compare_digest(hmac.digest(key, contents, hash), stated)
        for key in passwords.pkcs12_mac_keys(hash, password, salt, rounds)
    )


def _keys_in(safe: Any, password: bytes) -> list[Structure]:
    """Give the private keys, or else the certificate's key.

    Encrypted parts often need an obsolete cipher, so they are opened only if no key lies outside.
    """
    plain = [part["content"].native for part in safe if part["content_type"].native == "data"]
    bags = list(_bags(plain))
    if not _private_bags(bags):
        parts = [part for part in safe if part["content_type"].native == "encrypted_data"]
        bags += _bags([_decrypt_part(part, password) for part in _check_count(parts)])
    if private := _check_count(_private_bags(bags)):
        return [_private_key(bag, password) for bag in private]
    held = (bag["bag_value"] for bag in bags if bag["bag_id"].native == "cert_bag")
    from asn1crypto.x509 import Certificate

    return [_leaf_key([_load(Certificate, bytes(each["cert_value"])) for each in held], "PKCS#12")]


def _check_count(locked: list[Any]) -> list[Any]:
    if len(locked) > MOST_LOCKED_PARTS:
        raise InvalidKey(f"the file holds more than {MOST_LOCKED_PARTS} keys or encrypted parts")
    return locked


def _bags(parts: list[bytes]) -> Iterator[Any]:
    for part in parts:
        yield from _load(pkcs12.SafeContents, part)


def _private_bags(bags: list[Any]) -> list[Any]:
    return [bag for bag in bags if bag["bag_id"].native in ("key_bag", "pkcs8_shrouded_key_bag")]


def _private_key(bag: Any, password: bytes) -> Structure:
    der = bag["bag_value"].untag().dump()
    if bag["bag_id"].native != "key_bag":
        der = passwords.decrypt(Armored("", der), password, passwords.PKCS12_ADVICE)
    structure = recognize(Armored("", der))
    if structure is None or structure.kind != Kind.PRIVATE:
        raise InvalidPassword(passwords.WRONG_PASSWORD)
    return structure


def _decrypt_part(part: Any, password: bytes) -> bytes:
    """Decrypt a part of a PKCS#12 file, which is encrypted just as a PKCS#8 key is."""
    info = part["content"]["encrypted_content_info"]
    fields = {
        "encryption_algorithm": info["content_encryption_algorithm"],
        "encrypted_data": info["encrypted_content"].native,
    }
    block = Armored("", keys.EncryptedPrivateKeyInfo(fields).dump())
    return passwords.decrypt(block, password, passwords.PKCS12_ADVICE, is_key=False)


def _load(spec: Any, der: bytes) -> Any:
    """Parse the DER inside a string. The outer check of the limits does not look into strings."""
    if not within_limits(der, MOST_ELEMENTS):
        raise ValueError
    return spec.load(der)

"""NIST's CAVP files and the examples of RFC 6979, from the cryptography-vectors package."""

import re
from functools import cache

from cryptography_vectors import open_vector_file

NIST_CURVES = ("P-192", "P-224", "P-256", "P-384", "P-521")


def _paragraphs(path, folder="asymmetric"):
    with open_vector_file(f"{folder}/{path}", "r") as file:
        return re.split(r"\n\s*\n", file.read())


def _fields(paragraph):
    return dict(re.findall(r"^(\w+) ?= ?(.*?)\s*$", paragraph, re.MULTILINE))


@cache
def fips(name, curve):
    """The cases of one FIPS 186-3 file on one curve, each with its section's hash, if any."""
    cases, section, hash = [], None, None
    for paragraph in _paragraphs(f"ECDSA/FIPS_186-3/{name}"):
        if heading := re.match(r"\s*\[([PKB]-\d+)(?:,(SHA-\d+))?\]", paragraph):
            section, hash = heading.groups()
        elif section == curve and "Qx" in (case := _fields(paragraph)):
            cases.append(case | {"hash": hash})
    return cases


@cache
def key_agreements(curve):
    """The static ECDH cases, as initiator and as responder."""
    cases, section = [], None
    for role in ("init", "resp"):
        paragraphs = _paragraphs(f"ECDH/KASValidityTest_ECCStaticUnified_NOKC_ZZOnly_{role}.fax")
        curves = dict(re.findall(r"\[(E\w)\]\n\[Curve selected: +(\S+)\]", "\n".join(paragraphs)))
        for paragraph in paragraphs:
            if heading := re.match(r"\s*\[(E\w) - ", paragraph):
                section = curves[heading[1]]
            elif section == curve and "Z" in (case := _fields(paragraph)):
                cases.append(case)
    return cases


@cache
def rfc6979(curve):
    """The signing examples, each with its private key in PEM."""
    paragraphs = _paragraphs("ECDSA/RFC6979/evppkey_ecdsa_rfc6979.txt")
    pem = next(text for text in paragraphs if text.startswith(f"PrivateKey={curve}_PRIV"))
    return [
        case | {"pem": pem}
        for case in map(_fields, paragraphs)
        if "DigestSign" in case and case["Key"] == f"{curve}_PRIV"
    ]


def sha256(name):
    """The messages and digests of SHA256ShortMsg or SHA256LongMsg."""
    cases = [case for case in map(_fields, _paragraphs(f"{name}.rsp", "hashes/SHA2")) if case]
    return [(bytes.fromhex(c["Msg"])[: int(c["Len"]) // 8], int(c["MD"], 16)) for c in cases]

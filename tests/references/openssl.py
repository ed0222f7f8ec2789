"""The openssl command."""

import subprocess


def openssl(*arguments, input=b""):
    """Its standard output. Fails the test unless it succeeds."""
    done = subprocess.run(["openssl", *map(str, arguments)], input=input, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def openssl_name(curve):
    if curve[:2] in ("K-", "B-"):
        return f"sect{curve[2:]}" + ("k1" if curve[0] == "K" else "r2" if "163" in curve else "r1")
    return {"P-192": "prime192v1", "P-256": "prime256v1"}.get(
        curve, f"secp{curve[2:]}r1" if curve.startswith("P-") else curve
    )


def openssl_key(curve="P-256"):
    """A fresh private key, as PKCS#8 in PEM."""
    if curve == "X25519":
        return openssl("genpkey", "-algorithm", curve)
    return openssl("genpkey", "-algorithm", "EC", "-pkeyopt", f"group:{openssl_name(curve)}")


def openssl_public(private_pem, *options):
    return openssl("pkey", "-pubout", *options, input=private_pem)

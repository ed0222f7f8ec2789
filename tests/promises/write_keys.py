"""Writes the key files and the ciphertexts that a release makes. Run it as write_programs.py."""

import json
import sys
from base64 import b64encode

import pynq_driver as ecc

SCALAR, SEED = 3**100, bytes(range(32))
SECRETS = {"P-256": SCALAR, "SM2": SCALAR, "K-163": SCALAR, "X25519": SEED, "Ed25519": SEED}
PASSWORD, MESSAGE = b"correct horse", b"kept since an earlier release"
FORMATS = {"SM2": "der"}


def files_of(key, curve):
    public = key.public_key()
    return {
        "private.pem": lambda: key.to_pem(),
        "private.der": lambda: key.to_der(),
        "private.sec1": lambda: key.to_pem(format="sec1"),
        "private.ssh": lambda: key.to_openssh(),
        "private.jwk": lambda: json.dumps(key.to_jwk()).encode(),
        "locked.pem": lambda: key.to_pem(password=PASSWORD),
        "locked.ssh": lambda: key.to_openssh(password=PASSWORD),
        "public.pem": lambda: public.to_pem(),
        "public.ssh": lambda: public.to_openssh(),
        "public.jwk": lambda: json.dumps(public.to_jwk()).encode(),
        "ciphertext": lambda: public.encrypt(MESSAGE, format=FORMATS.get(curve)),
    }


def main(path):
    device, stored = ecc.connect("software"), {}
    for curve, secret in SECRETS.items():
        try:
            key = device.private_key(curve, secret)
        except ecc.Error as error:
            print(f"no {curve}: {error}")
            continue
        for name, write in files_of(key, curve).items():
            try:
                stored[f"{curve} {name}"] = b64encode(write()).decode()
            except (AttributeError, TypeError, ecc.Error) as error:
                print(f"no {curve} {name}: {error}")
    with open(path, "w") as out:
        out.write(json.dumps(stored, indent=0) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])

"""Key files and ciphertexts that releases wrote still open. They may be added to, never changed."""

import json
from base64 import b64decode
from pathlib import Path

import pytest

from tests.promises.write_keys import FORMATS, MESSAGE, PASSWORD, SECRETS

STORED = {
    f"{path.stem} {name}": b64decode(data)
    for path in sorted(Path(__file__).parent.glob("keys/*.json"))
    for name, data in json.loads(path.read_text()).items()
}


@pytest.mark.parametrize("name", STORED)
def test_it_opens_whole(openssl_software, name):
    _, curve, file = name.split()
    key = openssl_software.private_key(curve, SECRETS[curve])
    if file == "ciphertext":
        assert key.decrypt(STORED[name], format=FORMATS.get(curve)) == MESSAGE
    else:
        loaded = openssl_software.load_key(STORED[name], PASSWORD if "locked" in file else None)
        assert loaded.to_der() == (key.public_key() if "public" in file else key).to_der()

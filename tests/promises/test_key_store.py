"""A key store that version 1 of the format wrote opens whole: keys, owners, uses and rights."""

import shutil
from hashlib import sha256
from pathlib import Path

from cryptography.hazmat.primitives import serialization

from pynq_driver.server.store import KeyStore

STORE = Path(__file__).with_name("key-store-v1")
PUBLIC = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo


def test_it_opens_whole(tmp_path):
    for path in STORE.iterdir():
        Path(shutil.copy(path, tmp_path)).chmod(0o600)
    store = KeyStore(tmp_path, b"correct horse")
    files = store.scan()
    keys = {name: serialization.load_pem_private_key(f.pem, None) for name, f in files.items()}
    assert keys["gateway"].private_numbers().private_value == 0xC0FFEE << 200
    assert (
        keys["login"].private_bytes_raw() == keys["plain"].private_bytes_raw() == bytes(range(32))
    )
    assert {name: (file.owner, file.uses) for name, file in files.items()} == {
        "gateway": (0, {"sign", "exchange"}),
        "login": (0, {"sign"}),
        "plain": (1234, {"exchange"}),
    }
    fingerprint = sha256(keys["gateway"].public_key().public_bytes(*PUBLIC)).hexdigest()
    assert store.grants("gateway", fingerprint, 0) == {
        ("group", 4321): {"sign"},
        ("user", 1234): {"sign", "exchange"},
    }

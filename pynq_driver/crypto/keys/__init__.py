"""Key objects, and their batches, streams and files. The submodules are internal."""

from importlib import import_module
from typing import Any

from pynq_driver.crypto.keys.private import PrivateKey
from pynq_driver.crypto.keys.public import PublicKey
from pynq_driver.crypto.schemes.family import Family
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import Secret
from pynq_driver.crypto.schemes.weierstrass import Weierstrass

__all__ = ["PrivateKey", "PublicKey", "private_key_of", "public_key_of"]


def private_key_of(runner: Runner, secret: Secret) -> Any:
    """Make the key object for a secret."""
    return _key_class(secret.family, "PrivateKey")(runner, secret)


def public_key_of(runner: Runner, family: Family, given: Any) -> Any:
    """Check a public key in any form that users give, and make its key object."""
    return _key_class(family, "PublicKey")(runner, family, family.public_value(runner, given))


def _key_class(family: Family, kind: str) -> Any:
    """Find a family's key class. Those of X25519 and Ed25519 are in modules of their names."""
    if isinstance(family, Weierstrass):
        return globals()[kind]
    return getattr(
        import_module(f"pynq_driver.crypto.keys.{family.name.lower()}"), family.name + kind
    )

"""Key objects, and their batches, streams and files. The submodules are internal."""

from importlib import import_module
from typing import Any

from pynq_driver.crypto.keys.private import PrivateKey
from pynq_driver.crypto.keys.public import PublicKey
from pynq_driver.crypto.schemes.family import Family, Secret
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.weierstrass import Weierstrass

__all__ = ["PrivateKey", "PublicKey", "private_key_of", "public_key_of"]


def private_key_of(secret: Secret) -> Any:
    """Make the key object for a secret."""
    return _key_class(secret.family, "PrivateKey")(secret)


def public_key_of(runner: Runner, family: Family, given: Any) -> Any:
    """Check a public key in any form that users give, and make its key object."""
    return _key_class(family, "PublicKey")(runner, family, family.public_value(runner, given))


def _key_class(family: Family, kind: str) -> Any:
    """A family with a curve of its own, such as X25519, has a module and classes of its name."""
    if isinstance(family, Weierstrass):
        return globals()[kind]
    return getattr(
        import_module(f"pynq_driver.crypto.keys.{family.name.lower()}"), family.name + kind
    )

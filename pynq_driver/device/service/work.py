"""Work on a private key, as a request describes it: a kind, and then its options."""

from collections.abc import Sequence
from typing import Any

from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import Secret
from pynq_driver.crypto.schemes.weierstrass import Weierstrass
from pynq_driver.errors import InvalidArgument

LONGEST_DIGEST_BYTES = 1024


def operation_for(runner: Runner, secret: Secret, work: Sequence[Any]) -> Operation:
    """Prepare the work, or refuse it if it is malformed or not for this kind of key."""
    family, fields = secret.family, len(SignatureOptions._fields)
    signature = getattr(family, "signature", None)
    match work:
        case ["sign" | "sign_batch" as kind, *options] if signature and len(options) == fields:
            return secret.signer(runner, SignatureOptions(*options), kind == "sign_batch")
        case ["sign_digest", int(size), *options] if (
            hasattr(signature, "digest_signer") and len(options) == fields
        ):
            if not 0 < size <= LONGEST_DIGEST_BYTES:
                raise InvalidArgument(f"a digest has 1 to {LONGEST_DIGEST_BYTES} bytes")
            return secret.digest_signer(runner, SignatureOptions(*options), size)
        case ["exchange", bool(batch), bool(cofactor)] if hasattr(family, "agreement"):
            return secret.agreement(runner, batch, cofactor)
        case ["multiply"] if isinstance(family, Weierstrass):
            return secret.multiplier(runner)
    raise InvalidArgument(f"the service does no such work with a key on {family.name}")

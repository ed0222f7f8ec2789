"""Ed25519 (RFC 8032). Private and public values are strings of 32 bytes."""

from __future__ import annotations

import os
from typing import Any

from hw.spec.core import Core
from hw.spec.unit import Modulus
from pynq_driver.common.arguments import BytesLike
from pynq_driver.crypto.formulas.edwards import ORDER, PRIME
from pynq_driver.crypto.schemes.ed25519.encoding import SIZE, as_public, as_string, check_options
from pynq_driver.crypto.schemes.ed25519.signing import EdwardsSigner, PublicPoint
from pynq_driver.crypto.schemes.ed25519.verifying import EdwardsVerifier
from pynq_driver.crypto.schemes.family import Family, PrivateHalf, PublicHalf, SignatureOptions
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import LocalSecret
from pynq_driver.errors import InvalidKey


class _EdDsa:
    def signer(
        self, runner: Runner, secret: LocalSecret, options: SignatureOptions, batch: bool
    ) -> Operation:
        check_options(options)
        return EdwardsSigner(runner, secret)

    def verifier(
        self,
        runner: Runner,
        family: Family,
        public: bytes | None,
        options: SignatureOptions,
        batch: bool,
    ) -> Operation:
        check_options(options)
        return EdwardsVerifier(runner, family, public, twice=runner.verify_results)


class _Ed25519(Family):
    name = "Ed25519"
    signature = _EdDsa()

    def served_by(self, core: Core) -> bool:
        return all(core.serves(Modulus(modulus, 8 * SIZE)) for modulus in (PRIME, ORDER))

    def split_private(self, value: Any) -> tuple[Any, Any]:
        # libsodium and Go keep the public key behind the private one.
        if isinstance(value, BytesLike) and len(both := bytes(value)) == 2 * SIZE:
            return both[:SIZE], both[SIZE:]
        return value, None

    def secret(self, value: Any) -> LocalSecret:
        return LocalSecret(self, as_string("private key", value))

    def random_secret(self) -> LocalSecret:
        return LocalSecret(self, os.urandom(SIZE))

    def derive_public(self, runner: Runner, secret: LocalSecret, twice: bool) -> bytes:
        return PublicPoint(runner, secret, twice=twice).one(None)

    def public_value(self, runner: Runner, given: Any) -> bytes:
        if isinstance(given, PrivateHalf):
            raise InvalidKey("expected a public key, and got a private one")
        if not isinstance(given, PublicHalf):
            return as_public(given)
        if given._family is not self:
            raise InvalidKey(f"the public key is on {given._family.name}, not on Ed25519")
        return given._value

    def encode(self, public: bytes) -> bytes:
        return public

    def encoded_length(self, data: BytesLike) -> int:
        return SIZE


ED25519 = _Ed25519()

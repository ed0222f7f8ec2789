"""A signature scheme, from its rules."""

from __future__ import annotations

from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.schemes.dsa.rules import Rules
from pynq_driver.crypto.schemes.dsa.signing import DigestSigner, Signer
from pynq_driver.crypto.schemes.dsa.verifying import DigestVerifier, ManyKeyVerifier, Verifier
from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.crypto.schemes.hashes import Hash, Identity, choose_hash, hash_of_digest
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import LocalSecret
from pynq_driver.crypto.schemes.weierstrass import Weierstrass


class DsaScheme(Rules):
    """A `SignatureScheme` that can also sign and verify ready-made digests."""

    def signer(self, runner: Runner, secret: LocalSecret, options: SignatureOptions) -> Signer:
        """Prepare to sign messages."""
        return Signer(self, runner, secret, options, choose_hash(options.hash, secret.family.curve))

    def digest_signer(
        self, runner: Runner, secret: LocalSecret, options: SignatureOptions, size: int
    ) -> DigestSigner:
        """Prepare to sign digests of one size."""
        hash = hash_of_digest(options.hash, size, secret.family.curve)
        return DigestSigner(self, runner, secret, options, hash, size)

    def verifier(
        self, runner: Runner, family: Weierstrass, public: Point | None, options: SignatureOptions
    ) -> DigestVerifier:
        """Prepare to verify messages' signatures, under one key or each under its own."""
        hash = choose_hash(options.hash, family.curve)
        if public is None:
            return ManyKeyVerifier(self, runner, family, options, hash)
        return Verifier(self, runner, family, public, options, hash)

    def digest_verifier(
        self,
        runner: Runner,
        family: Weierstrass,
        public: Point,
        options: SignatureOptions,
        size: int,
    ) -> DigestVerifier:
        """Prepare to verify the signatures of digests of one size."""
        hash_of_digest(options.hash, size, family.curve)
        twice = runner.verify_results
        return DigestVerifier(self, runner, family, public, options.format, size, twice=twice)

    def message_hash(
        self, family: Weierstrass, public: Point, name: str | None, id: Identity
    ) -> Hash:
        """Give what turns a message into the digest that this key signs."""
        hash, owner = choose_hash(name, family.curve), self.owner(family.curve, id)
        return hash if owner is None else self.hash_for(hash, family.curve, public, owner)

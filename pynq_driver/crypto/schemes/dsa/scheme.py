"""A signature scheme, from its rules."""

from __future__ import annotations

from functools import partial

from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.curves.checks import Point
from pynq_driver.crypto.schemes.dsa.messages import (
    MessageBatch,
    ShortMessages,
    SignedMessageBatch,
    core_can_hash,
)
from pynq_driver.crypto.schemes.dsa.rules import Rules
from pynq_driver.crypto.schemes.dsa.signing import OwnersHash, Signer
from pynq_driver.crypto.schemes.dsa.signing_jobs import jobs_with_key, jobs_with_slot
from pynq_driver.crypto.schemes.dsa.slot_key import SlotKey
from pynq_driver.crypto.schemes.dsa.verifying import DigestVerifier, ManyKeyVerifier, Verifier
from pynq_driver.crypto.schemes.family import SignatureOptions
from pynq_driver.crypto.schemes.hashes import Hash, Identity, choose_hash, hash_of_digest
from pynq_driver.crypto.schemes.operation import Operation
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.secret import LocalSecret, SlotSecret
from pynq_driver.crypto.schemes.weierstrass import Weierstrass


class DsaScheme(Rules):
    """A `SignatureScheme` that can also sign and verify ready-made digests."""

    def signer(
        self, runner: Runner, secret: LocalSecret, options: SignatureOptions, batch: bool
    ) -> Operation:
        """Prepare to sign messages."""
        curve = secret.family.curve
        hash = choose_hash(options.hash, curve)
        signer = secret.digest_signer(runner, options, hash.size)
        if (owner := self.owner(curve, options.id)) is not None:
            return signer.with_row(OwnersHash(self, runner, secret, options, hash, owner).digest)
        if batch and core_can_hash(hash, owner):
            on_blocks = partial(secret.block_signer, runner, options)
            return MessageBatch(ShortMessages(on_blocks, signer), signer)
        return signer.with_row(hash.digest)

    def digest_signer(
        self, runner: Runner, secret: LocalSecret, options: SignatureOptions, size: int
    ) -> Signer:
        """Prepare to sign digests of one size, with the key and a nonce in each job."""
        return Signer(
            self, runner, secret, options, size, jobs_with_key(self, runner, secret, options, size)
        )

    def slot_signer(
        self,
        runner: Runner,
        secret: SlotSecret,
        options: SignatureOptions,
        size: int,
        blocks: int = 0,
    ) -> Signer | None:
        """Prepare to sign from a slot: digests of one size, or messages padded to `blocks`.

        The result is None if the device or the options do not allow that.
        """
        jobs = jobs_with_slot(self, runner, secret, options, size, blocks)
        return jobs and Signer(self, runner, secret, options, size, jobs)

    def slot_key(self, curve: Curve, d: int) -> SlotKey:
        """Work out what a slot holds for a key."""
        return SlotKey(self.name, curve, d)

    def verifier(
        self,
        runner: Runner,
        family: Weierstrass,
        public: Point | None,
        options: SignatureOptions,
        batch: bool,
    ) -> Operation:
        """Prepare to verify messages' signatures, under one key or each under its own."""
        hash = choose_hash(options.hash, family.curve)
        verifier = (
            ManyKeyVerifier(self, runner, family, options, hash)
            if public is None
            else Verifier(self, runner, family, public, options, hash)
        )
        if batch and core_can_hash(hash, self.owner(family.curve, options.id)):
            return SignedMessageBatch(verifier.on_blocks, verifier)
        return verifier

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

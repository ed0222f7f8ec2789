"""OpenSC, OpenSSL and OpenSSH sign through the token, as this user and as others."""

import hashlib
import os
import pwd
import shutil

import pytest

from scripts.arm.machine import Machine
from tests.references.openssl import openssl
from tests.service.pkcs11 import module, with_token

pytestmark = pytest.mark.full
CURVES = ["P-256", "P-384", "P-521", "secp256k1", "brainpoolP256r1", "K-233"]
CONNECTING, TRUSTED = 4242, 4243
"""Groups: that of the sockets, and one that is given a key."""


@pytest.fixture(scope="module")
def running():
    group = ["--group", str(CONNECTING)] if os.geteuid() == 0 else []
    with with_token("software", {}, *group) as service:
        device = service.connect()
        for name in (*CURVES, "Ed25519", "SM2"):
            device.keys.new(name, name)
            public = device.key(name).public_key()
            (service.folder / f"{name}.pem").write_bytes(public.to_pem())
        (service.folder / "P-256.pub").write_bytes(device.key("P-256").public_key().to_openssh())
        (service.folder / "digest").write_bytes(hashlib.sha256(b"hello").digest())
        yield service


def check(service, name, signature):
    (file := service.folder / "signature").write_bytes(signature)
    public = service.folder / f"{name}.pem"
    openssl("dgst", "-sha256", "-verify", public, "-signature", file, input=b"hello")


def by_opensc(service, name, program=("pkcs11-tool",), root="", **options):
    point = service.connect().key(name).public_key().to_bytes()
    command = [*program, "--module", module(root), "--id", hashlib.sha1(point).hexdigest()]
    command += ["--sign", "-m", "ECDSA", "--signature-format", "openssl", "-i", "digest"]
    return service.run(*command, text=False, input=b"", **options)


def by_openssl(service, name, **options):
    key = (
        "-engine",
        "pkcs11",
        "-keyform",
        "engine",
        "-inkey",
        f"pkcs11:token=pynq-ecc;object={name}",
    )
    command = "openssl", "pkeyutl", "-sign", *key, "-in", "digest"
    return service.run(*command, text=False, input=b"", **options)


def by_the_agent(service, name, **options):
    command = "env", f"SSH_AUTH_SOCK={service.agent}", "ssh-add", "-T", f"{name}.pub"
    return service.run(*command, **options)


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("sign", [by_opensc, by_openssl])
def test_openssl_verifies_what_the_token_signed(running, sign, name):
    check(running, name, sign(running, name).stdout)


def test_opensc_reads_all_that_it_shows(running):
    tool = "pkcs11-tool", "--module", module()
    listed = running.run(*tool, "--show-info", "-T", "-M", "--login", "--pin", "any", "-O")
    assert "warning" not in listed.stderr and "ECDSA, keySize" in listed.stdout
    assert all(listed.stdout.count(f" {name}\n") == 2 for name in CURVES)
    read = "--token-label", "pynq-ecc", "--read-object", "--type", "pubkey", "--label", "P-256"
    der = running.run(*tool, *read, text=False, input=b"").stdout
    assert (
        openssl("pkey", "-pubin", "-inform", "der", input=der)
        == (running.folder / "P-256.pem").read_bytes()
    )


@pytest.mark.skipif(
    not all(map(shutil.which, ("apt-get", "qemu-arm"))), reason="it needs qemu-user"
)
def test_a_32_bit_arm_client_signs(running):
    machine = Machine()
    environment = running.environment | machine.environment(running.folder)
    program = machine.program("pkcs11-tool")
    check(
        running, "P-256", by_opensc(running, "P-256", program, machine.root, env=environment).stdout
    )
    listed = running.run(*program, "--module", module(machine.root), "-O", env=environment)
    assert listed.stdout == running.run("pkcs11-tool", "--module", module(), "-O").stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
@pytest.mark.parametrize(
    ("sign", "way"), [(by_opensc, "pkcs11"), (by_openssl, "pkcs11"), (by_the_agent, "agent")]
)
def test_rights_go_by_the_clients_own_user_and_groups(running, sign, way):
    keys = running.connect().keys
    account = pwd.getpwnam("nobody")
    alone = account.pw_uid, account.pw_gid, CONNECTING

    def outcome(user):
        before = len(running.audit_lines())
        status = sign(running, "P-256", user=user, check=False).returncode
        lines = running.audit_lines()[before:]
        theirs = [line for line in lines if line.get("uid") == account.pw_uid]
        assert {line["way"] for line in theirs} == {way}
        assert "P-256" in [theirs[-1].get("key"), *theirs[-1].get("withheld", [])]
        return status == 0, theirs[-1]["result"]

    assert outcome(alone) == (False, "refused")
    keys.allow("P-256", group=TRUSTED)
    assert outcome((*alone, TRUSTED)) == (True, "done")
    assert outcome(alone) == (False, "refused")
    keys.revoke("P-256", group=TRUSTED)
    keys.allow("P-256", user="nobody")
    assert outcome(alone) == (True, "done")
    keys.revoke("P-256", user="nobody")
    assert outcome((*alone, TRUSTED)) == (False, "refused")

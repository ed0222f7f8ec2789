"""An export's folder, built and run with no Python of ours."""

import hashlib
import os
import subprocess

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from pynq_driver.cli import main
from tests.references.vectors import fips

pytestmark = pytest.mark.full
SANITIZERS = "-g -O1 -Werror -fsanitize=address,undefined -fno-sanitize-recover=all"
# A sanitizer's report must not pass for the verdict on an invalid signature.
ENVIRONMENT = os.environ | {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}


@pytest.fixture(scope="module", params=["fast", "small"])
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param) / "an export"
    curves = ["--curve", "P-256", "--curve", "P-224"]
    assert main(["export", "--core", request.param, *curves, "--out", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def example(folder):
    subprocess.check_call(["make", "-C", folder, f"CFLAGS={SANITIZERS}"])

    def run(*arguments):
        command = [folder / "example", *arguments]
        done = subprocess.run(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)
        return done.returncode, done.stdout.strip()

    return run


def test_the_example_agrees_with_openssl(example):
    key, peer = (ec.derive_private_key(each, ec.SECP256R1()) for each in (0xABCDE, 77))
    ours, theirs = (each.public_key().public_numbers() for each in (key, peer))
    x, y = f"{ours.x:064x}", f"{ours.y:064x}"
    assert example("public", "abcde") == (0, f"{x} {y}")
    status, signature = example("sign", "0xABCDE", "hello")
    assert (status, len(signature)) == (0, 128)
    der = utils.encode_dss_signature(int(signature[:64], 16), int(signature[64:], 16))
    key.public_key().verify(der, b"hello", ec.ECDSA(hashes.SHA256()))
    assert example("verify", x, y, signature, "hello") == (0, "")
    for wrong in ((x, y, signature, "hallo"), (y, x, signature, "hello"), (x, y, "00", "hello")):
        assert example("verify", *wrong) == (1, "")
    shared = key.exchange(ec.ECDH(), peer.public_key()).hex()
    assert example("exchange", "abcde", f"{theirs.x:x}", f"{theirs.y:x}") == (0, shared)
    for bad in ((), ("sign", "0", "a"), ("sign", "xyz", "a"), ("sign", "f" * 65, "a")):
        assert example(*bad) == (2, "")


@pytest.mark.parametrize(("curve", "digits", "step"), [("P-256", 64, 1), ("P-224", 56, 4)])
def test_the_example_passes_nists_verification_vectors(example, curve, digits, step):
    cases = fips("SigVer.rsp", curve)
    assert len(cases) == 75
    for case in cases[::step]:
        digest = hashlib.new(case["hash"].replace("-", ""), bytes.fromhex(case["Msg"])).hexdigest()
        signature = case["R"].zfill(digits) + case["S"].zfill(digits)
        arguments = "verify-digest", case["Qx"], case["Qy"], signature, digest
        assert example("--curve", curve, *arguments)[0] == case["Result"].startswith("F")


@pytest.mark.parametrize("effort", ["-Os", "-O2", "-O2 -marm"])
def test_the_driver_is_small_and_freestanding_on_a_cortex_a9(exported, tmp_path, effort):
    def tool(name, *arguments):
        command = [f"arm-linux-gnueabihf-{name}", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    flags = f"-std=c99 -Wall -Wextra -pedantic -Werror -ffreestanding -fno-pie {effort}".split()
    sources = [exported / "ecc.c", exported / "ecc_programs.c"]
    tool("gcc", *flags, "-mcpu=cortex-a9+nofp", "-mfloat-abi=soft", "-c", *sources)
    assert int(tool("size", "ecc.o").splitlines()[1].split()[0]) < 4096
    tool("ld", "-r", "-o", "both.o", "ecc.o", "ecc_programs.o")
    assert tool("nm", "--undefined-only", "both.o") == ""


def test_the_testbench_passes_under_fusesoc_and_notices_a_wrong_word(folder, tmp_path):
    name = f"pynq-ecc:cores:{next(folder.glob('*.core')).stem}"
    command = ["fusesoc", "--cores-root", folder, "run", "--target", "sim", name]
    environment = os.environ | {f"XDG_{each}_HOME": str(tmp_path) for each in ("CACHE", "DATA")}
    assert "PASS" in subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    vectors = folder / "vectors.hex"
    vectors.write_text(vectors.read_text().replace("1_00004_0", "1_00004_1"))
    done = subprocess.run(["make", "-C", folder, "testbench"], capture_output=True, text=True)
    assert done.returncode != 0 and "FAIL: step 1 read" in done.stdout

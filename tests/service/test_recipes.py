"""The page of recipes, run as it is printed, but with a service and ports of the test's own."""

import os
import re
import signal
import socket
import ssl
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.commands.test_docs import text_of
from tests.references.openssl import openssl, openssl_key
from tests.service.pkcs11 import module, with_token
from tests.service.services import PATIENCE, ROOT, wait_until
from tests.service.sshd import free_port, sshd

pytestmark = pytest.mark.full
TOKEN, TLS, SSH, MCUBOOT = re.split(r"(?m)^## ", text_of("recipes.md"))[1:]


class Cook:
    """Runs the page's blocks in the service's folder."""

    def __init__(self, service):
        self.service, self.folder, self.port = service, service.folder, free_port()
        folders = ROOT / ".tools/bin", Path(sys.executable).parent, os.environ["PATH"], "/usr/sbin"
        service.environment |= {"PATH": os.pathsep.join(map(str, folders)), "no_proxy": "*"}

    def blocks(self, section, language):
        moved = {
            "/run/pynq-ecc-service/pkcs11": self.service.token,
            "/run/pynq-ecc-service/agent": self.service.agent,
            "/etc/pynq-ecc/keys": self.service.keys,
            "/etc/ssh": self.folder,
            "8443": self.port,
            # Debian's nginx would write under /var.
            "nginx -p": "nginx -e nginx.log -p",
            "http {": "http { access_log off; "
            + "".join(
                f"{each}_temp_path temp;"
                for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
            ),
        }
        for printed, ours in moved.items():
            section = section.replace(printed, str(ours))
        return re.findall(rf"(?ms)^```{language}\n(.*?)^```", section)

    def run(self, *blocks):
        stand_ins = f"""
            pynq-ecc() {{ "{sys.executable}" -m pynq_driver "$@"; }}
            apt() {{ :; }}; pip() {{ :; }}
            systemctl() {{ [ "$*" = "reload pynq-ecc" ] && kill -HUP {self.service.process.pid}; }}
            USER=$(id -un)
        """
        return self.service.run("bash", "-e", "-c", "\n".join([stand_ins, *blocks])).stdout

    def signatures(self):
        lines = self.service.audit_lines()
        return [each for each in lines if (each["action"], each["result"]) == ("sign", "done")]


@contextmanager
def kitchen(backend):
    group = ["--group", "www-data"] if os.geteuid() == 0 else []
    with with_token(backend, {}, *group) as service:
        yield Cook(service)


@contextmanager
def nginx(cook):
    (setup,), (certificates, start) = cook.blocks(TOKEN, "sh"), cook.blocks(TLS, "sh")
    (cook.folder / "nginx.conf").write_text(*cook.blocks(TLS, "nginx"))
    process = cook.folder / "nginx.pid"
    try:
        output = cook.run(setup, certificates, start)
        assert "Private Key Object; EC" in output and output.endswith("Hello, CN=sensor\n")
        yield lambda number: os.kill(int(process.read_text()), number)
    finally:
        if process.exists():
            os.kill(int(process.read_text()), signal.SIGTERM)
            wait_until(lambda: not process.exists())


def visitor(cook):
    """Gives a function that makes one whole handshake, with a client's key in a file."""
    folder = cook.folder
    (folder / "visitor.key").write_bytes(openssl_key())
    authority = "-CA", folder / "ca.crt", "-CAkey", folder / "ca.key"
    own = "-key", folder / "visitor.key", "-subj", "/CN=visitor", "-out", folder / "visitor.crt"
    openssl("req", "-x509", *own, *authority)
    context = ssl.create_default_context(cafile=folder / "ca.crt")
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.load_cert_chain(folder / "visitor.crt", folder / "visitor.key")

    def visit(_=None):
        with (
            socket.create_connection(("127.0.0.1", cook.port), PATIENCE) as opened,
            context.wrap_socket(opened, server_hostname="localhost") as secured,
        ):
            secured.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert secured.version() == "TLSv1.3"
            assert secured.makefile("rb").read().endswith(b"Hello, CN=visitor\n")

    return visit


def test_nginx_serves_through_new_keys_reloads_and_a_restart():
    pytest.importorskip("pynq")
    with kitchen("virtual") as cook, nginx(cook) as signal_nginx, ThreadPoolExecutor(4) as pool:
        service, visit = cook.service, visitor(cook)
        device, before = service.connect(), len(cook.signatures())
        for index, _ in enumerate(pool.map(visit, range(1000))):
            if index % 200 == 100:
                device.keys.new(f"another{index}")
                service.reload()
        signed = cook.signatures()[before:]
        assert Counter((each["key"], each["way"]) for each in signed) == {
            ("gateway", "pkcs11"): 1000
        }
        assert len({each["pid"] for each in signed}) == 2
        assert os.geteuid() or {each["user"] for each in signed} == {"www-data"}

        # Workers that are new connect to the token only when they first sign.
        for fresh_workers in (False, True):
            if fresh_workers:
                signal_nginx(signal.SIGHUP)
                wait_until(
                    lambda: not any(Path(f"/proc/{each['pid']}").exists() for each in signed)
                )
            service.process.terminate()
            assert service.process.wait() == 0
            for _ in range(8):
                with pytest.raises(ssl.SSLError):
                    visit()
            service.start()
            list(pool.map(visit, range(40)))


def test_ssh_logs_in_by_agent_token_and_certificate_to_a_host_whose_key_is_named():
    with kitchen("model") as cook:
        service, folder = cook.service, cook.folder
        keys, certificate = cook.blocks(SSH, "sh")
        cook.run(keys)
        settings = f"{cook.blocks(SSH, 'sshd')[0]}TrustedUserCAKeys {folder}/authority.pub"
        agent = f"-oIdentityAgent={service.agent}"
        with sshd(folder, settings) as (ssh, *arguments):

            def log_in(*options):
                before = len(cook.signatures())
                done = service.run(ssh, *options, *arguments, "true", check=False)
                used = [(each["key"], each["way"]) for each in cook.signatures()[before:]]
                assert used[0] == ("host", "agent"), done.stderr
                return done.returncode, used[1:]

            assert log_in(agent) == (255, [])
            (folder / "authorized").write_text((folder / "login.pub").read_text())
            assert log_in(agent) == (0, [("login", "agent")])
            assert log_in("-I", module()) == (0, [("login", "pkcs11")])

            (folder / "authorized").unlink()
            cook.run(keys.splitlines()[0], certificate)
            wait_until(lambda: service.connect().keys.info("login").ssh_certificate)
            assert log_in(agent) == (0, [("login", "agent")])


def test_imgtool_verifies_the_image():
    with kitchen("model") as cook:
        (cook.folder / "app.bin").write_bytes(bytes(range(256)) * 40)
        (recipe,) = cook.blocks(MCUBOOT, "sh")
        assert "correctly validated" in cook.run(recipe)
        assert "0x30, 0x59" in cook.run("imgtool getpub --key firmware.pem")
        image = cook.folder / "app.signed.bin"
        image.write_bytes(image.read_bytes()[:-2] + b"no")
        with pytest.raises(AssertionError, match="No signature found"):
            cook.run(recipe.splitlines()[-1])

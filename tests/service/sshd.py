"""An sshd of a test's own, on loopback."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from tests.service.services import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def sshd(folder, settings):
    """Gives the ssh command. The server is host.pub, and trusts the file `authorized`."""
    port, log = free_port(), folder / "sshd.log"
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nPidFile none\nStrictModes no\nMaxAuthTries 20\n"
        f"AuthorizedKeysFile {folder}/authorized\nAuthenticationMethods publickey\n"
        f"PermitUserRC no\nUsePAM no\n{settings}\n"
    )
    if os.geteuid() == 0:  # Debian's sshd needs it, and leaves it to its own unit to make.
        os.makedirs("/run/sshd", 0o755, exist_ok=True)
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "run make ssh-server"
    log.write_text("")
    options = "BatchMode=yes", f"UserKnownHostsFile={folder}/known", "IdentityFile=none"
    ssh = ["ssh", "-F", "none", *(f"-o{each}" for each in options), "-p", str(port)]
    with subprocess.Popen([program, "-D", "-f", folder / "sshd_config", "-E", log]) as server:
        try:
            wait_until(lambda: "listening" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            yield [*ssh, f"{getpass.getuser()}@127.0.0.1"]
        finally:
            server.terminate()

"""A service with a token, and a client of p11-kit's protocol that shares no code with ours."""

import glob
import os
import struct
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.service.services import PATIENCE, InProcess, wait_until

CLASS, LABEL, VALUE, KEY_TYPE, EC_POINT = 0, 3, 0x11, 0x100, 0x181
CERTIFICATE, PUBLIC, PRIVATE = 1, 2, 3
ECDSA = 0x1041


class WithToken(InProcess):
    def __init__(self, stack, backend, files, *options):
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ecc")))
        folder.chmod(0o755)
        self.token = str(folder / "pkcs11")
        stack.callback(wait_until, lambda: not os.path.exists(self.token))
        super().__init__(stack, backend, files, "--pkcs11", self.token, *options)
        self.folder.chmod(0o755)
        self.environment["P11_KIT_SERVER_ADDRESS"] = f"unix:path={self.token}"

    def client(self):
        return RawClient(self.raw(self.token))

    def run(self, *command, check=True, user=None, **options):
        """`user` is a user's number and then its groups' numbers."""
        if user:
            options |= {"user": user[0], "group": user[1], "extra_groups": user[2:]}
        environment = self.environment | {"PKCS11_MODULE_PATH": module(), "HOME": str(self.folder)}
        options = {"env": environment, "cwd": self.folder, "input": "", "text": True} | options
        done = subprocess.run(
            [*map(str, command)], capture_output=True, timeout=PATIENCE, **options
        )
        assert not check or done.returncode == 0, (done.stdout, done.stderr)
        return done


@contextmanager
def with_token(backend="software", files=None, *options):
    with ExitStack() as stack:
        yield WithToken(stack, backend, files or {}, *options)


def module(root=""):
    found = glob.glob(f"{root}/usr/lib/*/pkcs11/p11-kit-client.so")
    assert found, "run make service-tools"
    return found[0]


def string(data):
    return struct.pack(">I", len(data)) + data


def message(call, signature, values=b""):
    return struct.pack(">I", call) + string(signature.encode()) + values


def framed(body, options=b""):
    return struct.pack(">III", 17, len(options), len(body)) + options + body


HANDSHAKE = b"\1" + string(b"PRIVATE-GNOME-KEYRING-PKCS11-PROTOCOL-V-1") + b"\0\1" + string(b"\0")
INITIALIZE = message(1, "ayyay", HANDSHAKE)
OPEN_SESSION = message(10, "uu", struct.pack(">QQ", 0, 4))


class Failed(Exception):
    """Its argument is the CK_RV."""


def values_of(reply):
    call, length = struct.unpack_from(">II", reply)
    if call == 0:
        assert reply[4:9] == string(b"u") and len(reply) == 17
        raise Failed(int.from_bytes(reply[9:], "big"))
    return reply[8 + length :]


class RawClient:
    def __init__(self, opened):
        self.socket = opened
        opened.sendall(b"\2")
        assert opened.recv(1) == b"\0"
        self.ask(INITIALIZE)
        self.session = self.ask(OPEN_SESSION)

    def ask(self, body):
        self.socket.sendall(framed(body, b"client"))
        with self.socket.makefile("rb") as stream:
            code, options, length = struct.unpack(">III", stream.read(12))
            assert (code, options) == (17, 0)
            return values_of(stream.read(length))

    def call(self, number, signature, values=b""):
        return self.ask(message(number, signature, self.session + values))

    def find(self, kind, label=None, ulong_bytes=8):
        template = struct.pack(">IIBIQ", 1 + bool(label), CLASS, 1, ulong_bytes, kind)
        if label:
            template += struct.pack(">IBI", LABEL, 1, len(label.encode())) + string(label.encode())
        self.call(26, "uaA", template)
        handles = self.call(27, "ufu", struct.pack(">I", 1000))[5:]
        self.call(28, "u")
        return [handles[at : at + 8] for at in range(0, len(handles), 8)]

    def attribute(self, handle, kind, room=4096):
        """The length that the client is told, and the value as it is on the wire."""
        reply = self.call(24, "uufA", handle + struct.pack(">III", 1, kind, room))
        if outcome := int.from_bytes(reply[-8:], "big"):
            assert reply[8:-8] == b"\0"
            raise Failed(outcome)
        return int.from_bytes(reply[9:13], "big"), reply[13:-8]

    def labels(self, kind):
        return [self.attribute(each, LABEL)[1][4:].decode() for each in self.find(kind)]

    def sign(self, handle, digest, parameters=b"\xff" * 4):
        self.call(42, "uMu", struct.pack(">I", ECDSA) + parameters + handle)
        data = b"\1" + string(digest)
        length = self.call(43, "uayfy", data + bytes(4))
        assert length[0] == 0
        return self.call(43, "uayfy", data + length[1:])[5:]

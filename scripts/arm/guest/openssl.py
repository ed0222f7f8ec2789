"""Signs through OpenSSL's C interface, as a TLS server does, with its own key or the token's."""

import ctypes
import os
import threading
from ctypes import byref, c_char_p, c_long, c_size_t, c_void_p

from pynq_driver.server.pkcs11.connections import Token
from pynq_driver.server.sockets import listening

_CRYPTO = ctypes.CDLL("libcrypto.so.3")
_MODULE = b"/usr/lib/arm-linux-gnueabihf/pkcs11/p11-kit-client.so"
_MOST_SIGNATURE_BYTES = 160


def _checked(name, *arguments):
    """Call a function that gives 0 if it fails."""
    function = getattr(_CRYPTO, name)
    function.restype = c_void_p
    if not (result := function(*arguments)):
        raise RuntimeError(f"{name} failed")
    return c_void_p(result)


def own_key(der):
    return _checked("d2i_AutoPrivateKey", None, byref(c_char_p(der)), c_long(len(der)))


def token_key(address, name, running):
    """Load a key through libp11, from a token whose thread is counted with this one."""
    listener = running.enter_context(listening(path := os.path.abspath("pkcs11")))
    listener.setblocking(True)
    token = Token(address, hold_lifeline=None)
    threading.Thread(target=lambda: token.admit(listener.accept()[0]), daemon=True).start()
    os.environ["P11_KIT_SERVER_ADDRESS"] = f"unix:path={path}"
    engine = _checked("ENGINE_by_id", b"pkcs11")
    _checked("ENGINE_ctrl_cmd_string", engine, b"MODULE_PATH", _MODULE, 0)
    _checked("ENGINE_init", engine)
    running.callback(_CRYPTO.ENGINE_finish, engine)
    key = _checked("ENGINE_load_private_key", engine, f"pkcs11:object={name}".encode(), None, None)
    running.callback(_CRYPTO.EVP_PKEY_free, key)
    return key


def signer(key, digest):
    """Give a call that signs. Its context is made beforehand, so that little Python is counted."""
    context = _checked("EVP_PKEY_CTX_new", key, None)
    _checked("EVP_PKEY_sign_init", context)
    signature, length = ctypes.create_string_buffer(_MOST_SIGNATURE_BYTES), c_size_t()
    arguments = context, signature, byref(length), digest, len(digest)

    def sign():
        length.value = _MOST_SIGNATURE_BYTES
        return _CRYPTO.EVP_PKEY_sign(*arguments) == 1 and signature[: length.value]

    return sign

"""The PKCS#11 calls of one client: its sessions, its searches and its signatures."""

from __future__ import annotations

import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

from pynq_driver.device.service.delegate import Delegate
from pynq_driver.errors import Error, KeyUnavailable
from pynq_driver.server.pkcs11 import constants as ck
from pynq_driver.server.pkcs11 import messages
from pynq_driver.server.pkcs11.constants import CKA, CKR, Refused
from pynq_driver.server.pkcs11.messages import Request, Value, padded, ulongs
from pynq_driver.server.pkcs11.objects import Object, objects_of

LABEL = "pynq-ecc"
SLOT = 0
MOST_SESSIONS = 128
MOST_DIGEST_BYTES = 1024
MOST_RETIRED_OBJECTS = 256
"""A handle outlives its object, so that it works again if the key comes back."""
_HANDSHAKE = b"PRIVATE-GNOME-KEYRING-PKCS11-PROTOCOL-V-1"
_INITIALIZE = 1
_CRYPTOKI_VERSION = bytes([2, 40])
_OUR_VERSION = bytes([1, 0])
_FEWEST_BITS, _MOST_BITS = 160, 571


class Call(NamedTuple):
    """How a call's request is spelled, how its reply begins, and the method that answers it."""

    signature: bytes
    reply_heading: bytes
    method: Callable[[Client, Request], bytes]


CALLS: dict[int, Call] = {}
"""By p11-kit's numbers for them."""


def _call(number: int, request: str, reply: str) -> Callable[[Any], Any]:
    def register(method: Any) -> Any:
        CALLS[number] = Call(request.encode(), messages.heading(number, reply.encode()), method)
        return method

    return register


@dataclass
class _Session:
    flags: int
    found: list[int] | None = None
    signing: Object | None = None


class Client:
    """Answers one connection. `report` is told why the service could not serve a call."""

    def __init__(self, service: Delegate, report: Callable[[str], None]) -> None:
        self._service, self._report = service, report
        self.initialized = False
        self._numbers = count(1)
        self._sessions: dict[int, _Session] = {}
        self._objects: dict[int, Object] = {}
        self._handles: dict[tuple[Any, ...], int] = {}
        self._ulong_bytes = struct.calcsize("L")

    def answer(self, message: bytes) -> bytes:
        """Give the reply to any message."""
        try:
            request = Request(message)
            if (call := CALLS.get(request.call)) is None:
                raise Refused(CKR.FUNCTION_NOT_SUPPORTED)
            if request.signature != call.signature:
                raise Refused(CKR.ARGUMENTS_BAD)
            if not self.initialized and request.call != _INITIALIZE:
                raise Refused(CKR.CRYPTOKI_NOT_INITIALIZED)
            return call.reply_heading + call.method(self, request)
        except Refused as refusal:
            return messages.failure(refusal.code)
        except KeyUnavailable:
            return messages.failure(CKR.KEY_FUNCTION_NOT_PERMITTED)
        except Error as error:
            self._report(str(error))
            return messages.failure(CKR.DEVICE_ERROR)

    @_call(_INITIALIZE, "ayyay", "")
    def _initialize(self, request: Request) -> bytes:
        if request.data() != _HANDSHAKE:
            raise Refused(CKR.GENERAL_ERROR)
        self.initialized = True
        return b""

    @_call(2, "", "")
    def _finalize(self, request: Request) -> bytes:
        self.initialized = False
        self._sessions.clear()
        return b""

    @_call(3, "", "vsusv")
    def _get_info(self, request: Request) -> bytes:
        names = padded(LABEL, 32) + ulongs(0) + padded("Keys of the pynq-ecc service", 32)
        return _CRYPTOKI_VERSION + names + _OUR_VERSION

    @_call(4, "yfu", "au")
    def _get_slot_list(self, request: Request) -> bytes:
        request.byte()  # Whether a token must be present, as it always is.
        return messages.ulong_array([SLOT], request.count())

    @_call(5, "u", "ssuvv")
    def _get_slot_info(self, request: Request) -> bytes:
        _check_slot(request)
        names = padded(LABEL, 64) + padded(LABEL, 32)
        return names + ulongs(ck.CKF_TOKEN_PRESENT) + 2 * _OUR_VERSION

    @_call(6, "u", "ssssuuuuuuuuuuuvvs")
    def _get_token_info(self, request: Request) -> bytes:
        _check_slot(request)
        # Users write these four into URIs, so they never change.
        names = padded(LABEL, 32) + padded(LABEL, 32) + padded("service", 16) + padded("1", 16)
        flags = ulongs(ck.CKF_TOKEN_INITIALIZED | ck.CKF_WRITE_PROTECTED)
        unknown = ck.CK_UNAVAILABLE_INFORMATION
        sessions = ulongs(MOST_SESSIONS, len(self._sessions), MOST_SESSIONS, unknown)
        pin_lengths, memory, clock = ulongs(255, 0), 4 * ulongs(unknown), padded("", 16)
        return names + flags + sessions + pin_lengths + memory + 2 * _OUR_VERSION + clock

    @_call(7, "ufu", "au")
    def _get_mechanism_list(self, request: Request) -> bytes:
        _check_slot(request)
        return messages.ulong_array([ck.CKM_ECDSA], request.count())

    @_call(8, "uu", "uuu")
    def _get_mechanism_info(self, request: Request) -> bytes:
        _check_slot(request)
        if request.ulong() != ck.CKM_ECDSA:
            raise Refused(CKR.MECHANISM_INVALID)
        curves = ck.CKF_EC_F_P | ck.CKF_EC_F_2M | ck.CKF_EC_NAMEDCURVE | ck.CKF_EC_UNCOMPRESS
        return ulongs(_FEWEST_BITS, _MOST_BITS, ck.CKF_SIGN | curves)

    @_call(10, "uu", "u")
    def _open_session(self, request: Request) -> bytes:
        # Some tools ask to write whatever they do, so only the writing itself is refused.
        _check_slot(request)
        flags = request.ulong() & ck.CKF_RW_SESSION | ck.CKF_SERIAL_SESSION
        if len(self._sessions) >= MOST_SESSIONS:
            raise Refused(CKR.SESSION_COUNT)
        self._sessions[handle := next(self._numbers)] = _Session(flags)
        return ulongs(handle)

    @_call(11, "u", "")
    def _close_session(self, request: Request) -> bytes:
        if self._sessions.pop(request.ulong(), None) is None:
            raise Refused(CKR.SESSION_HANDLE_INVALID)
        return b""

    @_call(12, "u", "")
    def _close_all_sessions(self, request: Request) -> bytes:
        _check_slot(request)
        self._sessions.clear()
        return b""

    @_call(13, "u", "uuuu")
    def _get_session_info(self, request: Request) -> bytes:
        flags = self._session(request).flags
        state = ck.CKS_RW_USER_FUNCTIONS if flags & ck.CKF_RW_SESSION else ck.CKS_RO_USER_FUNCTIONS
        return ulongs(SLOT, state, flags, 0)

    @_call(18, "uuay", "")
    @_call(19, "u", "")
    def _log_in_or_out(self, request: Request) -> bytes:
        """The kernel has said who the client is, so a PIN adds nothing."""
        self._session(request)
        return b""

    @_call(24, "uufA", "aAu")
    def _get_attribute_value(self, request: Request) -> bytes:
        self._session(request)
        if (chosen := self._objects.get(request.ulong())) is None:
            raise Refused(CKR.OBJECT_HANDLE_INVALID)
        values: list[tuple[int, Value | None]] = []
        outcome = CKR.OK
        for kind, room in request.wanted_attributes():
            value = chosen.attributes.get(kind)
            if type(value) is int and room == 4:
                self._ulong_bytes = 4
            if value is None:
                secret = kind == CKA.VALUE and chosen.signature_bytes
                outcome = CKR.ATTRIBUTE_SENSITIVE if secret else CKR.ATTRIBUTE_TYPE_INVALID
            elif 0 < room < messages.length_in_client(value, self._ulong_bytes):
                value, outcome = None, CKR.BUFFER_TOO_SMALL
            values.append((kind, value))
        return messages.attribute_array(values, self._ulong_bytes) + ulongs(outcome)

    @_call(26, "uaA", "")
    def _find_objects_init(self, request: Request) -> bytes:
        session, template = self._session(request), request.template()
        if session.found is not None:
            raise Refused(CKR.OPERATION_ACTIVE)
        self._ulong_bytes = request.ulong_bytes or self._ulong_bytes
        session.found = [] if template is None else self._search(template)
        return b""

    def _search(self, template: list[tuple[int, Value]]) -> list[int]:
        keys = self._service.keys()
        present = [each for key in keys for each in objects_of(key)]
        if len(self._objects) > len(present) + MOST_RETIRED_OBJECTS:
            for retired in self._handles.keys() - {each.identity for each in present}:
                del self._objects[self._handles.pop(retired)]
        found = [
            self._handle_of(each)
            for each in present
            if all(each.attributes.get(kind) == value for kind, value in template)
        ]
        label = dict(template).get(CKA.LABEL)
        if not found and isinstance(label, bytes):
            # If that key is someone else's, this puts the attempt in the audit log.
            with suppress(KeyUnavailable):
                self._service.key(label.decode(errors="replace")[:255])
        return found

    def _handle_of(self, found: Object) -> int:
        handle = self._handles.setdefault(found.identity, next(self._numbers))
        self._objects[handle] = found
        return handle

    @_call(27, "ufu", "au")
    def _find_objects(self, request: Request) -> bytes:
        session, room = self._session(request), request.count()
        if session.found is None:
            raise Refused(CKR.OPERATION_NOT_INITIALIZED)
        handles, session.found = session.found[:room], session.found[room:]
        return messages.ulong_array(handles, room)

    @_call(28, "u", "")
    def _find_objects_final(self, request: Request) -> bytes:
        session = self._session(request)
        if session.found is None:
            raise Refused(CKR.OPERATION_NOT_INITIALIZED)
        session.found = None
        return b""

    @_call(42, "uMu", "")
    def _sign_init(self, request: Request) -> bytes:
        session, (mechanism, handle) = self._session(request), request.mechanism_and_key()
        if session.signing:
            raise Refused(CKR.OPERATION_ACTIVE)
        if mechanism != ck.CKM_ECDSA:
            raise Refused(CKR.MECHANISM_INVALID)
        if not ((key := self._objects.get(handle)) and key.signature_bytes):
            raise Refused(CKR.KEY_HANDLE_INVALID)
        session.signing = key
        return b""

    @_call(43, "uayfy", "ay")
    def _sign(self, request: Request) -> bytes:
        session, digest, room = self._session(request), request.data(), request.count()
        if (key := session.signing) is None:
            raise Refused(CKR.OPERATION_NOT_INITIALIZED)
        if room < key.signature_bytes or room == messages.NO_ROOM:
            return messages.length_alone(key.signature_bytes)
        session.signing = None
        if not 0 < len(digest) <= MOST_DIGEST_BYTES:
            raise Refused(CKR.DATA_LEN_RANGE)
        return messages.byte_array(self._service.sign_digest(key.key, digest))

    def _session(self, request: Request) -> _Session:
        if (session := self._sessions.get(request.ulong())) is None:
            raise Refused(CKR.SESSION_HANDLE_INVALID)
        return session


def _check_slot(request: Request) -> None:
    if request.ulong() != SLOT:
        raise Refused(CKR.SLOT_ID_INVALID)

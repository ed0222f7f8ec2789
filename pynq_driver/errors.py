"""Every error that this package raises on purpose. No message holds a key or a nonce."""


class Error(Exception):
    """The base of all pynq-ecc errors."""


class InvalidSignature(Error):
    """The signature is malformed or does not match."""


class InvalidArgument(Error, ValueError):
    """An option or input that cannot be used."""


class InvalidKey(InvalidArgument):
    """A key that is malformed or out of range, or a point that is not on its curve."""


class InvalidCurve(InvalidKey):
    """An unknown curve name, or parameters that describe no usable curve."""


class InvalidProgram(InvalidArgument):
    """A program that the core cannot run."""


class HardwareError(Error):
    """The coprocessor, its simulator or a build tool failed."""


class BackendUnavailable(HardwareError):
    """The back end cannot be used on this machine. The message says what it lacks."""

"""Every error that this package raises on purpose. No message holds a key or a nonce."""

from typing import Any

from hw.spec.errors import BriefError


class Error(BriefError):
    """The base of all pynq-ecc errors."""


class InvalidSignature(Error):
    """The signature is malformed or does not match."""


class InvalidConfirmation(Error):
    """The other side of a key exchange did not prove that it has the same key."""


class InvalidArgument(Error, ValueError):
    """An option or input that cannot be used."""


class InvalidCiphertext(InvalidArgument):
    """The ciphertext is malformed, altered or for another key. Nothing of it is given."""


class InvalidKey(InvalidArgument):
    """A key that is malformed or out of range, or a point that is not on its curve."""


class InvalidCurve(InvalidKey):
    """An unknown curve name, or parameters that describe no usable curve."""


class KeyUnavailable(InvalidKey):
    """The service does not let this client use a named key so, or the key is gone or replaced."""


class InvalidPassword(InvalidKey):
    """The key is encrypted, and the password is missing or wrong."""


class InvalidProgram(InvalidArgument):
    """A program that the core cannot run."""


class AssemblyError(InvalidProgram):
    """A mistake in assembly source, with its `line`, `column` (both from 1) and `cause`."""

    quotation = ""
    """The faulty line, since in a notebook its number is not the cell's."""

    def __init__(self, line: int, column: int, cause: str) -> None:
        super().__init__(line, column, cause)
        self.line, self.column, self.cause = line, column, cause

    def __str__(self) -> str:
        where = f"\n    {self.quotation}" if self.quotation else ""
        return f"line {self.line}, column {self.column}: {self.cause}{where}"


class CycleLimitReached(InvalidProgram):
    """The program had not stopped at its cycle limit, and the core was reset."""


class ProgramFault(InvalidArgument):
    """A user's program raised these fault `bits`, and so gave no outputs."""

    def __init__(self, bits: int) -> None:
        super().__init__(bits)
        self.bits = bits

    def __str__(self) -> str:
        return f"the program raised the fault bits {self.bits:#04x}"


class DivisionByZero(InvalidArgument, ZeroDivisionError):
    """Zero was inverted, or divided by."""


class HardwareError(Error):
    """The coprocessor, its simulator or a build tool failed."""


class BackendUnavailable(HardwareError):
    """The back end cannot be used on this machine. The message says what it lacks."""


class BatchError(Error):
    """Some items of a batch failed, and the rest were finished.

    `errors` maps the index of each failed item to its error. `results` is what the call would have
    returned, with None (in an array: zeros) at those indices.
    """

    def __init__(self, results: Any, errors: dict[int, Error]) -> None:
        first = min(errors)
        others = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
        super().__init__(f"the item at index {first} failed{others}: {errors[first]}")
        self.results = results
        self.errors = errors

    def __reduce__(self) -> tuple[Any, ...]:
        # The results stay out of `args`, which is printed: they may be shared secrets.
        return type(self), (self.results, self.errors)

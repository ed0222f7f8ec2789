"""The cryptography package, which a board may lack."""

from importlib import import_module

from pynq_driver.errors import Error, InvalidArgument


def has_cryptography() -> bool:
    """Whether pyca/cryptography is installed."""
    try:
        import_module("cryptography.exceptions")
    except ImportError:
        return False
    return True


def require_cryptography(purpose: str, error: type[Error] = InvalidArgument) -> None:
    """Raise, naming the purpose, unless pyca/cryptography is installed."""
    if not has_cryptography():
        raise error(f"to {purpose}, install the cryptography package")

"""The kind of core that executes memory images."""

from hw.spec.core import Core

CYCLE_LIMIT = 4_000_000
"""Where an image is stopped by default: past a memory full of P-521's slowest inversions."""


class ImageCore(Core):
    """A core that executes memory images of the thesis's instructions, and no bundles.

    Of a `Core`'s sizes, only those that the units read count.
    """


def require_bundles(core: Core) -> None:
    """Raise ValueError if the core cannot take the processor's usual instructions."""
    if isinstance(core, ImageCore):
        raise ValueError(
            f"the {core.name} core executes memory images, and no bundles: "
            "the nist core has the same units"
        )

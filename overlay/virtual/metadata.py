"""Reads a `.hwh` with PYNQ's own parser."""

from pathlib import Path
from typing import Any

import pynq
from pynqmetadata.frontends import Metadata

if pynq.__version__.startswith("3."):
    from pynq.metadata.runtime_metadata_parser import RuntimeMetadataParser
else:
    from pynqmetadata.views.runtime import RuntimeMetadataParser


def read_metadata(hwh: Path) -> Any:
    """What PYNQ knows of a design: its `ip_dict`, clocks and interrupts."""
    return RuntimeMetadataParser(Metadata(input=str(hwh)))

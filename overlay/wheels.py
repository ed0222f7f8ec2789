"""Packs the installed pynq-ecc and its overlays for a board that has no network."""

import base64
import hashlib
import io
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from overlay.errors import ToolError
from overlay.files import holds_data, write_unless_same, write_whole
from overlay.tools import run_tool

BOARD_NEEDS = ("asn1crypto", "filelock", "platformdirs", "tabulate", "tqdm")
"""All pure Python. numpy is needed too, but PYNQ brings it."""
_PACKAGES = ("hw", "overlay", "pynq_driver", "pynq_driver.notebooks")
_OVERLAYS = "pynq_driver/bitstreams"
_WHEEL = "Wheel-Version: 1.0\nGenerator: pynq-ecc\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(
    directory: Path, overlay: Sequence[Path], force: bool = False
) -> tuple[Path, list[str]]:
    """Write our wheel with an overlay's files in it. Give its path and its bitstreams' names.

    It needs no source tree and no build tool. Overlays of other cores in the last such wheel stay.
    Without `force`, that wheel can only be added to.
    """
    try:
        ours = metadata.distribution("pynq-ecc")
    except metadata.PackageNotFoundError:
        raise ToolError("only an installed pynq-ecc can be packed: run pip install .") from None
    # An editable install keeps its record while the clone moves on.
    recorded = {re.split(r"[^\w-]", each)[0] for each in ours.requires or ()}
    if unrecorded := sorted(set(BOARD_NEEDS) - recorded):
        raise ToolError(
            f"pynq-ecc was installed before it needed {unrecorded[0]}: run pip install again"
        )
    path = directory / f"pynq_ecc-{ours.version}-py3-none-any.whl"
    files = dict(_installed_files()) | _overlays_in(path)
    files |= {f"{_OVERLAYS}/{file.name}": file.read_bytes() for file in overlay}

    info = f"pynq_ecc-{ours.version}.dist-info"
    texts = {"METADATA": _metadata(ours), "WHEEL": _WHEEL}
    texts["entry_points.txt"] = ours.read_text("entry_points.txt") or ""
    files |= {f"{info}/{name}": text.encode() for name, text in texts.items()}
    for licence in (file for file in ours.files or () if file.name == "LICENSE"):
        files[f"{info}/LICENSE"] = licence.read_binary()
    if not force and holds_data(path) and not _only_adds(path, files):
        raise FileExistsError(f"this would replace {path}")
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    directory.mkdir(parents=True, exist_ok=True)
    write_whole(path, packed.getvalue())
    return path, sorted(name.rpartition("/")[2] for name in files if name.endswith(".bit"))


def download_dependencies(directory: Path, force: bool = False) -> None:
    """Fetch the wheels that any of the boards may lack, for the oldest Python among them."""
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
    target = ["--only-binary=:all:", "--platform=any", "--python-version=3.10"]
    # pip would replace a file of the same name.
    with tempfile.TemporaryDirectory() as fetched:
        run_tool("pip", [*pip, *target, f"--dest={fetched}", *BOARD_NEEDS])
        for wheel in Path(fetched).iterdir():
            write_unless_same(directory / wheel.name, wheel.read_bytes(), replace=force)


def _only_adds(path: Path, files: dict[str, bytes]) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as wheel:
        names = [name for name in wheel.namelist() if not name.endswith(".dist-info/RECORD")]
        return all(wheel.read(name) == files.get(name) for name in names)


def _installed_files() -> Iterator[tuple[str, bytes]]:
    for package in _PACKAGES:
        spec = find_spec(package)
        if spec is None or spec.origin is None:
            raise ToolError(f"{package} is missing: install pynq-ecc again")
        root = Path(spec.origin).parent
        for file in sorted(root.rglob("*")):
            parts = file.relative_to(root).parts
            if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
                yield "/".join([*package.split("."), *parts]), file.read_bytes()


def _overlays_in(path: Path) -> dict[str, bytes]:
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as wheel:
        names = [name for name in wheel.namelist() if name.endswith((".bit", ".hwh"))]
        return {name: wheel.read(name) for name in names}


def _metadata(ours: metadata.Distribution) -> str:
    """A clone may hold an egg's record, which keeps the requirements in another file."""
    fields = ("Name", "Version", "Summary", "License", "Requires-Python", "Provides-Extra")
    lines = [f"{name}: {value}" for name in fields for value in ours.metadata.get_all(name) or ()]
    # What depends on the machine is for a PC, and this wheel is for a board.
    needed = [each for each in ours.requires or () if "platform_machine" not in each]
    lines += [f"Requires-Dist: {requirement}" for requirement in needed]
    return "\n".join(["Metadata-Version: 2.1", *lines, ""])


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()

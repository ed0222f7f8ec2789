"""Sets up Debian's armhf Python in a folder, and starts it under QEMU. It needs no root."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from overlay.errors import ToolError
from overlay.tools import progress, run_tool

CHECKOUT = Path(__file__).parents[2]
DEBIAN_PACKAGES = (
    *("python3", "python3-numpy", "python3-cryptography"),
    *("p11-kit-modules", "libengine-pkcs11-openssl", "opensc"),
)
PURE_PACKAGES = (
    *("asn1crypto", "filelock", "platformdirs", "tabulate", "tqdm"),
    *("ecdsa", "pytest", "pytest-timeout"),
)
_LIBRARIES = "usr/lib/arm-linux-gnueabihf"


class Machine:
    """The emulated machine. Its files are fetched once, to `.tools` or to $PYNQ_ECC_ARM."""

    def __init__(self) -> None:
        if missing := [tool for tool in ("apt-get", "qemu-arm", "cc") if not shutil.which(tool)]:
            raise ToolError(f"the emulated board needs Debian, with {' and '.join(missing)}")
        self.directory = Path(os.environ.get("PYNQ_ECC_ARM") or CHECKOUT / ".tools" / "arm")
        self.directory.mkdir(parents=True, exist_ok=True)
        self.root = self._named("root", repr((DEBIAN_PACKAGES, PURE_PACKAGES)))
        if not self.root.exists():
            with progress("Fetching Debian's Python for armhf"):
                self._fetch()

    def python(self, *qemu_options: str) -> list[str]:
        """The command that starts the guest's Python."""
        return self.program("python3", *qemu_options)

    def program(self, name: str, *qemu_options: str) -> list[str]:
        """The command that starts one of the guest's programs."""
        path = self.root / "usr" / "bin" / name
        return ["qemu-arm", "-cpu", "cortex-a9", "-L", str(self.root), *qemu_options, str(path)]

    def environment(self, home: Path) -> dict[str, str]:
        """All that the guest is told, so that counts do not depend on who runs it."""
        libraries = [self.root / _LIBRARIES / each for each in ("", "blas", "lapack")]
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "LC_ALL": "C.UTF-8",
            "QEMU_SET_ENV": f"LD_LIBRARY_PATH={os.pathsep.join(map(str, libraries))}",
            "PYTHONHOME": str(self.root / "usr"),
            "PYTHONPATH": os.pathsep.join(map(str, (CHECKOUT, self.root / "pure"))),
            "PYTHONHASHSEED": "0",
        }

    def plugin(self) -> Path:
        """Compile `plugin.c` for the installed QEMU."""
        source = Path(__file__).with_name("plugin.c")
        version = run_tool("QEMU", ["qemu-arm", "--version"])
        plugin = self._named("plugin", version + source.read_text())
        if not plugin.exists():
            interface = 1 if int(re.findall(r"\d+", version)[0]) < 9 else 2
            draft = plugin.with_suffix(f".{os.getpid()}")
            options = ["-shared", "-fPIC", "-O2", f"-DPLUGIN_VERSION={interface}"]
            run_tool("cc", ["cc", *options, "-o", str(draft), str(source)])
            draft.rename(plugin)
        return plugin

    def _named(self, kind: str, contents: str) -> Path:
        return self.directory / f"{kind}-{hashlib.sha256(contents.encode()).hexdigest()[:12]}"

    def _fetch(self) -> None:
        with tempfile.TemporaryDirectory(dir=self.directory) as name:
            scratch = Path(name)
            for folder in ("lists/partial", "cache/archives/partial"):
                (scratch / folder).mkdir(parents=True)
            (scratch / "status").touch()
            # A state of its own leaves the machine's packages alone.
            settings = {
                "APT::Architecture": "armhf",
                "APT::Architectures": "armhf",
                "APT::Install-Recommends": "false",
                "Dir::State::Lists": scratch / "lists",
                "Dir::State::status": scratch / "status",
                "Dir::Cache": scratch / "cache",
                "Debug::NoLocking": "true",
            }
            apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
            run_tool("apt-get", [*apt, "update"])
            run_tool("apt-get", [*apt, "install", "--download-only", *DEBIAN_PACKAGES])
            root = scratch / "root"
            for package in (scratch / "cache" / "archives").glob("*.deb"):
                run_tool("dpkg", ["dpkg", "--extract", str(package), str(root)])
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
            target = ["--platform=any", "--python-version=3.10", f"--target={root / 'pure'}"]
            run_tool("pip", [*pip, *target, *PURE_PACKAGES])
            root.rename(self.root)

"""Verilog and the harness, compiled into a shared library."""

import os
import platform
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from overlay.cache import cached
from overlay.errors import ToolError
from overlay.tools import progress, run_tool

_OLDEST_VERILATOR = 5
_HARNESS = Path(__file__).with_name("harness.cpp")
_LIBRARY = "simulator.so"

_VERILATOR_FLAGS = [
    *("--cc", "--prefix", "Vdesign", "--flatten", "-O3", "--no-timing"),
    *("--x-assign", "fast", "--x-initial", "fast", "--output-split", "20000"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style"),
    "-fno-dfg",  # with that pass, `fast` simulates more slowly
]
_TRACING_FLAGS = ["--trace", "--trace-max-array", "1", "--trace-max-width", "2048"]
"""Every named signal, and no memory."""
_COMPILER_FLAGS = ["-std=c++17", "-fPIC", "-fvisibility=hidden", "-pthread", "-w"]
_MOST_BYTES_TO_OPTIMIZE = 20_000_000
"""Of C++. A core makes a few megabytes, but a netlist so many that optimizing would not pay."""
_BYTES_IN_A_UNIT = 8_000_000
"""Bounds the compiler's memory."""


def missing_tools() -> list[str]:
    """What this machine lacks to build a simulator."""
    missing = []
    wanted = f"Verilator {_OLDEST_VERILATOR} or later"
    try:
        version = run_tool("Verilator", ["verilator", "--version"]).strip()
    except ToolError:
        missing.append(wanted)
    else:
        major = re.search(r"Verilator (\d+)\.", version)
        if major and int(major[1]) < _OLDEST_VERILATOR:
            missing.append(f"{wanted} (found {version})")
    if _compiler() is None:
        missing.append("a C++ compiler (g++ or clang++)")
    return missing


def build_library(source: str, top: str, *, traced: bool = False) -> Path:
    """The library that simulates module `top`. No tool is needed once it is in the cache."""
    tracing = _TRACING_FLAGS if traced else []

    def build(directory: Path) -> None:
        if missing := missing_tools():
            raise ToolError(f"building the simulator needs {' and '.join(missing)}")
        with tempfile.TemporaryDirectory(dir=directory) as scratch:
            work = Path(scratch)
            (work / "design.v").write_text(source, "utf-8")
            with progress(f"Building the simulator of {top}, once: Verilator"):
                flags = [*_VERILATOR_FLAGS, *tracing, "--top-module", top, "--Mdir", "."]
                run_tool("Verilator", ["verilator", *flags, "design.v"], work)
            with progress(f"Building the simulator of {top}, once: C++"):
                _compile(work, traced)
            (work / _LIBRARY).rename(directory / _LIBRARY)

    recipe = [path.read_text("utf-8") for path in (_HARNESS, Path(__file__))]
    system = [platform.system(), platform.machine(), *platform.libc_ver()]
    return cached("simulator", [source, top, *tracing, *recipe, *system], build) / _LIBRARY


def _compiler() -> str | None:
    candidates = [os.environ.get("CXX", "c++"), "g++", "clang++"]
    return next(filter(None, map(shutil.which, candidates)), None)


def _compile(work: Path, traced: bool) -> None:
    """Call the compiler directly: Verilator's makefile names the one that built Verilator."""
    root = run_tool("Verilator", ["verilator", "--getenv", "VERILATOR_ROOT"]).strip()
    include = Path(root) / "include"
    compiler = [str(_compiler()), *_COMPILER_FLAGS, "-I.", f"-I{include}", f"-I{include}/vltstd"]

    generated = sorted(work.glob("Vdesign*.cpp"))
    start_up = [path for path in generated if path.stem.endswith("Slow")]
    each_cycle = [path for path in generated if path not in start_up]
    runtime = [include / "verilated.cpp", include / "verilated_threads.cpp"]
    if traced:
        compiler.append("-DVM_TRACE=1")
        runtime.append(include / "verilated_vcd_c.cpp")
    jobs = min(os.cpu_count() or 1, 8)
    effort = "-O2" if _size(each_cycle) < _MOST_BYTES_TO_OPTIMIZE and not traced else "-O0"
    units = [
        *((effort, files) for files in _share_out(each_cycle, jobs)),
        ("-O1", [*runtime, _HARNESS]),
        *(("-O0", files) for files in _share_out(start_up, 1)),
    ]

    def compile_unit(number: int) -> str:
        optimization, files = units[number]
        unit = f"unit{number}"
        (work / f"{unit}.cpp").write_text("".join(f'#include "{path}"\n' for path in files))
        run_tool("the C++ compiler", [*compiler, optimization, "-c", f"{unit}.cpp"], work)
        return f"{unit}.o"

    with ThreadPoolExecutor(jobs) as pool:
        objects = list(pool.map(compile_unit, range(len(units))))
    run_tool("the linker", [*compiler, "-shared", "-o", _LIBRARY, *objects], work)


def _size(files: list[Path]) -> int:
    return sum(path.stat().st_size for path in files)


def _share_out(files: list[Path], fewest: int) -> list[list[Path]]:
    """Join files into a few units of like size, since each must parse Verilator's headers anew."""
    count = min(len(files), max(fewest, _size(files) // _BYTES_IN_A_UNIT))
    by_size = sorted(files, key=lambda path: path.stat().st_size, reverse=True)
    return [by_size[first::count] for first in range(count)]

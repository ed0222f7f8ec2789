"""Imports run down the layers below, so no two parts form a circle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path, PurePosixPath

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ("pynq_driver", "overlay", "hw")
LAYERS = {
    "pynq_driver": """
        __main__.py cli export teach measure __init__.py ip.py cores.py server device device/service
        papers scheduler custom
        crypto/keys crypto/schemes crypto/formulas crypto/curves
        engine/ananyi engine/supervisor engine/backends engine/compiler
        common errors.py bitstreams shadowing.py
    """,
    "overlay": ".",
    "hw": "check top.py processor ananyi axi units logic spec",
}
"""From the user down to the hardware. A part may import only the parts after it."""
PARTS = [PurePosixPath(package, part) for package in PACKAGES for part in LAYERS[package].split()]
UPWARDS = [
    # A declaration's `build` imports the unit's hardware, so signing loads no Amaranth.
    (PurePosixPath("hw/spec/units"), PurePosixPath("hw/units")),
]
"""The pairs that may import upwards, inside a function."""
SOURCES = {
    PurePosixPath(path.relative_to(ROOT).as_posix()): path.read_text("utf-8")
    for package in PACKAGES
    for path in sorted((ROOT / package).rglob("*.py"))
}


def rank(file):
    """Of the narrowest part that holds it, or None."""
    return next((PARTS.index(each) for each in (file, *file.parents) if each in PARTS), None)


def file_of(dotted):
    """The module that a dotted name is, or lies in. None if it is not ours."""
    path = PurePosixPath(*dotted.split("."))
    for each in (path, *path.parents):
        for file in (PurePosixPath(f"{each}.py"), each / "__init__.py"):
            if file in SOURCES:
                return file
    return None


def names_imported(node, file):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        package = file.parts[: -node.level] if node.level else ()
        return [".".join(filter(None, (*package, node.module, alias.name))) for alias in node.names]
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
        # Of a name that is put together, the fixed pieces still tell the package.
        pieces = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
        return [piece for piece in pieces if isinstance(piece, str)]
    return []


def imports(node, file, in_function=False):
    """Each of our files that the code names, for types too, and whether a function does it."""
    for target in filter(None, map(file_of, names_imported(node, file))):
        yield target, in_function
    in_function |= isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    for child in ast.iter_child_nodes(node):
        yield from imports(child, file, in_function)


def upward_imports(file, source):
    """Each with the pair that allows it, if one does."""
    for target, in_function in imports(ast.parse(source), file):
        if rank(target) is not None and rank(target) < rank(file):
            pairs = (
                p for p in UPWARDS if file.is_relative_to(p[0]) and target.is_relative_to(p[1])
            )
            yield target, next(pairs, None) if in_function else None


def test_the_layers_have_every_file_and_no_other():
    # A package's bare docstring belongs to no layer.
    unplaced = [file for file in SOURCES if rank(file) is None]
    assert [file for file in unplaced if len(ast.parse(SOURCES[file]).body) > 1] == []
    assert {rank(file) for file in SOURCES} - {None} == set(range(len(PARTS)))


def test_imports_run_downwards_but_for_those_listed():
    found = [
        (file, target, pair)
        for file, source in SOURCES.items()
        for target, pair in upward_imports(file, source)
    ]
    assert [f"{file} imports {target}" for file, target, pair in found if pair is None] == []
    assert {pair for _, _, pair in found} == set(UPWARDS)


@pytest.mark.parametrize("folder", ["pynq_driver/custom", "overlay/virtual"])
def test_no_modules_of_a_folder_form_a_circle(folder):
    files = [file for file in SOURCES if file.is_relative_to(folder)]
    needs = {file: {each for each, _ in imports(ast.parse(SOURCES[file]), file)} for file in files}
    assert set(TopologicalSorter(needs).static_order()) >= set(files)


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("hw/top.py", "import overlay.errors"),
        ("overlay/tcl.py", "from pynq_driver.errors import Error"),
        ("pynq_driver/crypto/curves/curve.py", "from pynq_driver import device"),
        ("pynq_driver/crypto/curves/curve.py", "from pynq_driver import connect"),
        ("pynq_driver/crypto/curves/curve.py", "from ..keys import PublicKey"),
        ("pynq_driver/scheduler/field.py", "def late():\n    import pynq_driver.device.device"),
        ("pynq_driver/scheduler/field.py", "import_module(f'pynq_driver.papers.{name}')"),
        (
            "pynq_driver/scheduler/field.py",
            "if TYPE_CHECKING:\n    import pynq_driver.cli",
        ),
        ("hw/spec/units/adder.py", "import hw.units.adder"),
    ],
)
def test_an_upward_import_is_noticed(file, source):
    assert [pair for _, pair in upward_imports(PurePosixPath(file), source)] == [None]

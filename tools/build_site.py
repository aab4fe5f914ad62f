"""Writes dist/site/, the static folder that serves onnxide with no other host, and the package's generated files.

Python is compiled to bytecode and kept in build/, so a rerun takes a second or, after a change to the package, a few.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SITE = ROOT / "dist" / "site"
BUILD = ROOT / "build"
PACKAGE = ROOT / "pkg" / "onnxide"
PYODIDE = ROOT / "node_modules" / "pyodide"

WHEELS = ["numpy==2.6.0", "protobuf==7.37.1"]
WHEEL_TARGET = ["--python-version=3.14", "--platform=pyemscripten_2026_0_wasm32"]
PYODIDE_FILES = ["pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm"]
# Tests, type stubs, and what builds extensions.
UNSERVED_FOLDERS = {"tests", "include", "f2py", "_examples", "_pyinstaller"}
UNSERVED_SUFFIXES = {".pyi", ".pxd", ".a", ".h", ".c"}


def write_if_changed(path: Path, content: bytes) -> None:
    """Replaces the file in one step, so that a page that is loading never sees half of it."""
    if path.exists() and path.read_bytes() == content:
        return
    with tempfile.NamedTemporaryFile(dir=BUILD, delete=False) as temporary:
        temporary.write(content)
    Path(temporary.name).chmod(0o644)
    Path(temporary.name).replace(path)


def bundle(entry: str, *flags: str) -> bytes:
    esbuild = ROOT / "node_modules" / ".bin" / "esbuild"
    command = [str(esbuild), entry, "--bundle", "--minify", "--target=es2022", "--log-level=warning", *flags]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout


def write_descriptor() -> None:
    """The browser parses models with this, and never imports `onnx` itself."""
    import onnx

    write_if_changed(PACKAGE / "model" / "onnx.desc", onnx.ModelProto.DESCRIPTOR.file.serialized_pb)


def write_functions() -> None:
    """The standard's function bodies, as `model/functions.py` reads them. Those made for each node cannot be stored."""
    import onnx

    library = onnx.ModelProto(graph=onnx.GraphProto())
    schemas: list[Any] = sorted(
        onnx.defs.get_all_schemas_with_history(), key=lambda s: (s.domain, s.name, s.since_version)
    )
    defined = {schema.name for schema in schemas if schema.has_function}
    for schema in (schema for schema in schemas if schema.name in defined):
        function = library.functions.add()
        if schema.has_function:
            function.ParseFromString(schema.get_function_with_opset_version(max(schema.function_opset_versions)))
            function.ClearField("doc_string")
            function.attribute_proto.extend(a.default_value for a in schema.attributes.values() if a.default_value.type)
        function.domain, function.name, function.overload = schema.domain, schema.name, str(schema.since_version)
    write_if_changed(PACKAGE / "model" / "functions.onnx", library.SerializeToString())


def is_served(name: str) -> bool:
    path = PurePosixPath(name)
    return path.suffix not in UNSERVED_SUFFIXES and (
        ".dist-info" in path.parts[0] or UNSERVED_FOLDERS.isdisjoint(path.parts)
    )


def precompiled(job: str, recipe: Iterable[bytes], fill: Callable[[Path], None]) -> Path:
    """The folder of archives that a job of web/precompile.py makes of the files that `fill` writes. It is made again
    only when the recipe changes."""
    tools = [ROOT / "web" / "precompile.py", PYODIDE / "package.json"]
    folder = BUILD / job / hashlib.sha256(b"".join([*map(Path.read_bytes, tools), *recipe])).hexdigest()[:16]
    if folder.exists():
        return folder
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        packages, output = Path(scratch, "packages"), Path(scratch, "output")
        fill(packages)
        output.mkdir()
        subprocess.run(["node", "web/precompile.mjs", job, packages, output], cwd=ROOT, check=True)
        shutil.rmtree(folder.parent, ignore_errors=True)
        folder.parent.mkdir()
        output.rename(folder)
    return folder


def prepare_runtime() -> Path:
    """The standard library and the wheels."""

    def unpack_wheels(packages: Path) -> None:
        wheels = packages.with_name("wheels")
        download = ["download", "--quiet", "--disable-pip-version-check", "--no-deps", "--only-binary=:all:"]
        subprocess.run([sys.executable, "-m", "pip", *download, *WHEEL_TARGET, f"--dest={wheels}", *WHEELS], check=True)
        for wheel in wheels.iterdir():
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(packages, [name for name in archive.namelist() if is_served(name)])

    return precompiled("runtime", [Path(__file__).read_bytes()], unpack_wheels)


def prepare_package() -> Path:
    """Without the glue, which our worker registers itself."""
    paths = (path for path in sorted(PACKAGE.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    files = {path.relative_to(PACKAGE.parent): path.read_bytes() for path in paths if path.name != "glue.js"}

    def copy(packages: Path) -> None:
        for name, content in files.items():
            (packages / name).parent.mkdir(parents=True, exist_ok=True)
            (packages / name).write_bytes(content)

    return precompiled("onnxide", (bytes(name) + content for name, content in files.items()), copy)


def empty_lock() -> bytes:
    """Pyodide's own lock file lists hundreds of packages that the site does not have."""
    lock = json.loads((PYODIDE / "pyodide-lock.json").read_bytes())
    return json.dumps({"info": lock["info"], "packages": {}}).encode()


def build() -> None:
    for folder in (BUILD, SITE, PACKAGE / "model"):
        folder.mkdir(parents=True, exist_ok=True)
    write_descriptor()
    write_functions()
    glue = bundle("js_glue/python/index.ts", "--format=iife", "--global-name=glue")
    write_if_changed(PACKAGE / "bridge" / "glue.js", glue)
    files = {
        "onnxide.js": bundle("web/index.ts", "--format=iife", "--global-name=onnxide"),
        "onnxide.worker.js": bundle("web/worker.ts", "--format=esm"),
        "pyodide-lock.json": empty_lock(),
        **{name: (PYODIDE / name).read_bytes() for name in PYODIDE_FILES},
        **{
            path.name: path.read_bytes()
            for folder in (prepare_runtime(), prepare_package())
            for path in folder.iterdir()
        },
    }
    for name, content in files.items():
        write_if_changed(SITE / name, content)


if __name__ == "__main__":
    build()

"""Opens a model's files, wherever they are, as sources that are read by range."""

import os
import posixpath
import re
import urllib.parse
from collections.abc import Mapping
from pathlib import Path

from onnxide.api.settings import unknown
from onnxide.bridge import files as browser
from onnxide.bridge.runtime import IN_BROWSER
from onnxide.errors import InvalidArgument, LoadError
from onnxide.model.graph import Model
from onnxide.model.source import BytesSource, FileSource, Source

# A path or an absolute URL; None for bytes that came from nowhere.
Location = Path | str | None


def locate(file: object) -> Location:
    """In the browser, a string is a URL unless Pyodide's file system has such a file."""
    if not isinstance(file, str):
        return Path(file) if isinstance(file, os.PathLike) else None
    if re.match("(https?|blob|data):", file):
        return file
    return browser.absolute_url(file) if IN_BROWSER and not os.path.isfile(file) else Path(file)


async def open_file(file: object) -> Source:
    location = locate(file)
    if isinstance(location, Path):
        return FileSource(location)
    if location is not None:
        return await browser.fetch(location) if IN_BROWSER else BytesSource(_download(location))
    if isinstance(file, bytes | bytearray | memoryview):
        return BytesSource(file)
    if hasattr(file, "SerializeToString"):
        return BytesSource(file.SerializeToString())
    raise InvalidArgument(f"expected a path, a URL, bytes or an onnx.ModelProto, not {type(file).__name__}")


def _download(url: str) -> bytes:
    import urllib.request  # Slow to import, and of no use in the browser.

    try:
        with urllib.request.urlopen(url) as response:
            return bytes(response.read())
    except OSError as error:
        raise LoadError(f"cannot fetch {url}: {error}") from None


async def add_external_files(model: Model, location: Location, given: Mapping[str, Source]) -> None:
    wanted = {posixpath.normpath(name): name for name in model.external_files}
    for name in given:
        if posixpath.normpath(name) not in wanted:
            raise unknown("external file", name, model.external_files)
    sources = {posixpath.normpath(name): source for name, source in given.items()}
    for name in model.external_files:
        source = sources.get(posixpath.normpath(name))
        model.files[name] = await open_file(_beside(location, name)) if source is None else source


def _beside(location: Location, name: str) -> Path | str:
    if isinstance(location, Path):
        return location.parent / name
    if location is None or not location.startswith("http"):
        raise LoadError(f"the model keeps weights in {name!r}, but has no folder: give that file as external data")
    return urllib.parse.urljoin(location, urllib.parse.quote(name))

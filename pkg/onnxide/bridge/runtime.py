"""Finds the glue, and waits for its promises, turning their rejections into our errors."""

import contextlib
import functools
import importlib
import importlib.resources
import sys
from collections.abc import Awaitable, Coroutine, Iterator
from typing import Any, TypeVar, cast

from onnxide import errors

T = TypeVar("T")

IN_BROWSER = sys.platform == "emscripten"

if IN_BROWSER:
    from pyodide import ffi


@functools.cache
def glue() -> Any:
    """The module that our worker registers; anywhere else, such as in a notebook, the wheel's own copy."""
    try:
        return importlib.import_module("onnxide_glue")
    except ModuleNotFoundError:
        from pyodide.code import run_js

        script = importlib.resources.files("onnxide.bridge").joinpath("glue.js").read_text(encoding="utf-8")
        return run_js(f"(() => {{ {script}; return glue; }})()")


def our_error(name: str, message: str, stack: str = "") -> Exception:
    if kind := getattr(errors, name, None):
        return cast(Exception, kind(message))
    unexpected = errors.OnnxideError(f"{name}: {message}")
    unexpected.add_note(stack)
    return unexpected


@contextlib.contextmanager
def our_errors() -> Iterator[None]:
    try:
        yield
    except ffi.JsException as thrown:
        raise our_error(thrown.name, thrown.message, thrown.stack) from None


async def settle(promise: Awaitable[T]) -> T:
    with our_errors():
        return await promise


def can_block() -> bool:
    return IN_BROWSER and ffi.can_run_sync()


def cannot_block(alternative: str) -> errors.Unsupported:
    return errors.Unsupported(
        f"Python cannot wait here, as the browser lacks JSPI or Python was not entered asynchronously: {alternative}"
    )


def block(work: Awaitable[T]) -> T:
    """Suspends Python until the work is done. Only where `can_block()`."""
    with our_errors():
        return cast(T, ffi.run_sync(work))


def finish(work: Coroutine[Any, Any, T], alternative: str) -> T:
    """Runs a coroutine to its end. One that never waits needs no event loop and no JSPI."""
    if can_block():
        return block(work)
    try:
        work.send(None)
    except StopIteration as done:
        return cast(T, done.value)
    work.close()
    raise cannot_block(alternative)

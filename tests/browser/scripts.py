"""Runs snippets of JavaScript and of Python on a page, beside the small models of tests/api/models.py."""

import textwrap

from tests.api import models

JS_PRELUDE = """
    const { InferenceSession, Tensor, env, resources, runPython } = onnxide;
    const floats = (...values) => new Tensor("float32", values);
    const failure = async (action) => {
        try { await action(); } catch ({ name, message }) { return `${name}: ${message}`; }
        return "no error";
    };
"""
PYTHON_PRELUDE = """
import asyncio, gc, numpy as np, onnxide
from onnxide import InferenceSession, OrtValue, SessionOptions, env, resources

def failure(action):
    try:
        action()
    except onnxide.OnnxideError as error:
        return f"{type(error).__name__}: {error}"
    return "no error"
"""


class Scripts:
    """The models are at api/, relative to the page."""

    def __init__(self, page, files):
        self.page = page
        if not (files / "api").exists():
            models.save_all(files / "api")

    def js(self, body, argument=None):
        return self.page.evaluate(f"async (argument) => {{ {JS_PRELUDE} {body} }}", argument)

    def python(self, source):
        return self.js("return runPython(argument)", PYTHON_PRELUDE + textwrap.dedent(source))

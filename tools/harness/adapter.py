"""Asks a page for its WebGPU adapter, which adapter.ts describes."""

import sys
from typing import Any

from tools.harness.remote import RemotePage


def require_adapter(page: RemotePage) -> dict[str, Any]:
    """Its `name`, and whether it is `software`."""
    adapter: dict[str, Any] | None = page.call("describeAdapter")
    return adapter or sys.exit("Chromium finds no GPU for WebGPU here. Pass --software to use SwiftShader.")

"""Files that stay in JavaScript's memory. Python reads the graph from them, and the glue uploads the weights."""

from typing import Any

from onnxide.bridge.runtime import glue, our_errors, settle


class JsSource:
    def __init__(self, uint8_array: Any) -> None:
        self._bytes = uint8_array
        self.size: int = uint8_array.length

    def view(self, offset: int, length: int) -> Any:
        """A Uint8Array, with no copy."""
        return self._bytes.subarray(offset, offset + length)

    def read(self, offset: int, length: int) -> bytes:
        content: bytes = self.view(offset, length).to_bytes()
        return content


def absolute_url(url: str) -> str:
    with our_errors():
        return str(glue().resolveUrl(url))


async def fetch(url: str) -> JsSource:
    return JsSource(await settle(glue().fetchBytes(url)))

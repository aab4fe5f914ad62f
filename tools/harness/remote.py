"""Calls the functions of a page over HTTP, so that one page serves with Playwright and without.

The page (`serve` in remote.ts) posts the result of its last call, and the reply to that post is its next call.
"""

import contextlib
import functools
import json
import queue
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Self

from tools.harness.server import Server

START_SECONDS = 60


class PageError(Exception):
    """The page's function threw."""


class RemotePage:
    """`open_url` keeps a URL open in some browser. A page that hangs is closed, and the next call opens a new one."""

    def __init__(self, server: Server, path: str, open_url: Callable[[str], AbstractContextManager[object]]) -> None:
        self.connect = functools.partial(connected, server, path, open_url)
        self.stack = contextlib.ExitStack()
        self.channel: Channel | None = None

    def call(self, function: str, *args: object, seconds: float = START_SECONDS) -> Any:
        self.channel = self.channel or self.stack.enter_context(self.connect())
        self.channel.calls.put(json.dumps({"function": function, "args": args}).encode())
        try:
            reply = self.channel.reply(function, seconds)
        except TimeoutError as error:
            self.__exit__(TimeoutError, error, error.__traceback__)
            raise
        if "error" in reply:
            raise PageError(reply["error"])
        return reply.get("result")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.channel = None
        self.stack.__exit__(*exception)


class Channel:
    def __init__(self) -> None:
        self.calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def exchange(self, reply: bytes) -> bytes:
        self.replies.put(reply)
        return self.calls.get()

    def reply(self, awaited: str, seconds: float) -> Any:
        try:
            return json.loads(self.replies.get(timeout=seconds))
        except queue.Empty:
            raise TimeoutError(f"the page did not finish {awaited} within {seconds:g} s") from None


@contextlib.contextmanager
def connected(
    server: Server, path: str, open_url: Callable[[str], AbstractContextManager[object]]
) -> Iterator[Channel]:
    channel, address = Channel(), f"/calls/{uuid.uuid4()}"
    server.posts[address] = channel.exchange
    try:
        with open_url(f"{server.url}{path}#{address}"):
            channel.reply("loading", START_SECONDS)
            yield channel
    finally:
        del server.posts[address]
        channel.calls.put(b"null")  # frees the server's thread that waits for the next call

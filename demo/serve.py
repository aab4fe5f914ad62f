"""Builds the demo's page and serves it on loopback: python -m demo.serve"""

import argparse
import contextlib
import threading

from tools import build_pages, paths
from tools.harness.server import PROJECT_FOLDERS, Server


def demo_server(port: int = 0) -> Server:
    build_pages.build("demo")
    return Server(PROJECT_FOLDERS | {"/": paths.PAGES / "demo"}, port=port)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    port = parser.parse_args().port
    try:
        server = demo_server(port)
    except OSError as error:
        print(f"Port {port}: {error.strerror}. Taking a free one.")
        server = demo_server()
    with server, contextlib.suppress(KeyboardInterrupt):
        print(f"Open {server.url} in a browser with WebGPU.", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()

"""Runs cases on the cases page, in whatever browser the caller opens it in."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.cases.harness.format import Case
from tests.cases.harness.judge import faults
from tools.harness import wire
from tools.harness.remote import RemotePage
from tools.harness.server import Server

APIS = ("js", "python")
SECONDS_A_GRAPH, SECONDS_A_MODEL = 120, 900


class CasesPage:
    def __init__(self, server: Server, remote: RemotePage) -> None:
        self.server, self.remote = server, remote

    def observe(self, case: Case, api: str, provider: str = "webgpu") -> dict:
        with tempfile.TemporaryDirectory() as folder:
            case.write(Path(folder), **case.settings)
            self.server.folders["/case/"] = Path(folder)
            seconds = SECONDS_A_MODEL if case.is_whole_model else SECONDS_A_GRAPH
            return wire.loads(self.remote.call("observe", "/case/job.json", api, provider, seconds=seconds))

    def faults(self, case: Case, api: str, provider: str = "webgpu") -> list[str]:
        return faults(case, self.observe(case, api, provider), provider)


@contextlib.contextmanager
def cases_page(server: Server, open_url, limits: str) -> Iterator[CasesPage]:
    """`limits` is "default" for devices with WebGPU's default limits, or "best" for the adapter's."""
    with RemotePage(server, f"/pages/cases/index.html?limits={limits}", open_url) as remote:
        yield CasesPage(server, remote)

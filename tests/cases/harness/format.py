"""A test case as data: a workload, and what must hold of it besides agreeing with onnxruntime."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import onnx

from tools.harness import agreement
from tools.harness.workload import Workload


@dataclass
class Case(Workload):
    exact: bool = False
    """Floats must be equal, not just close."""
    error: str | None = None
    """A pattern for the error that the case must raise instead of answering."""
    reference: onnx.ModelProto | None = None
    """The graph that onnxruntime runs in place of one that it cannot."""
    slow: bool = False
    """Only the full suite runs it."""
    optimise: bool = True
    """False sets the graph optimisation level to disabled, which turns fusion off."""

    # The rest applies to GPU providers only.
    provider_options: dict = field(default_factory=dict)
    cpu_ops: tuple[str, ...] = ()
    """The operators that may run on the CPU. With none, CPU fallback is off."""
    max_compiles: int | None = None
    """Over the session's whole life."""
    compiles_end_after: int | None = None
    """Once this many runs are over, Python compiles nothing."""
    pipelines_end_after: int | None = None
    """Once this many runs are over, no GPU pipeline is created."""
    max_dispatches: int | None = None
    """In a warm run, as are the next three. A warm run is the last feed run again, or a decoder's last step."""
    max_readbacks: int | None = None
    max_bytes_read: int | None = None
    max_bytes_written: int | None = None

    def expect(self, **fields) -> "Case":
        """A copy with some fields set: `case(...).expect(max_dispatches=1)`."""
        return replace(self, **fields)

    def expected(self) -> list[dict]:
        return Workload(self.name, self.reference or self.model, self.feeds, self.carry).expected()

    def disagreements(self, actual, expected, place: str) -> Iterator[str]:
        return agreement.disagreements(actual, expected, place, exact=self.exact)

    def may_run_on_cpu(self, op: str) -> bool:
        return op in self.cpu_ops

    @property
    def warm_limits(self) -> dict[str, int]:
        limits = {
            "dispatches": self.max_dispatches,
            "readbacks": self.max_readbacks,
            "bytes_read": self.max_bytes_read,
            "bytes_written": self.max_bytes_written,
        }
        return {counter: limit for counter, limit in limits.items() if limit is not None}

    def with_warm_run(self) -> "Case":
        needs_one = self.warm_limits and not self.carry
        return replace(self, feeds=[*self.feeds, self.feeds[-1]]) if needs_one else self

    @property
    def settings(self) -> dict:
        """How the drivers set up the session."""
        return {"optimise": self.optimise, "providerOptions": self.provider_options, "cpuFallback": bool(self.cpu_ops)}

    @property
    def is_whole_model(self) -> bool:
        return isinstance(self.model, Path)

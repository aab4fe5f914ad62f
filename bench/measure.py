"""Measures one row: checks each contender's answer, then times them all in interleaved rounds."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench.results import Result
from tools.harness import agreement, wire
from tools.harness.remote import PageError, RemotePage
from tools.harness.workload import Values, Workload

WARMING_MS = 400
MOST_HANGS = 2  # each costs a long wait


class PageLost(Exception):
    """A contender hung the page, and the others' sessions went with it."""


@dataclass
class Bench:
    page: RemotePage
    jobs: Path
    """The folder that the page sees as /jobs/."""
    rounds: int
    round_ms: float
    patience_seconds: float
    hangs: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        # A frame runs this first, so that no row's first result includes starting the runtime.
        # The peer's WebGL backend takes only fixed sizes.
        for name, size in (("start", "n"), ("start-fixed", 4)):
            graph = f"start (float[{size}] x) => (float[{size}] y) {{ y = Neg(x) }}"
            model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')
            Workload(name, model, [{"x": np.ones(4, np.float32)}]).write(self.jobs / name, dims={"n": 4})

    def call(self, contender: str, method: str, *args: object) -> Any:
        if self.hangs[contender] >= MOST_HANGS:
            raise PageError("left out, as it hung on earlier rows")
        try:
            return self.page.call("call", contender, method, *args, seconds=self.patience_seconds)
        except TimeoutError as error:
            self.hangs[contender] += 1
            raise TimeoutError(f"{method} took over {self.patience_seconds:g} s") from error

    def measure(self, workload: Workload, contenders: list[str]) -> dict[str, Result]:
        expected = workload.expected()
        workload.write(self.jobs / "row")
        if any(name.endswith("+capture") for name in contenders):
            fixed = with_fixed_shapes(workload, expected[0])
            fixed.write(self.jobs / "fixed", dims=named_dims(fixed))
        results = {name: Result() for name in contenders}
        while True:
            with contextlib.suppress(PageLost):
                self.attempt(workload, expected, results)
                return results
            results = {name: result if result.failure else Result() for name, result in results.items()}

    def attempt(self, workload: Workload, expected: list[Values], results: dict[str, Result]) -> None:
        for name, result in standing(results):
            with noting_failure(result):
                first = self.call(name, "open", f"/jobs/{'fixed' if name.endswith('+capture') else 'row'}/job.json")
                result.first_result_ms, result.compile_ms = first.get("firstResultMs"), first.get("compileMs")
                result.dispatches, result.peak_bytes = first.get("dispatches"), first.get("peakBytes")
                check(result, workload, wire.loads(first["outputs"]), expected)
        # This warms the JIT, and raises the GPU's clocks, which fell while the contenders loaded.
        for name, result in standing(results):
            with noting_failure(result):
                self.call(name, "time", max(3 * self.round_ms, WARMING_MS / len(results)))
        for _ in range(self.rounds):
            for name, result in standing(results):
                with noting_failure(result):
                    result.samples += self.call(name, "time", self.round_ms)
                    if name.startswith("ort-"):
                        result.nudged_samples += self.call(name, "timeNudged", self.round_ms)


def standing(results: dict[str, Result]) -> list[tuple[str, Result]]:
    return [(name, result) for name, result in results.items() if not result.failure]


@contextlib.contextmanager
def noting_failure(result: Result) -> Iterator[None]:
    try:
        yield
    except PageError as error:
        result.failure = str(error)
    except TimeoutError as error:
        result.failure = str(error)
        raise PageLost from error


def check(result: Result, workload: Workload, outputs: list[Values], expected: list[Values]) -> None:
    """A captured graph has fixed shapes, so it answers the first feed only."""
    runs = [
        (run, {name: wire.tail(right[name]) for name in run}) for run, right in zip(outputs, expected, strict=False)
    ]
    error = max((agreement.error(run[name], right[name]) for run, right in runs for name in run), default=np.inf)
    if np.isfinite(error):
        result.error = error
        result.agrees = not any(any(workload.disagreements(run, right, "output")) for run, right in runs)


def with_fixed_shapes(workload: Workload, outputs: Values) -> Workload:
    """For graph capture: the first feed alone, with room in a decoder's cache to be extended in place."""
    feed = dict(workload.feeds[0])
    for output, name in workload.carry.items():
        feed[name] = np.pad(feed[name], [(0, room) for room in np.subtract(outputs[output].shape, feed[name].shape)])
    return replace(workload, feeds=[feed])


def named_dims(workload: Workload) -> dict[str, int]:
    """The first feed's value of each symbolic dim, which graph capture must be told."""
    model = onnx.load(workload.model) if isinstance(workload.model, Path) else workload.model
    return {
        dim.dim_param: size
        for declared in model.graph.input
        for dim, size in zip(declared.type.tensor_type.shape.dim, workload.feeds[0][declared.name].shape, strict=True)
        if dim.dim_param
    }

"""A model with feeds to run in order on one session, and native onnxruntime's answers to them.

Test cases and benchmark rows are both workloads. `write` turns one into the plain files that a page runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

from tools import paths
from tools.harness import agreement, wire

Values = dict[str, Any]
NEWEST_IR_OF_REFERENCE = 10


@dataclass
class Workload:
    name: str
    model: onnx.ModelProto | Path
    """A graph, or a file in the models folder."""
    feeds: list[Values]
    carry: dict[str, str] = field(default_factory=dict)
    """Outputs that stay on the GPU, each with the input that it feeds in the next run: a decoder's cache."""
    lasting: tuple[str, ...] = ()
    """The carried inputs that keep their first value, as an encoder's keys do."""

    def expected(self) -> list[Values]:
        """The outputs for each feed, from native onnxruntime on the CPU."""
        session = reference_session(self.model)
        names = [output.name for output in session.get_outputs()]
        answers: list[Values] = []
        carried: Values = {}
        for feed in self.feeds:
            if answers and not isinstance(self.model, Path):
                session = reference_session(self.model)  # small graphs probe stale state, which the reference has too
            answers.append(dict(zip(names, session.run(names, feed | carried), strict=True)))
            carried |= {
                name: answers[-1][key]
                for key, name in self.carry.items()
                if name not in self.lasting or name not in carried
            }
        return answers

    def disagreements(self, actual: Any, expected: Any, place: str) -> Iterator[str]:
        return agreement.disagreements(actual, expected, place)

    def write(self, folder: Path, **settings: object) -> None:
        """Writes `job.json`, which driver.py and driver.ts read, and the model unless it is a file already."""
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(self.model, Path):
            model = f"/models/{self.model.relative_to(paths.MODELS)}"
        else:
            model = "model.onnx"
            onnx.save(self.model, folder / model)
        job = {"model": model, "feeds": self.feeds, "carry": self.carry, "lasting": self.lasting, **settings}
        (folder / "job.json").write_text(wire.dumps(job))


@dataclass
class DynamicInt8(Workload):
    """One code that rounds the other way changes all that follows, so no two runtimes agree on such a model. One may
    be 1.5 times as far from the float32 model as onnxruntime is."""

    exact_model: Path = Path()

    @cached_property
    def _pairs(self) -> list[tuple[Values, Values]]:
        return list(zip(super().expected(), Workload("float32", self.exact_model, self.feeds).expected(), strict=True))

    def expected(self) -> list[Values]:
        return [theirs for theirs, _ in self._pairs]

    def disagreements(self, actual: Any, expected: Any, place: str) -> Iterator[str]:
        for name, theirs in expected.items():
            [ideal] = [exact[name] for own, exact in self._pairs if own[name] is theirs]
            ours, allowed = agreement.error(actual[name], ideal), 1.5 * agreement.error(theirs, ideal)
            if not ours <= allowed:
                yield f"{place} {name}: error {ours:.3g} against float32, allowed {allowed:.3g}"


def reference_session(source: onnx.ModelProto | Path) -> Any:
    """Native onnxruntime with nothing on that changes answers: no graph optimisation, no int8 inside MatMulNBits."""
    model = onnx.load(source) if isinstance(source, Path) else onnx.load_from_string(source.SerializeToString())
    model.ir_version = min(model.ir_version, NEWEST_IR_OF_REFERENCE)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

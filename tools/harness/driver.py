"""Runs a workload's job through onnxide's Python API, on CPython or in Pyodide. driver.ts does so for JavaScript."""

from typing import Any

import onnxide
from tools.harness import wire

PROVIDERS = {"webgpu": "WebGpuExecutionProvider", "webgl": "WebGlExecutionProvider", "cpu": "CPUExecutionProvider"}
Job = dict[str, Any]


async def fetch_job(url: str) -> Job:
    """In Pyodide only."""
    from urllib.parse import urljoin

    from pyodide.http import pyfetch

    job: Job = wire.loads(await (await pyfetch(url)).string())
    return job | {"model": urljoin(url, job["model"])}


class Driver:
    """One session, and the outputs that it carries from one run to the next."""

    def __init__(self, job: Job, provider: str) -> None:
        options = onnxide.SessionOptions()
        provider_options = {}
        if not job.get("optimise", True):
            options.graph_optimization_level = onnxide.GraphOptimizationLevel.ORT_DISABLE_ALL
        if provider != "cpu":
            provider_options = job.get("providerOptions", {})
            if job["carry"]:
                options.preferred_output_location = dict.fromkeys(job["carry"], "gpu-buffer")
            if not job.get("cpuFallback"):
                options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        self.session = onnxide.InferenceSession(job["model"], options, [(PROVIDERS[provider], provider_options)])
        self.carry: dict[str, str] = job["carry"]
        self.carried: dict[str, Any] = {}
        # Names, each with the position of its value among the outputs.
        positions = {output.name: index for index, output in enumerate(self.session.get_outputs())}
        self._returned = [(name, index) for name, index in positions.items() if name not in self.carry]
        self._fed_back = [(name, positions[output]) for output, name in self.carry.items()]
        self._renewed = [(name, index) for name, index in self._fed_back if name not in job["lasting"]]

    def step(self, feed: dict[str, Any]) -> dict[str, Any]:
        """Returns the outputs that are not carried."""
        carried = self.carried
        outputs = self.session.run(None, feed | carried)
        for name, index in self._renewed if carried else self._fed_back:
            carried[name] = outputs[index]  # the one before is freed as it is collected
        return {name: outputs[index] for name, index in self._returned}

    def read_carried(self) -> dict[str, Any]:
        values = {output: self.carried[name] for output, name in self.carry.items()}
        return {key: value.numpy() if isinstance(value, onnxide.OrtValue) else value for key, value in values.items()}

    def restart(self) -> None:
        for value in self.carried.values():
            if isinstance(value, onnxide.OrtValue):
                value.release()
        self.carried = {}

    def stats(self) -> dict[str, float]:
        return dict(self.session.stats)

    def release(self) -> None:
        self.restart()
        self.session.release()

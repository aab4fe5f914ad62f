"""The Python contender, which runs in Pyodide and keeps its own time. contender.ts says what its functions return."""

import json
from collections.abc import Iterator
from time import perf_counter
from typing import Any

from tools.harness import wire
from tools.harness.driver import Driver, Job, fetch_job

job: Job = {}
driver: Driver


def now_ms() -> float:
    return perf_counter() * 1000


def one_pass() -> Iterator[tuple[float, dict[str, Any]]]:
    """Each run's milliseconds and outputs."""
    driver.restart()
    for feed in job["feeds"]:
        start = now_ms()
        outputs = driver.step(feed)
        yield now_ms() - start, outputs


async def open_job(url: str) -> str:
    global job, driver
    previous, job = job, await fetch_job(url)
    if previous:
        driver.release()
    start = now_ms()
    driver = Driver(job, "webgpu")
    first_result_ms, *_ = [now_ms() - start for _ in one_pass()]

    outputs, totals = [], [driver.stats()["dispatches"]]
    for _, values in one_pass():
        outputs.append({name: wire.tail(value) for name, value in values.items()})
        totals.append(driver.stats()["dispatches"])
    first_pass = {
        "outputs": wire.dumps(outputs),
        "firstResultMs": first_result_ms,
        "compileMs": driver.stats()["compile_ms"],
        "dispatches": totals[-1] - totals[-2],
    }
    return json.dumps(first_pass)


async def time_runs(ms: float) -> str:
    samples: list[float] = []
    end = now_ms() + ms
    while not samples or now_ms() < end:
        times = [elapsed for elapsed, _ in one_pass()]
        samples += times[1:] or times
    return json.dumps(samples)

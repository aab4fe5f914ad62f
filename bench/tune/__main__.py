"""Times the templates' tiles on a GPU, beside the tile that the compiler chooses: python -m bench.tune"""

import argparse
import functools
import json
import multiprocessing
import time
from pathlib import Path

from bench.tune.candidates import job
from bench.tune.problems import PROBLEMS
from onnxide.ir.kernels import Limits
from tools import paths
from tools.harness import chromium
from tools.harness.remote import RemotePage
from tools.harness.server import PROJECT_FOLDERS, Server


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tune", description=__doc__)
    parser.add_argument("problems", nargs="*", default=[""], help="parts of their names; all by default")
    parser.add_argument("--chosen", action="store_true", help="time only the compiler's choice")
    parser.add_argument("--seconds", type=float, default=600, help="start no problem after this long")
    parser.add_argument("--software", action="store_true", help="use SwiftShader, to try the tuner itself")
    parser.add_argument("--json", type=Path, default=paths.BUILT / "build/tune.json", help="where all times go")
    arguments = parser.parse_args()
    problems = [problem for problem in PROBLEMS if any(part in str(problem) for part in arguments.problems)]
    open_url = functools.partial(chromium.opened, gpu=not arguments.software)
    results, deadline = {}, time.monotonic() + arguments.seconds
    with (
        multiprocessing.Pool() as pool,
        Server(PROJECT_FOLDERS) as server,
        RemotePage(server, "/pages/tune/index.html", open_url) as page,
    ):
        limits = Limits(workgroup_bytes=page.call("start"))
        jobs = pool.imap(functools.partial(job, limits=limits, sweep=not arguments.chosen), problems)
        for problem, each in zip(problems, jobs, strict=True):
            if time.monotonic() > deadline:
                break
            times = results[str(problem)] = page.call("time", each, seconds=300)
            best = min(times, key=lambda entry: entry["microseconds"])
            wrong = [entry["name"] for entry in times if not entry["agrees"]]
            chosen = f"{problem}: {times[0]['microseconds']:.1f} µs"
            print(
                f"{chosen}; best of {len(times)}: {best['microseconds']:.1f} {best['name']}",
                *(f"WRONG {name}" for name in wrong[:3]),
                flush=True,
            )
            arguments.json.write_text(json.dumps(results))


if __name__ == "__main__":
    main()

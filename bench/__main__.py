"""Times onnxide beside onnxruntime-web in one Chromium, and checks every answer: python -m bench"""

import argparse
import functools
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench import report
from bench.measure import Bench
from bench.results import OURS, PEERS, summarise
from bench.rows import HEADLINE, SCALING, UNTUNED, Row
from bench.sweep import sweep_rows
from tools import paths
from tools.harness import chromium
from tools.harness.adapter import require_adapter
from tools.harness.remote import PageError, RemotePage
from tools.harness.server import PROJECT_FOLDERS, Server

SUITES = {"headline": HEADLINE, "untuned": UNTUNED, "sweep": list(sweep_rows()), "scaling": SCALING}
PROFILED = "onnxide-js"
SOFTWARE_WARNING = "THIS ADAPTER IS SOFTWARE. The answers are checked, but the times say nothing about a GPU."


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    contenders = OURS + PEERS
    parser.add_argument("--suite", choices=SUITES, default="headline")
    parser.add_argument("--rows", nargs="+", metavar="NAME", help="names of the suite's rows, or parts of names")
    parser.add_argument("--contenders", nargs="+", metavar="NAME", help=f"likewise, from {contenders}")
    parser.add_argument("--profile", action="store_true", help="also print onnxide's GPU time for each kernel")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--round-ms", type=float, default=60, help="how long each contender runs in a round")
    parser.add_argument("--software", action="store_true", help="use SwiftShader, to try the benchmark itself")
    parser.add_argument("--json", type=Path, default=paths.BUILT / "build/bench.json", help="where the results go")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    def chosen(parts: list[str] | None, known: list[str]) -> list[str]:
        if unknown := [part for part in parts or [] if not any(part in name for name in known)]:
            parser.error(f"{unknown} match none of {known}")
        whole, partial = set(parts or known) & set(known), set(parts or []) - set(known)
        return [name for name in known if name in whole or any(part in name for part in partial)]

    suite = SUITES[arguments.suite]
    wanted = [row for row in suite if row.name in chosen(arguments.rows, [each.name for each in suite])]
    arguments.rows = [row for row in wanted if all(file.exists() for file in row.files)]
    arguments.contenders = chosen(arguments.contenders, contenders)
    if absent := [row.name for row in wanted if row not in arguments.rows]:
        print(f"Left out, as their models are not in the models folder: {', '.join(absent)}")
    if not arguments.rows:
        parser.error("no row has its model: run `make models`")
    if arguments.profile and PROFILED not in arguments.contenders:
        parser.error(f"--profile needs the contender {PROFILED}")
    return arguments


def run_row(bench: Bench, row: Row, arguments: argparse.Namespace) -> dict[str, Any]:
    results = bench.measure(
        row.workload(), [name for name in arguments.contenders if row.capturable or "+capture" not in name]
    )
    peer_on_gpu = any(result.dispatches for name, result in results.items() if name.startswith("ort-"))
    summary: dict[str, Any] = summarise(results) | {
        "in_mean": row.in_mean and (peer_on_gpu or not row.needs_peer_on_gpu)
    }
    print(f"\n{report.row_details(row.name, summary)}", flush=True)
    if arguments.profile and not results[PROFILED].failure:
        try:
            summary["kernels"] = report.kernel_times(**bench.call(PROFILED, "profile", arguments.round_ms))
            print(f"\n{report.profile(summary['kernels'])}", flush=True)
        except (PageError, TimeoutError) as error:
            print(f"Profiling FAILED: {error}")
    return summary


def main() -> None:
    arguments = parse_arguments()
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    open_url = functools.partial(chromium.opened, gpu=not arguments.software, for_peer=True)
    rows: dict[str, Any] = {}
    with (
        tempfile.TemporaryDirectory() as jobs,
        Server(PROJECT_FOLDERS | {"/jobs/": Path(jobs)}, isolated=True) as server,
        RemotePage(server, "/pages/bench/index.html", open_url) as page,
    ):
        adapter = require_adapter(page)
        heading = f"Adapter: {adapter['name']}" + (f"\n{SOFTWARE_WARNING}" if adapter["software"] else "")
        print(heading, flush=True)
        patience = 3600 if adapter["software"] else 40
        bench = Bench(page, Path(jobs), arguments.rounds, arguments.round_ms, patience)
        for row in arguments.rows:
            rows[row.name] = run_row(bench, row, arguments)
            arguments.json.write_text(json.dumps({"adapter": adapter, "rows": rows}, indent=1))
    print(f"\n{heading}\n{report.overview(rows)}\nWritten to {arguments.json}")
    ours = [result for row in rows.values() for name, result in row["contenders"].items() if name in OURS]
    if any(result["failure"] or not result["agrees"] for result in ours):
        sys.exit("onnxide failed, or disagreed with native onnxruntime, on some row.")


if __name__ == "__main__":
    main()

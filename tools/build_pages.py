"""Bundles the project's own pages into build/pages: python -m tools.build_pages cases bench demo

A page is a folder whose scripts (*.page.ts) are bundled, and whose HTML and CSS are copied.
"""

import shutil
import subprocess
import sys

from tools import paths

SOURCES = {"cases": "tests/cases/harness", "bench": "bench/page", "tune": "bench/tune", "demo": "demo"}


def build(name: str) -> None:
    source, target = paths.ROOT / SOURCES[name], paths.PAGES / name
    esbuild = [str(paths.ROOT / "node_modules/.bin/esbuild"), "--bundle", "--format=esm", "--log-level=warning"]
    subprocess.run([*esbuild, "--loader:.py=text", f"--outdir={target}", *source.glob("*.page.ts")], check=True)
    for file in (*source.glob("*.html"), *source.glob("*.css")):
        shutil.copy(file, target)


if __name__ == "__main__":
    for page in sys.argv[1:]:
        build(page)

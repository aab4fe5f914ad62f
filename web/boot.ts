// Starts Pyodide in the worker, while the Python packages download.

import type { PyodideAPI } from "pyodide";
import { flags } from "../js_glue/env";
import { fault } from "../js_glue/errors";
import { fetchBytes, resolveUrl } from "../js_glue/fetch";
import * as glue from "../js_glue/python";

/** Written by `tools/build_site.py`. Unpacking them starts faster than installing wheels with micropip. */
const ARCHIVES = ["python_packages.zip", "python_onnxide.zip"];
const WASM_FILE = "pyodide.asm.wasm";

function locatePyodide(): { loader: string; indexURL: string } {
  const paths = flags["wasm.wasmPaths"] ?? resolveUrl(".", import.meta.url);
  if (typeof paths === "string") {
    const indexURL = resolveUrl(paths.endsWith("/") ? paths : `${paths}/`);
    return { loader: `${indexURL}pyodide.mjs`, indexURL };
  }
  if (!paths.wasm.endsWith(WASM_FILE)) {
    throw fault("InvalidArgument", `env.wasm.wasmPaths.wasm must be the URL of ${WASM_FILE}, not ${paths.wasm}`);
  }
  return { loader: resolveUrl(paths.mjs), indexURL: resolveUrl(".", resolveUrl(paths.wasm)) };
}

async function startPyodide(): Promise<PyodideAPI> {
  const { loader, indexURL } = locatePyodide();
  try {
    const { loadPyodide }: typeof import("pyodide") = await import(loader);
    return await loadPyodide({ indexURL });
  } catch (error) {
    throw fault("LoadError", `Cannot start Pyodide from ${indexURL}: ${error}`);
  }
}

export async function boot(): Promise<PyodideAPI> {
  const downloads = ARCHIVES.map((name) => fetchBytes(resolveUrl(name, import.meta.url)));
  const [pyodide, ...archives] = await Promise.all([startPyodide(), ...downloads]);
  const extractDir = pyodide.runPython("__import__('site').getsitepackages()[0]");
  for (const archive of archives) pyodide.unpackArchive(archive, "zip", { extractDir });
  pyodide.registerJsModule("onnxide_glue", { ...glue });
  return pyodide;
}

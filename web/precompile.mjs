// Runs precompile.py under Pyodide in Node, since bytecode must come from the very Python that will load it.
// Usage: node web/precompile.mjs runtime|onnxide PACKAGES_FOLDER OUTPUT_FOLDER

import { readFileSync } from "node:fs";
import { loadPyodide } from "pyodide";

const pyodide = await loadPyodide();
const [job, packages, output] = process.argv.slice(2);
pyodide.mountNodeFS("/packages", packages);
pyodide.mountNodeFS("/output", output);
pyodide.runPython(readFileSync(new URL("precompile.py", import.meta.url), "utf8"));
pyodide.globals.get(job)();

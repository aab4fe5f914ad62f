// Gives the page's Python the project's own modules, and calls their functions.

import driver from "./driver.py";
import { scriptTag } from "./runtime";
import wire from "./wire.py";

/** A JSON text is a valid Python string literal. */
const literal = (value: unknown) => `json.loads(${JSON.stringify(JSON.stringify(value))})`;

/** Starts Python if need be. `files` are sources by their path in the repository; the harness's are added. */
export async function installModules(files: Record<string, string>): Promise<void> {
  await scriptTag().runPython(`
import json, pathlib, sys
for name, source in ${literal({ "tools/harness/driver.py": driver, "tools/harness/wire.py": wire, ...files })}.items():
    path = pathlib.Path("/project", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source)
sys.path.insert(0, "/project")`);
}

/** Calls an async function of an installed module. */
export function callPython(module: string, name: string, ...args: unknown[]): Promise<unknown> {
  return scriptTag().runPython(`import json, ${module}\nawait ${module}.${name}(*${literal(args)})`);
}

// The global `onnxide` of the script tag.

import { type Flags, flagGroup, setDefault } from "../js_glue/env";
import { Client, scriptFolder } from "./client";

export { resources } from "../js_glue/counters";
export { InferenceSession } from "./session";
export { Tensor } from "./tensor";

export interface Env {
  webgpu: {
    powerPreference: Flags["webgpu.powerPreference"];
    forceFallbackAdapter: Flags["webgpu.forceFallbackAdapter"];
    adapter: Flags["webgpu.adapter"];
    readonly device: Flags["webgpu.device"];
    profiling: { mode?: Flags["webgpu.profiling.mode"]; ondata?: Flags["webgpu.profiling.ondata"] };
  };
  wasm: { wasmPaths: Flags["wasm.wasmPaths"] };
  [extra: string]: unknown;
}

setDefault("wasm.wasmPaths", scriptFolder);

export const env = flagGroup() as Env;

/** Runs Python in the worker, with top-level await, and returns its last expression as plain data. */
export function runPython(source: string): Promise<unknown> {
  return Client.get().call("runPython", [source]);
}

// This thread's `env` flags. Their names, kinds and defaults come from the table that Python reads too.

import table from "../pkg/onnxide/settings.json";
import { fault } from "./errors";
import type { ProfilingRecord } from "./profiler";

export interface Flags {
  "webgpu.powerPreference"?: GPUPowerPreference;
  "webgpu.forceFallbackAdapter"?: boolean;
  "webgpu.adapter"?: GPUAdapter;
  "webgpu.device"?: GPUDevice;
  "webgpu.profiling.mode"?: "off" | "default";
  "webgpu.profiling.ondata"?: (record: ProfilingRecord) => void;
  "wasm.wasmPaths"?: string | { wasm: string; mjs: string };
}

interface Setting {
  kind: string;
  values?: string[];
  class?: string;
  default?: unknown;
  /** What reads the flag once, as it starts. */
  readBy?: string;
}

const SETTINGS: Record<string, Setting> = table.env satisfies Record<keyof Flags, Setting>;
const PLAIN_KINDS = ["choice", "boolean", "location"];

const values: Record<string, unknown> = {};
for (const [path, setting] of Object.entries(SETTINGS)) values[path] = setting.default;
let changes: Record<string, unknown> = {};

/** The values in force. The glue writes here what it finds out itself; users go through `setFlag`. */
export const flags: Flags = values;
/** Which of the table's readers have started, and will not look at their flags again. */
export const started = new Set<"device" | "worker">();

export function setDefault(path: keyof Flags, value: unknown): void {
  SETTINGS[path].default = value;
  values[path] = value;
}

/** What the setting expects, if the value is something else. */
function unmet(setting: Setting, value: unknown): string | undefined {
  const names = setting.values ?? [];
  switch (setting.kind) {
    case "choice":
      return names.includes(value as string) ? undefined : `one of ${names.join(", ")}`;
    case "boolean":
      return typeof value === "boolean" ? undefined : "true or false";
    case "callback":
      return typeof value === "function" ? undefined : "a function";
    case "object":
      return Object(value)[Symbol.toStringTag] === setting.class ? undefined : `a ${setting.class}`;
    default: {
      const isUrl = (url: unknown) => typeof url === "string" && url !== "";
      const files = Object(value);
      const hasFiles = Object.keys(files).length === names.length && names.every((name) => isUrl(files[name]));
      return isUrl(value) || hasFiles ? undefined : `a URL prefix, or the URLs { ${names.join(", ")} }`;
    }
  }
}

function store(path: string, value: unknown): void {
  const { readBy } = SETTINGS[path];
  if ((started as Set<unknown>).has(readBy) && value !== values[path]) {
    console.warn(`onnxide: env.${path} was changed after the ${readBy} started, and has no effect on it`);
  }
  values[path] = value;
}

export function getFlag(path: string): unknown {
  return values[path];
}

/** `undefined` and `null` restore the default. */
export function setFlag(path: string, value: unknown): void {
  const setting = SETTINGS[path];
  if (setting.kind === "readonly") throw fault("InvalidArgument", `env.${path} is read-only`);
  const expected = value === undefined || value === null ? undefined : unmet(setting, value);
  if (expected) throw fault("InvalidArgument", `env.${path} must be ${expected}, not ${JSON.stringify(value)}`);
  store(path, value ?? setting.default);
  if (PLAIN_KINDS.includes(setting.kind)) changes[path] = values[path];
}

export function plainFlags(): Flags {
  return Object.fromEntries(Object.entries(values).filter(([path]) => PLAIN_KINDS.includes(SETTINGS[path].kind)));
}

/** The plain flags set since the last call. They travel with each message between the page and its worker. */
export function takeChanges(): Flags {
  const taken = changes;
  changes = {};
  return taken;
}

export function applyChanges(received: Flags): void {
  for (const [path, value] of Object.entries(received)) store(path, value);
}

/** The flags under a prefix as nested objects, which refuse unknown names below the top level. */
export function flagGroup(prefix = ""): object {
  const paths = Object.keys(SETTINGS).filter((path) => path.startsWith(prefix));
  const names = [...new Set(paths.map((path) => path.slice(prefix.length).split(".")[0]))];
  const group = {};
  for (const name of names) {
    const path = prefix + name;
    const inner = path in SETTINGS ? undefined : flagGroup(`${path}.`);
    Object.defineProperty(group, name, {
      enumerable: true,
      get: () => inner ?? getFlag(path),
      set: (value) => (inner ? assignGroup(path, inner, value) : setFlag(path, value)),
    });
  }
  if (!prefix) return group;
  return new Proxy(group, {
    set(target, name, value) {
      if (names.includes(name as string)) return Reflect.set(target, name, value);
      throw fault("InvalidArgument", `env.${prefix}${String(name)} is no setting; there are ${names.join(", ")}`);
    },
  });
}

function assignGroup(path: string, group: object, members: unknown): void {
  if (typeof members !== "object" || !members) throw fault("InvalidArgument", `env.${path} must be an object`);
  Object.assign(group, members);
}

// This thread's WebGPU devices: one for each context id, requested on first use, and those that the page supplies.

import type { Backend } from "./backend";
import { Context } from "./context";
import { defaultSettings, flags, started } from "./env";
import { fault, toFailure } from "./errors";
import { Gpu } from "./gpu";
import { log } from "./log";
import { maxBinding } from "./pool";
import { webglDevice } from "./webgl/provider";

export type { Gpu };

/** A fixed list: test flags expose features that users' browsers do not have. */
const FEATURES: GPUFeatureName[] = ["timestamp-query", "shader-f16", "subgroups"];
const LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupSizeY",
  "maxComputeWorkgroupSizeZ",
] as const;
const SHARED = 0;

const byId = new Map<number, Promise<Context>>();
const byDevice = new WeakMap<GPUDevice, Context>();
/** The ids under which each context is known. */
const ids = new WeakMap<Context, number[]>();
let usedAdapter: GPUAdapter | undefined;

function forget(context: Context): void {
  for (const id of ids.get(context) ?? []) {
    byId.delete(id);
    if (id !== SHARED) continue;
    // An adapter yields one device only, so the next session starts afresh.
    if (flags["webgpu.adapter"] === usedAdapter) flags["webgpu.adapter"] = undefined;
    flags["webgpu.device"] = undefined;
    started.delete("device");
  }
}

function contextOf(device: GPUDevice, info = device.adapterInfo): Context {
  const context = byDevice.get(device) ?? new Context(device, info, forget);
  byDevice.set(device, context);
  return context;
}

function register(id: number, context: Context): Context {
  ids.set(context, [...(ids.get(context) ?? []), id]);
  if (id === SHARED) {
    flags["webgpu.device"] = context.device;
    started.add("device");
  }
  return context;
}

async function request(id: number): Promise<Context> {
  if (!navigator.gpu) throw new Error("this browser has no navigator.gpu, or the page is not a secure context");
  const adapter =
    (id === SHARED ? flags["webgpu.adapter"] : undefined) ??
    (await navigator.gpu.requestAdapter({
      powerPreference: flags["webgpu.powerPreference"],
      forceFallbackAdapter: flags["webgpu.forceFallbackAdapter"],
    }));
  if (!adapter) throw new Error("the browser offers no adapter");
  const device = await adapter.requestDevice({
    requiredFeatures: FEATURES.filter((feature) => adapter.features.has(feature)),
    requiredLimits: Object.fromEntries(LIMITS.map((name) => [name, adapter.limits[name]])),
  });
  if (id === SHARED) flags["webgpu.adapter"] = usedAdapter = adapter;
  // Our handler reports these, so the browser need not.
  device.addEventListener("uncapturederror", (event) => event.preventDefault());
  log("info", `Device ${id} is on the adapter ${adapter.info.vendor} ${adapter.info.architecture}`);
  return register(id, contextOf(device, adapter.info));
}

/** A supplied device takes an id that is free. The shared id does not bind it: it then stands alone. */
async function supplied(id: number, device: GPUDevice): Promise<Context> {
  const context = contextOf(device);
  if (context.loss) throw fault("InvalidArgument", "The given device is lost: request another from a new adapter");
  if (!byId.has(id)) byId.set(id, Promise.resolve(register(id, context)));
  else if (id !== SHARED && (await byId.get(id)) !== context) {
    throw fault("InvalidArgument", `deviceId ${id} has another device than the given one`);
  }
  return context;
}

export function acquireContext(id: number, device?: GPUDevice): Promise<Context> {
  if (device) return supplied(id, device);
  let context = byId.get(id);
  if (!context) {
    context = request(id).catch((error) => {
      byId.delete(id);
      throw fault("DeviceError", `WebGPU is not available: ${toFailure(error).message}`);
    });
    byId.set(id, context);
  }
  return context;
}

/** For a session, which must close it. */
export async function openGpu({ settings, device, offer }: Backend): Promise<Gpu> {
  if (offer.provider === "webgpu") return new Gpu(await acquireContext(settings.deviceId, device), settings, true);
  // A session that fell back may have options that mean something only to WebGPU.
  const applicable = { ...settings, enablePIXCapture: false, dawnBackendType: undefined };
  return new Gpu(contextOf(webglDevice(offer.limits)), applicable, true, "webgl");
}

/** For a tensor that is no session's. */
export async function acquireGpu(deviceId = SHARED): Promise<Gpu> {
  return new Gpu(await acquireContext(deviceId), defaultSettings(), false);
}

/** The fields of Python's `Limits`. */
export async function webgpuLimits(deviceId = SHARED, device?: GPUDevice): Promise<Record<string, number>> {
  const { limits } = (await acquireContext(deviceId, device)).device;
  return {
    storage_buffers: limits.maxStorageBuffersPerShaderStage,
    workgroup_bytes: limits.maxComputeWorkgroupStorageSize,
    workgroup_threads: Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
    binding_bytes: maxBinding(limits),
    byte_dots: Number(navigator.gpu.wgslLanguageFeatures.has("packed_4x8_integer_dot_product")),
  };
}

// This thread's WebGPU device, requested on first use, and what all its sessions share.

import { Commands } from "./commands";
import { flags, started } from "./env";
import { fault, toFailure } from "./errors";
import { Pipelines } from "./pipelines";
import { Pool } from "./pool";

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

export class Gpu {
  readonly commands: Commands;
  readonly pool: Pool;
  readonly pipelines: Pipelines;
  readonly software: boolean;
  /** Profiling records count from here. */
  firstTimestamp?: bigint;

  constructor(
    readonly device: GPUDevice,
    info: GPUAdapterInfo,
  ) {
    this.commands = new Commands(device);
    this.pool = new Pool(device, this.commands);
    this.pipelines = new Pipelines(device);
    this.software = info.isFallbackAdapter || /swiftshader|llvmpipe/i.test(`${info.architecture} ${info.description}`);
  }
}

let current: Promise<Gpu> | undefined;

export function acquireGpu(): Promise<Gpu> {
  current ??= requestGpu().catch((error) => {
    current = undefined;
    throw fault("DeviceError", `WebGPU is not available: ${toFailure(error).message}`);
  });
  return current;
}

async function requestGpu(): Promise<Gpu> {
  if (!navigator.gpu) throw new Error("this browser has no navigator.gpu, or the page is not a secure context");
  const adapter =
    flags["webgpu.adapter"] ??
    (await navigator.gpu.requestAdapter({
      powerPreference: flags["webgpu.powerPreference"],
      forceFallbackAdapter: flags["webgpu.forceFallbackAdapter"],
    }));
  if (!adapter) throw new Error("the browser offers no adapter");
  const device = await adapter.requestDevice({
    requiredFeatures: FEATURES.filter((feature) => adapter.features.has(feature)),
    requiredLimits: Object.fromEntries(LIMITS.map((name) => [name, adapter.limits[name]])),
  });
  flags["webgpu.adapter"] = adapter;
  flags["webgpu.device"] = device;
  started.add("device");
  device.lost.then(() => {
    // An adapter yields one device only, so the next session starts afresh.
    if (flags["webgpu.adapter"] === adapter) flags["webgpu.adapter"] = undefined;
    flags["webgpu.device"] = undefined;
    started.delete("device");
    current = undefined;
  });
  return new Gpu(device, adapter.info);
}

/** The fields of Python's `Limits`, or the reason why there is no device. */
export type GpuOffer = Record<string, number> | string;

export async function offerGpu(): Promise<GpuOffer> {
  try {
    const { device, pool } = await acquireGpu();
    const { limits } = device;
    return {
      storage_buffers: limits.maxStorageBuffersPerShaderStage,
      workgroup_bytes: limits.maxComputeWorkgroupStorageSize,
      workgroup_threads: Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
      binding_bytes: pool.maxBinding,
    };
  } catch (error) {
    return toFailure(error).message;
  }
}

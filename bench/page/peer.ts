// onnxruntime-web as a contender, with and without graph capture. Either way it takes and gives host arrays.

import { Driver, type Job, sessionOptions } from "../../tools/harness/driver";
import type { Runtime, Session, Tensor, Values } from "../../tools/harness/runtime";
import { hostTensor } from "../../tools/harness/wire";
import type { Contender } from "./contender";
import { JavaScriptContender } from "./javascript";
import { withNudge } from "./nudge";

export async function loadPeer(build: string, capture: boolean): Promise<Contender> {
  const url = `/peer/ort.${build}.min.mjs`;
  const runtime: Runtime = await import(url);
  return capture ? new CapturingPeer(runtime) : new Peer(runtime);
}

class Peer extends JavaScriptContender {
  protected options(job: Job): object {
    return { ...sessionOptions({ ...job, cpuFallback: true }, "webgpu"), logSeverityLevel: 3 };
  }

  async timeNudged(ms: number): Promise<number[]> {
    return withNudge(await this.runtime.env.webgpu.device, () => this.time(ms));
  }
}

/** Capture needs fixed shapes, so a decoder repeats its first step. */
class CapturingPeer extends Peer {
  protected override options(job: Job & { dims?: object }): object {
    const capture = { enableGraphCapture: true, preferredOutputLocation: "gpu-buffer" };
    return { ...super.options(job), ...capture, freeDimensionOverrides: job.dims ?? {} };
  }

  protected override async createDriver(job: Job): Promise<Driver> {
    const { session } = await super.createDriver(job);
    return new Driver(new CapturedSession(this.runtime, await this.runtime.env.webgpu.device, session, job.carry), {});
  }

  protected override canReuseSession(): boolean {
    return false;
  }

  protected override get feeds(): Values[] {
    return this.job.feeds.slice(0, 1);
  }
}

/** A captured graph reads and writes the same GPU buffers on every run. This copies to and from them. */
class CapturedSession implements Session {
  private readonly inputs: Values = {};
  private readonly readbacks: Record<string, GPUBuffer> = {};
  private readonly cacheInputs: Set<string>;

  constructor(
    private readonly runtime: Runtime,
    private readonly device: GPUDevice,
    private readonly session: Session,
    private readonly carry: Job["carry"],
  ) {
    this.cacheInputs = new Set(Object.values(carry));
  }

  async run(feeds: Values): Promise<Values> {
    for (const [name, tensor] of Object.entries(feeds)) this.upload(name, tensor);
    const outputs: Values = {};
    for (const [name, tensor] of Object.entries(await this.session.run(this.inputs))) {
      if (!(name in this.carry)) outputs[name] = await this.download(name, tensor);
    }
    return outputs;
  }

  async release(): Promise<void> {
    await this.session.release();
    for (const { gpuBuffer } of Object.values(this.inputs)) gpuBuffer.destroy();
    for (const buffer of Object.values(this.readbacks)) buffer.destroy();
  }

  private upload(name: string, { type, dims, data }: Tensor): void {
    if (name in this.inputs && this.cacheInputs.has(name)) return; // the cache stays on the GPU
    const values = data as ArrayBufferView<ArrayBuffer>;
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const size = 16 * Math.max(1, Math.ceil(values.byteLength / 16));
    this.inputs[name] ??= this.runtime.Tensor.fromGpuBuffer(this.device.createBuffer({ size, usage }), {
      dataType: type,
      dims,
    });
    this.device.queue.writeBuffer(this.inputs[name].gpuBuffer, 0, values);
  }

  private async download(name: string, { type, dims, gpuBuffer }: Tensor): Promise<Tensor> {
    const size = dims.reduce((product, dim) => product * dim, type === "float16" ? 2 : 4);
    this.readbacks[name] ??= this.device.createBuffer({
      size,
      usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST,
    });
    const readback = this.readbacks[name];
    const encoder = this.device.createCommandEncoder();
    encoder.copyBufferToBuffer(gpuBuffer, 0, readback, 0, size);
    this.device.queue.submit([encoder.finish()]);
    await readback.mapAsync(GPUMapMode.READ);
    const bytes = readback.getMappedRange().slice(0);
    readback.unmap();
    return hostTensor(this.runtime, type, bytes, dims);
  }
}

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

/** Capture needs fixed shapes, so its job has one feed: a decoder repeats one step, extending its cache in place. */
class CapturingPeer extends Peer {
  /** A session of a trivial model, run only for its output's buffer. */
  private allocator?: Session;

  protected override options(job: Job & { dims?: object }): object {
    const capture = { enableGraphCapture: true, preferredOutputLocation: "gpu-buffer" };
    return { ...super.options(job), ...capture, freeDimensionOverrides: job.dims ?? {} };
  }

  protected override async createDriver(job: Job): Promise<Driver> {
    const { session } = await super.createDriver(job);
    const onGpu = { executionProviders: ["webgpu"], preferredOutputLocation: "gpu-buffer" };
    this.allocator ??= await this.runtime.InferenceSession.create("/jobs/start/model.onnx", onGpu);
    const device = await this.runtime.env.webgpu.device;
    return new Driver(new CapturedSession(this.runtime, device, session, this.allocator, job.carry), {});
  }
}

/** A captured graph reads and writes the same GPU buffers on every run. This copies to and from them. */
class CapturedSession implements Session {
  private readonly inputs: Values = {};
  private readonly readbacks: Record<string, GPUBuffer> = {};
  private readonly cacheInputs: Set<string>;
  private readonly allocated: Tensor[] = [];
  private fetches?: Record<string, Tensor | null>;
  readonly outputNames: readonly string[];

  constructor(
    private readonly runtime: Runtime,
    private readonly device: GPUDevice,
    private readonly session: Session,
    private readonly allocator: Session,
    private readonly carry: Job["carry"],
  ) {
    this.cacheInputs = new Set(Object.values(carry));
    this.outputNames = session.outputNames;
  }

  async run(feeds: Values): Promise<Values> {
    for (const [name, tensor] of Object.entries(feeds)) {
      if (!(name in this.inputs)) await this.bind(name, tensor);
      if (!this.cacheInputs.has(name)) this.upload(name, tensor);
    }
    this.fetches ??= Object.fromEntries(this.outputNames.map((name) => [name, this.inputs[this.carry[name]] ?? null]));
    const outputs: Values = {};
    for (const [name, tensor] of Object.entries(await this.session.run(this.inputs, this.fetches))) {
      if (!(name in this.carry)) outputs[name] = await this.download(name, tensor);
    }
    return outputs;
  }

  async release(): Promise<void> {
    await this.session.release();
    for (const tensor of this.allocated) tensor.dispose();
    for (const buffer of Object.values(this.readbacks)) buffer.destroy();
  }

  private async bind(name: string, tensor: Tensor): Promise<void> {
    const buffer = await this.allocate((tensor.data as ArrayBufferView).byteLength);
    this.inputs[name] = this.runtime.Tensor.fromGpuBuffer(buffer, { dataType: tensor.type, dims: tensor.dims });
    this.upload(name, tensor);
  }

  private upload(name: string, { data }: Tensor): void {
    this.device.queue.writeBuffer(this.inputs[name].gpuBuffer, 0, data as ArrayBufferView<ArrayBuffer>);
  }

  /** The peer forgets a page's own buffers after each run, and then cannot replay into them. It keeps those it made. */
  private async allocate(bytes: number): Promise<GPUBuffer> {
    const length = Math.ceil(bytes / 4);
    const { y } = await this.allocator.run({
      x: new this.runtime.Tensor("float32", new Float32Array(length), [length]),
    });
    this.allocated.push(y);
    return y.gpuBuffer;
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

// The page's own GPUBuffers as feeds and outputs. A run works on copies made on the GPU, so the page may overwrite or
// destroy a buffer once the call returns, and no result or later run ever uses it.

import type { Gpu } from "../js_glue/device";
import { roundUp } from "../js_glue/elements";
import { fault } from "../js_glue/errors";
import { type ElementType, GRID_WIDTH } from "../js_glue/plan";
import { GpuTensor } from "../js_glue/tensor";

const STORAGE = 0x80;
const THREADS = 128;
/** A shader, unlike `copyBufferToBuffer`, asks for no usage but the one that onnxruntime-web asks for. */
const COPY = `
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> copy: array<u32>;

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) id: vec3u) {
  let word = id.y * ${GRID_WIDTH * THREADS}u + id.x;
  if (word < arrayLength(&copy)) { copy[word] = source[word]; }
}`;

const pipelines = new WeakMap<GPUDevice, GPUComputePipeline>();

function copy({ device, commands }: Gpu, from: GPUBuffer, to: GPUBuffer, bytes: number): void {
  if (bytes === 0) return;
  const pipeline =
    pipelines.get(device) ??
    device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code: COPY }) } });
  pipelines.set(device, pipeline);
  const size = roundUp(bytes, 4);
  const entries = [from, to].map((buffer, binding) => ({ binding, resource: { buffer, size } }));
  const bindings = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
  commands.dispatch({ pipeline, bindings, workgroups: Math.ceil(size / 4 / THREADS) });
}

export class PageBuffer {
  /** Where it was last used, which tells the device that it belongs to. */
  gpu?: Gpu;

  constructor(
    readonly buffer: GPUBuffer,
    readonly type: ElementType,
    readonly dims: readonly number[],
    private readonly bytes: number,
  ) {
    if (Object(buffer)[Symbol.toStringTag] !== "GPUBuffer") throw fault("InvalidArgument", "Expected a GPUBuffer");
    if (!(buffer.usage & STORAGE)) throw fault("InvalidArgument", "A tensor's GPUBuffer needs the usage STORAGE");
    if (buffer.size < roundUp(bytes, 4)) {
      throw fault("InvalidArgument", `The tensor needs ${roundUp(bytes, 4)} bytes, but its buffer has ${buffer.size}`);
    }
  }

  /** The copy lives until `checked` settles. That rejects if the buffer is destroyed, mapped or of another device. */
  snapshot(gpu: Gpu, dims: readonly number[]): { tensor: GpuTensor; checked: Promise<void> } {
    let tensor: GpuTensor | undefined;
    let failure: unknown;
    const copying = gpu.commands.checked(() => {
      try {
        tensor = new GpuTensor(gpu, this.type, dims, this.bytes, gpu.pool.take(this.bytes));
        copy(gpu, this.buffer, tensor.block.buffer, this.bytes);
      } catch (error) {
        failure = error;
      }
    });
    const checked = copying
      .then(() => {
        this.gpu = gpu;
      })
      .finally(() => tensor?.release());
    checked.catch(() => {}); // The call may fail for another reason before it looks.
    if (failure || !tensor) throw failure ?? fault("DeviceError", "The GPU device was lost");
    return { tensor, checked };
  }

  /** Takes over the tensor. */
  async fill(gpu: Gpu, tensor: GpuTensor): Promise<void> {
    try {
      await gpu.commands.checked(() => {
        tensor.compact();
        copy(gpu, tensor.block.buffer, this.buffer, this.bytes);
      });
      this.gpu = gpu;
    } finally {
      tensor.release();
    }
  }
}

/** Copies the page's buffers among a session's feeds. */
export class Snapshots {
  private unchecked?: Promise<void>[];

  constructor(private readonly gpu: Gpu | undefined) {}

  gpuFor(what: string): Gpu {
    if (this.gpu?.provider === "webgpu") return this.gpu;
    throw fault("InvalidArgument", `${what} is in a GPUBuffer, but the session does not run on this thread's WebGPU`);
  }

  take(name: string, buffer: PageBuffer, dims: readonly number[]): GpuTensor {
    const { tensor, checked } = buffer.snapshot(this.gpuFor(`The feed '${name}'`), dims);
    this.unchecked ??= [];
    this.unchecked.push(checked);
    return tensor;
  }

  /** The checks of those taken since the last call, if any were. */
  checks(): Promise<void>[] | undefined {
    const { unchecked } = this;
    this.unchecked = undefined;
    return unchecked;
  }
}

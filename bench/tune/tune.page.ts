// Times kernels that compute the same result, each as a chain of dependent dispatches, and checks that they agree.

import { GRID_WIDTH } from "../../js_glue/plan";
import { serve } from "../../tools/harness/remote";

interface Job {
  bytes: number[];
  cold: boolean[];
  kernels: { name: string; source: string; workgroups: number }[];
}

const CHAIN = 8;
const ROUNDS = 4;
const COMPARED_BYTES = 4096;
const PERIOD_BYTES = 4096;
const period = Float32Array.from({ length: PERIOD_BYTES / 4 }, () => Math.random() - 0.5);
const noise = Float32Array.from({ length: 1 << 20 }, (_, index) => period[index % period.length]);
const BUSY_WORK = `@group(0) @binding(0) var<storage, read_write> x: array<f32>;
  @compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) {
    var sum = f32(id.x);
    for (var turn = 0u; turn < 60000u; turn++) { sum = sin(sum) + 1.0; }
    x[id.x % 4u] = sum;
  }`;
let device: GPUDevice;
let copies: GPUBuffer;
let raiseClocks: (encoder: GPUCommandEncoder) => void;

async function start(): Promise<number> {
  const adapter = (await navigator.gpu.requestAdapter({ powerPreference: "high-performance" })) as GPUAdapter;
  const { maxComputeWorkgroupStorageSize } = adapter.limits;
  const requiredLimits = { maxComputeWorkgroupStorageSize };
  device = await adapter.requestDevice({ requiredFeatures: ["timestamp-query"], requiredLimits });
  copies = filled(2 ** 28);
  const module = device.createShaderModule({ code: BUSY_WORK });
  const pipeline = device.createComputePipeline({ layout: "auto", compute: { module } });
  const entries = [{ binding: 0, resource: { buffer: filled(16) } }];
  // A GPU slows down while it waits for shaders to compile.
  raiseClocks = (encoder) => {
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    pass.dispatchWorkgroups(adapter.info.isFallbackAdapter ? 1 : 30000);
    pass.end();
  };
  return maxComputeWorkgroupStorageSize;
}

function filled(bytes: number): GPUBuffer {
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  const buffer = device.createBuffer({ size: Math.ceil(bytes / 16) * 16, usage });
  for (let at = 0; at < bytes; at += noise.byteLength) {
    device.queue.writeBuffer(buffer, at, noise, 0, Math.min(noise.length, (bytes - at) / 4));
  }
  return buffer;
}

async function time({ bytes, cold, kernels }: Job) {
  const buffers = bytes.map(filled);
  const output = buffers.at(-1) as GPUBuffer;
  const compared = Math.min(COMPARED_BYTES, output.size);
  const pipelines = await Promise.all(
    kernels.map(({ source }) =>
      device.createComputePipelineAsync({
        layout: "auto",
        compute: { module: device.createShaderModule({ code: source }) },
      }),
    ),
  );
  const count = 2 * ROUNDS * kernels.length;
  const querySet = device.createQuerySet({ type: "timestamp", count });
  const stamps = device.createBuffer({
    size: 8 * count,
    usage: GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC,
  });
  const size = stamps.size + compared * kernels.length;
  const results = device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  // In a model, weights come from memory and not from the cache, so each dispatch reads another copy of them.
  let nextCopy = 0;
  const binding = (position: number): GPUBufferBinding => {
    if (!cold[position]) return { buffer: buffers[position] };
    const size = Math.ceil(bytes[position] / PERIOD_BYTES) * PERIOD_BYTES;
    if (nextCopy + size > copies.size) nextCopy = 0;
    nextCopy += size;
    return { buffer: copies, offset: nextCopy - size, size };
  };
  const chain = (encoder: GPUCommandEncoder, index: number, timestampWrites?: GPUComputePassTimestampWrites) => {
    const pass = encoder.beginComputePass({ timestampWrites });
    const layout = pipelines[index].getBindGroupLayout(0);
    const { workgroups } = kernels[index];
    pass.setPipeline(pipelines[index]);
    for (let link = 0; link < CHAIN; link++) {
      const entries = buffers.map((_, position) => ({ binding: position + 1, resource: binding(position) }));
      pass.setBindGroup(0, device.createBindGroup({ layout, entries }));
      pass.dispatchWorkgroups(Math.min(workgroups, GRID_WIDTH), Math.ceil(workgroups / GRID_WIDTH));
    }
    pass.end();
  };
  const encoder = device.createCommandEncoder();
  raiseClocks(encoder);
  for (let round = 0; round < ROUNDS; round++) {
    for (const index of kernels.keys()) {
      const first = 2 * (index * ROUNDS + round);
      encoder.clearBuffer(output, output.size - compared);
      chain(encoder, index, { querySet, beginningOfPassWriteIndex: first, endOfPassWriteIndex: first + 1 });
      encoder.copyBufferToBuffer(output, output.size - compared, results, stamps.size + index * compared, compared);
    }
  }
  encoder.resolveQuerySet(querySet, 0, count, stamps, 0);
  encoder.copyBufferToBuffer(stamps, 0, results, 0, stamps.size);
  device.queue.submit([encoder.finish()]);
  await results.mapAsync(GPUMapMode.READ);
  const mapped = results.getMappedRange().slice(0);
  for (const each of [...buffers, stamps, results, querySet]) each.destroy();

  const ticks = new BigUint64Array(mapped, 0, count);
  const answer = (index: number) => new Float32Array(mapped, stamps.size + index * compared, compared / 4);
  const reference = answer(0);
  const tolerance = 1e-4 * Math.max(...reference.map(Math.abs));
  return kernels.map(({ name }, index) => {
    const firsts = Array.from({ length: ROUNDS }, (_, round) => 2 * (index * ROUNDS + round));
    const nanoseconds = Math.min(...firsts.map((first) => Number(ticks[first + 1] - ticks[first])));
    const agrees = answer(index).every((value, position) => Math.abs(value - reference[position]) <= tolerance);
    return { name, microseconds: nanoseconds / 1000 / CHAIN, agrees };
  });
}

serve({ start, time });

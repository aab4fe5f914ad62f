// Times each dispatch of one run with timestamp queries, and reports the records when the run ends.

import { denseRegion, type Region } from "./commands";
import type { Gpu } from "./device";
import { flags } from "./env";
import { fault } from "./errors";
import type { Dispatch, ElementType, TensorRef } from "./plan";
import type { Block } from "./pool";
import { readOnce } from "./readback";
import type { Registers } from "./registers";

const DISPATCHES_PER_SET = 256;
const SET_BYTES = 16 * DISPATCHES_PER_SET;

export interface TensorMetadata {
  dims: number[];
  dataType: ElementType;
}

export interface ProfilingRecord {
  version: 1;
  kernelId: number;
  kernelType: string;
  kernelName: string;
  programName: string;
  inputsMetadata: TensorMetadata[];
  outputsMetadata: TensorMetadata[];
  /** Nanoseconds from the device's first timestamp. */
  startTime: number;
  endTime: number;
}

const kernelIds = new WeakMap<Dispatch, number>();
let nextKernelId = 0;

function log({ kernelId, kernelType, kernelName, programName, startTime, endTime }: ProfilingRecord): void {
  console.log(`[profiling] kernel "${kernelId}|${kernelType}|${kernelName}|${programName}": ${endTime - startTime} ns`);
}

export class Profiler {
  private readonly records: Omit<ProfilingRecord, "startTime" | "endTime">[] = [];
  private readonly querySets: GPUQuerySet[] = [];
  private readonly results: Block[] = [];

  constructor(private readonly gpu: Gpu) {
    if (!gpu.device.features.has("timestamp-query")) {
      throw fault("DeviceError", "Profiling needs the feature timestamp-query, which this adapter lacks");
    }
  }

  time(step: Dispatch, programName: string, registers: Registers): GPUComputePassTimestampWrites {
    const place = this.records.length % DISPATCHES_PER_SET;
    if (place === 0) {
      this.querySets.push(this.gpu.device.createQuerySet({ type: "timestamp", count: 2 * DISPATCHES_PER_SET }));
    }
    const kernelId = kernelIds.get(step) ?? nextKernelId++;
    kernelIds.set(step, kernelId);
    const describe = ({ dims, type }: TensorRef) => ({ dims: registers.read(dims), dataType: type });
    this.records.push({
      version: 1,
      kernelId,
      kernelType: step.ops.join("+"),
      kernelName: step.nodes.join("+"),
      programName,
      inputsMetadata: step.reads.map(describe),
      outputsMetadata: step.writes.map(describe),
    });
    const querySet = this.querySets[this.querySets.length - 1];
    return { querySet, beginningOfPassWriteIndex: 2 * place, endOfPassWriteIndex: 2 * place + 1 };
  }

  async report(): Promise<void> {
    const times = await readOnce(
      this.gpu,
      () => this.querySets.map((querySet) => this.resolve(querySet)),
      (parts) =>
        parts.flatMap(({ buffer, byteOffset, length }) => [...new BigUint64Array(buffer, byteOffset, length / 8)]),
    );
    const ondata = flags["webgpu.profiling.ondata"] ?? log;
    for (const [index, record] of this.records.entries()) {
      this.gpu.firstTimestamp ??= times[0];
      const origin = this.gpu.firstTimestamp;
      ondata({
        ...record,
        startTime: Number(times[2 * index] - origin),
        endTime: Number(times[2 * index + 1] - origin),
      });
    }
  }

  release(): void {
    for (const querySet of this.querySets) querySet.destroy();
    for (const block of this.results) block.release();
  }

  private resolve(querySet: GPUQuerySet): Region {
    const block = this.gpu.pool.take(SET_BYTES, "queries");
    this.results.push(block);
    this.gpu.commands.encoder().resolveQuerySet(querySet, 0, querySet.count, block.buffer, 0);
    return denseRegion(block.buffer, SET_BYTES);
  }
}

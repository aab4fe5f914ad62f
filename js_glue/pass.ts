// A compute pass as data, so that it can be compared with an earlier one before it is encoded.

import { GRID_WIDTH } from "./plan";

export interface Timing {
  timestampWrites: GPUComputePassTimestampWrites;
  /** Of the pass's first dispatch. */
  repeats: number;
}

export interface Launch {
  pipeline: GPUComputePipeline;
  bindings: GPUBindGroup;
  workgroups: number;
  debugGroup?: string;
}

export class Pass {
  readonly launches: Launch[] = [];

  constructor(private readonly timing?: Timing) {}

  /** A timed pass equals no other, as it has its own queries. */
  equals(other: Pass): boolean {
    if (this.timing || other.timing || this.launches.length !== other.launches.length) return false;
    return this.launches.every(({ pipeline, bindings, workgroups, debugGroup }, index) => {
      const twin = other.launches[index];
      const sameWork = twin.bindings === bindings && twin.pipeline === pipeline && twin.workgroups === workgroups;
      return sameWork && twin.debugGroup === debugGroup;
    });
  }

  encode(encoder: GPUCommandEncoder): void {
    const pass = encoder.beginComputePass(this.timing);
    let repeats = this.timing?.repeats ?? 1;
    for (const { pipeline, bindings, workgroups, debugGroup } of this.launches) {
      if (debugGroup) pass.pushDebugGroup(debugGroup);
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, bindings);
      for (; repeats > 0; repeats--) {
        pass.dispatchWorkgroups(Math.min(workgroups, GRID_WIDTH), Math.ceil(workgroups / GRID_WIDTH));
      }
      repeats = 1;
      if (debugGroup) pass.popDebugGroup();
    }
    pass.end();
  }
}

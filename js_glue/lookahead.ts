// Encodes a session's next run while the GPU works on this one. A browser takes about as long to encode and validate
// a dispatch as a large GPU takes to run it, and a command buffer can be submitted only once.
//
// Only passes that came twice running are encoded ahead, and one is used only if the next run asks for the very same.

import type { Pass } from "./pass";

/** A shorter pass costs more as a command buffer of its own than it saves. */
const MIN_LAUNCHES = 4;
/** Bounds what a long loop leaves behind. */
const MAX_PASSES = 64;

interface Entry {
  pass: Pass;
  isRepeat: boolean;
  encoded?: GPUCommandBuffer;
}

export class Lookahead {
  private lastRun: Entry[] = [];
  private thisRun: Entry[] = [];

  constructor(private readonly device: GPUDevice) {}

  beginRun(): void {
    this.lastRun = this.thisRun;
    this.thisRun = [];
  }

  /** Notes the run's next pass, and gives it encoded if that was done ahead. */
  take(pass: Pass): GPUCommandBuffer | undefined {
    if (pass.launches.length < MIN_LAUNCHES || this.thisRun.length === MAX_PASSES) return undefined;
    const last = this.lastRun[this.thisRun.length];
    const isRepeat = last?.pass.equals(pass) ?? false;
    this.thisRun.push({ pass, isRepeat });
    return isRepeat ? last.encoded : undefined;
  }

  /** Call this once the run is submitted. */
  encodeNextRun(): void {
    for (const entry of this.thisRun) {
      if (!entry.isRepeat) continue;
      const encoder = this.device.createCommandEncoder();
      entry.pass.encode(encoder);
      entry.encoded = encoder.finish();
    }
  }

  clear(): void {
    this.lastRun = [];
    this.thisRun = [];
  }
}

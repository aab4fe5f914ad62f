// Reference-counted GPU buffers. Sizes that vary come in geometric classes, and wait in a bounded list for reuse.

import type { Commands } from "./commands";
import { live } from "./counters";
import { roundUp } from "./elements";
import { fault } from "./errors";

// The values of GPUBufferUsage, which a browser without WebGPU does not define.
const [MAP_READ, MAP_WRITE, COPY_SRC, COPY_DST, UNIFORM, STORAGE, QUERY_RESOLVE] = [
  0x1, 0x2, 0x4, 0x8, 0x40, 0x80, 0x200,
];
const USAGES = {
  storage: STORAGE | COPY_SRC | COPY_DST,
  uniform: UNIFORM | COPY_DST,
  staging: MAP_READ | COPY_DST,
  /** Always mapped when taken. */
  upload: MAP_WRITE | COPY_SRC,
  queries: QUERY_RESOLVE | COPY_SRC,
};
type Purpose = keyof typeof USAGES;

const MAX_FREE_BYTES = 256 * 2 ** 20;
const MAX_FREE_PER_CLASS = 128;

/** Powers of two; from 4 MiB, where doubling wastes too much, quarters between them. */
function sizeClass(bytes: number): number {
  const power = 2 ** Math.ceil(Math.log2(Math.max(bytes, 256)));
  return power <= 4 * 2 ** 20 ? power : roundUp(bytes, power / 8);
}

export class Block {
  references = 1;
  /** In a cache's buffer, the rows of each run that some tensor may be viewing. */
  usedRows = 0;

  constructor(
    private readonly pool: Pool,
    readonly buffer: GPUBuffer,
    readonly size: number,
    /** Where it waits once released. */
    readonly freeList?: Block[],
  ) {}

  retain(): Block {
    this.references++;
    return this;
  }

  release(): void {
    if (--this.references === 0) this.pool.recycle(this);
  }
}

export class Pool {
  private readonly freeLists = new Map<string, Block[]>();
  private readonly remapping = new Set<Block>();
  private freeBytes = 0;
  private sessions = 0;
  /** Whole buffers are bound, so none may be larger than a binding. */
  readonly maxBinding: number;

  constructor(
    private readonly device: GPUDevice,
    private readonly commands: Commands,
  ) {
    const { maxBufferSize, maxStorageBufferBindingSize } = device.limits;
    this.maxBinding = Math.floor(Math.min(maxBufferSize, maxStorageBufferBindingSize) / 16) * 16;
  }

  /** A buffer of at least this size, with any content. */
  take(bytes: number, purpose: Purpose = "storage"): Block {
    const size = Math.min(sizeClass(bytes), this.limitFor(bytes, purpose));
    const key = `${purpose} ${size}`;
    const freeList = this.freeLists.get(key) ?? [];
    this.freeLists.set(key, freeList);
    const block = freeList.pop();
    if (!block) return this.create(size, purpose, freeList);
    this.freeBytes -= size;
    return block.retain();
  }

  /** A buffer that never grows and is never reused, such as a weight's. */
  exact(bytes: number, purpose: Purpose = "storage"): Block {
    this.limitFor(bytes, purpose);
    return this.create(roundUp(Math.max(bytes, 1), 16), purpose);
  }

  recycle(block: Block): void {
    const { freeList, size } = block;
    const hasRoom = freeList && freeList.length < MAX_FREE_PER_CLASS && this.freeBytes + size <= MAX_FREE_BYTES;
    if (hasRoom && this.sessions > 0) {
      freeList.push(block);
      this.freeBytes += size;
    } else {
      this.destroy(block);
    }
  }

  /** Takes over an upload buffer whose copy has been submitted. It serves again once it is mapped again. */
  recycleWhenMapped(block: Block): void {
    this.remapping.add(block);
    block.buffer.mapAsync(GPUMapMode.WRITE).then(
      () => this.remapping.delete(block) && block.release(),
      () => this.remapping.delete(block) && this.destroy(block),
    );
  }

  /** Buffers wait for reuse only while a session could use them. */
  addSession(): void {
    this.sessions++;
  }

  removeSession(): void {
    this.sessions--;
    this.drain();
  }

  drain(): void {
    for (const freeList of this.freeLists.values()) for (const block of freeList.splice(0)) this.destroy(block);
    this.freeBytes = 0;
    for (const block of this.remapping) this.destroy(block);
    this.remapping.clear();
  }

  private limitFor(bytes: number, purpose: Purpose): number {
    const limit = purpose === "storage" ? this.maxBinding : this.device.limits.maxBufferSize;
    if (bytes <= limit) return limit;
    throw fault("DeviceError", `A buffer of ${bytes} bytes is needed, but this device allows at most ${limit}`);
  }

  private create(size: number, purpose: Purpose, freeList?: Block[]): Block {
    const buffer = this.device.createBuffer({ size, usage: USAGES[purpose], mappedAtCreation: purpose === "upload" });
    live.buffers++;
    live.bytes += size;
    return new Block(this, buffer, size, freeList);
  }

  private destroy({ buffer, size }: Block): void {
    this.commands.flush(); // Commands that use a destroyed buffer cannot be submitted.
    buffer.destroy();
    live.buffers--;
    live.bytes -= size;
  }
}

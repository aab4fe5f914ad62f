// A session's reference-counted GPU buffers. What becomes of a freed one depends on the cache mode of its class.

import { Account, type BufferClass } from "./accounts";
import { roundUp } from "./elements";
import { flags } from "./env";
import { fault, toFailure } from "./errors";
import type { Gpu } from "./gpu";
import type { SessionSettings } from "./settings";

// The values of GPUBufferUsage, which a browser without WebGPU does not define.
const [MAP_READ, MAP_WRITE, COPY_SRC, COPY_DST, UNIFORM, QUERY_RESOLVE] = [0x1, 0x2, 0x4, 0x8, 0x40, 0x200];
export const STORAGE = 0x80;
const MAP_MODE_WRITE = 0x2;
/** A session goes on holding some buffers for transfers, as it does its intermediates: a warm run creates none. */
const PURPOSES = {
  storage: { usage: STORAGE | COPY_SRC | COPY_DST, bufferClass: "storage", held: 0 },
  uniform: { usage: UNIFORM | COPY_DST, bufferClass: "uniform", held: 0 },
  staging: { usage: MAP_READ | COPY_DST, bufferClass: "default", held: 20 },
  /** Always mapped when taken. */
  upload: { usage: MAP_WRITE | COPY_SRC, bufferClass: "default", held: 64 },
  queries: { usage: QUERY_RESOLVE | COPY_SRC, bufferClass: "queryResolve", held: 0 },
} as const;
type Purpose = keyof typeof PURPOSES;

const MAX_POOLED_BYTES = 256 * 2 ** 20;
const MAX_PER_BUCKET = 128;
const POISON_BYTES = 2 ** 20;

/** Powers of two; from 256 KiB, where doubling wastes too much, quarters between them. */
function sizeClass(bytes: number): number {
  const power = 2 ** Math.ceil(Math.log2(Math.max(bytes, 256)));
  return power <= 2 ** 18 ? power : roundUp(bytes, power / 8);
}

/** Whole buffers are bound, so none may be larger than a binding. */
export function maxBinding({ maxBufferSize, maxStorageBufferBindingSize }: GPUSupportedLimits): number {
  return Math.floor(Math.min(maxBufferSize, maxStorageBufferBindingSize) / 16) * 16;
}

/** The idle buffers of one purpose. */
interface Shelf {
  purpose: Purpose;
  bufferClass: BufferClass;
  mode: SessionSettings["storageBufferCacheMode"];
  /** Smallest first. */
  held: Block[];
  bySize: Map<number, Block[]>;
}

export class Block {
  references = 1;
  /** In a cache's buffer, the rows of each run that some tensor may be viewing. */
  usedRows = 0;

  constructor(
    readonly pool: Pool,
    readonly buffer: GPUBuffer,
    readonly size: number,
    readonly shelf: Shelf,
    /** It may be reused while this is the pool's. */
    readonly generation?: number,
  ) {}

  retain(): Block {
    this.references++;
    return this;
  }

  release(): void {
    if (--this.references === 0) this.pool.recycle(this);
  }

  /** For a staging buffer, which may be mapped or about to be. */
  unmapAndRelease(): void {
    if (this.buffer.mapState !== "unmapped") this.buffer.unmap();
    this.release();
  }
}

/** Bounds the pooled buffers of all a device's sessions together, by destroying those that have waited longest. */
export class Budget {
  readonly blocks = new Set<Block>();
  private bytes = 0;

  add(block: Block): void {
    this.blocks.add(block);
    this.bytes += block.size;
    if (this.bytes <= MAX_POOLED_BYTES) return;
    for (const oldest of this.blocks) if (this.bytes > MAX_POOLED_BYTES) oldest.pool.evict(oldest);
  }

  remove(block: Block): boolean {
    const found = this.blocks.delete(block);
    if (found) this.bytes -= block.size;
    return found;
  }
}

export class Pool {
  readonly maxBinding: number;
  private readonly account: Account;
  private readonly shelves = {} as Record<Purpose, Shelf>;
  private readonly remapping = new Set<Block>();
  private generation = 0;

  constructor(
    private readonly gpu: Gpu,
    isSession: boolean,
  ) {
    this.maxBinding = maxBinding(gpu.device.limits);
    this.account = new Account(isSession ? gpu.settings.logId : undefined);
    for (const purpose of Object.keys(PURPOSES) as Purpose[]) {
      const { bufferClass } = PURPOSES[purpose];
      const mode = gpu.settings[`${bufferClass}BufferCacheMode`];
      this.shelves[purpose] = { purpose, bufferClass, mode, held: [], bySize: new Map() };
    }
  }

  /** A buffer of at least this size, with any content. */
  take(bytes: number, purpose: Purpose = "storage"): Block {
    const shelf = this.shelves[purpose];
    const { held } = shelf;
    for (let index = 0; index < held.length; index++) {
      const block = held[index];
      if (block.size < bytes) continue;
      held.copyWithin(index, index + 1).pop();
      return block.retain();
    }
    // A held buffer of the exact size would be outgrown by every longer input.
    const inClasses = shelf.mode === "bucket" || (shelf.mode !== "simple" && PURPOSES[purpose].held > 0);
    const size = Math.min(
      inClasses ? sizeClass(bytes) : roundUp(Math.max(bytes, 1), 16),
      this.limitFor(bytes, purpose),
    );
    const block = shelf.mode === "lazyRelease" ? undefined : shelf.bySize.get(size)?.at(-1);
    if (!block) return this.create(size, shelf, this.generation);
    this.unshelve(block);
    this.account.classes[shelf.bufferClass].hits++;
    return block.retain();
  }

  /** A buffer that never grows and is never reused, such as a weight's. */
  exact(bytes: number, purpose: Purpose = "storage"): Block {
    this.limitFor(bytes, purpose);
    return this.create(roundUp(Math.max(bytes, 1), 16), this.shelves[purpose]);
  }

  recycle(block: Block): void {
    if (!this.account.isOpen || block.generation !== this.generation) {
      this.destroy(block);
      return;
    }
    const { held, purpose } = block.shelf;
    held.push(block);
    for (let at = held.length - 1; at > 0 && held[at - 1].size > block.size; at--) {
      held[at] = held[at - 1];
      held[at - 1] = block;
    }
    if (held.length > PURPOSES[purpose].held) this.free(held.shift() as Block);
  }

  /** Takes over an upload buffer whose copy has been submitted. It serves again once it is mapped again. */
  recycleWhenMapped(block: Block): void {
    this.remapping.add(block);
    block.buffer.mapAsync(MAP_MODE_WRITE).then(
      () => this.remapping.delete(block) && block.release(),
      () => this.remapping.delete(block) && this.destroy(block),
    );
  }

  /** Destroys a pooled buffer, unless that has been done. */
  evict(block: Block): void {
    if (this.unshelve(block)) this.destroy(block);
  }

  /** After a refusal any buffer may be one whose allocation failed, and the device may need all idle memory back. */
  distrust(): void {
    this.generation++;
    this.drain();
    for (const block of this.gpu.context.budget.blocks) block.pool.evict(block);
  }

  /** From now on, a buffer that a tensor gives back is destroyed. */
  close(): void {
    this.account.close();
    this.drain();
  }

  drain(): void {
    for (const { held, bySize } of Object.values(this.shelves)) {
      for (const block of held.splice(0)) this.destroy(block);
      for (const block of [...bySize.values()].flat()) this.evict(block);
    }
    for (const block of this.remapping) this.destroy(block);
    this.remapping.clear();
  }

  private free(block: Block): void {
    const { mode, bySize, bufferClass, purpose } = block.shelf;
    const list = bySize.get(block.size) ?? [];
    if (mode === "disabled" || block.size > MAX_POOLED_BYTES || (mode === "bucket" && list.length >= MAX_PER_BUCKET)) {
      this.destroy(block);
      return;
    }
    if (flags.debug && purpose === "storage") this.poison(block);
    list.push(block);
    bySize.set(block.size, list);
    this.account.classes[bufferClass].pooled += block.size;
    if (mode === "lazyRelease") this.gpu.commands.afterSubmit(() => this.evict(block));
    this.gpu.context.budget.add(block);
  }

  private unshelve(block: Block): boolean {
    if (!this.gpu.context.budget.remove(block)) return false;
    const { bySize, bufferClass } = block.shelf;
    const list = bySize.get(block.size) as Block[];
    list.copyWithin(list.lastIndexOf(block), list.lastIndexOf(block) + 1).pop();
    if (list.length === 0) bySize.delete(block.size);
    this.account.classes[bufferClass].pooled -= block.size;
    return true;
  }

  /** With every bit set, each float type reads as NaN. */
  private poison({ buffer, size }: Block): void {
    const ones = new Uint8Array(Math.min(size, POISON_BYTES)).fill(0xff);
    for (let at = 0; at < size; at += ones.length) this.gpu.commands.write(buffer, at, ones.subarray(0, size - at));
  }

  private limitFor(bytes: number, purpose: Purpose): number {
    const limit = purpose === "storage" ? this.maxBinding : this.gpu.device.limits.maxBufferSize;
    if (bytes <= limit) return limit;
    throw fault("DeviceError", `A buffer of ${bytes} bytes is needed, but this device allows at most ${limit}`);
  }

  private create(size: number, shelf: Shelf, generation?: number): Block {
    const { device, scopes, frames } = this.gpu;
    const { purpose, bufferClass } = shelf;
    const label = frames ? `${this.account.name} ${purpose}` : undefined;
    let buffer: GPUBuffer;
    scopes.beforeAllocation();
    try {
      buffer = device.createBuffer({
        label,
        size,
        usage: PURPOSES[purpose].usage,
        mappedAtCreation: purpose === "upload",
      });
    } catch (error) {
      // A buffer that is mapped at creation needs the page's memory too, and fails at once.
      throw fault("DeviceError", `There is no memory left for a buffer of ${size} bytes: ${toFailure(error).message}`);
    }
    this.account.count(bufferClass, size);
    return new Block(this, buffer, size, shelf, generation);
  }

  private destroy({ buffer, size, shelf }: Block): void {
    this.gpu.commands.flush(); // Commands that use a destroyed buffer cannot be submitted.
    buffer.destroy();
    this.account.count(shelf.bufferClass, -size);
  }
}

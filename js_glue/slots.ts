// The buffers in a plan's slots. They stay from run to run, which is what keeps bind groups valid.

import { denseRegion, type Region } from "./commands";
import type { Counters } from "./counters";
import type { Gpu } from "./device";
import type { Bytes } from "./elements";
import type { Slot } from "./plan";
import type { Block } from "./pool";

/** From this size, buffers that stay mapped beat `writeBuffer`, which stages through memory that it allocates anew. */
const LARGE_UPLOAD = 2 ** 18;
/** The browser sends one piece on while the next is filled. */
const UPLOAD_PIECE = 2 ** 20;

export class Slots {
  private readonly blocks: (Block | undefined)[];

  constructor(
    private readonly gpu: Gpu,
    count: number,
    private readonly counters: Counters,
  ) {
    this.blocks = new Array(count).fill(undefined);
  }

  /** A slot that was never written holds an empty tensor, which still needs a buffer to bind. */
  get(slot: Slot): Block {
    return this.blocks[slot] ?? this.reserve(slot, 0);
  }

  /** Takes over one reference to the block; with none, empties the slot. */
  put(slot: Slot, block?: Block): void {
    this.blocks[slot]?.release();
    this.blocks[slot] = block;
  }

  /** Makes the slot writable: large enough, and not shared with a tensor. Only the first `keep` bytes surely stay. */
  reserve(slot: Slot, bytes: number, keep = 0): Block {
    const old = this.blocks[slot];
    if (old && old.size >= bytes && old.references === 1) return old;
    const block = this.gpu.pool.take(bytes);
    if (old) this.gpu.commands.copy(denseRegion(old.buffer, Math.min(keep, old.size)), block.buffer);
    this.put(slot, block);
    return block;
  }

  /** Writes to the slot's present buffer. */
  write(slot: Slot, offset: number, bytes: Bytes): void {
    this.gpu.commands.write(this.get(slot).buffer, offset, bytes);
    this.counters.bytesWritten += bytes.length;
  }

  upload(slot: Slot, bytes: Bytes): void {
    const { buffer } = this.reserve(slot, bytes.length);
    if (bytes.length < LARGE_UPLOAD) {
      this.write(slot, 0, bytes);
      return;
    }
    const { pool, commands } = this.gpu;
    for (let offset = 0; offset < bytes.length; offset += UPLOAD_PIECE) {
      const piece = bytes.subarray(offset, offset + UPLOAD_PIECE);
      if (offset > 0) commands.flush();
      const staging = pool.take(piece.length, "upload");
      new Uint8Array(staging.buffer.getMappedRange()).set(piece);
      staging.buffer.unmap();
      commands.copy(denseRegion(staging.buffer, piece.length), buffer, offset);
      commands.afterSubmit(() => pool.recycleWhenMapped(staging));
    }
    this.counters.bytesWritten += bytes.length;
  }

  copy(from: Region, slot: Slot, offset = 0): void {
    const { buffer } = this.reserve(slot, offset + from.runs * from.runBytes, offset);
    this.gpu.commands.copy(from, buffer, offset);
  }

  dropIfShared(slot: Slot): void {
    if (this.blocks[slot]?.references !== 1) this.put(slot);
  }

  clear(except?: ReadonlySet<Slot>): void {
    for (const slot of this.blocks.keys()) if (!except?.has(slot)) this.put(slot);
  }
}

// Reads large results back a piece at a time, through a few small buffers. The GPU, the browser and this thread then
// copy at once, and no second buffer of the result's size is needed.

import { denseRegion, type Region } from "./commands";
import type { Gpu } from "./device";
import { type Bytes, roundUp } from "./elements";
import type { Block } from "./pool";

const PIECE_BYTES = 2 ** 20;
const LANES = 16;

/** Must copy the bytes before it returns. */
export type Land = (offset: number, bytes: Bytes) => void;

interface Piece {
  from: Region;
  land(bytes: Bytes): void;
}

/** WebGL reads into this thread's memory at once, and has nothing to overlap. */
export function isWorthPieces(gpu: Gpu, { runs, runBytes }: Region): boolean {
  return runs === 1 && runBytes > 1.5 * PIECE_BYTES && gpu.provider === "webgpu";
}

export class Pieces {
  firstArrival?: number;
  private readonly lanes: Block[] = [];

  constructor(private readonly gpu: Gpu) {}

  /** The regions must not change until it is done. */
  async read(sources: { region: Region; land: Land }[]): Promise<void> {
    const pieces: Piece[] = [];
    for (const { region, land } of sources) {
      for (let offset = 0; offset < region.runBytes; offset += PIECE_BYTES) {
        const length = Math.min(PIECE_BYTES, region.runBytes - offset);
        const from = denseRegion(region.buffer, length, region.offset + offset);
        pieces.push({ from, land: (bytes) => land(offset, bytes) });
      }
    }
    while (this.lanes.length < Math.min(LANES, pieces.length)) {
      this.lanes.push(this.gpu.pool.take(PIECE_BYTES, "staging"));
    }
    // A submit costs more than a piece's copy, so the first piece of every lane goes in one.
    const waiting = pieces.splice(this.lanes.length).values();
    for (const [lane, { from }] of pieces.entries()) this.gpu.commands.copy(from, this.lanes[lane].buffer);
    this.gpu.commands.flush();
    await Promise.all(pieces.map((piece, lane) => this.carry(piece, waiting, this.lanes[lane].buffer)));
  }

  /** Nothing lands after this. */
  close(): void {
    for (const lane of this.lanes.splice(0)) lane.unmapAndRelease();
  }

  private async carry(first: Piece, waiting: Iterable<Piece>, buffer: GPUBuffer): Promise<void> {
    await this.receive(first, buffer);
    for (const piece of waiting) {
      if (this.lanes.length === 0) return;
      this.gpu.commands.copy(piece.from, buffer);
      this.gpu.commands.flush();
      await this.receive(piece, buffer);
    }
  }

  private async receive({ from, land }: Piece, buffer: GPUBuffer): Promise<void> {
    const size = roundUp(from.runBytes, 4);
    await buffer.mapAsync(GPUMapMode.READ, 0, size);
    if (this.lanes.length === 0) return;
    this.firstArrival ??= performance.now();
    land(new Uint8Array(buffer.getMappedRange(0, size), 0, from.runBytes));
    buffer.unmap();
  }
}

// Python's memory, by address. A proxy for each array of a run would cost more than all the rest of the crossing.

import type { PyBuffer } from "pyodide/ffi";
import type { Bytes } from "../elements";

export class Heap {
  private words = new Uint32Array(0);

  /** Any Python buffer will do: a view of it is a view into the whole wasm memory. */
  constructor(private readonly anchor: PyBuffer) {}

  /** Valid until Python next runs, since growing the memory detaches it. */
  at(address: number, length: number): Bytes {
    return new Uint8Array(this.attached().buffer, address, length);
  }

  /** The 32-bit word that lies `index` words after the address. */
  word(address: number, index = 0): number {
    return this.attached()[(address >>> 2) + index];
  }

  private attached(): Uint32Array<ArrayBuffer> {
    if (this.words.length === 0) {
      const view = this.anchor.getBuffer("u8");
      this.words = new Uint32Array(view.data.buffer as ArrayBuffer);
      view.release();
    }
    return this.words;
  }
}

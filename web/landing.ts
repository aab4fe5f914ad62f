// The arrays that a run's results are copied into. Large ones are made ready while the GPU is still working.

import { type Bytes, copyOf, type HostTensor } from "../js_glue/elements";
import { LANDED } from "../js_glue/readback";
import type { Preview } from "../js_glue/replay";
import { takeSpare } from "./spare-arrays";
import { PAGE_BYTES, touchedArray } from "./touched-array";

const WORTH_PREPARING = 16 * PAGE_BYTES;

export class Landing {
  private arrays: (Bytes | undefined)[] = [];

  prepare(outputs: Preview[]): void {
    this.arrays = outputs.map((output) => {
      if (!output || output.strings || output.bytes < WORTH_PREPARING) return undefined;
      return takeSpare(output.bytes) ?? touchedArray(output.bytes);
    });
  }

  land(index: number, offset: number, bytes: Bytes): void {
    (this.arrays[index] as Bytes).set(bytes, offset);
  }

  copy(index: number, tensor: HostTensor): HostTensor {
    const data = this.arrays[index];
    if (!data) return copyOf(tensor);
    if (tensor.data !== LANDED) data.set(tensor.data as Bytes);
    return { ...tensor, data };
  }
}

// The arrays that a run's results are copied into. Large ones are made ready while the GPU is still working.

import { type Bytes, copyOf, type HostTensor } from "../js_glue/elements";
import { LANDED } from "../js_glue/readback";
import type { Preview } from "../js_glue/replay";
import { takeSpares } from "./spare-arrays";
import { PAGE_BYTES, touchedArray } from "./touched-array";

const WORTH_PREPARING = 16 * PAGE_BYTES;

export class Landing {
  private arrays: (Bytes | undefined)[] = [];

  prepare(outputs: Preview[]): void {
    const sizes = outputs.map((output) => (output && !output.strings ? output.bytes : 0));
    this.arrays = takeSpares(sizes).map((spare, index) =>
      sizes[index] < WORTH_PREPARING ? undefined : (spare ?? touchedArray(sizes[index])),
    );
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

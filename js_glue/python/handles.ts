// Python names GPU tensors by small integers, so that a run with a hundred of them is still one call each way.

import type { GpuTensor } from "../tensor";

export type Handle = number;

const tensors: (GpuTensor | undefined)[] = [];

export function register(handle: Handle, tensor: GpuTensor): void {
  tensors[handle] = tensor;
}

export function tensorOf(handle: Handle): GpuTensor {
  return tensors[handle] as GpuTensor;
}

/** The handles of a run that failed never got their tensors. */
export function freeHandle(handle: Handle): void {
  tensors[handle]?.release();
  tensors[handle] = undefined;
}

// JSON with tensors in it, as host and page exchange it. wire.py is its twin.

import { packCodes, unpackCodes } from "../../web/packing";
import type { Runtime, Tensor } from "./runtime";

const ARRAYS: Record<string, new (buffer: ArrayBuffer) => ArrayBufferView> = {
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: Float16Array,
  float32: Float32Array,
  float64: Float64Array,
  bfloat16: Uint16Array,
  int4: Int8Array,
  int2: Int8Array,
};

export function hostTensor(runtime: Runtime, type: string, bytes: ArrayBuffer, dims: readonly number[]): Tensor {
  const TypedArray = ARRAYS[type] ?? Uint8Array;
  return new runtime.Tensor(type, new TypedArray(bytes), dims);
}

export function bytesOf(view: ArrayBufferView): Uint8Array<ArrayBuffer> {
  return new Uint8Array(view.buffer as ArrayBuffer, view.byteOffset, view.byteLength);
}

export function parse(runtime: Runtime, text: string): unknown {
  return JSON.parse(text, (_, value) => {
    if (value?.["entries of a map"]) return new Map(value["entries of a map"]);
    if (typeof value?.tensor !== "string") return value;
    if (value.tensor === "string") return new runtime.Tensor("string", value.data, value.dims);
    return hostTensor(
      runtime,
      value.tensor,
      packCodes(value.tensor, Uint8Array.fromBase64(value.data)).buffer,
      value.dims,
    );
  });
}

export function stringify(runtime: Runtime, root: unknown): string {
  return JSON.stringify(root, (_, value) => {
    if (value instanceof Map) return Object.fromEntries(value);
    if (!(value instanceof runtime.Tensor)) return value;
    const { type, dims, data } = value;
    const count = dims.reduce((product, dim) => product * dim, 1);
    return {
      tensor: type,
      dims,
      data: Array.isArray(data) ? data : unpackCodes(type, bytesOf(data), count).toBase64(),
    };
  });
}

/** Of a result too large to send as text, its last elements. */
export function tail(runtime: Runtime, tensor: Tensor): Tensor {
  const data = tensor.data as Float32Array;
  return data.length > 2 ** 23 ? new runtime.Tensor(tensor.type, data.slice(-(2 ** 23)), [2 ** 23]) : tensor;
}

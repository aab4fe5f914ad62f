// A Tensor packs elements of 4 and 2 bits into bytes, the first in the low bits, as onnxruntime-web and ONNX files do.
// The glue gives each a byte of its own.

import type { Bytes } from "../js_glue/elements";

const PER_BYTE = new Map(Object.entries({ int4: 2, uint4: 2, float4e2m1: 2, int2: 4, uint2: 4 }));

/** How many elements share one item of a tensor's data. */
export function perUnit(type: string): number {
  return PER_BYTE.get(type) ?? 1;
}

export function packCodes(type: string, codes: Bytes): Bytes {
  const each = perUnit(type);
  if (each === 1) return codes;
  const packed = new Uint8Array(Math.ceil(codes.length / each));
  for (let i = 0; i < codes.length; i++) packed[Math.floor(i / each)] |= codes[i] << ((i % each) * (8 / each));
  return packed;
}

export function unpackCodes(type: string, packed: Bytes, count: number): Bytes {
  const each = perUnit(type);
  if (each === 1) return packed;
  const bits = 8 / each;
  return new Uint8Array(count).map((_, i) => (packed[Math.floor(i / each)] >> ((i % each) * bits)) & (2 ** bits - 1));
}

// Tensors on the host. The glue moves their bytes, and looks at elements only when they are integers.

import type { ElementType } from "./plan";

export type Bytes = Uint8Array<ArrayBuffer>;

export interface HostTensor {
  type: ElementType;
  dims: readonly number[];
  data: Bytes | string[];
}

const INTEGER_READERS: Record<ElementType, ((view: DataView, index: number) => number) | undefined> = {
  bool: (view, index) => view.getUint8(index),
  int8: (view, index) => view.getInt8(index),
  uint8: (view, index) => view.getUint8(index),
  int16: (view, index) => view.getInt16(2 * index, true),
  uint16: (view, index) => view.getUint16(2 * index, true),
  int32: (view, index) => view.getInt32(4 * index, true),
  uint32: (view, index) => view.getUint32(4 * index, true),
  int64: (view, index) => joinWords(view.getInt32(8 * index + 4, true), view.getUint32(8 * index, true)),
  uint64: (view, index) => joinWords(view.getUint32(8 * index + 4, true), view.getUint32(8 * index, true)),
};

function joinWords(high: number, low: number): number {
  return Math.max(Number.MIN_SAFE_INTEGER, Math.min(Number.MAX_SAFE_INTEGER, high * 2 ** 32 + low));
}

export function roundUp(value: number, multiple: number): number {
  return Math.ceil(value / multiple) * multiple;
}

export function elementCount(dims: readonly number[]): number {
  return dims.reduce((count, dim) => count * dim, 1);
}

export function isInteger(type: ElementType): boolean {
  return INTEGER_READERS[type] !== undefined;
}

export function bytesOf({ data, type }: HostTensor): Bytes {
  if (Array.isArray(data)) throw new TypeError(`A tensor of type ${type} has no bytes`);
  return data;
}

export function copyOf({ type, dims, data }: HostTensor): HostTensor {
  return { type, dims, data: data.slice() };
}

/** The elements of one or more tensors of one type, as a vector. */
export function joined(tensors: HostTensor[]): HostTensor {
  const [{ type }] = tensors;
  const dims = [tensors.reduce((count, each) => count + elementCount(each.dims), 0)];
  if (type === "string") return { type, dims, data: tensors.flatMap(({ data }) => data as string[]) };
  const data = new Uint8Array(tensors.reduce((length, each) => length + each.data.length, 0));
  let end = 0;
  for (const each of tensors) {
    data.set(bytesOf(each), end);
    end += each.data.length;
  }
  return { type, dims, data };
}

function viewOf(tensor: HostTensor): DataView {
  const bytes = bytesOf(tensor);
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** The elements of an integer or bool tensor, clamped to the safe integers. */
export function integersOf(tensor: HostTensor): number[] {
  const read = INTEGER_READERS[tensor.type];
  if (!read) throw new TypeError(`A tensor of type ${tensor.type} holds no integers`);
  const view = viewOf(tensor);
  const integers = new Array<number>(elementCount(tensor.dims));
  for (let index = 0; index < integers.length; index++) integers[index] = read(view, index);
  return integers;
}

/** The same in decimal and unclamped, for messages and for the compiler. */
export function decimalsOf(tensor: HostTensor): string[] {
  const view = viewOf(tensor);
  return integersOf(tensor).map((value, index) => {
    if (tensor.type === "int64") return String(view.getBigInt64(8 * index, true));
    return String(tensor.type === "uint64" ? view.getBigUint64(8 * index, true) : value);
  });
}

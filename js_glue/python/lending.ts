// Reads the tensors that `bridge/lending.py` describes as integers in Python's memory.

import type { HostTensor } from "../elements";
import type { ElementType } from "../plan";
import type { Value } from "../tensor";
import { freeHandle, tensorOf } from "./handles";
import type { Heap } from "./heap";

/** By ONNX's numbers. */
export type TypeNames = Record<number, ElementType>;

/** Also frees the handles that Python has dropped. The arrays' bytes are valid until Python next runs. */
export function borrow(heap: Heap, typeNames: TypeNames, address: number, strings?: string): Value[] {
  const texts: string[][] = strings ? JSON.parse(strings) : [];
  let position = 0;
  const next = () => heap.word(address, position++);
  const nextArray = (): HostTensor => {
    const type = typeNames[next()];
    const bytes = heap.at(heap.word(next()), next());
    const dims: number[] = [];
    for (let left = next(); left > 0; left--) dims.push(next());
    return { type, dims, data: type === "string" ? (texts.shift() as string[]) : bytes };
  };
  const values: Value[] = [];
  for (let left = next(); left > 0; left--) {
    const handle = next();
    values.push(handle ? tensorOf(handle) : nextArray());
  }
  for (let left = next(); left > 0; left--) freeHandle(next());
  return values;
}

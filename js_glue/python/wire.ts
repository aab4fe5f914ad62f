// How values cross between JavaScript and Python; `bridge/wire.py` is the other half.
// Converting objects one by one is slow, so a call carries one JSON text, and one buffer for each host tensor.

import type { PyBuffer, PyProxy } from "pyodide/ffi";
import type { Bytes, HostTensor } from "../elements";
import { type Failure, fromFailure } from "../errors";
import type { ElementType } from "../plan";

/** A tensor of strings is all here; any other takes the next buffer. */
export type Header = [type: ElementType, dims: readonly number[], strings?: string[]];

/** Python's `(json, *buffers)`, where the JSON holds a value or a failure. */
export type Reply = PyProxy;

/** Adds the tensor's bytes to `buffers`. */
export function pack({ type, dims, data }: HostTensor, buffers: Bytes[]): Header {
  if (Array.isArray(data)) return [type, dims, data];
  buffers.push(data);
  return [type, dims];
}

export function unpack([type, dims, strings]: Header, buffers: Iterator<Bytes>): HostTensor {
  return { type, dims, data: strings ?? buffers.next().value };
}

/** Lends Python's memory to `use`, which must not enter Python: growing the wasm heap would detach the views. */
function borrow<T>(objects: (PyBuffer | Bytes)[], use: (buffers: Iterator<Bytes>) => T): T {
  const views = objects.map((object) =>
    object instanceof Uint8Array ? { data: object, release() {} } : object.getBuffer("u8"),
  );
  try {
    return use(views.map(({ data }) => data as Bytes).values());
  } finally {
    for (const view of views) view.release();
  }
}

/** Throws the reply's failure, or passes its value and its borrowed buffers to `use`. */
export function receive<Value, T>(reply: Reply, use: (value: Value, buffers: Iterator<Bytes>) => T): T {
  // Unlike iteration, indexing gives proxies that live until they are destroyed.
  const items = Array.from({ length: reply.length }, (_, index) => reply.get(index));
  const [json, ...objects] = items;
  try {
    const { value, failure }: { value: Value; failure?: Failure } = JSON.parse(json);
    if (failure) throw fromFailure(failure);
    return borrow(objects, (buffers) => use(value, buffers));
  } finally {
    for (const object of objects) object.destroy?.();
    reply.destroy();
  }
}

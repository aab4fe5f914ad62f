// The glue as Python sees it: the module that our worker registers, and the script that the wheel carries.
// Python names GPU tensors by integer handles, so that a run with a hundred of them is still one call each way.

import type { PyBuffer, PyProxy } from "pyodide/ffi";
import { resources as liveResources } from "../counters";
import { acquireGpu, offerGpu as offer } from "../device";
import type { Bytes } from "../elements";
import { Session } from "../session";
import { GpuTensor, type Value } from "../tensor";
import { PythonModel } from "./model";
import { borrow, type Header, pack, unpack } from "./wire";

export { getFlag, setFlag } from "../env";
export { fetchBytes, resolveUrl } from "../fetch";

type Handle = number;
/** Python's function that takes a list of handles and headers, as JSON, and copies the buffers. */
type Receiver = (items: string, ...buffers: Bytes[]) => void;

const tensors = new Map<Handle, GpuTensor>();
let nextHandle = 0;

function register(tensor: GpuTensor): Handle {
  tensors.set(nextHandle, tensor);
  return nextHandle++;
}

function tensorOf(handle: Handle): GpuTensor {
  return tensors.get(handle) as GpuTensor;
}

function send(values: Value[], receiver: Receiver): void {
  const buffers: Bytes[] = [];
  const items = values.map((value) => (value instanceof GpuTensor ? register(value) : pack(value, buffers)));
  receiver(JSON.stringify(items), ...buffers);
}

function freeAll(handles: Handle[]): void {
  for (const handle of handles) {
    tensorOf(handle).release();
    tensors.delete(handle);
  }
}

export function free(handles: string): void {
  freeAll(JSON.parse(handles));
}

export function describe(handle: Handle): string {
  const { type, dims } = tensorOf(handle);
  return JSON.stringify([type, dims]);
}

export async function upload(header: string, receiver: Receiver, array: PyBuffer): Promise<void> {
  const gpu = await acquireGpu();
  send([await borrow([array], (buffers) => GpuTensor.upload(gpu, unpack(JSON.parse(header), buffers)))], receiver);
}

export function download(handle: Handle, receiver: Receiver): Promise<void> {
  return tensorOf(handle).read((tensor) => send([tensor], receiver));
}

export async function offerGpu(): Promise<string> {
  return JSON.stringify(await offer());
}

export function resources(): string {
  return JSON.stringify(liveResources());
}

export async function createSession(server: PyProxy, gpuOutputs: string) {
  const stayOnGpu = new Set<string>(JSON.parse(gpuOutputs));
  const session = await Session.create(new PythonModel(server.copy()));
  // Python leaves out the lists of names while they stay the same.
  let inputNames: string[] = [];
  let names: string[] = [];
  return {
    run(request: string, receiver: Receiver, ...arrays: PyBuffer[]): Promise<void> {
      const [items, dropped, newNames]: [(Handle | Header)[], Handle[], string[][] | null] = JSON.parse(request);
      if (newNames) [inputNames, names] = newNames;
      freeAll(dropped);
      return borrow(arrays, (buffers) => {
        const feeds = new Map<string, Value>();
        for (const [index, item] of items.entries()) {
          feeds.set(inputNames[index], typeof item === "number" ? tensorOf(item) : unpack(item, buffers));
        }
        return session.run(feeds, { names, stayOnGpu, deliver: (outputs) => send(outputs, receiver) });
      });
    },
    counters: () => JSON.stringify(session.counters),
    release: () => void session.release(),
  };
}

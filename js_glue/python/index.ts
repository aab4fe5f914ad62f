// The glue as Python sees it: the module that our worker registers, and the script that the wheel carries.

import type { PyProxy } from "pyodide/ffi";
import { resources as liveResources } from "../accounts";
import { acquireGpu } from "../device";
import { copyOf, type HostTensor } from "../elements";
import { announce, offerProvider } from "../fallback";
import type { Loading } from "../loading/loading";
import { type Ask, probe } from "../probe";
import type { Feeds } from "../program";
import { Session } from "../session";
import type { Stopped } from "../stopping";
import { GpuTensor, type Value } from "../tensor";
import { CachingModel } from "./caching";
import { delivering } from "./delivery";
import { freeHandle, type Handle, register, tensorOf } from "./handles";

export { getFlag, setFlag, watchFlag } from "../env";
export { resolveUrl } from "../fetch";
export { logThrough } from "../log";
export { connect } from "./delivery";
export * from "./loading";

export function free(handles: string): void {
  for (const handle of JSON.parse(handles)) freeHandle(handle);
}

export function share(handle: Handle, twin: Handle): void {
  register(twin, tensorOf(handle).share());
}

export function describe(handle: Handle): string {
  const { type, dims } = tensorOf(handle);
  return JSON.stringify([type, dims]);
}

export function providerOf(handle: Handle): string {
  return tensorOf(handle).gpu.provider;
}

/** To the shared device, or to that of the tensor `beside`. */
export const upload = delivering(async (delivery, [array, beside]) => {
  const tensor = copyOf(array as HostTensor);
  delivery.deliver([await GpuTensor.upload((beside as GpuTensor | undefined)?.gpu ?? (await acquireGpu()), tensor)]);
});

export const download = delivering((delivery, [tensor]) =>
  (tensor as GpuTensor).read((read) => delivery.deliver([read])),
);

export async function offer(providers: string, deviceId: number, device?: GPUDevice): Promise<string> {
  return JSON.stringify(await offerProvider(JSON.parse(providers), deviceId, device));
}

export function announceProvider(offered: string, settings: string): void {
  announce(JSON.parse(offered), JSON.parse(settings));
}

export function resources(): string {
  return JSON.stringify(liveResources());
}

function feedsOf(names: string[], tensors: Value[]): Feeds {
  const feeds: Feeds = new Map();
  for (let index = 0; index < names.length; index++) feeds.set(names[index], tensors[index]);
  return feeds;
}

export async function createSession(server: PyProxy, gpuOutputs: string, loading: Loading) {
  const preferred = new Set<string>(JSON.parse(gpuOutputs));
  const creation = Session.create(new CachingModel(server.copy(), loading));
  const session = await loading.guard(creation, (created) => created.release());
  // Python leaves out the lists of names while they stay the same.
  let inputNames: string[] = [];
  let names: string[] = [];
  return {
    /** `onGpu` lists the outputs that this one run leaves there. */
    run: delivering((delivery, tensors, newNames?: string, onGpu?: string, borrowed?: PyProxy) => {
      if (newNames) [inputNames, names] = JSON.parse(newNames);
      const stopped = borrowed?.copy();
      const run = session.run(feedsOf(inputNames, tensors), {
        names,
        stayOnGpu: onGpu ? new Set<string>(JSON.parse(onGpu)) : preferred,
        stopped: stopped as Stopped | undefined,
        expect: (outputs) => delivery.expect(outputs),
        land: (index, offset, bytes) => delivery.land(index, offset, bytes),
        deliver: (outputs) => delivery.deliver(outputs),
      });
      return stopped ? run.finally(() => stopped.destroy()) : run;
    }),
    /** Delivers the outputs, and then the rest of the answer as a string of JSON. */
    probe: delivering(async (delivery, tensors, request: string) => {
      const [feedNames, ask]: [string[], Ask] = JSON.parse(request);
      const { outputs, records, ms } = await probe(session, feedsOf(feedNames, tensors), preferred, ask);
      delivery.deliver([...outputs, { type: "string", dims: [], data: [JSON.stringify([records, ms])] }]);
    }),
    endTiming: () => JSON.stringify(session.endTiming()),
    counters: () => JSON.stringify(session.counters),
    release: () => void session.release(),
  };
}

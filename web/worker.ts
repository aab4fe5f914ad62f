// The Python worker. For the JS API it owns the models' bytes, compiles, and runs host steps and the CPU provider.
// It also runs the page's own Python, whose sessions use this thread's copy of the glue.

import type { PyProxy } from "pyodide/ffi";
import type { Backend } from "../js_glue/backend";
import type { HostTensor } from "../js_glue/elements";
import { applyChanges, takeChanges } from "../js_glue/env";
import { fromFailure, toFailure } from "../js_glue/errors";
import { setBaseUrl } from "../js_glue/fetch";
import type { ModelFile } from "../js_glue/loading/file";
import { PythonModel } from "../js_glue/python/model";
import { receive } from "../js_glue/python/wire";
import { boot } from "./boot";
import { type Answer, buffersOf, type Call, type FilesBeside, type OpenedModel, type OpenRequest } from "./messages";
import { proxiedMethods } from "./proxied";
import { stopRun, untilStopped } from "./remote-stopping";
import { type Site, site } from "./site-files";
import { touchedArray } from "./touched-array";
import { crashOf, holdLock, watchForCrash } from "./worker-life";

let service: Promise<PyProxy> | undefined;
let broken = false;
const models = new Map<number, PythonModel>();
let nextModel = 0;
/** Buffers that go with an answer, and that nothing here uses afterwards. */
const transfers = new WeakMap<object, Transferable[]>();

/** The module `onnxide.api.service`. */
function python(): Promise<PyProxy> {
  service ??= boot()
    .then((pyodide) => pyodide.pyimport("onnxide.api.service"))
    .catch((error) => {
      broken = true;
      throw error;
    });
  return service;
}

/** The page downloads the files beside a model, as it has the progress callback and the signal. */
function askPage(port: MessagePort, references: string): Promise<ModelFile[]> {
  return new Promise((resolve, reject) => {
    port.onmessage = ({ data: { files = [], failure } }: MessageEvent<FilesBeside>) =>
      failure ? reject(fromFailure(failure)) : resolve(files);
    port.postMessage(JSON.parse(references));
  });
}

function modelOf(id: number): PythonModel {
  return models.get(id) as PythonModel;
}

function giveAway<T extends object>(value: T, buffers: Transferable[]): T {
  transfers.set(value, buffers);
  return value;
}

const methods = {
  async start(found: Site): Promise<void> {
    Object.assign(site, found);
    await python();
  },

  async open({ url, paths, options, gpu }: OpenRequest, files: ModelFile[], port: MessagePort) {
    const request = JSON.stringify([url, paths, JSON.parse(options), gpu]);
    const id = nextModel++;
    const adopt = (server: PyProxy) => void models.set(id, new PythonModel(server.copy()));
    const ask = (references: string) => askPage(port, references);
    const reply = await (await python()).open_model(request, adopt, ask, ...files);
    port.close();
    return { opened: receive(reply, (value: OpenedModel) => value), id, report: modelOf(id).report() };
  },

  async compile(id: number, ...parameters: Parameters<PythonModel["compile"]>) {
    const model = modelOf(id);
    return { plan: await model.compile(...parameters), report: model.report() };
  },

  async adopt(id: number, ...parameters: Parameters<PythonModel["adopt"]>) {
    modelOf(id).adopt(...parameters);
  },

  async read(id: number, ...parameters: Parameters<Backend["read"]>) {
    const bytes = await modelOf(id).read(...parameters);
    return giveAway(bytes, [bytes.buffer]);
  },

  async callHost(id: number, ...parameters: Parameters<Backend["callHost"]>) {
    const result = await modelOf(id).callHost(...parameters);
    return giveAway(result, buffersOf(result.outputs));
  },

  async runOnCpu(id: number, run: number, inputNames: string[], inputs: HostTensor[], names: readonly string[]) {
    const model = modelOf(id);
    const outputs = await untilStopped(run, (stopped) => model.runOnCpu(inputNames, inputs, names, stopped));
    return giveAway({ outputs, report: model.report() }, buffersOf(outputs));
  },

  stop: stopRun,

  holdLock,

  /** Asked of a second worker, which never starts Python. */
  touchedArray(bytes: number) {
    const array = touchedArray(bytes);
    return giveAway(array, [array.buffer]);
  },

  ...proxiedMethods(modelOf, giveAway),

  async inquire(id: number, ...parameters: Parameters<PythonModel["inquire"]>) {
    return modelOf(id).inquire(...parameters);
  },

  async forget(id: number, plan: number): Promise<void> {
    modelOf(id).forget(plan);
  },

  async release(id: number): Promise<void> {
    modelOf(id).release();
    models.delete(id);
  },

  async runPython(source: string): Promise<unknown> {
    const { value, failure } = await (await python()).run_python(source);
    if (failure) throw fromFailure(failure);
    return value;
  },
};

export type Methods = typeof methods;

function answer(message: Omit<Answer, "flags">): void {
  postMessage({ ...message, flags: takeChanges() }, { transfer: transfers.get(message.value as object) });
}

// No call has this id.
watchForCrash((crash) => answer({ id: -1, failure: toFailure(crash), fatal: true }));

addEventListener("message", async ({ data: { id, method, parameters, flags, baseUrl } }: MessageEvent<Call>) => {
  applyChanges(flags);
  setBaseUrl(baseUrl);
  try {
    answer({ id, value: await Reflect.apply(methods[method as keyof Methods], undefined, parameters) });
  } catch (error) {
    const crash = broken ? undefined : crashOf(error);
    answer({ id, failure: toFailure(crash ?? error), fatal: broken || crash !== undefined });
  }
});

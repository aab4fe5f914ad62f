// The JS API's session, after onnxruntime-web's. Python compiles in the worker, and the glue replays on this thread.

import { Counters } from "../js_glue/counters";
import { offerGpu } from "../js_glue/device";
import { copyOf } from "../js_glue/elements";
import { fault } from "../js_glue/errors";
import type { Feeds } from "../js_glue/program";
import type { Report } from "../js_glue/python/model";
import { Session } from "../js_glue/session";
import { GpuTensor, type Value } from "../js_glue/tensor";
import { Client } from "./client";
import { type OnnxValue, partNames, putTogether, takeApart } from "./containers";
import { Landing } from "./landing";
import type { Container, FileContent, OpenedModel, OpenRequest } from "./messages";
import { RemoteModel } from "./remote";
import { Tensor } from "./tensor";

type FileSource = string | URL | ArrayBufferLike | ArrayBufferView | Blob;
type Location = "cpu" | "gpu-buffer";

export interface SessionOptions {
  executionProviders?: readonly (string | { name: string; forceCpuNodeNames?: string | readonly string[] })[];
  externalData?: readonly (string | { path: string; data: FileSource })[];
  extra?: Record<string, unknown>;
  freeDimensionOverrides?: Record<string, number>;
  graphOptimizationLevel?: "disabled" | "basic" | "extended" | "layout" | "all";
  preferredOutputLocation?: Location | Record<string, Location>;
}

/** Runs a model for a session, on one provider. */
interface Runner {
  counters: Counters;
  /** The caller owns the results. */
  run(feeds: Feeds, names: readonly string[]): Promise<Value[]>;
  release(): Promise<void>;
}

const collected = new FinalizationRegistry<Runner>((runner) => runner.release());

/** Bytes are copied, so that the worker can own them. */
function contentOf(source: FileSource, what: string): FileContent {
  if (typeof source === "string" || source instanceof Blob) return source;
  if (source instanceof URL) return source.href;
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength).slice();
  if (source?.byteLength !== undefined) return new Uint8Array(source).slice();
  throw fault("InvalidArgument", `${what} must be a URL, an ArrayBuffer, a Uint8Array or a Blob`);
}

function externalFiles({ externalData = [] }: SessionOptions): OpenRequest["externalData"] {
  const expected = "externalData must be a list of URLs, or of { path, data }";
  if (!Array.isArray(externalData)) throw fault("InvalidArgument", expected);
  return externalData.map((entry) => {
    if (typeof entry === "string") return [entry, entry];
    if (typeof entry?.path !== "string") throw fault("InvalidArgument", expected);
    return [entry.path, contentOf(entry.data, `The data of ${entry.path}`)];
  });
}

async function gpuRunner(model: RemoteModel, stayOnGpu: ReadonlySet<string>): Promise<Runner> {
  const session = await Session.create(model);
  return {
    counters: session.counters,
    run(feeds, names) {
      const landing = new Landing();
      const deliver = (outputs: Value[]) =>
        outputs.map((output) => (output instanceof GpuTensor ? output : landing.copy(output)));
      return session.run(feeds, { names, stayOnGpu, deliver, expect: (sizes) => landing.prepare(sizes) });
    },
    release: () => session.release(),
  };
}

function cpuRunner(model: RemoteModel): Runner {
  const counters = new Counters();
  const unfinished = new Set<Promise<unknown>>();
  return {
    counters,
    async run(feeds, names) {
      const copies = [...feeds.values()].map((feed) =>
        feed instanceof GpuTensor ? feed.read(copyOf, counters) : copyOf(feed),
      );
      const run = Promise.all(copies).then((inputs) => model.runOnCpu([...feeds.keys()], inputs, names));
      unfinished.add(run);
      return run.finally(() => unfinished.delete(run));
    },
    async release() {
      await Promise.allSettled(unfinished);
      model.release();
    },
  };
}

export class InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly #model: RemoteModel;
  readonly #runner: Runner;
  readonly #containers: Map<string, Container>;
  #released?: Promise<void>;

  private constructor({ inputNames, outputNames, containers }: OpenedModel, model: RemoteModel, runner: Runner) {
    this.inputNames = Object.freeze(inputNames);
    this.outputNames = Object.freeze(outputNames);
    this.#model = model;
    this.#runner = runner;
    this.#containers = new Map(containers);
    collected.register(this, runner, this);
  }

  static async create(source: FileSource, options: SessionOptions = {}): Promise<InferenceSession> {
    const files = { model: contentOf(source, "The model"), externalData: externalFiles(options) };
    const json = JSON.stringify({ ...options, externalData: undefined });
    const client = Client.get();
    // Python chooses the provider. This only spares a session that asks for the CPU the making of a device.
    const first = options.executionProviders?.[0];
    const gpu = (Object(first).name ?? first) === "cpu" ? "the CPU was asked for" : await offerGpu();
    const contents = [files.model, ...files.externalData.map(([, content]) => content)];
    const transfer = contents.flatMap((content) => (content instanceof Uint8Array ? [content.buffer] : []));
    const opened = await client.call("open", [{ ...files, options: json, gpu }], transfer);
    const model = new RemoteModel(client, opened);
    const runner = opened.provider === "cpu" ? cpuRunner(model) : await gpuRunner(model, new Set(opened.gpuOutputs));
    return new InferenceSession(opened, model, runner);
  }

  /** Where each ONNX node runs, as of the latest plan. */
  get placement(): Required<Report>["placement"] {
    return this.#model.report.placement;
  }

  get stats(): Counters & Omit<Report, "placement"> {
    const { compiles, compileMs } = this.#model.report;
    return { compiles, compileMs, ...this.#runner.counters };
  }

  /** `fetches` names the outputs to return; by default, all. Name `Output` if some are not tensors. */
  async run<Output extends OnnxValue = Tensor>(
    feeds: Record<string, OnnxValue>,
    fetches?: readonly string[],
  ): Promise<Record<string, Output>> {
    if (this.#released) throw fault("InvalidArgument", "The session was released");
    if (typeof feeds !== "object" || !feeds || Array.isArray(feeds) || feeds instanceof Tensor) {
      throw fault("InvalidArgument", "The feeds must be an object that maps input names to tensors");
    }
    const names = fetches === undefined ? this.outputNames : this.#checkFetches(fetches);
    const values: Feeds = new Map();
    for (const name of Object.keys(feeds)) {
      const container = this.#containers.get(name);
      if (container) takeApart(name, container, feeds[name], values);
      else values.set(name, Tensor.lend(name, feeds[name] as Tensor));
    }
    const containers = names.map((name) => this.#containers.get(name));
    const parts = containers.map((container, k) => (container ? partNames(names[k], container) : [names[k]]));
    const outputs = await this.#runner.run(values, parts.flat());
    let next = 0;
    const results = containers.map((container, k) => {
      const first = next;
      next += parts[k].length;
      return container ? putTogether(container, outputs.slice(first, next)) : Tensor.adopt(outputs[first]);
    });
    return Object.fromEntries(names.map((name, k) => [name, results[k] as Output]));
  }

  /** Runs already asked for finish first. Tensors left on the GPU stay valid until they are disposed. */
  release(): Promise<void> {
    collected.unregister(this);
    this.#released ??= this.#runner.release();
    return this.#released;
  }

  #checkFetches(fetches: readonly string[]): string[] {
    if (!Array.isArray(fetches)) throw fault("InvalidArgument", "The fetches must be an array of output names");
    for (const name of fetches) {
      if (this.outputNames.includes(name)) continue;
      throw fault("InvalidArgument", `The model has no output '${name}'; it has ${this.outputNames.join(", ")}`);
    }
    return [...new Set(fetches)];
  }
}

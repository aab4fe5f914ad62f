// The page's end of the Python worker, which starts on first use, and again after a failure that ended it.

import { applyChanges, flags, plainFlags, started, takeChanges } from "../js_glue/env";
import { fault, fromFailure } from "../js_glue/errors";
import type { Answer, Call } from "./messages";
import { site, siteFile } from "./site-files";
import type { Methods } from "./worker";
import { death, whenLockIsFree } from "./worker-life";

const WORKER_FILE = "onnxide.worker.js";

export function spawn(): Worker {
  const url = new URL(siteFile(WORKER_FILE));
  if (url.origin === location.origin) return new Worker(url, { type: "module" });
  // A worker's own script must come from the page's origin, but may import from another.
  const stub = new Blob([`import ${JSON.stringify(url.href)};`], { type: "text/javascript" });
  return new Worker(URL.createObjectURL(stub), { type: "module" });
}

export class Client {
  private static current?: Client;
  private readonly worker = spawn();
  private readonly waiting = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>();
  /** Settles once Python has started. */
  readonly ready: Promise<unknown>;
  private nextCall = 0;
  private hasAnswered = false;
  private ending?: Error;

  private constructor() {
    this.worker.onmessage = ({ data }) => this.settle(data);
    this.worker.onerror = ({ message = "it could not be fetched" }) => {
      // Later, an uncaught error comes from the page's own Python, and the worker runs on.
      if (!this.hasAnswered) this.end(fault("LoadError", `Cannot start ${siteFile(WORKER_FILE)}: ${message}`));
    };
    this.watchForDeath().catch(() => {}); // The worker has ended already.
    this.ready = this.post("start", [site], [], plainFlags());
    const limit = flags["wasm.initTimeout"];
    const giveUp = () => this.end(fault("LoadError", `Python did not start within env.wasm.initTimeout, ${limit} ms`));
    // A longer delay overflows, and fires at once.
    const timer = limit > 0 ? setTimeout(giveUp, Math.min(limit, 2 ** 31 - 1)) : undefined;
    // A failure to start reaches the user through the calls that follow.
    this.ready.catch(() => {}).then(() => clearTimeout(timer));
    started.add("worker");
  }

  static get(): Client {
    Client.current ??= new Client();
    return Client.current;
  }

  /** Has copied the parameters by the time it returns. */
  call<Name extends keyof Methods>(
    method: Name,
    parameters: Parameters<Methods[Name]>,
    transfer: Transferable[] = [],
  ): ReturnType<Methods[Name]> {
    const changes = this.ending ? {} : takeChanges(); // They are for the worker that followed this one.
    return this.post(method, parameters, transfer, changes) as ReturnType<Methods[Name]>;
  }

  private async watchForDeath(): Promise<void> {
    const name = `onnxide worker ${Math.random()}`;
    if (!(await this.post("holdLock", [name], [], {}))) return;
    await whenLockIsFree(name);
    this.end(death("it was closed or terminated"));
  }

  private post(method: string, parameters: unknown[], transfer: Transferable[], flags: Call["flags"]) {
    return new Promise((resolve, reject) => {
      if (this.ending) throw this.ending;
      const baseUrl = globalThis.document?.baseURI ?? location.href;
      const call: Call = { id: this.nextCall++, method, parameters, flags, baseUrl };
      this.worker.postMessage(call, transfer);
      this.waiting.set(call.id, { resolve, reject });
    });
  }

  private settle({ id, value, failure, flags, fatal }: Answer): void {
    this.hasAnswered = true;
    applyChanges(flags);
    if (!failure) this.waiting.get(id)?.resolve(value);
    else if (fatal) this.end(fromFailure(failure));
    else this.waiting.get(id)?.reject(fromFailure(failure));
    this.waiting.delete(id);
  }

  private end(error: Error): void {
    if (this.ending) return;
    this.ending = error;
    this.worker.terminate();
    for (const { reject } of this.waiting.values()) reject(error);
    this.waiting.clear();
    started.delete("worker");
    Client.current = undefined;
  }
}

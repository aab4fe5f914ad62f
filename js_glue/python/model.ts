// A model that Python has read on this thread: the backend of the Python API, and what the worker serves to the page.

import type { PyProxy } from "pyodide/ffi";
import type { Backend, FeedInfo, HostResult } from "../backend";
import { type Bytes, copyOf, type HostTensor } from "../elements";
import type { Plan } from "../plan";
import { type Header, pack, receive, unpack } from "./wire";

export interface Report {
  compiles: number;
  compileMs: number;
  /** Left out when it has not changed since the last report. */
  placement?: { node: string; op: string; provider: "webgpu" | "cpu" | "folded" }[];
}

export class PythonModel implements Backend {
  /** Takes over the proxy of a `ModelServer`. */
  constructor(private readonly server: PyProxy) {}

  async compile(feeds: Record<string, FeedInfo> | null, speculate: boolean): Promise<Plan | null> {
    return receive(this.server.plan(JSON.stringify(feeds), speculate), (plan: Plan | null) => plan);
  }

  async read(file: string, offset: number, length: number): Promise<Bytes> {
    return receive(this.server.read(file, offset, length), (_, buffers) => buffers.next().value.slice());
  }

  async callHost(plan: number, step: number, inputs: HostTensor[], values: number[]): Promise<HostResult> {
    return this.compute("call_host", inputs, [plan, step, values]);
  }

  async runOnCpu(inputNames: string[], inputs: HostTensor[], outputNames: readonly string[]): Promise<HostTensor[]> {
    return this.compute("run", inputs, [inputNames, outputNames]).outputs;
  }

  report(): Report {
    return receive(this.server.report(), (report: Report) => report);
  }

  release(): void {
    this.server.destroy();
  }

  private compute(method: "call_host" | "run", inputs: HostTensor[], details: unknown[]): HostResult {
    const buffers: Bytes[] = [];
    const request = JSON.stringify([inputs.map((input) => pack(input, buffers)), ...details]);
    return receive(this.server[method](request, ...buffers), ([headers, symbols]: [Header[], number[]], results) => ({
      outputs: headers.map((header) => copyOf(unpack(header, results))),
      symbols,
    }));
  }
}

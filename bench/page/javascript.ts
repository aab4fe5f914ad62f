// A contender behind a JavaScript API: onnxide's or the peer's. python_api.py measures Python in the same way.

import { Driver, fetchJob, type Job } from "../../tools/harness/driver";
import type { Runtime, Values } from "../../tools/harness/runtime";
import { stringify, tail } from "../../tools/harness/wire";
import type { Contender, FirstPass } from "./contender";
import { counting, takePeakBytes } from "./meter";

export abstract class JavaScriptContender implements Contender {
  protected job!: Job;
  protected driver!: Driver;

  constructor(protected readonly runtime: Runtime) {}

  protected abstract options(job: Job): object;

  protected async createDriver(job: Job): Promise<Driver> {
    return new Driver(await this.runtime.InferenceSession.create(job.model, this.options(job)), job.carry, job.lasting);
  }

  async open(url: string): Promise<FirstPass> {
    const job = await fetchJob(this.runtime, new URL(url, location.href).href);
    await this.driver?.release();
    takePeakBytes();
    const start = performance.now();
    this.driver = await this.createDriver(job);
    this.job = job;
    let firstResultMs: number | undefined;
    await this.pass(() => {
      firstResultMs ??= performance.now() - start;
    });

    // The answers come from a second pass, as only that replays what the first one recorded.
    const outputs: Values[] = [];
    const totals: number[] = [];
    await counting((encoded) => {
      // onnxide also encodes the next run's dispatches, so it is asked.
      const dispatches = () => this.driver.session.stats?.dispatches ?? encoded();
      totals.push(dispatches());
      return this.pass((values) => {
        outputs.push(
          Object.fromEntries(Object.entries(values).map(([name, each]) => [name, tail(this.runtime, each)])),
        );
        totals.push(dispatches());
      });
    });
    const [before, after] = totals.slice(-2);
    return {
      outputs: stringify(this.runtime, outputs),
      firstResultMs,
      compileMs: this.driver.session.stats?.compileMs,
      dispatches: after - before,
      peakBytes: takePeakBytes(),
    };
  }

  async time(ms: number): Promise<number[]> {
    const samples: number[] = [];
    const end = performance.now() + ms;
    do {
      const times = await this.pass();
      samples.push(...(times.length > 1 ? times.slice(1) : times));
    } while (performance.now() < end);
    return samples;
  }

  protected async pass(onOutputs?: (outputs: Values) => void): Promise<number[]> {
    const times: number[] = [];
    this.driver.restart();
    for (const feed of this.job.feeds) {
      const start = performance.now();
      const outputs = await this.driver.step(feed);
      times.push(performance.now() - start);
      onOutputs?.(outputs);
    }
    return times;
  }
}

// One run of a plan: feeds in, steps recorded, outputs out. The steps are walked by a generator that yields only
// when it must wait, so a warm plan without reads goes from the call to its one read-back without a pause.

import type { Backend } from "./backend";
import { Checks } from "./checks";
import { type Region, type Waits, type Work, waitFor } from "./commands";
import { type Bytes, bytesOf, copyOf, decimalsOf, elementCount, type HostTensor, integersOf, joined } from "./elements";
import { flags } from "./env";
import { fault, toFailure } from "./errors";
import type { Land } from "./pieces";
import type { Copy, Dispatch, ElementType, Feed, HostCall, Output, Slot, Step, TensorRef } from "./plan";
import { Profiler, type Timer } from "./profiler";
import type { Program } from "./program";
import { Readback } from "./readback";
import { checkStopped, type Stopped, Turns } from "./stopping";
import { GpuTensor, regionOf, type Value } from "./tensor";
import { mark, traced, traceStart } from "./trace";
import { nameKernel } from "./validation";

export interface Request<T> {
  names: readonly string[];
  stayOnGpu: ReadonlySet<string>;
  stopped?: Stopped;
  timer?: Timer;
  /** The run leaves no trace: it uses up no random numbers, and no rows of a cache. Its GPU outputs must be dropped. */
  trial?: boolean;
  /** Gets the outputs in the order of `names`. It owns those on the GPU, and must copy the others before it returns. */
  deliver(outputs: Value[]): T;
  /** Is told what `deliver` will get, while the GPU works. */
  expect?(outputs: Preview[]): void;
  /** Takes a piece of a large output that it was told of. For that output's data, `deliver` then gets `LANDED`. */
  land?(index: number, offset: number, bytes: Bytes): void;
}

/** An output on its way to the host, or null for one that stays on the GPU. */
export type Preview = { type: ElementType; dims: number[]; bytes: number; strings?: string[] } | null;

export class Replay {
  readonly checks: Checks;
  private readonly hostValues: HostTensor[] = [];
  private readonly values: Float64Array;
  private profiler?: Profiler;
  private readback?: Readback;
  private stopped?: Stopped;
  private turns?: Turns;
  private trialDraws?: number[];
  /** The registers' version for which pipelines were last started. */
  private prepared = -1;

  /** The program must have just been fitted to these feeds. */
  constructor(
    private readonly program: Program,
    private readonly backend: Backend,
    private readonly feeds: Value[],
  ) {
    this.checks = new Checks(program.slots, program.spareSlot, program.plan.speculative);
    this.values = program.registers.values;
  }

  /** Has taken the content of the host feeds by the time it returns its promise. */
  async run<T>({ names, stayOnGpu, stopped, timer, trial, deliver, expect, land }: Request<T>): Promise<T> {
    const { gpu, plan, slots, caches } = this.program;
    const outputs = names.map((name) => this.program.outputs.get(name) as Output);
    const stays = ({ host, name }: Output) => !host && stayOnGpu.has(name);
    const fetched = outputs.filter((output) => !stays(output));
    let succeeded = false;
    try {
      this.stopped = stopped;
      if (trial) this.trialDraws = [];
      const reporting = flags["webgpu.profiling.mode"] === "default" && !trial;
      if (reporting || timer) this.profiler = new Profiler(gpu, reporting, timer);
      const announce = () => expect?.(outputs.map((output) => (stays(output) ? null : this.preview(output))));
      const landFor = (position: number): Land => {
        const read = [...outputs.keys()].filter((index) => !outputs[index].host && !stays(outputs[index]));
        return (offset, bytes) => land?.(read[position], offset, bytes);
      };
      await gpu.commands.drive(this.work(fetched, announce, land && landFor));
      const onHost = this.endRead(fetched).reverse();
      if (this.profiler) await this.profiler.report();
      succeeded = true;
      return deliver(outputs.map((output) => (stays(output) ? this.view(output) : (onHost.pop() as HostTensor))));
    } finally {
      this.readback?.close();
      this.profiler?.release();
      caches.finish(succeeded && !trial);
      for (const { slot, upload } of plan.feeds) if (upload) slots.dropIfShared(slot);
    }
  }

  private *work(fetched: Output[], announce: () => void, landFor?: (position: number) => Land): Work {
    const { gpu, plan, caches, uniforms } = this.program;
    const { lookahead } = gpu.commands;
    const start = traceStart();
    lookahead?.beginRun();
    for (const [index, feed] of plan.feeds.entries()) this.place(feed, this.feeds[index]);
    uniforms.update();
    caches.fill(this.feeds);
    checkStopped(this.stopped); // Not earlier: it may run Python, which can move the memory that the feeds borrow.
    yield* this.execute(plan.steps);
    gpu.frames?.draw(gpu.commands.encoder());
    const ready = this.beginRead(fetched, undefined, landFor);
    // Without a wait, there is no idle time to use.
    if (fetched.length > 0 && !gpu.commands.isRecording) lookahead?.encodeNextRun();
    announce();
    mark("record", start);
    return this.readback?.parts.length ? traced("read back", traceStart(), ready) : undefined;
  }

  private preview(output: Output): Preview {
    const { type, dims, bytes } = output;
    const strings = type === "string" ? (this.hostValue(output).data as string[]) : undefined;
    return { type, dims: this.program.registers.read(dims), bytes: this.values[bytes], strings };
  }

  private place(feed: Feed, value: Value): void {
    const { gpu, slots } = this.program;
    if (!(value instanceof GpuTensor)) {
      this.checkRanges(feed, value);
      if (feed.host) this.hostValues[feed.slot] = copyOf(value);
      else if (feed.upload) slots.upload(feed.slot, bytesOf(value));
      return;
    }
    if (value.gpu !== gpu) gpu.admit(feed.name, value.gpu);
    if (!feed.upload) return;
    if (value.layout) slots.copy(value.region(), feed.slot);
    else slots.put(feed.slot, value.block.retain());
  }

  private checkRanges({ ranges }: Feed, tensor: HostTensor): void {
    if (ranges.length === 0) return;
    const elements = integersOf(tensor);
    for (const range of ranges) {
      const [low, high] = this.program.registers.read([range.low, range.high]);
      const index = elements.findIndex((element) => element < low || element > high);
      if (index < 0) continue;

      throw fault("InvalidArgument", `${range.message}: element ${index} is ${decimalsOf(tensor)[index]}`);
    }
  }

  private *execute(steps: Step[]): Waits {
    const { values } = this;
    const { registers } = this.program;
    for (const step of steps) {
      switch (step.kind) {
        case "dispatch":
          for (let wait = this.dispatch(step); wait; wait = this.dispatch(step)) yield wait;
          break;
        case "copy":
          this.copy(step);
          break;
        case "read": {
          const [tensor] = yield* this.read([step.from], step);
          registers.assign(step.symbols, integersOf(tensor));
          break;
        }
        case "assign":
          registers.assign(step.symbols, registers.read(step.values));
          break;
        case "draw":
          registers.assign([step.symbol], [this.draw(step.stream)]);
          break;
        case "require":
          if (!values[step.holds]) throw fault("InvalidArgument", step.message);
          break;
        case "check":
          if (values[step.when]) this.checks.add(step);
          break;
        case "branch":
          yield* this.execute(values[step.condition] ? step.ifTrue : step.ifFalse);
          break;
        case "repeat":
          while (values[step.condition]) {
            yield* this.execute(step.body);
            this.turns ??= new Turns(this.stopped, () => this.program.gpu.commands.whenIdle());
            const pause = this.turns.next();
            if (pause) yield pause;
          }
          break;
        case "host":
          yield* this.callHost(step);
          break;
      }
    }
  }

  private dispatch(step: Dispatch): Promise<void> | undefined {
    const { plan, slots, caches, kernels, uniforms, registers } = this.program;
    uniforms.update();
    try {
      for (const { slot, bytes } of step.writes) {
        this.checks.beforeWrite(slot);
        if (!caches.holds(slot)) slots.reserve(slot, this.values[bytes]);
      }
    } catch (error) {
      throw fault("DeviceError", `${toFailure(error).message}, for ${nameKernel(step, this.values)}`);
    }
    const wait = kernels.record(step, this.profiler);
    if (wait && this.prepared !== registers.version) {
      this.prepared = registers.version;
      kernels.prepare(plan.steps, false);
      this.backend.plans?.save();
    }
    return wait;
  }

  private draw(stream: number | null): number {
    if (stream === null) return Math.floor(Math.random() * 2 ** 31);
    const draws = this.trialDraws ?? this.program.draws;
    draws[stream] = (draws[stream] ?? 0) + 1;
    return draws[stream];
  }

  private copy({ from, to, offset }: Copy): void {
    if (from.host) {
      const value = this.hostValue(from);
      this.hostValues[to] = this.values[offset] ? joined([this.hostValues[to], value]) : value;
    } else {
      this.checks.beforeWrite(to);
      this.program.slots.copy(this.region(from), to, this.values[offset]);
    }
  }

  private *callHost(step: HostCall): Waits {
    const { plan, registers } = this.program;
    const inputs = yield* this.read(step.inputs, step);
    const start = performance.now();
    const call = this.backend.callHost(plan.id, step.id, inputs, registers.read(step.arguments));
    const { outputs, symbols } = yield* waitFor(call);
    registers.assign(step.symbols, symbols);
    this.profiler?.hostCallEnded(step, start, registers);
    for (const [index, { slot, host }] of step.outputs.entries()) {
      if (host) this.hostValues[slot] = outputs[index];
      else this.upload(slot, outputs[index]);
    }
  }

  private upload(slot: Slot, tensor: HostTensor): void {
    this.checks.beforeWrite(slot);
    this.program.slots.upload(slot, bytesOf(tensor));
  }

  /** The tensors' bytes are valid until the next read. */
  private *read(tensors: TensorRef[], step: Step): Waits<HostTensor[]> {
    yield this.beginRead(tensors, step);
    return this.endRead(tensors);
  }

  private beginRead(tensors: TensorRef[], step?: Step, landFor?: (position: number) => Land): Promise<void> {
    const { gpu, counters } = this.program;
    const regions = tensors.filter(({ host }) => !host).map((tensor) => this.region(tensor));
    this.readback?.close();
    this.readback = new Readback(
      gpu,
      [...regions, ...this.checks.regions()],
      counters,
      this.program.pace(step),
      landFor,
    );
    return this.readback.ready;
  }

  private endRead(tensors: TensorRef[]): HostTensor[] {
    const { parts } = this.readback as Readback;
    let next = 0;
    const { registers } = this.program;
    const read = tensors.map((ref) =>
      ref.host ? this.hostValue(ref) : { type: ref.type, dims: registers.read(ref.dims), data: parts[next++] },
    );
    this.checks.judge(parts.slice(next));
    return read;
  }

  /** The dims come from the plan, as a loop's stack is only data, and is never written if the loop does not run. */
  private hostValue({ slot, type, dims: registers }: TensorRef): HostTensor {
    const dims = this.program.registers.read(registers);
    const nothing = type === "string" ? [] : new Uint8Array(0);
    return { type, dims, data: elementCount(dims) === 0 ? nothing : this.hostValues[slot].data };
  }

  private region(tensor: TensorRef): Region {
    const { slots, caches } = this.program;
    return regionOf(slots.get(tensor.slot).buffer, this.values[tensor.bytes], caches.layoutOf(tensor.slot));
  }

  /** The slot keeps its reference: if the tensor is gone by the next run, the buffer and its bind groups serve again. */
  private view({ slot, type, dims, bytes }: Output): GpuTensor {
    const { gpu, slots, caches, registers } = this.program;
    const block = slots.get(slot).retain();
    return new GpuTensor(gpu, type, registers.read(dims), this.values[bytes], block, caches.layoutOf(slot));
  }
}

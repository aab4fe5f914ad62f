// The one command stream of a device. Whoever records flushes before awaiting, so sessions can share it.

import { type Bytes, roundUp } from "./elements";
import type { Lookahead } from "./lookahead";
import { type Launch, Pass, type Timing } from "./pass";
import type { Scopes } from "./scopes";

/** The GPU starts on a short first batch while the rest is being recorded. */
const FIRST_BATCH = 16;
const BATCH = 72;

/** `runs` pieces of `runBytes`, which start `stride` bytes apart. */
export interface Region {
  buffer: GPUBuffer;
  offset: number;
  runs: number;
  runBytes: number;
  stride: number;
}

export function denseRegion(buffer: GPUBuffer, bytes: number, offset = 0): Region {
  return { buffer, offset, runs: 1, runBytes: bytes, stride: bytes };
}

/** What has been recorded on a device, and not yet submitted, in this order. */
export class Stream {
  finished: GPUCommandBuffer[] = [];
  encoder?: GPUCommandEncoder;
  pass?: Pass;
  /** That of the session whose pass it is. */
  lookahead?: Lookahead;
  batchLeft = FIRST_BATCH;
  afterSubmit?: (() => void)[];
}

/** A session's way into the stream. */
export class Commands {
  constructor(
    private readonly device: GPUDevice,
    private readonly stream: Stream,
    private readonly scopes: Scopes,
    readonly lookahead?: Lookahead,
  ) {}

  get isRecording(): boolean {
    const { finished, encoder, pass } = this.stream;
    return finished.length > 0 || encoder !== undefined || pass !== undefined;
  }

  get isInPass(): boolean {
    return this.stream.pass !== undefined;
  }

  /** The encoder, outside any pass. */
  encoder(): GPUCommandEncoder {
    this.endPass();
    this.stream.encoder ??= this.device.createCommandEncoder();
    return this.stream.encoder;
  }

  dispatch(launch: Launch, timing?: Timing): void {
    const { stream } = this;
    if (timing) this.endPass();
    stream.pass ??= new Pass(timing);
    stream.lookahead = this.lookahead;
    stream.pass.launches.push(launch);
    if (--stream.batchLeft === 0) {
      this.flush();
      stream.batchLeft = BATCH;
    }
  }

  /** Copies the runs to `stride` bytes apart; by default, next to each other. */
  copy(from: Region, to: GPUBuffer, offset = 0, stride = from.runBytes): void {
    if (from.runs * from.runBytes === 0) return;
    const encoder = this.encoder();
    const contiguous = from.stride === from.runBytes && stride === from.runBytes;
    const [runs, bytes] = contiguous ? [1, from.runs * from.runBytes] : [from.runs, from.runBytes];
    for (let run = 0; run < runs; run++) {
      const source = from.offset + run * from.stride;
      encoder.copyBufferToBuffer(from.buffer, source, to, offset + run * stride, roundUp(bytes, 4));
    }
  }

  /** Pads with zeros to whole words. */
  write(buffer: GPUBuffer, offset: number, bytes: Bytes): void {
    this.flush(); // writeBuffer would overtake the commands recorded so far.
    const whole = bytes.length - (bytes.length % 4);
    if (whole) this.device.queue.writeBuffer(buffer, offset, bytes, 0, whole);
    if (whole < bytes.length) {
      const lastWord = new Uint8Array(4);
      lastWord.set(bytes.subarray(whole));
      this.device.queue.writeBuffer(buffer, offset + whole, lastWord);
    }
  }

  flush(): void {
    if (!this.isRecording) return;
    this.endPass();
    this.endEncoder();
    this.device.queue.submit(this.stream.finished.splice(0));
    const actions = this.stream.afterSubmit;
    this.stream.afterSubmit = undefined;
    if (actions) for (const action of actions) action();
  }

  whenIdle(): Promise<unknown> {
    this.flush();
    return this.device.queue.onSubmittedWorkDone();
  }

  afterSubmit(action: () => void): void {
    this.stream.afterSubmit ??= [];
    this.stream.afterSubmit.push(action);
  }

  /** Submits before a wait, after which the GPU is idle and wants a short batch again. */
  endStretch(): void {
    this.flush();
    this.stream.batchLeft = FIRST_BATCH;
  }

  /** Records and submits at once, and raises what WebGPU refused as a DeviceError. */
  checked<T>(record: () => T | Promise<T>): Promise<T> {
    return this.scopes.checked(record);
  }

  drive(work: Work): Promise<void> {
    return this.scopes.drive(work);
  }

  private endPass(): void {
    const { pass, lookahead, finished } = this.stream;
    if (!pass) return;
    this.stream.pass = this.stream.lookahead = undefined;
    const encoded = lookahead?.take(pass);
    if (encoded) {
      this.endEncoder();
      finished.push(encoded);
    } else pass.encode(this.encoder());
  }

  private endEncoder(): void {
    const { encoder, finished } = this.stream;
    this.stream.encoder = undefined;
    if (encoder) finished.push(encoder.finish());
  }
}

/** A last wait is returned and not yielded, which spares the check of an empty stretch after it. */
export type Work = Generator<Promise<unknown>, Promise<unknown> | undefined, undefined>;
export type Waits<T = void> = Generator<Promise<unknown>, T, undefined>;

export function* waitFor<T>(promise: Promise<T>): Waits<T> {
  let result: T | undefined;
  yield promise.then((value) => {
    result = value;
  });
  return result as T;
}

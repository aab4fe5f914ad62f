// New arrays whose pages a worker has touched. For a large result that takes longer than the GPU's work, so when the
// same size keeps coming, the arrays of the next runs are made on another thread.

import type { Bytes } from "../js_glue/elements";
import { spawn } from "./client";
import type { Answer, Call } from "./messages";

/** Below this, the messages cost as much as they save. */
const MIN_BYTES = 2 ** 17;
const MAX_TOTAL_BYTES = 2 ** 26;
/** With a second, the worker need not finish before the next run starts. */
const PER_SIZE = 2;
const IDLE_MS = 10_000;

interface Stock {
  ready: Bytes[];
  /** Those that are ready, and those on their way. */
  count: number;
}

const stocks = new Map<number, Stock>();
let worker: Worker | undefined;
let totalBytes = 0;
let isInUse = false;
let idleTimer: number | undefined;

/** Gives nothing if none is ready. The first call for a size only notes it. */
export function takeSpare(bytes: number): Bytes | undefined {
  if (bytes < MIN_BYTES || PER_SIZE * bytes > MAX_TOTAL_BYTES) return undefined;
  isInUse = true;
  idleTimer ??= setInterval(dropIfIdle, IDLE_MS);
  const stock = stocks.get(bytes);
  if (!stock) {
    note(bytes);
    return undefined;
  }
  const array = stock.ready.pop();
  if (array) stock.count--;
  for (; stock.count < PER_SIZE; stock.count++) order(bytes);
  return array;
}

/** Makes room by forgetting the sizes that came first. */
function note(bytes: number): void {
  stocks.set(bytes, { ready: [], count: 0 });
  totalBytes += PER_SIZE * bytes;
  for (const size of stocks.keys()) {
    if (totalBytes <= MAX_TOTAL_BYTES) return;
    stocks.delete(size);
    totalBytes -= PER_SIZE * size;
  }
}

/** If the worker fails, no array comes, and each run makes its own. */
function order(bytes: number): void {
  worker ??= Object.assign(spawn(), { onmessage: receive });
  const call: Call = { id: bytes, method: "touchedArray", parameters: [bytes], flags: {}, baseUrl: location.href };
  worker.postMessage(call);
}

function receive({ data: { id, value } }: MessageEvent<Answer>): void {
  const stock = stocks.get(id);
  if (value && stock && stock.ready.length < stock.count) stock.ready.push(value as Bytes);
}

function dropIfIdle(): void {
  if (!isInUse) {
    clearInterval(idleTimer);
    worker?.terminate();
    worker = idleTimer = undefined;
    stocks.clear();
    totalBytes = 0;
  }
  isInUse = false;
}

// New arrays whose pages a worker has touched. For a large result that takes longer than the GPU's work, so when the
// same size keeps coming, the arrays of the next runs are made on another thread.

import type { Bytes } from "../js_glue/elements";
import { spawn } from "./client";
import type { Answer, Call } from "./messages";

/** Below this, the messages cost as much as they save. */
const MIN_BYTES = 2 ** 17;
const MAX_TOTAL_BYTES = 2 ** 26;
/** With a second, the worker need not finish before the next run starts. */
const RUNS_AHEAD = 2;
const IDLE_MS = 10_000;

interface Stock {
  ready: Bytes[];
  /** Those that are ready, and those on their way. */
  count: number;
  wanted: number;
}

/** By size, oldest first. */
const stocks = new Map<number, Stock>();
/** Null where none can be started, as in a service worker. */
let worker: Worker | null | undefined;
let isInUse = false;
let idleTimer: number | undefined;

/** Takes the sizes of all of one run's results, and gives an array for each that has one ready. */
export function takeSpares(sizes: number[]): (Bytes | undefined)[] {
  const copies = new Map<number, number>();
  const arrays = sizes.map((bytes) => {
    if (bytes < MIN_BYTES) return undefined;
    copies.set(bytes, (copies.get(bytes) ?? 0) + 1);
    const stock = stocks.get(bytes);
    if (stock?.ready.length) stock.count--;
    return stock?.ready.pop();
  });
  for (const [bytes, count] of copies) restock(bytes, RUNS_AHEAD * count);
  return arrays;
}

/** The first run with a size only notes it, and makes room by forgetting the oldest. */
function restock(bytes: number, wanted: number): void {
  if (worker === null || wanted * bytes > MAX_TOTAL_BYTES) return;
  isInUse = true;
  idleTimer ??= setInterval(dropIfIdle, IDLE_MS);
  const known = stocks.get(bytes);
  if (known) {
    for (; known.count < known.wanted; known.count++) order(bytes);
    return;
  }
  stocks.set(bytes, { ready: [], count: 0, wanted });
  let totalBytes = [...stocks].reduce((total, [size, stock]) => total + size * stock.wanted, 0);
  for (const [size, stock] of stocks) {
    if (totalBytes <= MAX_TOTAL_BYTES) return;
    stocks.delete(size);
    totalBytes -= stock.wanted * size;
  }
}

/** If the worker fails, no array comes, and each run makes its own. */
function order(bytes: number): void {
  try {
    if (worker === undefined) worker = Object.assign(spawn(), { onmessage: receive });
  } catch {
    worker = null;
  }
  const call: Call = { id: bytes, method: "touchedArray", parameters: [bytes], flags: {}, baseUrl: location.href };
  worker?.postMessage(call);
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
  }
  isInUse = false;
}

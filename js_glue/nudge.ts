// Browsers look at GPU fences on a timer, which can take longer than a whole run. Chromium also looks whenever it
// gets a command, and Firefox at a submit. An empty error scope is a cheap command, and its answer times the next, so
// nudges cannot pile up. They keep a core busy, so they go on only around the moment that the result is expected.

/** An empty submit costs the driver as much as any other, so Chromium, which alone has `userAgentData`, gets none. */
const SUBMIT_MS = "userAgentData" in (globalThis.navigator ?? {}) ? Number.POSITIVE_INFINITY : 1;
/** How late a timer may fire; also the pace of nudges outside the eager time. */
const TIMER_MS = 4;
const MAX_EAGER_MS = 30;

let channel: MessageChannel | undefined;
const tasks: (() => void)[] = [];

/** Unlike setTimeout, a message is not delayed, and unlike a microtask it lets the browser's callbacks run. */
export function nextTask(task: () => void): void {
  if (!channel) {
    channel = new MessageChannel();
    channel.port1.onmessage = () => tasks.shift()?.();
  }
  tasks.push(task);
  channel.port2.postMessage(null);
}

/** Nudges the device until the function that it returns is called. */
export function startNudging(device: GPUDevice, expectedMs: number, earliestMs = expectedMs): () => void {
  let lastSubmit = performance.now();
  const eagerFrom = lastSubmit + Math.max(0, 0.8 * earliestMs - TIMER_MS);
  const eagerUntil = Math.min(lastSubmit + 2 * (expectedMs + TIMER_MS), eagerFrom + MAX_EAGER_MS);
  let stopped = false;
  const nudge = () => {
    if (stopped) return;
    const now = performance.now();
    if (now - lastSubmit >= SUBMIT_MS) {
      device.queue.submit([]);
      lastSubmit = now;
    }
    device.pushErrorScope("internal");
    const answered = device.popErrorScope();
    const pause = now < eagerFrom ? Math.min(eagerFrom - now, TIMER_MS) : now < eagerUntil ? 0 : TIMER_MS;
    answered.then(pause > 0 ? () => setTimeout(nudge, pause) : nudge, () => {});
  };
  nextTask(nudge);
  return () => {
    stopped = true;
  };
}

// Browsers look at GPU fences on a timer, which can take longer than a whole run. Chromium also looks whenever it
// gets a command, and Firefox at a submit. An empty error scope is a cheap command, and its answer shows that nudges
// are not piling up. They keep a core busy, so they go on only around the moment that the result is expected.

/** An empty submit costs the driver as much as any other, so Chromium, which alone has `userAgentData`, gets none. */
const SUBMIT_MS = "userAgentData" in (globalThis.navigator ?? {}) ? Number.POSITIVE_INFINITY : 1;
/** How late a timer may fire; also the pace of nudges outside the eager time. */
const TIMER_MS = 4;
const MAX_EAGER_MS = 30;
/** A wait this long gains from nudges that overlap, which keep the browser's threads from falling asleep. */
const WORTH_OVERLAPPING_MS = 0.5;
const OVERLAP_INTERVAL_MS = 0.08;
const MAX_UNANSWERED = 16;
/** Overlapping takes all of this thread's time, beside the browser's own three. */
const HAS_SPARE_CORE = globalThis.navigator?.hardwareConcurrency > 4;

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
  let lastNudge = performance.now();
  let lastSubmit = lastNudge;
  const eagerFrom = lastNudge + Math.max(0, 0.8 * earliestMs - TIMER_MS);
  const eagerUntil = Math.min(lastNudge + 2 * (expectedMs + TIMER_MS), eagerFrom + MAX_EAGER_MS);
  const overlaps = HAS_SPARE_CORE && expectedMs > WORTH_OVERLAPPING_MS;
  let unanswered = 0;
  let stopped = false;
  const nudge = (now: number, then?: () => void) => {
    if (now - lastSubmit >= SUBMIT_MS) {
      device.queue.submit([]);
      lastSubmit = now;
    }
    lastNudge = now;
    unanswered++;
    const answered = () => {
      unanswered--;
      then?.();
    };
    device.pushErrorScope("internal");
    device.popErrorScope().then(answered, () => {});
  };
  const turn = () => {
    if (stopped) return;
    const now = performance.now();
    if (now < eagerFrom || now >= eagerUntil) {
      nudge(now);
      setTimeout(turn, now < eagerFrom ? Math.min(eagerFrom - now, TIMER_MS) : TIMER_MS);
    } else if (overlaps) {
      if (unanswered === 0 || (now - lastNudge >= OVERLAP_INTERVAL_MS && unanswered < MAX_UNANSWERED)) nudge(now);
      nextTask(turn);
    } else nudge(now, turn);
  };
  nextTask(turn);
  return () => {
    stopped = true;
  };
}

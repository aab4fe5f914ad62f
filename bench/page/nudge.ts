// Lends the peer our nudge: empty submits while a read-back waits, which make the browser look at its fences at once.

const EVERY_MS = 0.05;

export async function withNudge<T>(device: GPUDevice, work: () => Promise<T>): Promise<T> {
  const { mapAsync } = GPUBuffer.prototype;
  const { port1, port2 } = new MessageChannel(); // a timer would be held to 4 ms
  let waiting = 0;
  let last = 0;
  GPUBuffer.prototype.mapAsync = function (...args) {
    if (waiting++ === 0) port2.postMessage(0);
    return mapAsync.apply(this, args).finally(() => waiting--);
  };
  port1.onmessage = () => {
    if (waiting === 0) return;
    if (performance.now() - last > EVERY_MS) {
      device.queue.submit([]);
      last = performance.now();
    }
    port2.postMessage(0);
  };
  try {
    return await work();
  } finally {
    GPUBuffer.prototype.mapAsync = mapAsync;
    port1.close();
  }
}

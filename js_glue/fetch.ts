// Downloads into JavaScript's memory, where weights wait for the GPU without ever entering the wasm heap.

import type { Bytes } from "./elements";
import { fault, toFailure } from "./errors";

let baseUrl: string | undefined;

/** In our worker, relative URLs mean what they would on the page. */
export function setBaseUrl(url: string): void {
  baseUrl = url;
}

export function resolveUrl(url: string, base = baseUrl ?? location.href): string {
  try {
    return new URL(url, base).href;
  } catch {
    throw fault("LoadError", `Cannot find ${url} relative to ${base}`);
  }
}

export async function fetchBytes(url: string): Promise<Bytes> {
  const absolute = resolveUrl(url);
  try {
    const response = await fetch(absolute);
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  } catch (error) {
    throw fault("LoadError", `Cannot fetch ${absolute}: ${toFailure(error).message}`);
  }
}

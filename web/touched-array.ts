// The first write to each page of a new array costs several times as much as copying the page.

import type { Bytes } from "../js_glue/elements";

export const PAGE_BYTES = 4096;

/** Its content is arbitrary. */
export function touchedArray(bytes: number): Bytes {
  const array = new Uint8Array(bytes);
  for (let at = 0; at < bytes; at += PAGE_BYTES) array[at] = 1;
  return array;
}

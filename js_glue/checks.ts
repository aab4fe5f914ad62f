// Flags that kernels raise, on their way to the next read-back. A flag is left in its slot, since a copy would
// split the compute pass, and is set aside only if the slot is about to be overwritten.

import { denseRegion, type Region } from "./commands";
import type { Bytes } from "./elements";
import { fault } from "./errors";
import type { Check, Slot } from "./plan";
import type { Slots } from "./slots";

/** Ends a run of a speculative plan whose assumption does not hold. */
export class Misspeculation extends Error {}

export class Checks {
  /** Whether the speculative assumption was found false; unset if this run did not test it. */
  assumptionFailed?: boolean;
  private pending: { message: string | null; slot: Slot; offset: number }[] = [];
  private readonly watched = new Set<Slot>();

  constructor(
    private readonly slots: Slots,
    private readonly spareSlot: Slot,
    private readonly speculative: boolean,
  ) {}

  add({ slot, message }: Check): void {
    this.pending.push({ message, slot, offset: 0 });
    this.watched.add(slot);
  }

  beforeWrite(slot: Slot): void {
    if (!this.watched.delete(slot)) return;
    const word = denseRegion(this.slots.get(slot).buffer, 4);
    const spareBytes = 4 * this.pending.length;
    this.slots.reserve(this.spareSlot, spareBytes, spareBytes);
    for (const [index, check] of this.pending.entries()) {
      if (check.slot !== slot) continue;
      check.slot = this.spareSlot;
      check.offset = 4 * index;
      this.slots.copy(word, this.spareSlot, check.offset);
    }
  }

  regions(): Region[] {
    return this.pending.map(({ slot, offset }) => denseRegion(this.slots.get(slot).buffer, 4, offset));
  }

  /** Takes the content of `regions`. Speculation comes first, as a wrong guess can raise any other flag. */
  judge(words: Bytes[]): void {
    const tested = this.pending.splice(0);
    this.watched.clear();
    const raised = tested.filter((_, index) => words[index].some((byte) => byte !== 0));
    if (tested.some(({ message }) => message === null)) {
      this.assumptionFailed ||= raised.some(({ message }) => message === null);
      if (this.assumptionFailed && this.speculative) throw new Misspeculation("A plan's assumption does not hold");
    }
    for (const { message } of raised) if (message !== null) throw fault("InvalidArgument", message);
  }
}

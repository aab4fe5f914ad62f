// Outputs that are a feed with rows appended, such as a decoder's keys and values.
// Rows go in place only at the buffer's used length, so no older view of it ever changes; otherwise the past is copied.

import type { Gpu } from "./device";
import { bytesOf } from "./elements";
import type { CacheGroup, Plan, Slot } from "./plan";
import type { Block } from "./pool";
import type { Registers } from "./registers";
import type { Slots } from "./slots";
import { type CacheLayout, GpuTensor, type Value } from "./tensor";

const MIN_CAPACITY = 256;

type Member = CacheGroup["members"][number];

export class Caches {
  private readonly bySlot = new Map<Slot, { group: CacheGroup; member: Member }>();
  private readonly inPlace = new Set<CacheGroup>();
  private claims: { block: Block; rows: number }[] = [];

  constructor(
    private readonly gpu: Gpu,
    private readonly plan: Plan,
    private readonly registers: Registers,
    private readonly slots: Slots,
  ) {
    for (const group of plan.caches) {
      for (const member of group.members) this.bySlot.set(this.slotOf(member), { group, member });
    }
  }

  holds(slot: Slot): boolean {
    return this.bySlot.has(slot);
  }

  layoutOf(slot: Slot): CacheLayout | undefined {
    const found = this.bySlot.get(slot);
    if (!found) return undefined;
    const { values } = this.registers;
    const { group, member } = found;
    return { outer: values[member.outer], capacity: values[group.capacity], rowBytes: values[member.rowBytes] };
  }

  /** Decides which groups append in place, and binds the capacities. Changes no buffer. */
  decide(feeds: Value[], stayOnGpu: ReadonlySet<string>): void {
    const taken = new Set<Block>();
    this.inPlace.clear();
    const capacities = this.plan.caches.map((group) => {
      const capacity = this.capacityInPlace(group, feeds, taken);
      if (capacity === undefined) return this.newCapacity(group, stayOnGpu);
      this.inPlace.add(group);
      return capacity;
    });
    this.registers.assign(
      this.plan.caches.map(({ capacity }) => capacity),
      capacities,
    );
  }

  /** Puts the past in each member's slot, and claims the rows that the run will write. */
  fill(feeds: Value[]): void {
    const { values } = this.registers;
    for (const group of this.plan.caches) {
      for (const member of group.members) {
        const past = feeds[member.feed];
        const slot = this.slotOf(member);
        if (past instanceof GpuTensor && this.inPlace.has(group)) {
          this.slots.put(slot, past.block.retain());
          this.claims.push({ block: past.block, rows: past.block.usedRows });
        } else {
          this.copyPast(past, group, member);
        }
        this.slots.get(slot).usedRows = values[group.total];
      }
    }
  }

  /** A run that gave no results gives its rows back. */
  finish(succeeded: boolean): void {
    if (!succeeded) for (const { block, rows } of this.claims) block.usedRows = rows;
    this.claims = [];
    for (const slot of this.bySlot.keys()) this.slots.dropIfShared(slot);
  }

  private slotOf(member: Member): Slot {
    return this.plan.outputs[member.output].slot;
  }

  private capacityInPlace(group: CacheGroup, feeds: Value[], taken: Set<Block>): number | undefined {
    const { values } = this.registers;
    let capacity: number | undefined;
    for (const { feed, outer, rowBytes } of group.members) {
      const past = feeds[feed];
      if (!(past instanceof GpuTensor) || !past.layout || taken.has(past.block)) return undefined;
      const { layout, block } = past;
      capacity ??= layout.capacity;
      const sameLayout =
        layout.capacity === capacity && layout.outer === values[outer] && layout.rowBytes === values[rowBytes];
      if (!sameLayout || capacity < values[group.total] || block.usedRows !== values[group.past]) return undefined;
      taken.add(block);
    }
    return capacity;
  }

  private newCapacity({ total, members }: CacheGroup, stayOnGpu: ReadonlySet<string>): number {
    const { values } = this.registers;
    const rows = values[total];
    if (!members.some(({ output }) => stayOnGpu.has(this.plan.outputs[output].name))) return rows;
    const widest = Math.max(1, ...members.map(({ outer, rowBytes }) => values[outer] * values[rowBytes]));
    const largest = Math.floor(this.gpu.pool.maxBinding / widest);
    return Math.max(rows, Math.min(Math.max(MIN_CAPACITY, 2 * rows), largest));
  }

  private copyPast(past: Value, group: CacheGroup, member: Member): void {
    const { values } = this.registers;
    const slot = this.slotOf(member);
    const runs = values[member.outer];
    const runBytes = values[group.past] * values[member.rowBytes];
    const stride = values[group.capacity] * values[member.rowBytes];
    const { buffer } = this.slots.reserve(slot, runs * stride);
    if (past instanceof GpuTensor) {
      if (past.layout?.outer !== runs) past.compact();
      const from = past.layout ? past.region() : { ...past.region(), runs, runBytes, stride: runBytes };
      this.gpu.commands.copy(from, buffer, 0, stride);
    } else {
      const bytes = bytesOf(past);
      for (let run = 0; run < runs; run++) {
        this.slots.write(slot, run * stride, bytes.subarray(run * runBytes, (run + 1) * runBytes));
      }
    }
  }
}

// Records a plan's dispatches. Each keeps its pipelines, made when first needed, and its bind group, rebuilt only
// when one of its slots has got another buffer.

import type { Counters } from "./counters";
import type { Gpu } from "./device";
import type { Pipeline } from "./pipelines";
import type { Dispatch, Slot, Step } from "./plan";
import type { Block } from "./pool";
import type { Profiler } from "./profiler";
import type { Registers } from "./registers";
import type { Slots } from "./slots";

type Variant = Dispatch["variants"][number];

interface Bindings {
  slots: Slot[];
  blocks: Block[];
  group?: GPUBindGroup;
}

export interface KernelContext {
  gpu: Gpu;
  counters: Counters;
  shaders: string[];
  registers: Registers;
  slots: Slots;
  uniforms: GPUBuffer;
}

export class Kernels {
  private readonly pipelines = new Map<Variant, Pipeline>();
  private readonly bindings = new Map<Dispatch, Bindings>();

  constructor(private readonly context: KernelContext) {}

  /** Starts compiling what the steps need with the present registers, or only what no symbol can change. */
  prepare(steps: Step[], onlyDecided: boolean): void {
    const { registers } = this.context;
    for (const step of steps) {
      if (step.kind === "dispatch") {
        const variant = step.variants.find(
          ({ when }) => registers.values[when] || (onlyDecided && !registers.isConstant(when)),
        );
        const wanted =
          variant && (onlyDecided ? registers.isConstant(variant.when) : registers.values[variant.workgroups]);
        if (wanted) this.pipeline(step, variant);
      } else if (step.kind === "branch" && (!onlyDecided || registers.isConstant(step.condition))) {
        this.prepare(registers.values[step.condition] ? step.ifTrue : step.ifFalse, onlyDecided);
      } else if (step.kind === "repeat") {
        this.prepare(step.body, onlyDecided);
      }
    }
  }

  /** Records the step, whose slots must be sized, or returns what to wait for before trying again. */
  record(step: Dispatch, profiler?: Profiler): Promise<void> | undefined {
    const { gpu, registers, counters } = this.context;
    for (const variant of step.variants) {
      if (!registers.values[variant.when]) continue;
      const workgroups = registers.values[variant.workgroups];
      if (workgroups <= 0) return;
      const { compiled, ready } = this.pipeline(step, variant);
      if (!compiled) return ready;
      gpu.commands.dispatch(compiled, this.bindGroup(step), workgroups, profiler?.time(step, variant.name, registers));
      counters.dispatches++;
      return;
    }
  }

  release(): void {
    for (const pipeline of this.pipelines.values()) this.context.gpu.pipelines.release(pipeline);
    this.pipelines.clear();
  }

  private pipeline(step: Dispatch, variant: Variant): Pipeline {
    let pipeline = this.pipelines.get(variant);
    if (!pipeline) {
      const { gpu, shaders, counters } = this.context;
      pipeline = gpu.pipelines.acquire(step, shaders[variant.shader], variant.name, counters);
      this.pipelines.set(variant, pipeline);
    }
    return pipeline;
  }

  private bindGroup(step: Dispatch): GPUBindGroup {
    const { gpu, slots, uniforms } = this.context;
    let bindings = this.bindings.get(step);
    if (!bindings) {
      bindings = { slots: [...step.reads, ...step.writes].map(({ slot }) => slot), blocks: [] };
      this.bindings.set(step, bindings);
    }
    for (let index = 0; index < bindings.slots.length; index++) {
      const block = slots.get(bindings.slots[index]);
      if (block === bindings.blocks[index]) continue;
      bindings.blocks[index] = block;
      bindings.group = undefined;
    }
    if (!bindings.group) {
      const buffers = [uniforms, ...bindings.blocks.map(({ buffer }) => buffer)];
      const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));
      bindings.group = gpu.device.createBindGroup({ layout: gpu.pipelines.layout(step), entries });
    }
    return bindings.group;
  }
}

// Records a plan's dispatches. Each keeps its pipelines, made when first needed, and its bind group, rebuilt only
// when one of its slots has got another buffer.

import type { Counters } from "./counters";
import type { Gpu } from "./device";
import { flags } from "./env";
import { fault } from "./errors";
import type { Launch, Timing } from "./pass";
import type { Pipeline } from "./pipelines";
import type { Dispatch, Slot, Step } from "./plan";
import type { Block } from "./pool";
import type { Profiler } from "./profiler";
import type { Registers } from "./registers";
import type { Suspect } from "./scopes";
import type { Slots } from "./slots";
import { checkBuffers, checkInvariants, nameKernel } from "./validation";

type Variant = Dispatch["variants"][number];

interface Bindings {
  slots: Slot[];
  blocks: Block[];
  group?: GPUBindGroup;
  /** The one that last ran with the group. */
  pipeline?: GPUComputePipeline;
}

export interface KernelContext {
  gpu: Gpu;
  counters: Counters;
  shaders: string[];
  registers: Registers;
  slots: Slots;
  uniforms: GPUBuffer;
}

export class Kernels implements Suspect {
  private readonly pipelines = new Map<Variant, Pipeline>();
  private readonly bindings = new Map<Dispatch, Bindings>();

  constructor(private readonly context: KernelContext) {
    context.gpu.scopes.suspects.add(this);
  }

  /** Starts compiling what the steps need with the present registers, or only what no symbol can change and
   * what earlier sessions used. */
  prepare(steps: Step[], onlyDecided: boolean): void {
    const { registers } = this.context;
    for (const step of steps) {
      if (step.kind === "dispatch") {
        const variant = step.variants.find(
          ({ when }) => registers.values[when] || (onlyDecided && !registers.isConstant(when)),
        );
        if (variant && this.isWanted(variant, onlyDecided)) this.pipeline(step, variant);
        if (onlyDecided) for (const each of step.variants) if (each.used) this.pipeline(step, each);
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
      // Bound before any wait, so that a buffer that was just refused can be traced to this kernel.
      const bindings = this.bind(step);
      if (!compiled) return this.whenCompiled(step, ready);
      if (bindings.pipeline !== compiled) gpu.scopes.noteNovelty();
      bindings.pipeline = compiled;
      const timing = profiler?.time(step, variant.name, registers);
      const launch = { pipeline: compiled, bindings: bindings.group as GPUBindGroup, workgroups };
      if (flags.debug || gpu.frames) this.dispatchByName(step, launch, timing);
      else gpu.commands.dispatch(launch, timing);
      counters.dispatches++;
      return;
    }
  }

  /** Records each kernel again, with no workgroups, and then forgets the bind groups, as any may be invalid. */
  async findRefused(): Promise<string | undefined> {
    const { device } = this.context.gpu;
    const verdicts = [...this.bindings].map(async ([step, { pipeline, group, blocks }]) => {
      if (!group) return undefined;
      const name = nameKernel(step, this.context.registers.values);
      device.pushErrorScope("validation");
      const encoder = device.createCommandEncoder();
      const pass = encoder.beginComputePass();
      if (pipeline) pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      if (pipeline) pass.dispatchWorkgroups(0);
      pass.end();
      const recorded = encoder.finish();
      // Only a submit finds a destroyed buffer, and those that were freed since are not at fault.
      if (blocks.every(({ references }) => references > 0)) device.queue.submit([recorded]);
      return (await device.popErrorScope()) ? name : undefined;
    });
    this.bindings.clear();
    return (await Promise.all(verdicts)).find(Boolean);
  }

  release(): void {
    this.context.gpu.scopes.suspects.delete(this);
    for (const pipeline of this.pipelines.values()) this.context.gpu.pipelines.release(pipeline);
    this.pipelines.clear();
  }

  /** A kernel that never has workgroups is never compiled. */
  private isWanted({ when, workgroups }: Variant, onlyDecided: boolean): boolean {
    const { registers } = this.context;
    if (onlyDecided && !registers.isConstant(when)) return false;
    return registers.values[workgroups] > 0 || (onlyDecided && !registers.isConstant(workgroups));
  }

  private whenCompiled(step: Dispatch, ready: Promise<void>): Promise<void> {
    const name = nameKernel(step, this.context.registers.values);
    return ready.catch(({ message }: Error) => {
      throw fault("DeviceError", `The shader of ${name} did not compile: ${message}`);
    });
  }

  /** In a debug group for a frame debugger, and in an error scope under `env.debug`. */
  private dispatchByName(step: Dispatch, launch: Launch, timing?: Timing): void {
    const { commands, scopes } = this.context.gpu;
    const name = nameKernel(step, this.context.registers.values);
    const record = () => commands.dispatch({ ...launch, debugGroup: name }, timing);
    if (flags.debug) scopes.isolate(name, record);
    else record();
  }

  private pipeline(step: Dispatch, variant: Variant): Pipeline {
    let pipeline = this.pipelines.get(variant);
    if (!pipeline) {
      const { gpu, shaders, counters, registers } = this.context;
      const acquire = () => gpu.pipelines.acquire(step, shaders[variant.shader], variant.name, counters);
      pipeline = gpu.scopes.enabled ? gpu.scopes.isolate(nameKernel(step, registers.values), acquire) : acquire();
      this.pipelines.set(variant, pipeline);
      variant.used = true;
    }
    return pipeline;
  }

  private bind(step: Dispatch): Bindings {
    const { gpu, slots, uniforms, registers } = this.context;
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
    const mode = gpu.settings.validationMode;
    if (mode === "full") checkInvariants(step, bindings.blocks, registers.values);
    if (!bindings.group) {
      if (mode === "basic") checkBuffers(step, bindings.blocks, registers.values);
      gpu.scopes.noteNovelty();
      const label = gpu.frames && nameKernel(step, registers.values);
      const buffers = [uniforms, ...bindings.blocks.map(({ buffer }) => buffer)];
      const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));
      bindings.group = gpu.device.createBindGroup({ label, layout: gpu.pipelines.layout(step), entries });
    }
    return bindings;
  }
}

// Interprets a plan's integer program, which turns the symbols into every other size. It is skipped when they repeat.

import type { Plan, Register } from "./plan";

function floorMod(a: number, b: number): number {
  const remainder = a % b;
  return remainder !== 0 && remainder < 0 !== b < 0 ? remainder + b : remainder;
}

const OPERATIONS = {
  add: (a: number, b: number) => a + b,
  mul: (a: number, b: number) => a * b,
  div: (a: number, b: number) => (b === 0 ? 0 : (a - floorMod(a, b)) / b),
  mod: (a: number, b: number) => (b === 0 ? 0 : floorMod(a, b)),
  min: Math.min,
  max: Math.max,
};

export class Registers {
  readonly values: Float64Array;
  /** Counts the program's executions, so that what derives from the values knows when it is stale. */
  version = 0;
  /** The symbols at the last execution. */
  private readonly evaluated: Float64Array;
  private readonly bound: Uint8Array;
  private readonly varies: Uint8Array;

  constructor(private readonly plan: Plan) {
    this.values = Float64Array.from(plan.registers);
    this.evaluated = new Float64Array(plan.symbols);
    this.bound = new Uint8Array(plan.symbols);
    this.varies = new Uint8Array(plan.registers.length).fill(1, 0, plan.symbols);
    for (const [, target, a, b] of plan.program) this.varies[target] = this.varies[a] | this.varies[b];
    this.unbind();
    this.execute();
  }

  isConstant(register: Register): boolean {
    return !this.varies[register];
  }

  unbind(): void {
    this.values.fill(0, 0, this.plan.symbols);
    this.bound.fill(0);
  }

  /** Binds those of the registers that are unbound symbols. */
  offer(registers: Register[], values: readonly number[]): void {
    for (let index = 0; index < registers.length; index++) {
      const register = registers[index];
      if (register >= this.plan.symbols || this.bound[register]) continue;
      this.values[register] = values[index];
      this.bound[register] = 1;
    }
  }

  /** Sets the symbols, bound or not, and brings the other registers up to date. */
  assign(symbols: Register[], values: readonly number[]): void {
    for (let index = 0; index < symbols.length; index++) this.values[symbols[index]] = values[index];
    this.update();
  }

  update(): void {
    if (this.evaluated.some((value, symbol) => value !== this.values[symbol])) this.execute();
  }

  equal(registers: Register[], values: readonly number[]): boolean {
    return registers.every((register, index) => this.values[register] === values[index]);
  }

  read(registers: Register[]): number[] {
    // Adding 0 turns the -0 of a product such as -1 * 0 into a plain 0.
    return registers.map((register) => this.values[register] + 0);
  }

  private execute(): void {
    const { values } = this;
    for (const instruction of this.plan.program) {
      values[instruction[1]] = OPERATIONS[instruction[0]](values[instruction[2]], values[instruction[3]]);
    }
    this.evaluated.set(values.subarray(0, this.plan.symbols));
    this.version++;
  }
}
